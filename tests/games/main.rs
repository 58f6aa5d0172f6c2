//! The workshop as a program, for tests on real processes.

#[allow(dead_code, reason = "the tests use the rest")]
mod workshop;

fn main() -> std::process::ExitCode {
    let echo = |path: &str| Some(format!("the file {path}").into_bytes().into());
    pvw::Program::new(workshop::Workshop::<false>).bots(|_| workshop::Idler).page("atlas", echo).run()
}
