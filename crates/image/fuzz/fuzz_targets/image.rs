#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| hipshim_image::fixtures::exercise(bytes));
