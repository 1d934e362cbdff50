//! Compiles the C++ that MLIR's C API lacks.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo:rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    println!("cargo:rerun-if-changed=cpp");
    let llvm_config = match std::env::var_os("MLIR_SYS_220_PREFIX") {
        Some(prefix) => PathBuf::from(prefix).join("bin/llvm-config"),
        None => PathBuf::from("llvm-config"),
    };
    let output = Command::new(&llvm_config).arg("--includedir").output().expect("llvm-config 22: run scripts/setup");
    let include = String::from_utf8(output.stdout).expect("a UTF-8 include folder");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .warnings(false)
        .flag("-isystem")
        .flag(include.trim())
        .flag("-fno-exceptions")
        .flag("-fno-rtti")
        .define("NDEBUG", None)
        .files(["cpp/dialects.cpp", "cpp/parser.cpp", "cpp/upstream.cpp"])
        .compile("hloc_dialects_cpp");
}
