//! Tells the crate its profile, which a result names.

fn main() -> Result<(), std::env::VarError> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=PROFILE={}", std::env::var("PROFILE")?);
    Ok(())
}
