#![no_main]

use hloc::device::format;
use sha2::{Digest, Sha256};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = format::decode(bytes);
    // No mutation would get past the checksum, so each input is also tried with the right one.
    if bytes.len() >= 56 {
        let sum = Sha256::new().chain_update(&bytes[..24]).chain_update(&bytes[56..]).finalize();
        let _ = format::decode(&[&bytes[..24], &sum[..], &bytes[56..]].concat());
    }
});
