//! Brings each of the game's events, once, to the proxies that have a listener for it.
//!
//! A proxy's word of a new listener takes time to come. So events are kept a while, and those that it was owed follow.

mod index;
mod recent;
mod stream;

use index::ListenerIndex;
use pvw_proto::v1::event::Listeners;
use pvw_proto::v1::listener::{Kind, Player};
use pvw_proto::{Message, v1};
use pvw_role::{Uplink, earliest};
use pvw_world::{Address, Role, Tick, Time};
use recent::{Recent, Told};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::time::Duration;
use stream::Stream;

/// Such a proxy asks twice a second.
const UNLISTED_LASTS: Duration = Duration::from_secs(3);
const ASK_EVERY: Duration = Duration::from_millis(500);
/// A sim that stops waits so long for the proxy of a newcomer who has been told something.
const CLAIM_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug)]
struct Link {
    stream: Stream,
    /// The serial of the first event that it may be owed.
    began: u64,
    listeners: FxHashSet<Kind>,
    /// The proxy's incarnation, and the version of its listeners. Until it has named them, it gets all shared events.
    known: Option<(u64, u64)>,
    /// An earlier incarnation, whose late packets do not count.
    former: Option<u64>,
    asked: Option<Time>,
}

/// It belongs to the sim and not to a cell, so that a merge or a drain cuts nothing short.
#[derive(Debug, Default)]
pub(crate) struct Broadcaster {
    links: BTreeMap<Address, Link>,
    /// The version of the topology that `links` agrees with.
    followed: u64,
    /// Proxies that the topology may not list, each with when it last spoke.
    unlisted: BTreeMap<Address, Time>,
    index: ListenerIndex,
    recent: Recent,
    /// Counts events, and each copy of one. A stream is numbered on from it, and so above any earlier one.
    serial: u64,
    awaits_claim_until: Option<Time>,
}

impl Broadcaster {
    fn link(&mut self, proxy: &Address) -> &mut Link {
        self.links.entry(proxy.clone()).or_insert_with(|| {
            let (listeners, known, former, asked) = Default::default();
            Link { stream: Stream::new(self.serial), began: self.serial, listeners, known, former, asked }
        })
    }

    pub fn heard(&mut self, now: Time, proxy: &Address, next: u64) {
        if next == 0 {
            self.unlisted.insert(proxy.clone(), now);
            self.link(proxy);
        }
        self.links.get_mut(proxy).into_iter().for_each(|link| link.stream.note_heard(next));
    }

    pub fn take_listeners(&mut self, now: Time, proxy: &Address, listening: v1::Listening, uplink: &mut Uplink) {
        let v1::Listening { incarnation, after, through, changes } = listening;
        self.unlisted.insert(proxy.clone(), now);
        let link = self.link(proxy);
        if link.former == Some(incarnation) {
            return;
        }
        let known = link.known.filter(|known| known.0 == incarnation).map_or(0, |(_, version)| version);
        let is_news = (after..through).contains(&known);
        if is_news {
            let last = link.known.replace((incarnation, through)).map(|(last, _)| last);
            link.former = last.filter(|&last| last != incarnation).or(link.former);
            self.change_listeners(proxy, after == 0, changes);
        }
        let through = if is_news { through } else { known };
        let ack = v1::ListeningAck { incarnation: uplink.member.incarnation, through, proxy: incarnation };
        uplink.post.send(proxy, Message::ListeningAck(ack));
    }

    fn change_listeners(&mut self, proxy: &Address, is_whole: bool, changes: Vec<v1::Listener>) {
        let Some(link) = self.links.get_mut(proxy) else { return };
        let changes = Vec::from_iter(changes.into_iter().filter_map(|it| Some((it.kind?, it.since.map(Tick)))));
        if is_whole {
            let kept = FxHashSet::from_iter(changes.iter().map(|(listener, _)| listener));
            link.listeners.extract_if(|it| !kept.contains(it)).for_each(|gone| self.index.remove(&gone, proxy));
        }
        let mut owed = Vec::new();
        for (listener, since) in changes {
            match since {
                Some(since) if link.listeners.insert(listener.clone()) => {
                    self.recent.take_owed((proxy, &listener), (link.began, since), &mut owed);
                    self.index.insert(listener, proxy);
                }
                None if link.listeners.remove(&listener) => self.index.remove(&listener, proxy),
                _ => {}
            }
        }
        owed.sort_by_key(|&(serial, _)| serial);
        owed.dedup_by(|(_, one), (_, other)| one.missed && one == other);
        self.serial += owed.len() as u64;
        owed.into_iter().for_each(|(_, event)| link.stream.push(event));
    }

    fn follow(&mut self, now: Time, uplink: &Uplink) {
        let have_lapsed = self.unlisted.extract_if(.., |_, spoke| now - *spoke >= UNLISTED_LASTS).count() > 0;
        if std::mem::replace(&mut self.followed, uplink.topology.version) == uplink.topology.version && !have_lapsed {
            return;
        }
        let listed = FxHashSet::from_iter(uplink.topology.members_in(Role::Proxy).map(|(_, proxy)| &proxy.address));
        let has_gone = |proxy: &Address, _: &mut Link| !listed.contains(proxy) && !self.unlisted.contains_key(proxy);
        for (proxy, link) in self.links.extract_if(.., has_gone) {
            link.listeners.iter().for_each(|listener| self.index.remove(listener, &proxy));
        }
        listed.into_iter().for_each(|proxy| _ = self.link(proxy));
    }

