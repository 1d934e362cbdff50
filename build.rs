//! Compiles the few C++ calls that LLVM's C API lacks and that Enzyme needs, and records where LLVM is.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn llvm_config(argument: &str) -> String {
    let folder = env::var_os("MLIR_SYS_220_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin"));
    let output = Command::new(folder.unwrap_or_default().join("llvm-config")).arg(argument).output();
    let output = output.expect("llvm-config is missing: run scripts/setup, or set MLIR_SYS_220_PREFIX");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn main() {
    println!("cargo:rerun-if-changed=src/llvm/shim.cpp");
    println!("cargo:rerun-if-changed=src/tools/enzyme/bridge.cpp");
    println!("cargo:rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    println!("cargo:rustc-env=HLOC_LLVM_BIN={}", llvm_config("--bindir"));
    println!("cargo:rustc-env=HLOC_LLVM_VERSION={}", llvm_config("--version"));
    println!("cargo:rustc-env=HLOC_HOST_TRIPLE={}", env::var("TARGET").expect("cargo sets TARGET"));
    // Enzyme's library looks for Python's names in the command.
    match env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => println!("cargo:rustc-link-arg-bins=-Wl,-exported_symbol,_Py*,-exported_symbol,__Py*"),
        _ => println!("cargo:rustc-link-arg-bins=-Wl,--export-dynamic-symbol=Py*,--export-dynamic-symbol=_Py*"),
    }
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(0)
        .debug(false)
        .warnings(false)
        .flag("-fno-rtti")
        .flag("-fno-exceptions")
        .define("NDEBUG", None)
        .include(llvm_config("--includedir"))
        .file("src/llvm/shim.cpp")
        .file("src/tools/enzyme/bridge.cpp")
        .compile("hloc_llvm_shim");
}
