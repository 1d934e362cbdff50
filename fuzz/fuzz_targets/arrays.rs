#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for array in hloc::arrays::read_arrays(std::io::Cursor::new(bytes), bytes.len() as u64).unwrap_or_default() {
        let size = array.dims.iter().fold(array.dtype.size, |size, &dim| size.wrapping_mul(dim as usize));
        assert_eq!(array.data.len(), size);
    }
});
