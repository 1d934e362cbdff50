#![no_main]

// Named before libFuzzer, so that it is linked after it: MLIR's libraries have a `main` too.
use hloc::arrays::read_arrays;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for array in read_arrays(std::io::Cursor::new(bytes), bytes.len() as u64).unwrap_or_default() {
        let size = array.dims.iter().fold(array.dtype.size, |size, &dim| size.wrapping_mul(dim as usize));
        assert_eq!(array.data.len(), size);
    }
});
