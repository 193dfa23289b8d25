#![no_main]

mod reading;

libfuzzer_sys::fuzz_target!(|input: &[u8]| reading::check("input.csv", input));
