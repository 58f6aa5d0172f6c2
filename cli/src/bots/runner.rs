//! Runs a game's own bots on one thread, and measures the cluster under them.

use super::{BotFactory, JoinedBot, Outcomes, Progress};
use anyhow::{Result, ensure};
use pvw_bench::monitor::Monitor;
use pvw_bench::runs::{check_not_stopped, is_held, per_second};
use pvw_bench::statistics::{joined, rounded, summary};
use pvw_bench::{Cluster, progress};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

const SWEEP_EVERY: Duration = Duration::from_millis(10);
const JOINS_PER_SWEEP_MAX: usize = 50;
/// For the next bot to get in.
const JOINING_WAIT: Duration = Duration::from_secs(40);
/// For the proxy to say goodbye. A socket that is closed before that may look like a lost connection.
const GOODBYE_WAIT: Duration = Duration::from_secs(2);

struct Actor {
    bot: Box<dyn JoinedBot>,
    frames: u64,
    /// The input that is being timed.
    timed: Option<(u64, Instant)>,
}

pub struct BotRunner<'a> {
    address: &'a str,
    make: &'a dyn BotFactory,
    size: usize,
    /// What the bots are called, and the number of the first.
    names: (&'a str, usize),
    actors: Vec<Actor>,
    responses_ms: Vec<f64>,
    outcomes: Outcomes,
}

impl<'a> BotRunner<'a> {
    pub fn new(address: &'a str, size: usize, make: &'a dyn BotFactory) -> Self {
        let (actors, responses_ms, outcomes) = Default::default();
        Self { address, make, size, names: ("bot-", 0), actors, responses_ms, outcomes }
    }

    /// So that it can play beside another.
    pub fn named(self, prefix: &'a str, first: usize) -> Self {
        Self { names: (prefix, first), ..self }
    }

    fn sweep(&mut self) -> Result<()> {
        let started = Instant::now();
        let (prefix, first) = self.names;
        for number in (first + self.actors.len()..first + self.size).take(JOINS_PER_SWEEP_MAX) {
            let bot = self.make.join(self.address, &format!("{prefix}{number}"), number)?;
            self.actors.push(Actor { bot, frames: 0, timed: None });
        }
        for Actor { bot, frames, timed } in &mut self.actors {
            bot.receive(&mut self.outcomes);
            let before = bot.progress();
            self.responses_ms.extend(
                timed
                    .take_if(|(number, _)| *number <= before.finished)
                    .map(|(_, at)| at.elapsed().as_secs_f64() * 1000.0),
            );
            if std::mem::replace(frames, before.frames) < before.frames {
                bot.act();
            }
            if timed.is_none() && bot.progress().sent > before.sent {
                *timed = Some((before.sent + 1, Instant::now()));
            }
        }
        std::thread::sleep(SWEEP_EVERY.saturating_sub(started.elapsed()));
        Ok(())
    }

    /// Until `stop` is set, or all have been disconnected.
    pub fn play(mut self, stop: &AtomicBool) -> Result<()> {
        while !stop.load(Relaxed) && self.outcomes.endings.len() < self.size {
            self.sweep()?;
            self.responses_ms.clear();
        }
        self.outcomes
            .endings
            .first()
            .into_iter()
            .for_each(|reason| eprintln!("a bot was disconnected: {}", reason.escape_debug()));
        self.leave();
        let deadline = Instant::now() + GOODBYE_WAIT;
        while !self.actors.is_empty() && Instant::now() < deadline {
            std::thread::sleep(SWEEP_EVERY);
            self.actors.retain_mut(|actor| !actor.bot.has_left());
        }
        Ok(())
    }

    fn leave(&mut self) {
        self.actors.iter_mut().for_each(|actor| actor.bot.leave());
    }

    fn gather(&mut self, stop: &AtomicBool) -> Result<()> {
        let (bar, mut last_join) = (progress::bar("joining", self.size as u64, "players"), (0, Instant::now()));
        while last_join.0 < self.size {
            check_not_stopped(stop).and_then(|()| self.sweep())?;
            let playing = self.actors.iter().filter(|actor| actor.frames > 0).count();
            if playing > last_join.0 {
                last_join = (playing, Instant::now());
            }
            ensure!(
                self.outcomes.endings.is_empty(),
                "a bot was disconnected: {}",
                self.outcomes.endings[0].escape_debug()
            );
            ensure!(
                last_join.1.elapsed() < JOINING_WAIT,
                "only {playing} of {} bots got in; is session.clients_max that low?",
                self.size
            );
            bar.set_position(playing as u64);
        }
        Ok(())
    }

    fn traffic(&self) -> [u64; 3] {
        let each = self
            .actors
            .iter()
            .map(|actor| actor.bot.progress())
            .map(|Progress { frames, bytes, updates, .. }| [frames, bytes, updates]);
        each.fold([0; 3], |sum, one| std::array::from_fn(|part| sum[part] + one[part]))
    }

    pub fn measure(mut self, game: &str, cluster: &Cluster, window: Duration, stop: &AtomicBool) -> Result<Value> {
        self.gather(stop)?;
        let (monitor, before, started) = (Monitor::start(&cluster.admin)?, self.traffic(), Instant::now());
        (self.responses_ms, self.outcomes.refused) = Default::default();
        while started.elapsed() < window {
            check_not_stopped(stop).and_then(|()| self.sweep())?;
        }
        let (seconds, after, seen) = (started.elapsed(), self.traffic(), monitor.finish()?);
        let [frames, bytes, updates] =
            std::array::from_fn(|part| per_second(after[part] - before[part], seconds * self.size as u32));
        let tick = self.actors.first().map(|actor| actor.bot.progress().tick).unwrap_or_default();
        self.leave();
        let of_bots = json!({
            "workload": "bots",
            "game": game,
            "seconds": rounded(seconds.as_secs_f64()),
            "players": self.size,
            "people": self.size,
            "frames_per_s": frames,
            "held": is_held(frames, tick),
            "responses": self.responses_ms.len(),
            "response_ms": summary(self.responses_ms),
            "refused": self.outcomes.refused,
            "bytes_per_client_s": bytes,
            "updates_per_client_s": updates,
            "disconnects": self.outcomes.endings.len(),
        });
        Ok(joined([of_bots, seen.to_json(tick, self.size)]))
    }
}
