//! Finds the proxies that have a listener for an event.

use pvw_proto::v1;
use pvw_proto::v1::event::Listeners;
use pvw_proto::v1::listener::{Area, Kind, Player};
use pvw_world::{Address, Patch};
use std::collections::{BTreeMap, BTreeSet};

/// Proxies, each with the session that a whisper is for, or else zero.
pub(super) type Takers = BTreeSet<(Address, u64)>;

#[derive(Debug, Default)]
pub(super) struct ListenerIndex {
    by_avatar: BTreeMap<u64, Takers>,
    by_channel: BTreeMap<String, Takers>,
    by_space: BTreeMap<u64, BTreeMap<Patch, Takers>>,
}

fn remove<K: Ord>(all: &mut BTreeMap<K, Takers>, key: &K, taker: (Address, u64)) {
    if all.get_mut(key).is_some_and(|takers| takers.remove(&taker) && takers.is_empty()) {
        all.remove(key);
    }
}

impl ListenerIndex {
    pub fn insert(&mut self, listener: Kind, proxy: &Address) {
        let (takers, session) = match listener {
            Kind::Player(Player { avatar, session }) => (self.by_avatar.entry(avatar).or_default(), session),
            Kind::Channel(name) => (self.by_channel.entry(name).or_default(), 0),
            Kind::Area(Area { space, x, z }) => {
                (self.by_space.entry(space).or_default().entry(Patch::new(x.into(), z.into())).or_default(), 0)
            }
        };
        takers.insert((proxy.clone(), session));
    }

    pub fn remove(&mut self, listener: &Kind, proxy: &Address) {
        match *listener {
            Kind::Player(Player { avatar, session }) => remove(&mut self.by_avatar, &avatar, (proxy.clone(), session)),
            Kind::Channel(ref name) => remove(&mut self.by_channel, name, (proxy.clone(), 0)),
            Kind::Area(Area { space, x, z }) => {
                let areas = self.by_space.entry(space).or_default();
                remove(areas, &Patch::new(x.into(), z.into()), (proxy.clone(), 0));
                if areas.is_empty() {
                    self.by_space.remove(&space);
                }
            }
        }
    }

    /// None for one that is told to everyone.
    pub fn listeners_of(&self, event: &v1::Event) -> Takers {
        let mut takers = Takers::new();
        match &event.listeners {
            Some(Listeners::Avatar(avatar)) => takers.extend(self.by_avatar.get(avatar).into_iter().flatten().cloned()),
            Some(Listeners::Channel(name)) => takers.extend(self.by_channel.get(name).into_iter().flatten().cloned()),
            Some(Listeners::Near(centre)) => {
                let (rect, areas) = (Area::covering(event.earshot(*centre)), self.by_space.get(&event.space));
                takers.extend(areas.into_iter().flat_map(|areas| rect.among(areas)).flatten().cloned());
            }
            None => {}
        }
        takers
    }
}
