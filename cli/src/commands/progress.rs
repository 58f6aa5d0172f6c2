//! Says on stderr how far a long command has come: on one line of a terminal, and otherwise in the log.

use pvw_store::ObjectBackend;
use std::io::{IsTerminal, stderr, stdout};
use std::time::{Duration, Instant};

const DRAW_EVERY: Duration = Duration::from_millis(250);
const LOG_EVERY: Duration = Duration::from_secs(5);

pub struct Progress {
    /// `None` if it logs.
    line: Option<indicatif::ProgressBar>,
    next: Instant,
}

impl Progress {
    fn new(draws: bool) -> Self {
        let line =
            draws.then(|| indicatif::ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear));
        Self { next: Instant::now() + if draws { DRAW_EVERY } else { LOG_EVERY }, line }
    }

    pub fn of_work() -> Self {
        Self::new(stderr().is_terminal())
    }

    /// For a command that prints as it goes, and so must not draw where it prints.
    pub fn of_output() -> Self {
        Self::new(stderr().is_terminal() && !stdout().is_terminal())
    }

    pub fn show(&mut self, text: impl FnOnce() -> String) {
        if self.next <= Instant::now() {
            self.next = Instant::now() + if self.line.is_some() { DRAW_EVERY } else { LOG_EVERY };
            match &self.line {
                Some(line) => line.set_message(text()),
                None => tracing::info!("{}", text()),
            }
        }
    }
}

/// Shows how much `work` has read of any store.
pub async fn while_reading<T>(doing: &str, work: impl Future<Output = T>) -> T {
    let (mut progress, [objects_before, bytes_before]) = (Progress::of_work(), ObjectBackend::read_so_far());
    let watch = async {
        loop {
            tokio::time::sleep(DRAW_EVERY).await;
            let [objects, bytes] = ObjectBackend::read_so_far();
            progress.show(|| {
                format!("{doing}: {} objects read, {} MB", objects - objects_before, (bytes - bytes_before) / 1_000_000)
            });
        }
    };
    tokio::select! { outcome = work => outcome, never = watch => never }
}
