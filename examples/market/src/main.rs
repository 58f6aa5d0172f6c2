fn main() -> std::process::ExitCode {
    market::run()
}
