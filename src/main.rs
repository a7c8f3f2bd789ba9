//! The `hookcage` command.

fn main() -> std::process::ExitCode {
    hookcage::run_helper();
    hookcage::cli::main()
}
