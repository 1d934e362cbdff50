#![no_main]

mod module;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| module::read_and_print(bytes));
