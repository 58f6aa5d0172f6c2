//! A session's connections: the one in use, the one being opened, and when to open another.

use std::time::Duration;

/// A proxy sends something several times a second, so this much silence is a dead connection.
const SILENCE_MAX: Duration = Duration::from_secs(3);
const PING_AFTER: Duration = Duration::from_secs(1);
/// The wait before each attempt is random, up to a limit that doubles from the first of these to the second.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(2));
pub(crate) const GIVE_UP_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Link {
    pub id: u64,
    pub unread: Vec<u8>,
    pub outgoing: Vec<u8>,
    pub heard: Duration,
    pub spoke: Duration,
}

#[derive(Debug)]
pub(crate) struct Links {
    pub current: Option<Link>,
    pub next: Option<Link>,
    /// The proxy has asked the client to move.
    pub is_moving: bool,
    opened: u64,
    attempts: u32,
    dial_at: Duration,
    connected_until: Duration,
    pub patience: Duration,
    pub rng: fastrand::Rng,
}

impl Links {
    pub fn new(seed: u64) -> Self {
        let (dial_at, connected_until) = Default::default();
        Self {
            current: None,
            next: None,
            is_moving: false,
            opened: 0,
            attempts: 0,
            dial_at,
            connected_until,
            patience: GIVE_UP_AFTER,
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    /// For another world.
    pub fn start_over(&mut self, now: Duration) {
        (self.current, self.next, self.attempts, self.dial_at, self.connected_until) = (None, None, 0, now, now);
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Link> {
        self.current.iter_mut().chain(&mut self.next)
    }

    pub fn get(&mut self, id: u64) -> Option<&mut Link> {
        self.all().find(|link| link.id == id)
    }

    pub fn is_current(&self, id: u64) -> bool {
        self.current.as_ref().is_some_and(|link| link.id == id)
    }

    /// Starts another connection, if one is needed and it is time.
    pub fn open(&mut self, now: Duration) -> Option<&mut Link> {
        if self.next.is_some() || (self.current.is_some() && !self.is_moving) || now < self.dial_at {
            return None;
        }
        self.opened += 1;
        Some(self.next.insert(Link {
            id: self.opened,
            unread: Vec::new(),
            outgoing: Vec::new(),
            heard: now,
            spoke: now,
        }))
    }

    /// The new connection serves the session, so the old one goes.
    pub fn promote(&mut self) {
        (self.current, self.is_moving, self.attempts) = (self.next.take(), false, 0);
    }

    pub fn lose(&mut self, now: Duration, id: u64) {
        if self.current.take_if(|link| link.id == id).or(self.next.take_if(|link| link.id == id)).is_some() {
            self.dial_at = now + (BACKOFF.0 * (1 << self.attempts.min(8))).min(BACKOFF.1).mul_f32(self.rng.f32());
            self.attempts += 1;
        }
    }

    /// Time in which the client itself did not run is no sign of anything.
    pub fn skip(&mut self, time: Duration) {
        self.all().for_each(|link| link.heard += time);
        self.connected_until += time;
    }

    pub fn silent(&mut self, now: Duration) -> Option<u64> {
        self.all().find(|link| now.saturating_sub(link.heard) > SILENCE_MAX).map(|link| link.id)
    }

    pub fn needing_ping(&mut self, now: Duration) -> impl Iterator<Item = &mut Link> {
        self.all().filter(move |link| link.outgoing.is_empty() && now.saturating_sub(link.spoke) > PING_AFTER)
    }

    /// Waiting in line is no failure to connect.
    pub fn note_progress(&mut self, now: Duration) {
        self.connected_until = now;
    }

    pub fn is_hopeless(&mut self, now: Duration) -> bool {
        if self.current.is_some() {
            self.connected_until = now;
        }
        now.saturating_sub(self.connected_until) > self.patience
    }
}
