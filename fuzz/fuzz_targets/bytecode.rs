#![no_main]

mod module;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The magic number is at the start of bytecode, and somewhere inside the container of `jax.export`.
    if bytes.windows(4).any(|start| start == b"ML\xefR") {
        module::read_and_print(bytes);
    }
});
