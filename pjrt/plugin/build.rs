//! Names the library, so that a host which links it records that name and not the path that it was built at.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => println!("cargo:rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libhloc_pjrt.dylib"),
        _ => println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libhloc_pjrt.so"),
    }
}
