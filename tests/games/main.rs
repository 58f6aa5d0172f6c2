//! The tests' games as one program, for tests on real processes. It is the workshop unless `LIBRARY` names a build.

mod library;
#[allow(dead_code, reason = "the tests use the rest")]
mod workshop;

fn main() -> std::process::ExitCode {
    let echo = |path: &str| Some(format!("the file {path}").into_bytes().into());
    match std::env::var("LIBRARY").as_deref() {
        Ok("1") => pvw::Program::new(library::Library::<1>).run(),
        Ok(_) => pvw::Program::new(library::Library::<2>).run(),
        Err(_) => pvw::Program::new(workshop::Workshop::<false>).bots(|_| workshop::Idler).page("atlas", echo).run(),
    }
}
