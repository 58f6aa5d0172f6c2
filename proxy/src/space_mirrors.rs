//! What the proxy has of each space that any client looks at.

use crate::ViewId;
use crate::asides::Disclosures;
use crate::chunks::Chunks;
use crate::client::Scene;
use crate::pins::Pins;
use crate::summaries::Summaries;
use crate::viewer::Stage;
use crate::views::Views;
use pvw_feed::frame::SpaceTag;
use pvw_feed::{Mirror, Policy};
use pvw_proto::Message;
use pvw_role::Uplink;
use pvw_world::{Geometry, SpaceId, Tick, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Debug)]
pub(crate) struct SpaceMirror {
    pub mirror: Mirror,
    pub views: Views,
    pub pins: Pins,
    pub chunks: Chunks,
    pub summaries: Summaries,
    name: String,
    geometry: Geometry,
    /// In this tick: its root runs, and someone looks at it.
    is_awake: bool,
    is_used: bool,
}

#[derive(Debug)]
pub(crate) struct SpaceMirrors {
    all: BTreeMap<SpaceId, SpaceMirror>,
    /// It has the policy in force, and no anchors.
    blank_views: Views,
    proxy: String,
    rng: fastrand::Rng,
    now: Time,
    pub tick: Tick,
}

impl SpaceMirrors {
    pub fn new(proxy: &str, rng: fastrand::Rng) -> Self {
        let (all, blank_views, now, tick) = Default::default();
        Self { all, blank_views, proxy: proxy.into(), rng, now, tick }
    }

    pub fn get(&self, space: SpaceId) -> Option<&SpaceMirror> {
        self.all.get(&space)
    }

    pub fn get_mut(&mut self, space: SpaceId) -> Option<&mut SpaceMirror> {
        self.all.get_mut(&space)
    }

    pub fn iter(&self) -> impl Iterator<Item = &SpaceMirror> {
        self.all.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut SpaceMirror> {
        self.all.values_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn policy(&self) -> Option<&str> {
        self.blank_views.policy()
    }

    pub fn set_policy(&mut self, policy: &dyn Policy, pressure_max: u8, radius: u32, tick: Duration) {
        self.blank_views.set_policy(policy, pressure_max, radius, tick);
        self.all.values_mut().for_each(|space_mirror| space_mirror.views.copy_plans(&self.blank_views));
    }

    pub fn start_tick(&mut self, now: Time, tick: Tick, topology: &Topology, pressure: u8, had_time_to_spare: bool) {
        (self.now, self.tick) = (now, tick);
        for (space, SpaceMirror { mirror, views, is_awake, .. }) in &mut self.all {
            *is_awake = topology.cells.contains_key(&space.root());
            mirror.publisher().publish(tick);
            views.start_tick(now, mirror, pressure, had_time_to_spare);
        }
    }

    /// Keeps the space in sight for another tick. `None` if the topology does not have it, or not yet.
    #[inline]
    pub fn stage(&mut self, id: SpaceId, topology: &Topology) -> Option<Stage<'_>> {
        let SpaceMirror { mirror, views, pins, chunks, summaries, name, geometry, is_awake, is_used } =
            match self.all.entry(id) {
                std::collections::btree_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::btree_map::Entry::Vacant(place) => {
                    let (blueprint, mut views) = (&topology.spaces.get(id)?.blueprint, Views::default());
                    views.copy_plans(&self.blank_views);
                    place.insert(SpaceMirror {
                        mirror: Mirror::of_proxy(
                            &self.proxy,
                            (id, blueprint.geometry == Geometry::Layered),
                            self.rng.u64(..),
                        ),
                        views,
                        pins: Pins::new(id),
                        chunks: Chunks::new(id),
                        summaries: Summaries::new(id),
                        name: blueprint.name.clone(),
                        geometry: blueprint.geometry,
                        is_awake: topology.cells.contains_key(&id.root()),
                        is_used: true,
                    })
                }
            };
        *is_used = true;
        let (space, is_awake) = (SpaceTag { id, name, geometry: *geometry }, *is_awake);
        Some(Stage { now: self.now, tick: self.tick, space, is_awake, mirror, views, pins, chunks, summaries })
    }

    pub fn write_batches(&mut self, ViewId { space, sight }: ViewId, is_fresh: bool, out: &mut Vec<u8>) {
        if let Some(SpaceMirror { mirror, views, .. }) = self.all.get_mut(&space) {
            views.write_batches(sight, is_fresh, mirror, out);
        }
    }

    pub fn scenes(&self) -> BTreeMap<SpaceId, Scene<'_>> {
        let scenes = self.all.iter().map(|(&space, SpaceMirror { mirror, views, pins, .. })| {
            (
                space,
                Scene { tick: self.tick, mirror, frames: views.frames(), pins, disclosures: Disclosures::of(mirror) },
            )
        });
        scenes.collect()
    }

    /// Asks the cells for what this tick's viewers need, and lets go of the spaces that have none.
    pub fn finish_tick(&mut self, uplink: &mut Uplink, land_kib_per_s: u32) {
        let (now, hungry) = (self.now, self.all.values().map(|space_mirror| space_mirror.chunks.hungry).sum());
        uplink.detours = self.all.values().flat_map(|space_mirror| space_mirror.mirror.detours()).collect();
        self.all.retain(|space, SpaceMirror { mirror, views, pins, chunks, summaries, is_awake, is_used, .. }| {
            if *is_used && !*is_awake {
                uplink.wake(space.root());
            }
            let have_pins_moved = pins.finish_tick(now, mirror, uplink);
            views.finish_tick(now, mirror, pins.patches(), have_pins_moved);
            chunks.finish_tick(now, uplink, land_kib_per_s, hungry);
            summaries.finish_tick(now, uplink);
            let Uplink { topology, post, .. } = uplink;
            mirror.maintain(now, self.tick, topology, |host, subscribe| post.send(host, Message::Subscribe(subscribe)));
            views.note_asked(mirror.mark());
            std::mem::take(is_used) || !mirror.is_idle()
        });
    }
}
