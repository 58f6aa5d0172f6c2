//! The workshop as a program, for tests on real processes.

#[allow(dead_code, reason = "the tests use the rest")]
mod workshop;

fn main() -> std::process::ExitCode {
    pvw::Program::new(workshop::Workshop::<false>).bots(|_| workshop::Idler).run()
}
