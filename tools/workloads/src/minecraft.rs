//! The crowd's walk over Minecraft's protocol, on any server. All that it reports is what the bots saw.

mod bot;

use crate::path::Path;
use crate::workload::CROWD_SIDE_METRES;
use anyhow::{Context, Result, bail};
use bot::{Bot, Counts};
use pvw_bench::progress;
use pvw_bench::runs::{check_not_stopped, is_held};
use pvw_bench::statistics::{rounded, summary};
use serde_json::{Value, json};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);
/// Bots that are logging in at once.
const JOINING_MAX: usize = 32;
/// Joining ends once nobody has got in for this long.
const JOIN_WAIT: Duration = Duration::from_secs(30);
/// For the last to get their land, before the measurement.
const SETTLE_TIME: Duration = Duration::from_secs(5);
const CHAT_EVERY: Duration = Duration::from_secs(1);
const LISTEN_EVERY: Duration = Duration::from_millis(1);

struct Crowd<'a> {
    bots: Vec<Bot>,
    buffer: Vec<u8>,
    next_tick: Instant,
    disconnects: usize,
    last_failure: Option<String>,
    stop: &'a AtomicBool,
}

impl Crowd<'_> {
    /// Every bot reads and takes a step. The last, who chats, also listens until the next.
    fn tick(&mut self) -> Result<()> {
        check_not_stopped(self.stop)?;
        self.bots.retain_mut(|bot| {
            let Err(error) = bot.read(&mut self.buffer).and_then(|()| bot.step()) else { return true };
            (self.disconnects, self.last_failure) = (self.disconnects + 1, Some(format!("{error:#}")));
            false
        });
        // A late tick is made up for, unless that would take a burst.
        self.next_tick = (self.next_tick + TICK).max(Instant::now() - TICK);
        while let Some(left) = self.next_tick.checked_duration_since(Instant::now()) {
            let waiting = self.bots.last_mut().filter(|bot| bot.awaits_echo());
            std::thread::sleep(if waiting.is_some() { left.min(LISTEN_EVERY) } else { left });
            // A failure comes again in the next tick.
            waiting.into_iter().for_each(|bot| _ = bot.read(&mut self.buffer));
        }
        Ok(())
    }

    fn playing(&self) -> usize {
        self.bots.iter().filter(|bot| bot.is_playing()).count()
    }

    fn gather(&mut self, address: &str, players: usize, seed: u64) -> Result<()> {
        let (bar, mut numbers) = (progress::bar("joining", players as u64, "players"), 0..players as u64);
        let (mut most, mut progressed) = (0, Instant::now());
        while progressed.elapsed() < JOIN_WAIT && !(numbers.is_empty() && self.playing() == self.bots.len()) {
            for number in numbers.by_ref().take(JOINING_MAX - (self.bots.len() - self.playing())) {
                let path = Path::wander(0.0, CROWD_SIDE_METRES, number).reseeded(seed);
                self.bots
                    .push(Bot::connect(address, number, path).with_context(|| format!("cannot connect to {address}"))?);
            }
            self.tick()?;
            if self.playing() > most {
                (most, progressed) = (self.playing(), Instant::now());
                bar.set_position(most as u64);
            }
        }
        self.bots.retain(Bot::is_playing);
        if self.bots.is_empty() {
            bail!("no bot got in at {address}: {}", self.last_failure.as_deref().unwrap_or("it did not answer"));
        }
        Ok(())
    }
}

pub fn measure_minecraft(
    address: &str,
    players: usize,
    seed: u64,
    window: Duration,
    stop: &AtomicBool,
) -> Result<Value> {
    let (bots, buffer, next_tick) = (Vec::new(), vec![0; 256 << 10], Instant::now());
    let mut crowd = Crowd { bots, buffer, next_tick, disconnects: 0, last_failure: None, stop };
    crowd.gather(address, players, seed)?;
    let gathered = Instant::now();
    while gathered.elapsed() < SETTLE_TIME.min(window) {
        crowd.tick()?;
    }
    crowd.bots.iter_mut().for_each(|bot| bot.counts = Counts::default());
    let (bar, started, mut lines, mut steps) =
        (progress::bar("measuring", window.as_secs(), "s"), Instant::now(), 0, 0);
    while started.elapsed() < window {
        if started.elapsed() >= CHAT_EVERY * lines {
            lines += 1;
            crowd.bots.last_mut().into_iter().for_each(|bot| bot.chat(lines));
        }
        crowd.tick()?;
        steps += 1;
        bar.set_position(started.elapsed().as_secs());
    }
    let (seconds, bots) = (started.elapsed().as_secs_f64(), &crowd.bots);
    let rate = |count: fn(&Counts) -> u64| {
        bots.iter().map(|bot| count(&bot.counts)).sum::<u64>() as f64 / bots.len().max(1) as f64 / seconds
    };
    let (ticks, times, steps) = (rate(|it| it.ticks), rate(|it| it.times), f64::from(steps) / seconds);
    // Most servers tell the time once a second, and then their frames cannot be told apart.
    let frames = Some(times).filter(|&times| times > 2.0);
    let is_whole = bots.len() == players && is_held(steps, TICK);
    let responses = Vec::from_iter(bots.iter().flat_map(|bot| bot.counts.responses_ms.iter().copied()));
    Ok(json!({
        "workload": "crowd",
        "protocol": format!("Minecraft {}", pvw_gateway::VERSION),
        "players": bots.len(),
        "people": players,
        "held": (!is_whole || ticks > 0.0).then(|| is_whole && is_held(frames.unwrap_or(ticks), TICK)),
        "frames_per_s": frames.map(rounded),
        "ticks_per_s": (ticks > 0.0).then(|| rounded(ticks)),
        "steps_per_s": rounded(steps),
        "others_seen_min": bots.iter().map(Bot::entities).min(),
        "updates_per_client_s": rounded(rate(|it| it.updates)),
        "bytes_per_client_s": rounded(rate(|it| it.bytes)),
        "responses": responses.len(),
        "response_ms": summary(responses),
        "corrections": bots.iter().map(|bot| bot.counts.corrections).sum::<u64>(),
        "disconnects": crowd.disconnects,
        "last_failure": crowd.last_failure,
    }))
}
