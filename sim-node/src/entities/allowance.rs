//! Limits what one player's inputs can cause each other client to be sent, whatever the game.
//!
//! An avatar keeps the time until which its allowance is used up. What its inputs cause in other cells is gathered
//! there, and charged to it by message.

use pvw_game::host::{Body, Changes, Components, Effects, Outgoing};
use pvw_game::{Audience, Listeners};
use pvw_proto::v1;
use pvw_world::{EntityId, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// How far ahead of its allowance a player may be. The largest event fits.
const BURST_MS: u64 = 8000;
/// Beyond this her inputs may start no messages, calls or timers either. Only what those cause can take her so far.
const DEBT_MS: u64 = 2 * BURST_MS;
const DEBT_MAX_MS: u64 = 600_000;
/// What an event takes beside its body.
const EVENT_BYTES: usize = 16;
/// Less than this is not worth a message, and is forgotten after a while.
const CHARGE_BYTES_MIN: usize = 1 << 10;
const FORGET_EVERY: Duration = Duration::from_secs(2);
/// What lies more messages from an input is the game's own doing.
const HOPS_MAX: u32 = 4;

pub(super) const TOO_MUCH: &str = "you are sending other players too much; wait a moment";

/// The cause of what a message with this cause leads to.
pub(crate) fn next_hop(cause: v1::Cause) -> Option<v1::Cause> {
    (cause.hops < HOPS_MAX).then(|| v1::Cause { hops: cause.hops + 1, ..cause })
}

/// Bytes that other clients are sent.
#[derive(Debug, Default)]
pub(super) struct Cost {
    shared: usize,
    /// By the avatar that they are for.
    single: BTreeMap<EntityId, usize>,
}

/// The bytes of what is new in `now`, and may be seen by others.
fn shown_bytes(now: &Components, before: &Components) -> usize {
    let shown = now.iter().filter(|(audience, _)| matches!(audience, Audience::Public | Audience::Group));
    let changed = shown.filter(|(_, it)| before.get(it.name).is_none_or(|old| old.value != it.value));
    changed.map(|(_, it)| it.value.len()).sum()
}

impl Cost {
    /// Of what a handler did for `body`, to all but the player of `avatar`.
    pub fn of(changes: &Changes, body: &Body, avatar: EntityId) -> Self {
        let shared = changes.components.as_ref().map_or(0, |now| shown_bytes(now, &body.components));
        let mut cost = Self { shared, ..Self::default() };
        for one in &changes.outgoing {
            match one {
                Outgoing::Event(Listeners::Player(to), ..) if *to == avatar => {}
                Outgoing::Event(Listeners::Player(to), body, _) => {
                    *cost.single.entry(*to).or_default() += EVENT_BYTES + body.len()
                }
                Outgoing::Event(_, body, _) => cost.shared += EVENT_BYTES + body.len(),
                Outgoing::Spawn(body) => cost.shared += shown_bytes(&body.components, &Components::default()),
                _ => {}
            }
        }
        cost
    }

    /// For the client that is sent most.
    pub fn bytes(&self) -> usize {
        self.shared + self.single.values().max().unwrap_or(&0)
    }
}

/// Whether an input that did this must be refused, when the allowance is used up for `ahead_ms` more.
pub(super) fn is_refused(ahead_ms: u64, cost: &Cost, changes: &Changes, body: &Body) -> bool {
    let sends = |one: &Outgoing| {
        matches!(
            one,
            Outgoing::Message(..) | Outgoing::BlockMessage(..) | Outgoing::Deal { .. } | Outgoing::Call { .. }
        )
    };
    let sets_timers = changes.extras.as_ref().is_some_and(|now| now.timers.len() > body.extras().timers.len());
    (ahead_ms > BURST_MS && cost.bytes() > 0)
        || (ahead_ms > DEBT_MS && (sets_timers || changes.outgoing.iter().any(sends)))
}

/// Until when the allowance is used up, after a charge.
pub(super) fn after_charge(until_ms: u64, now_ms: u64, bytes: u64, kib_per_s: u32) -> u64 {
    let takes_ms = bytes.saturating_mul(1000) / (u64::from(kib_per_s.max(1)) << 10);
    until_ms.max(now_ms).saturating_add(takes_ms).min(now_ms.saturating_add(DEBT_MAX_MS))
}

/// What players have caused in one cell, and have not been charged for.
#[derive(Debug, Default)]
pub(super) struct Charges {
    open: BTreeMap<EntityId, Cost>,
    /// Those that have risen since the last look.
    risen: Vec<EntityId>,
    next_forget: Time,
}

impl Charges {
    /// A handler has done this for `body`.
    pub fn note(&mut self, now: Time, cause: Option<v1::Cause>, effects: &Effects, body: &Body) {
        let Some((cause, changes)) = cause.zip(effects.changes.as_deref()) else { return };
        let avatar = EntityId::from_bits(cause.avatar);
        let cost = Cost::of(changes, body, avatar);
        if cost.bytes() == 0 {
            return;
        } else if self.next_forget <= now && self.risen.is_empty() {
            self.next_forget = now + FORGET_EVERY;
            self.open.clear();
        }
        let open = self.open.entry(avatar).or_default();
        open.shared += cost.shared;
        cost.single.into_iter().for_each(|(to, bytes)| *open.single.entry(to).or_default() += bytes);
        self.risen.extend((self.risen.last() != Some(&avatar)).then_some(avatar));
    }

    /// An avatar that is to be charged, and the bytes.
    pub fn pop_due(&mut self) -> Option<(EntityId, u64)> {
        while let Some(avatar) = self.risen.pop() {
            if let Some(bytes) = self.open.get(&avatar).map(Cost::bytes).filter(|&it| it >= CHARGE_BYTES_MIN) {
                self.open.remove(&avatar);
                return Some((avatar, bytes as u64));
            }
        }
        None
    }
}
