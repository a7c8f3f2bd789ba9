#![no_main]

// The guards' parser. It only reads the command.
libfuzzer_sys::fuzz_target!(|command: &str| {
    let place = shell_effects::Place::new("/home/dev", "/home/dev/project", "/home/dev/project");
    let _ = shell_effects::trace(command, &place, &mut |_| {});
});
