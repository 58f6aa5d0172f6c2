//! Finds the clients that an event is for, by place and by channel.

use crate::ConnectionId;
use crate::announcer::Announcer;
use crate::session::Session;
use pvw_feed::Ties;
use pvw_proto::v1;
use pvw_proto::v1::listener::{Area, Kind, Player};
use pvw_world::{DVec3, Patch, PatchRect, SpaceId, Tick};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What one client listens to.
#[derive(Debug, Default)]
struct Listener {
    player: Option<Player>,
    place: Option<(SpaceId, Patch)>,
    /// For its channels.
    ties: Option<Arc<Ties>>,
}

#[derive(Debug, Default)]
pub(crate) struct Listeners {
    /// By connection. Positions and layers lie apart, since an event reads many.
    all: Vec<Listener>,
    positions: Vec<Option<(DVec3, u16)>>,
    by_patch: BTreeMap<SpaceId, BTreeMap<Patch, Vec<ConnectionId>>>,
    by_channel: BTreeMap<String, BTreeSet<ConnectionId>>,
    pub announcer: Announcer,
}

/// With a margin, so that the sims know of an area before a walk has reached it.
fn areas_around((space, patch): (SpaceId, Patch)) -> impl Iterator<Item = Kind> {
    let PatchRect { min, max } = Area::covering(PatchRect::around(patch, 1));
    (min.z..=max.z).flat_map(move |z| (min.x..=max.x).map(move |x| Kind::Area(Area { space: space.0, x, z })))
}

impl Listeners {
    /// `None` if the client hears nothing now.
    pub fn update(&mut self, id: ConnectionId, session: Option<&Session>, tick: Tick) {
        if self.all.len() <= id.0 {
            self.all.resize_with(id.0 + 1, Listener::default);
            self.positions.resize(id.0 + 1, None);
        }
        let position = session.and_then(|session| Some((session.position()?, session.layer)));
        // One that has only just come may have heard this tick's events at another proxy.
        let since = if std::mem::replace(&mut self.positions[id.0], position).is_some() { tick } else { tick + 1 };
        let player = session.and_then(|it| Some(Player { avatar: it.avatar()?.to_bits(), session: it.id.0 }));
        if self.all[id.0].player != player {
            let since =
                session.filter(|it| !it.is_resuming).map_or(tick + 1, |it| Tick(it.arrived.0.saturating_sub(1)));
            player.into_iter().for_each(|player| self.announcer.add(Kind::Player(player), since, true));
            let last = std::mem::replace(&mut self.all[id.0].player, player);
            last.into_iter().for_each(|player| self.announcer.remove(Kind::Player(player)));
        }
        let place = session.and_then(|session| Some((session.space, session.patch?)));
        if self.all[id.0].place != place {
            self.relocate(id, place, since);
        }
        let ties = session.and_then(|session| session.ties.as_ref());
        if self.all[id.0].ties.as_ref().map(Arc::as_ptr) != ties.map(Arc::as_ptr) {
            self.retune(id, ties.cloned(), since);
        }
    }

    fn relocate(&mut self, id: ConnectionId, place: Option<(SpaceId, Patch)>, since: Tick) {
        let last = std::mem::replace(&mut self.all[id.0].place, place);
        if let Some((space, patch)) = place {
            let has_walked = last.is_some_and(|last| last.0 == space && last.1.distance(patch) == 1);
            areas_around((space, patch)).for_each(|area| self.announcer.add(area, since, !has_walked));
            self.by_patch.entry(space).or_default().entry(patch).or_default().push(id);
        }
        if let Some((space, patch)) = last {
            areas_around((space, patch)).for_each(|area| self.announcer.remove(area));
            let patches = self.by_patch.entry(space).or_default();
            let others = patches.entry(patch).or_default();
            others.retain(|&other| other != id);
            if others.is_empty() && patches.remove(&patch).is_some() && patches.is_empty() {
                self.by_patch.remove(&space);
            }
        }
    }

    fn retune(&mut self, id: ConnectionId, ties: Option<Arc<Ties>>, since: Tick) {
        let channels = ties.as_ref().map_or(&[][..], |ties| &ties.channels);
        for name in channels {
            if self.by_channel.entry(name.clone()).or_default().insert(id) {
                self.announcer.add(Kind::Channel(name.clone()), since, true);
            }
        }
        for name in self.all[id.0].ties.iter().flat_map(|last| &last.channels).filter(|name| !channels.contains(name)) {
            if self.by_channel.get_mut(name).is_some_and(|members| members.remove(&id) && members.is_empty()) {
                self.by_channel.remove(name);
            }
            self.announcer.remove(Kind::Channel(name.clone()));
        }
        self.all[id.0].ties = ties;
    }

    pub fn in_channel(&self, name: &str) -> impl Iterator<Item = ConnectionId> {
        self.by_channel.get(name).into_iter().flatten().copied()
    }

    pub fn near(&self, centre: v1::Point, event: &v1::Event) -> impl Iterator<Item = ConnectionId> {
        let (earshot, centre, square) = (event.earshot(centre), DVec3::from(centre), event.metres * event.metres);
        let hears = move |(position, layer): (DVec3, u16)| {
            position.distance_squared(centre) <= square && event.layer.is_none_or(|told_in| told_in == u32::from(layer))
        };
        let around =
            self.by_patch.get(&SpaceId(event.space)).into_iter().flat_map(move |patches| earshot.among(patches));
        around.flatten().copied().filter(move |id| self.positions[id.0].is_some_and(hears))
    }
}
