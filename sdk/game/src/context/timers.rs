//! Messages from an entity to its later self.

use crate::host::Timer;
use crate::rules::Use;
use crate::{Context, Game, Message, Result};
use std::time::Duration;

impl<G: Game> Context<'_, G> {
    pub(super) fn ticks_in(&self, time: Duration) -> u64 {
        time.as_nanos().div_ceil(self.tick_length().as_nanos().max(1)).try_into().unwrap_or(u64::MAX)
    }

    pub(super) fn schedule(&self, delay: Duration, timer: Timer) -> Result<Timer> {
        if G::AWAKE <= 0.0 && self.body.is_block() {
            return Err("a block's timer would never fire, since Game::AWAKE is zero".into());
        }
        self.setting.rules.check_message(&timer.payload.name, Use::Message)?;
        Ok(Timer { due: self.setting.surroundings.tick() + self.ticks_in(delay).max(1), ..timer })
    }

    /// Sends itself a message of at most 4 KiB, once, after `delay` or at the next tick. The timer is stored and
    /// travels with the entity, which has at most 64.
    ///
    /// Time counts while the world runs, and not while it is stopped. An absent player's timers fire on their return.
    pub fn after<M: Message>(&mut self, delay: Duration, message: &M) -> Result {
        let timer = self.schedule(delay, Timer::new(message)?)?;
        self.staged_extras().add_timer(timer)
    }

    /// Sends itself a message for when there is time: after the tick's inputs, movement and updates, within
    /// `world.deferred_ms`, and with every place taking its turn. It counts as one of the entity's timers.
    pub fn defer<M: Message>(&mut self, message: &M) -> Result {
        let timer = self.schedule(Duration::ZERO, Timer::new(message)?)?;
        self.staged_extras().add_timer(Timer { is_deferred: true, ..timer })
    }

    /// Removes all of its timers and deferred work of this type.
    pub fn cancel<M: Message>(&mut self) {
        self.staged_extras().timers.retain(|timer| timer.payload.name != M::NAME);
    }

    /// Until the first of its timers of this type fires, if it has one.
    pub fn time_left<M: Message>(&self) -> Option<Duration> {
        let first = self.extras().timers.iter().find(|timer| timer.payload.name == M::NAME)?;
        Some(
            self.tick_length()
                .saturating_mul((first.due - self.setting.surroundings.tick()).try_into().unwrap_or(u32::MAX)),
        )
    }
}