    fn route(&mut self, now: Time, tick: Tick, event: v1::Event, newcomers: &[(Address, Player)]) {
        let mut sent_to = self.index.listeners_of(&event);
        // What her `join` tells her goes at once, so that nothing from another sim gets ahead of it.
        let told = newcomers.iter().filter(|(_, player)| event.listeners == Some(Listeners::Avatar(player.avatar)));
        sent_to
            .extend(told.filter(|(proxy, _)| self.links.contains_key(proxy)).map(|(to, it)| (to.clone(), it.session)));
        let is_whisper = matches!(event.listeners, Some(Listeners::Avatar(_)));
        if !is_whisper {
            let takers = self.links.iter().filter(|(_, link)| event.listeners.is_none() || link.known.is_none());
            sent_to.extend(takers.map(|(proxy, _)| (proxy.clone(), 0)));
        } else if sent_to.is_empty() {
            self.awaits_claim_until = Some(now + CLAIM_WAIT);
        }
        for (proxy, session) in &sent_to {
            self.links
                .get_mut(proxy)
                .into_iter()
                .for_each(|to| to.stream.push(v1::Event { session: *session, ..event.clone() }));
        }
        let serial = self.serial;
        self.serial += 1 + sent_to.len() as u64;
        if is_whisper || sent_to.len() < self.links.len() {
            self.recent.keep(Told { serial, at: now, tick, event, sent_to });
        }
    }

    pub fn step(
        &mut self,
        now: Time,
        tick: Tick,
        (events, newcomers): (Vec<v1::Event>, &[(Address, Player)]),
        uplink: &mut Uplink,
    ) {
        self.follow(now, uplink);
        self.awaits_claim_until.take_if(|until| *until <= now);
        self.recent.forget_old(now);
        events.into_iter().for_each(|event| self.route(now, tick, event, newcomers));
        let incarnation = uplink.member.incarnation;
        for (proxy, link) in &mut self.links {
            if let Some(events) = link.stream.take_due(now) {
                uplink.post.send(proxy, Message::Events(v1::Events { incarnation, ..events }));
            }
            if link.known.is_none() && link.asked.is_none_or(|asked| now - asked >= ASK_EVERY) {
                link.asked = Some(now);
                uplink.post.send(proxy, Message::ListeningAck(v1::ListeningAck { incarnation, ..Default::default() }));
            }
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        earliest(self.links.values().map(|link| link.stream.poll_timeout()).chain([self.awaits_claim_until]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use v1::listener::Area;

    const PROXIES: [&str; 3] = ["a", "b", "c"];

    fn with_proxies() -> Broadcaster {
        let mut broadcaster = Broadcaster::default();
        PROXIES.into_iter().for_each(|proxy| broadcaster.link(&proxy.into()).known = Some((1, 1)));
        broadcaster
    }

    fn listen(broadcaster: &mut Broadcaster, proxy: &str, listener: Kind, since: Option<u64>) {
        broadcaster.change_listeners(&proxy.into(), false, vec![v1::Listener { kind: Some(listener), since }]);
    }

    fn tell(broadcaster: &mut Broadcaster, tick: u64, listeners: Listeners) {
        let event =
            v1::Event { listeners: Some(listeners), metres: 16.0, body: vec![tick as u8].into(), ..Default::default() };
        broadcaster.route(Time::ZERO, Tick(tick), event, &[]);
    }

    /// The ticks of the events that are new for each proxy.
    fn sent(broadcaster: &mut Broadcaster) -> Vec<Vec<u8>> {
        let events = |link: &mut Link| link.stream.take_due(Time::ZERO).unwrap_or_default().events;
        broadcaster.links.values_mut().map(|link| events(link).iter().map(|event| event.body[0]).collect()).collect()
    }

    fn kinds() -> [(Kind, Listeners); 3] {
        [
            (Kind::Player(Player { avatar: 7, session: 1 }), Listeners::Avatar(7)),
            (Kind::Channel("red".into()), Listeners::Channel("red".into())),
            (Kind::Area(Area { space: 0, x: -1, z: 0 }), Listeners::Near(v1::Point { x: 10.0, y: 0.0, z: 10.0 })),
        ]
    }

    #[test]
    fn an_event_goes_only_to_the_proxy_of_its_listener_and_only_while_that_listens() {
        for (listener, listeners) in kinds() {
            let mut broadcaster = with_proxies();
            listen(&mut broadcaster, "a", Kind::Area(Area { space: 0, x: 1, z: 0 }), Some(0));
            listen(&mut broadcaster, "b", listener.clone(), Some(0));
            tell(&mut broadcaster, 1, listeners.clone());
            listen(&mut broadcaster, "b", listener, None);
            tell(&mut broadcaster, 2, listeners);
            assert_eq!(sent(&mut broadcaster), [vec![], vec![1], vec![]]);
        }
    }

    #[test]
    fn a_listener_of_whom_word_comes_late_gets_what_it_was_owed_once_and_in_order() {
        for (listener, listeners) in kinds() {
            let mut broadcaster = with_proxies();
            (1..5).for_each(|tick| tell(&mut broadcaster, tick, listeners.clone()));
            [Some(3), None, Some(3)]
                .into_iter()
                .for_each(|since| listen(&mut broadcaster, "c", listener.clone(), since));
            tell(&mut broadcaster, 5, listeners);
            assert_eq!(sent(&mut broadcaster), [vec![], vec![], vec![3, 4, 5]]);
        }
    }
}
