//! The `pvw` command: the sandbox game, with every role.

fn main() -> std::process::ExitCode {
    pvw::Program::sandbox().run()
}
