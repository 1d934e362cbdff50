//! What XLA must know of a GPU to compile without one. Each architecture is tuned for the card named beside it.
//!
//! The limits are those of the architecture, so the code runs on its other cards too.

pub struct Gpu {
    pub architecture: &'static str,
    pub card: &'static str,
    cores: u32,
    fpus_per_core: u32,
    threads_per_core: u32,
    /// In KiB: for one core, and the most that one block may ask for.
    shared_memory: [u32; 2],
    cache_mib: u64,
    memory_gib: u64,
    gigabytes_per_second: u64,
    gigahertz: f32,
}

macro_rules! gpus {
    ($($architecture:literal $card:literal $cores:literal $fpus:literal $threads:literal $shared:tt $cache:literal
       $memory:literal $bandwidth:literal $clock:literal,)*) => {
        &[$(Gpu {
            architecture: $architecture, card: $card, cores: $cores, fpus_per_core: $fpus, threads_per_core: $threads,
            shared_memory: $shared, cache_mib: $cache, memory_gib: $memory, gigabytes_per_second: $bandwidth,
            gigahertz: $clock,
        }),*]
    };
}

pub const NVIDIA: &[Gpu] = gpus! {
    "sm_75"  "Tesla T4"              40  64 1024 [64, 64]     4  15  320 1.59,
    "sm_80"  "NVIDIA A100"          108  64 2048 [164, 163]  40  79 2039 1.41,
    "sm_86"  "NVIDIA RTX A6000"      84 128 1536 [100, 99]    6  47  768 1.80,
    "sm_87"  "Jetson AGX Orin"       16 128 1536 [164, 163]   4  61  204 1.30,
    "sm_89"  "NVIDIA L40S"          142 128 1536 [100, 99]   96  44  864 2.52,
    "sm_90"  "NVIDIA H100"          132 128 2048 [228, 227]  50  79 3352 1.98,
    "sm_100" "NVIDIA B200"          148 128 2048 [228, 227] 126 178 7672 1.96,
    "sm_103" "NVIDIA B300"          148 128 2048 [228, 227] 126 267 7672 2.03,
    "sm_120" "NVIDIA RTX PRO 6000"  188 128 1536 [100, 99]  128  96 1792 2.60,
};

pub const AMD: &[Gpu] = gpus! {
    "gfx90a"  "MI250"       110 128 2048 [64, 64]   8  63 1638 1.70,
    "gfx942"  "MI300X"      304 128 2048 [64, 64]   4 192 5300 2.10,
    "gfx950"  "MI350X"      256 128 2048 [160, 160] 4 252 7782 2.20,
    "gfx1100" "RX 7900 XTX"  48 128 2048 [64, 64]   6  24  960 2.50,
};

impl Gpu {
    /// XLA's `GpuTargetConfigProto`, as text.
    pub fn target_config(&self) -> String {
        let [per_core, per_block] = self.shared_memory.map(|kib| kib << 10);
        let (platform, own) = match self.architecture.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok())
        {
            Some(number) => {
                let (major, minor) = (number / 10, number % 10);
                let extension = if matches!(major, 9 | 10) { "ACCELERATED_FEATURES" } else { "NONE" };
                let own = format!(
                    "cuda_compute_capability {{ major: {major} minor: {minor} feature_extension: {extension} }} \
                     threads_per_warp: 32 shared_memory_per_block: 49152 reserved_shared_memory_per_block: {} \
                     registers_per_core_limit: 65536 registers_per_block_limit: 65536 \
                     thread_dim_limit_x: 1024 thread_dim_limit_y: 1024 thread_dim_limit_z: 64 \
                     driver_version: \"13.0.0\" runtime_version: \"13.0.0\" dnn_version: \"9.10.0\"",
                    if major >= 8 { 1024 } else { 0 }
                );
                ("CUDA", own)
            }
            None => {
                let is_instinct = self.architecture.starts_with("gfx9");
                let (features, wave) = if is_instinct { (":sramecc+:xnack-", 64) } else { ("", 32) };
                let own = format!(
                    "rocm_compute_capability {{ gcn_arch_name: \"{}{features}\" }} \
                     threads_per_warp: {wave} shared_memory_per_block: {per_block}",
                    self.architecture
                );
                ("ROCM", own)
            }
        };
        format!(
            "gpu_device_info {{ {own} threads_per_block_limit: 1024 threads_per_core_limit: {} \
             shared_memory_per_core: {per_core} shared_memory_per_block_optin: {per_block} \
             block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535 \
             core_count: {} fpus_per_core: {} clock_rate_ghz: {} l2_cache_size: {} device_memory_size: {} \
             memory_bandwidth: {} }} platform_name: \"{platform}\" device_description_str: \"{}\"",
            self.threads_per_core,
            self.cores,
            self.fpus_per_core,
            self.gigahertz,
            self.cache_mib << 20,
            self.memory_gib << 30,
            self.gigabytes_per_second * 1_000_000_000,
            self.card
        )
    }
}
