//! Loads Enzyme's Python extension without Python.
//!
//! It exports only its Python entry point, so the functions that hloc calls are found by their distance from that.
//! This holds for the pinned files alone, which are known by their fingerprints.

use std::ffi::{CStr, c_char};
use std::path::Path;

use anyhow::{Context, Result};
use hloc_differentiate::enzyme::VERSION;

use crate::tools::fingerprint;

/// Addresses as `nm` gives them. Searching a million symbols at each start would take longer than most derivatives.
struct Build {
    fingerprint: &'static str,
    /// `PyInit_enzyme_call`.
    exported: isize,
    /// `mlir::registerTransformsPasses`, `mlir::enzyme::registerenzymePasses` and `registerenzymexlaPasses`.
    registrations: [isize; 3],
    /// `run_pass_pipeline(vector<string>, string, string)`.
    run: isize,
}

/// Linux x86-64, Linux aarch64 and macOS arm64.
const BUILDS: [Build; 3] = [
    Build {
        fingerprint: "35000f29ef276aab7b1f3c5ad1bb7ee002d9488c1352f86272024fa973498873",
        exported: 0x69bf040,
        registrations: [0xee43e40, 0x69c44d0, 0x69c50a0],
        run: 0x6a24ee0,
    },
    Build {
        fingerprint: "9226637cb9f23d66e3dcb091b94c28952c815a585019045ba9546bb91ba7671d",
        exported: 0x60d3c48,
        registrations: [0xac5c7b8, 0x60d861c, 0x60d9060],
        run: 0x612f22c,
    },
    Build {
        fingerprint: "605ff7c63227f497e7c51be8724fe7f7260385c598c3c31d3a8f6a767e213e78",
        exported: 0x2748,
        registrations: [0x4bee630, 0x64a4, 0x6cbc],
        run: 0x4e150,
    },
];

const FLOOR: &str = if cfg!(target_os = "macos") { "macOS 26.5" } else { "glibc 2.35 and the libstdc++ of GCC 12" };

unsafe extern "C" {
    fn hlocRunEnzyme(run: *const u8, module: *const u8, length: usize, pipeline: *const c_char) -> bool;
}

/// Stays loaded until the process ends.
pub struct Library {
    run: *const u8,
}

impl Library {
    pub fn load(path: &Path) -> Result<Self> {
        let (name, found) = (path.display(), fingerprint(path)?);
        let build = BUILDS.iter().find(|build| build.fingerprint == found).with_context(|| {
            format!("{name} is not the pinned library of Enzyme {VERSION}; `hloc setup enzyme --force` installs that")
        })?;
        // SAFETY: the file is the one whose addresses `build` lists, and the registrations take and give nothing.
        unsafe {
            let library = libloading::Library::new(std::path::absolute(path)?);
            let library = library.with_context(|| format!("cannot load Enzyme, which needs {FLOOR}"))?;
            let exported: *const u8 = *library.get(b"PyInit_enzyme_call")?;
            std::mem::forget(library);
            let at = |address: isize| exported.wrapping_offset(address - build.exported);
            for address in build.registrations {
                std::mem::transmute::<*const u8, extern "C" fn()>(at(address))();
            }
            Ok(Self { run: at(build.run) })
        }
    }

    /// Whether the pipeline succeeded. Its errors go to standard error.
    pub fn run(&self, module: &[u8], pipeline: &CStr) -> bool {
        // SAFETY: `run` is the function that the bridge declares.
        unsafe { hlocRunEnzyme(self.run, module.as_ptr(), module.len(), pipeline.as_ptr()) }
    }
}
