//! Brings the game's events to every proxy, once each and in order.

use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{Address, Role, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// Beyond this the oldest events are dropped, and a proxy that was cut off for that long misses them.
const BACKLOG_BYTES_MAX: usize = 16 << 20;
/// What an event counts for beside its body, so that empty ones are bounded too.
const OVERHEAD_BYTES: usize = 128;
const MESSAGE_BYTES: usize = 1 << 20;
const RESEND_AFTER: Duration = Duration::from_millis(200);
/// Such a proxy asks twice a second.
const UNLISTED_LASTS: Duration = Duration::from_secs(3);

#[derive(Debug)]
struct Listener {
    heard: u64,
    sent: u64,
    resend_at: Time,
}

/// It belongs to the sim and not to a cell, so that a merge or a drain cuts nothing short.
#[derive(Debug, Default)]
pub(crate) struct Broadcaster {
    first: u64,
    backlog: VecDeque<v1::Event>,
    backlog_bytes: usize,
    listeners: BTreeMap<Address, Listener>,
    /// Proxies that have started without a quorum, each with when it last asked.
    unlisted: BTreeMap<Address, Time>,
}

impl Broadcaster {
    fn end(&self) -> u64 {
        self.first + self.backlog.len() as u64
    }

    pub fn heard(&mut self, now: Time, proxy: &Address, next: u64) {
        if next == 0 {
            self.unlisted.retain(|_, asked| now - *asked < UNLISTED_LASTS);
            self.unlisted.insert(proxy.clone(), now);
        }
        if let Some(listener) = self.listeners.get_mut(proxy) {
            listener.heard = listener.heard.max(next.min(self.first + self.backlog.len() as u64));
        }
    }

    pub fn poll_timeout(&self) -> Option<Time> {
        self.listeners.values().filter(|listener| listener.heard < self.end()).map(|listener| listener.resend_at).min()
    }

    pub fn step(&mut self, now: Time, events: Vec<v1::Event>, uplink: &mut Uplink) {
        if events.is_empty() && self.backlog.is_empty() {
            return;
        }
        let start = self.end();
        self.backlog_bytes += events.iter().map(|event| event.body.len() + OVERHEAD_BYTES).sum::<usize>();
        self.backlog.extend(events);
        let proxies = uplink.topology.members_in(Role::Proxy).map(|(_, proxy)| proxy.address.clone());
        let mut known = std::mem::take(&mut self.listeners);
        let keep = |proxy| {
            known.remove_entry(&proxy).unwrap_or((proxy, Listener { heard: start, sent: start, resend_at: now }))
        };
        let unlisted = self.unlisted.iter().filter(|(_, asked)| now - **asked < UNLISTED_LASTS).map(|it| it.0.clone());
        self.listeners = BTreeSet::from_iter(proxies.chain(unlisted)).into_iter().map(keep).collect();

        let needed = self.listeners.values().map(|listener| listener.heard).min().unwrap_or(self.end());
        while let Some(event) =
            self.backlog.pop_front_if(|_| self.first < needed || self.backlog_bytes > BACKLOG_BYTES_MAX)
        {
            self.backlog_bytes -= event.body.len() + OVERHEAD_BYTES;
            self.first += 1;
        }
        for (proxy, listener) in &mut self.listeners {
            listener.heard = listener.heard.max(self.first);
            if listener.resend_at <= now || listener.sent <= listener.heard {
                (listener.sent, listener.resend_at) = (listener.heard, now + RESEND_AFTER);
            }
            let mut bytes = 0;
            let fits = |event: &&v1::Event| {
                bytes += event.body.len() + OVERHEAD_BYTES;
                bytes <= MESSAGE_BYTES
            };
            let events: Vec<_> =
                self.backlog.range((listener.sent - self.first) as usize..).take_while(fits).cloned().collect();
            if !events.is_empty() {
                let (incarnation, floor, first) = (uplink.member.incarnation, listener.heard, listener.sent);
                listener.sent += events.len() as u64;
                uplink.post.send(proxy, Message::Events(v1::Events { incarnation, floor, first, events }));
            }
        }
    }
}
