//! The latest events, for listeners that the sim has not heard of yet.

use super::index::Takers;
use super::stream::size_of;
use pvw_proto::v1;
use pvw_proto::v1::event::Listeners;
use pvw_proto::v1::listener::{Area, Kind, Player};
use pvw_world::{Address, Patch, Tick, Time};
use std::collections::VecDeque;
use std::time::Duration;

/// Of whispers, and of all others. A join may take as long as the first.
const KEPT_FOR: [Duration; 2] = [Duration::from_secs(30), Duration::from_secs(5)];
/// Of each. Beyond this the oldest are dropped.
const BYTES_MAX: usize = 4 << 20;

#[derive(Debug)]
pub(super) struct Told {
    pub serial: u64,
    pub at: Time,
    pub tick: Tick,
    pub event: v1::Event,
    pub sent_to: Takers,
}

#[derive(Debug, Default)]
struct Log {
    told: VecDeque<Told>,
    bytes: usize,
    /// The serial and the tick of the newest that is no longer kept.
    dropped: Option<(u64, Tick)>,
}

impl Log {
    fn drop_while(&mut self, is_too_much: impl Fn(usize, &Told) -> bool) {
        while let Some(old) = self.told.pop_front_if(|oldest| is_too_much(self.bytes, oldest)) {
            (self.bytes, self.dropped) = (self.bytes - size_of(&old.event), Some((old.serial, old.tick)));
        }
    }
}

/// Whispers are kept apart, so that a battle cannot push them out.
#[derive(Debug, Default)]
pub(super) struct Recent([Log; 2]);

fn is_for(event: &v1::Event, listener: &Kind) -> bool {
    match (&event.listeners, listener) {
        (Some(Listeners::Avatar(avatar)), Kind::Player(player)) => *avatar == player.avatar,
        (Some(Listeners::Channel(name)), Kind::Channel(channel)) => name == channel,
        (Some(Listeners::Near(centre)), &Kind::Area(Area { space, x, z })) => {
            space == event.space && Area::covering(event.earshot(*centre)).contains(Patch { x, z })
        }
        _ => false,
    }
}

impl Recent {
    pub fn keep(&mut self, told: Told) {
        let log = &mut self.0[usize::from(!matches!(told.event.listeners, Some(Listeners::Avatar(_))))];
        log.bytes += size_of(&told.event);
        log.told.push_back(told);
        log.drop_while(|bytes, _| bytes > BYTES_MAX);
    }

    pub fn forget_old(&mut self, now: Time) {
        for (log, kept_for) in self.0.iter_mut().zip(KEPT_FOR) {
            log.drop_while(|_, oldest| now - oldest.at > kept_for);
        }
    }

    /// Adds those that a new listener has not had, from this serial and tick on, each with its serial.
    pub fn take_owed(
        &mut self,
        (proxy, listener): (&Address, &Kind),
        (first, since): (u64, Tick),
        owed: &mut Vec<(u64, v1::Event)>,
    ) {
        let player = if let &Kind::Player(player) = listener { Some(player) } else { None };
        let (log, session) = (&mut self.0[usize::from(player.is_none())], player.map_or(0, |it| it.session));
        let is_owed = |(serial, tick): (u64, Tick)| serial >= first && tick >= since;
        if log.dropped.is_some_and(is_owed) {
            let listeners = player.map(|Player { avatar, .. }| Listeners::Avatar(avatar));
            owed.push((0, v1::Event { listeners, session, missed: true, ..Default::default() }));
        }
        for told in log.told.iter_mut().rev().take_while(|told| is_owed((told.serial, told.tick))) {
            if is_for(&told.event, listener) && told.sent_to.insert((proxy.clone(), session)) {
                owed.push((told.serial, v1::Event { session, ..told.event.clone() }));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_channel_that_is_announced_after_its_events_have_expired_is_told_of_a_gap() {
        let (event, mut recent) =
            (v1::Event { listeners: Some(Listeners::Channel("red".into())), ..Default::default() }, Recent::default());
        recent.keep(Told { serial: 0, at: Time::ZERO, tick: Tick(5), event, sent_to: Takers::new() });
        recent.forget_old(Time::ZERO + 2 * KEPT_FOR[1]);
        let mut gaps = |since| {
            let mut owed = Vec::new();
            recent.take_owed((&"proxy".into(), &Kind::Channel("red".into())), (0, Tick(since)), &mut owed);
            owed.iter().filter(|(_, event)| event.missed).count()
        };
        assert_eq!([gaps(5), gaps(6)], [1, 0]);
    }

    #[test]
    fn they_are_bounded_and_only_one_who_was_joining_when_some_were_dropped_is_told_of_a_gap() {
        let event =
            v1::Event { listeners: Some(Listeners::Avatar(7)), body: vec![0; 60_000].into(), ..Default::default() };
        let mut recent = Recent::default();
        for serial in 0..100 {
            recent.keep(Told {
                serial,
                at: Time::ZERO,
                tick: Tick(serial),
                event: event.clone(),
                sent_to: Takers::new(),
            });
        }
        let mut owed = |avatar, since| {
            let (listener, mut owed) = (Kind::Player(Player { avatar, session: since }), Vec::new());
            recent.take_owed((&"proxy".into(), &listener), (0, Tick(since)), &mut owed);
            [true, false].map(|is_gap| owed.iter().filter(|(_, event)| event.missed == is_gap).count())
        };
        assert_eq!([owed(7, 0), owed(7, 99), owed(8, 99)], [[1, 69], [0, 1], [0, 0]]);
    }
}
