//! Runs a game's own bots on one thread, and measures the cluster under them.

use crate::monitor::Monitor;
use crate::run::{check_not_stopped, is_held, per_second};
use crate::statistics::{joined, rounded, summary};
use crate::{Cluster, progress};
use anyhow::{Result, ensure};
use pvw_client::{Bot, Client, Event};
use pvw_game::Game;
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

/// Makes the bot with this number.
pub type BotMaker<G> = dyn Fn(usize) -> Box<dyn Bot<G>> + Send + Sync;

struct Actor<G: Game> {
    client: Client<G>,
    bot: Box<dyn Bot<G>>,
    frames: u64,
    /// The input that is being timed.
    timed: Option<(u64, Instant)>,
}

pub struct Troupe<'a, G: Game> {
    address: &'a str,
    make: &'a BotMaker<G>,
    size: usize,
    /// What the bots are called, and the number of the first.
    names: (&'a str, usize),
    actors: Vec<Actor<G>>,
    responses_ms: Vec<f64>,
    refused: u64,
    /// Why each bot that has gone went.
    endings: Vec<String>,
}

impl<'a, G: Game> Troupe<'a, G> {
    pub fn new(address: &'a str, size: usize, make: &'a BotMaker<G>) -> Self {
        let (actors, responses_ms, refused, endings) = Default::default();
        Self { address, make, size, names: ("bot-", 0), actors, responses_ms, refused, endings }
    }

    /// So that it can play beside another.
    pub fn named(self, prefix: &'a str, first: usize) -> Self {
        Self { names: (prefix, first), ..self }
    }

    fn sweep(&mut self) -> Result<()> {
        let started = Instant::now();
        let (prefix, first) = self.names;
        for number in (first + self.actors.len()..first + self.size).take(JOINS_PER_SWEEP_MAX) {
            let bot = (self.make)(number);
            let client = crate::access::join(self.address, &format!("{prefix}{number}"), &bot.options())?;
            self.actors.push(Actor { client, bot, frames: 0, timed: None });
        }
        for Actor { client, bot, frames, timed } in &mut self.actors {
            client.pump(Duration::ZERO);
            while let Some(event) = client.poll_event() {
                match &event {
                    Event::Disconnected { reason, .. } => self.endings.push(reason.clone()),
                    Event::Refused { .. } => self.refused += 1,
                    _ => {}
                }
                bot.hear(client, event);
            }
            let (sent, finished) = client.input_numbers();
            self.responses_ms.extend(
                timed.take_if(|(number, _)| *number <= finished).map(|(_, at)| at.elapsed().as_secs_f64() * 1000.0),
            );
            if std::mem::replace(frames, client.traffic().0) < *frames {
                let _ = bot.act(client);
                client.flush();
            }
            if timed.is_none() && client.input_numbers().0 > sent {
                *timed = Some((sent + 1, Instant::now()));
            }
        }
        std::thread::sleep(SWEEP_EVERY.saturating_sub(started.elapsed()));
        Ok(())
    }

    /// Until `stop` is set, or all have been disconnected.
    pub fn play(mut self, stop: &AtomicBool) -> Result<()> {
        while !stop.load(Relaxed) && self.endings.len() < self.size {
            self.sweep()?;
            self.responses_ms.clear();
        }
        self.endings
            .first()
            .into_iter()
            .for_each(|reason| eprintln!("a bot was disconnected: {}", reason.escape_debug()));
        self.leave();
        let deadline = Instant::now() + GOODBYE_WAIT;
        while !self.actors.is_empty() && Instant::now() < deadline {
            std::thread::sleep(SWEEP_EVERY);
            self.actors.retain_mut(|Actor { client, .. }| {
                client.pump(Duration::ZERO);
                while client.poll_event().is_some() {}
                !client.is_over()
            });
        }
        Ok(())
    }

    fn leave(&mut self) {
        for Actor { client, .. } in &mut self.actors {
            client.leave();
            client.flush();
        }
    }

    fn gather(&mut self, stop: &AtomicBool) -> Result<()> {
        let (bar, mut last_join) = (progress::bar("joining", self.size as u64, "players"), (0, Instant::now()));
        while last_join.0 < self.size {
            check_not_stopped(stop).and_then(|()| self.sweep())?;
            let playing = self.actors.iter().filter(|actor| actor.frames > 0).count();
            if playing > last_join.0 {
                last_join = (playing, Instant::now());
            }
            ensure!(self.endings.is_empty(), "a bot was disconnected: {}", self.endings[0].escape_debug());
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
            .map(|Actor { client, .. }| [client.traffic().0, client.traffic().1, client.view().updates()]);
        each.fold([0; 3], |sum, one| std::array::from_fn(|part| sum[part] + one[part]))
    }

    pub fn measure(mut self, cluster: &Cluster, window: Duration, stop: &AtomicBool) -> Result<Value> {
        self.gather(stop)?;
        let (monitor, before, started) = (Monitor::start(&cluster.admin)?, self.traffic(), Instant::now());
        (self.responses_ms, self.refused) = Default::default();
        while started.elapsed() < window {
            check_not_stopped(stop).and_then(|()| self.sweep())?;
        }
        let (seconds, after, seen) = (started.elapsed(), self.traffic(), monitor.finish()?);
        let [frames, bytes, updates] =
            std::array::from_fn(|part| per_second(after[part] - before[part], seconds * self.size as u32));
        let tick = self.actors.first().map(|actor| actor.client.tick_length()).unwrap_or_default();
        self.leave();
        let of_bots = json!({
            "workload": "bots",
            "game": G::NAME,
            "seconds": rounded(seconds.as_secs_f64()),
            "players": self.size,
            "people": self.size,
            "frames_per_s": frames,
            "held": is_held(frames, tick),
            "responses": self.responses_ms.len(),
            "response_ms": summary(self.responses_ms),
            "refused": self.refused,
            "bytes_per_client_s": bytes,
            "updates_per_client_s": updates,
            "disconnects": self.endings.len(),
        });
        Ok(joined([of_bots, seen.to_json(tick, self.size)]))
    }
}
