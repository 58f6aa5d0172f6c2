//! What the sandbox plugs into a program, through the hooks that any game has. Internal to pvw.

mod minecraft;
mod script;
mod stroller;
mod workloads;

pub use minecraft::Minecraft;
pub use pvw_sandbox::Sandbox;
pub use script::run as run_script;
pub use stroller::Strollers;
pub use workloads::SandboxWorkloads;
