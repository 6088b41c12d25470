// What every target is: the property that has the target's name.

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let property = regproof_properties::Property::from_name(env!("CARGO_BIN_NAME"));
    property.expect("each target has a property").assert(bytes);
});

#[cfg(not(fuzzing))]
fn main() -> std::process::ExitCode {
    eprintln!("this is a fuzz target: ci/fuzz SECONDS {}", env!("CARGO_BIN_NAME"));
    std::process::ExitCode::from(2)
}
