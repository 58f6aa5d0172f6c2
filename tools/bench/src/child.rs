//! Another process of this same program, which ends when its stdin is closed and so never outlives its parent.

use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

/// A child that takes longer than this to end is killed.
const END_WAIT: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub struct Child {
    process: std::process::Child,
    output: BufReader<ChildStdout>,
}

impl Child {
    pub fn spawn(arguments: Vec<OsString>) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        // Out of reach of Ctrl-C, so that the parent can end its children in order.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut process = command
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a process")?;
        Ok(Self { output: BufReader::new(process.stdout.take().context("it has no stdout")?), process })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Its next line of output.
    pub fn read_json(&mut self) -> Result<serde_json::Value> {
        let mut line = String::new();
        ensure!(self.output.read_line(&mut line)? > 0, "it ended, for the reason above");
        Ok(serde_json::from_str(&line)?)
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.process.try_wait(), Ok(None))
    }

    pub fn ask_to_stop(&mut self) {
        self.process.stdin = None;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.ask_to_stop();
        let deadline = Instant::now() + END_WAIT;
        while !self.has_ended() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
