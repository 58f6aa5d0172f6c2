mod golden;

use crate::columns::{Columns, read_columns, write_columns};
use crate::frame::{ToClient, ToServer};
use crate::*;
use proptest::prelude::*;
use pvw_world::{DVec3, EntityId, GridPoint, PackedOrientation, Patch, PatchRect, Tick};
use std::collections::BTreeMap;
use std::time::Duration;

/// The plainest sink there can be.
#[derive(Default)]
struct Copies {
    claims: BTreeMap<u64, EntitySnapshot>,
    /// How each looked when the frame began.
    looks: BTreeMap<EntityId, Appearance>,
    serials: u64,
}

impl Copies {
    fn by_id(&self) -> BTreeMap<EntityId, &EntitySnapshot> {
        let by_id: BTreeMap<_, _> = self.claims.values().map(|snapshot| (snapshot.id, snapshot)).collect();
        assert_eq!(by_id.len(), self.claims.len(), "an entity is in two feeds");
        by_id
    }

    fn read(&mut self, reader: &mut FeedReader, batches: &[u8]) {
        self.looks = self.claims.values().map(|snapshot| (snapshot.id, snapshot.appearance.clone())).collect();
        reader.read(batches, self).unwrap();
    }
}

impl Sink for Copies {
    fn enter(&mut self, snapshot: EntitySnapshot) -> Claim {
        self.serials += 1;
        self.claims.insert(self.serials, snapshot);
        Claim { index: 0, serial: self.serials }
    }
    fn cross(&mut self, Placing { id, point, orientation }: Placing) -> Option<(Claim, ComponentList)> {
        let mut appearance = self.looks.get(&id)?.clone();
        appearance.restyle(Restyle::Bounded(ComponentList::EMPTY));
        let exact = appearance.exact().clone();
        Some((self.enter(EntitySnapshot { id, handoffs: 0, point, orientation, appearance }), exact))
    }
    fn moved(&mut self, moves: &[Move], _: Tier) {
        for each in moves {
            let copy = self.claims.get_mut(&each.claim.serial).unwrap();
            (copy.point, copy.orientation) = (each.point, each.orientation);
        }
    }
    fn changed(&mut self, claim: Claim, restyle: Restyle, _: Tier) {
        self.claims.get_mut(&claim.serial).unwrap().appearance.restyle(restyle);
    }
    fn leave(&mut self, claim: Claim, _: Departure) {
        self.claims.remove(&claim.serial).unwrap();
    }
}

fn at(tick: u64) -> Delay {
    Delay::Within(Tick(tick), Tier::ZERO)
}

fn plan(policy: &str, pressure: u8, radius: u32) -> Plan {
    Plan::new(&**Policies::default().get(policy).unwrap(), pressure, radius, Duration::from_millis(50))
}

fn named(name: &str) -> Appearance {
    Appearance::new("player", name, Default::default())
}

const BOUNDS: ComponentBounds = ComponentBounds { staleness: 5, weight: 0.0, reach: 1 };

fn list(name: &str, bounds: Option<ComponentBounds>, value: &[u8]) -> ComponentList {
    let mut packed = Vec::new();
    ComponentRef { name, version: 1, value }.write(bounds, &mut packed);
    packed[..].into()
}

fn snapshot(id: u64, point: GridPoint) -> EntitySnapshot {
    EntitySnapshot {
        id: EntityId::from_bits(id),
        handoffs: 0,
        point,
        orientation: PackedOrientation(0),
        appearance: named("ann"),
    }
}

/// With the dates of the pose and of the bounded component that it last had of each entity.
type Viewer = ((Interest, Patch), FeedReader, Copies, BTreeMap<EntityId, [i64; 2]>);

/// Viewers wander, and change policy, among entities that come, go, turn and jump. Height counts the ticks, so it
/// dates every copy.
fn watch_a_crowd(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut publisher = Publisher::default();
    let (mut handles, mut walked) = (Vec::new(), BTreeMap::<(EntityId, i64), f64>::new());
    let mut viewers: Vec<Viewer> = (0..8).map(|_| Default::default()).collect();
    for tick in 1..200 {
        let anywhere = |rng: &mut fastrand::Rng| GridPoint([rng.i64(-3000..3000), tick, rng.i64(-3000..3000)]);
        if rng.u8(..3) == 0 {
            handles.push(publisher.insert(snapshot(tick as u64, anywhere(&mut rng))));
        }
        if rng.u8(..5) == 0 && !handles.is_empty() {
            publisher.remove(handles.swap_remove(rng.usize(..handles.len())), Departure::Despawned);
        }
        for &handle in handles.iter().chain(&handles) {
            let (&EntitySnapshot { id, point: old, .. }, stride) =
                (publisher.get(handle), [3, 20, 90][seed as usize % 3]);
            let step = GridPoint([old.0[0] + rng.i64(-stride..stride), tick, old.0[2] + rng.i64(-stride..stride)]);
            let point = if rng.u8(..40) == 0 { anywhere(&mut rng) } else { step };
            let before = walked.get(&(id, old.0[1])).unwrap_or(&0.0);
            walked.insert((id, tick), before + old.metres().distance(point.metres()));
            publisher.set_point(handle, point, at(tick as u64));
            publisher.set_orientation(handle, PackedOrientation(tick as u32), at(tick as u64));
            if rng.u8(..50) == 0 {
                publisher.set_appearance(handle, named(&tick.to_string()), at(tick as u64));
            }
            if rng.u8(..9) == 0 {
                publisher.restyle(
                    handle,
                    Restyle::Exact(list("e", None, &vec![tick as u8; rng.usize(..4)])),
                    at(tick as u64),
                );
            }
            publisher.restyle(handle, Restyle::Bounded(list("b", Some(BOUNDS), &[tick as u8])), at(tick as u64));
        }
        publisher.publish(Tick(tick as u64));
        for ((interest, centre), reader, copies, heights) in &mut viewers {
            let before = interest.clone();
            if tick == 1 || rng.u8(..12) == 0 {
                let plan = plan(rng.choice(Policies::default().names()).unwrap(), rng.u8(..4), 2);
                *centre = anywhere(&mut rng).patch();
                *interest = Interest::of(plan.view(*centre)).seen_from(*centre, 0);
            }
            let mut batches = Vec::new();
            publisher.write(&before, interest, &mut batches);
            copies.read(reader, &batches);

            let mut seen = copies.by_id();
            for truth in handles.iter().map(|&handle| publisher.get(handle)) {
                let (copy, tier) = (seen.remove(&truth.id), interest.tier_of(truth.point.patch()));
                assert_eq!(copy.is_some(), tier.is_some(), "seed {seed}");
                let (Some(copy), Some(tier)) = (copy, tier) else { continue };
                let height = copy.point.0[1];
                assert!((tick - height) as u64 <= tier.staleness, "seed {seed}: too stale");
                let error = walked[&(truth.id, tick)] - walked[&(truth.id, height)];
                assert!(error <= f64::from(tier.numerical) + 1e-4, "seed {seed}: {error} m off, at {tier:?}");
                let bounded = copy.appearance.component("b").map(|it| i64::from(it.value[0]));
                assert_eq!(bounded.is_some(), centre.distance(truth.point.patch()) <= BOUNDS.reach, "seed {seed}");
                let allowed = BOUNDS.staleness.min(tier.staleness) as i64;
                assert!(bounded.is_none_or(|made| tick - made <= allowed), "seed {seed}: a component is too stale");
                let dates = [height, bounded.unwrap_or(0)];
                let last = heights.insert(truth.id, dates).unwrap_or_default();
                assert!(last[0] <= height && bounded.is_none_or(|made| last[1] <= made), "seed {seed}: stepped back");
                let looks = |it: &EntitySnapshot| (it.appearance.name().to_owned(), it.appearance.exact().clone());
                assert_eq!((looks(copy), i64::from(copy.orientation.0)), (looks(truth), height), "seed {seed}");
                assert!(height < tick || copy.placing() == truth.placing(), "seed {seed}");
            }
            assert!(seen.is_empty(), "seed {seed}: a removed entity is still shown");
        }
    }
}

#[test]
fn readers_stay_within_their_tiers_as_everything_changes() {
    (0..100).for_each(watch_a_crowd);
}

/// Gives the bytes sent, and the path that a reader saw, relative to `start`.
fn walk_from(start: DVec3) -> (usize, Vec<DVec3>) {
    let interest = Interest::of([(PatchRect::around(Patch::of(start), 2), Tier::ZERO)]);
    let (mut publisher, mut reader, mut copies) = (Publisher::default(), FeedReader::default(), Copies::default());
    let handle = publisher.insert(snapshot(1, GridPoint::nearest(start)));
    let (mut before, mut sent) = (Interest::default(), 0);
    let step = |n: u64| {
        publisher.set_point(handle, GridPoint::nearest(start + DVec3::new(0.013, 0.001, -0.021) * n as f64), at(n));
        publisher.publish(Tick(n));
        let mut batches = Vec::new();
        publisher.write(&std::mem::replace(&mut before, interest.clone()), &interest, &mut batches);
        sent += batches.len();
        copies.read(&mut reader, &batches);
        copies.by_id()[&EntityId::from_bits(1)].point.metres() - start
    };
    let path = (1..1000).map(step).collect();
    (sent, path)
}

#[test]
fn small_steps_look_the_same_at_the_origin_and_30000_km_out() {
    let ((_, near), (far_bytes, far)) = (walk_from(DVec3::ZERO), walk_from(DVec3::new(3e7, 0.0, -3e7)));
    assert_eq!(near, far);
    assert!(near[998].distance(DVec3::new(0.013, 0.001, -0.021) * 999.0) < 1.0 / 64.0);
    assert!(far_bytes < 14_000, "{far_bytes}");
}

#[test]
fn graded_error_is_at_most_a_64th_of_the_distance_and_doubles_with_each_step_of_pressure() {
    let tier = |pressure, ring| plan("graded", pressure, 64).tier(Patch::default(), Patch::new(ring, 0)).unwrap();
    assert_eq!([0, 1, 2, 3, 5, 9].map(|ring| tier(0, ring).numerical), [0.125, 0.125, 0.25, 0.5, 1.0, 2.0]);
    assert!((2..=64).all(|ring| f64::from(tier(0, ring).numerical) <= (ring - 1) as f64 * 16.0 / 64.0));
    assert_eq!(
        [0, 1, 2, 3].map(|pressure| tier(pressure, 5)),
        [(20, 1.0), (40, 2.0), (40, 4.0), (40, 8.0)].map(|(ticks, metres)| Tier::new(ticks, metres))
    );
}

#[test]
fn no_client_is_written_a_secret_a_hidden_entity_or_another_layer() {
    let hush = list("p", None, b"hush");
    let is_written = |mut publisher: Publisher, name, ties: &Ties| {
        let secrets = Secrets { ties: ties.clone().into(), private: [hush.clone(), hush.clone()] };
        let (mut entity, mut batches) =
            (EntitySnapshot { appearance: named(name), ..snapshot(1, GridPoint([0; 3])) }, Vec::new());
        entity.appearance.restyle(Restyle::Secrets(Some(secrets.into())));
        publisher.insert(entity);
        publisher.publish(Tick(1));
        publisher.write(&Interest::default(), &Interest::of(plan("zero", 0, 1).view(Patch::default())), &mut batches);
        batches.windows(4).any(|bytes| bytes == b"hush")
    };
    for (name, ties) in [
        ("ann", Ties { channels: vec!["hush".into()], groups: vec!["hush".into()], ..Ties::default() }),
        ("hush", Ties { visibility: Visibility::Group, ..Ties::default() }),
        ("hush", Ties { layer: 1, ..Ties::default() }),
    ] {
        let publishers = [Publisher::for_servers(), Publisher::for_clients(true)];
        assert_eq!(publishers.map(|publisher| is_written(publisher, name, &ties)), [true, false]);
    }
}

#[test]
fn a_server_learns_that_an_entity_has_hidden_before_it_learns_where_that_has_gone() {
    let (interest, far) = (Interest::of(plan("zero", 0, 1).view(Patch::default())), GridPoint([1 << 20, 0, 0]));
    for is_relayed in [false, true] {
        let (mut publisher, mut batches) = (Publisher::for_servers(), Vec::new());
        let handle = publisher.insert(snapshot(1, GridPoint([0; 3])));
        publisher.publish(Tick(1));
        publisher.write(&Interest::default(), &interest, &mut batches);
        let ties = Ties { visibility: Visibility::Group, groups: vec!["hush".into()], ..Ties::default() };
        publisher.restyle(
            handle,
            Restyle::Secrets(Some(Secrets { ties: ties.into(), ..Secrets::default() }.into())),
            at(2),
        );
        if is_relayed {
            drop(publisher.remove(handle, Departure::Moved(far)))
        } else {
            publisher.set_point(handle, far, at(2))
        }
        publisher.publish(Tick(2));
        publisher.write(&interest, &interest, &mut batches);
        assert!(batches.windows(4).any(|bytes| bytes == b"hush"), "{is_relayed}");
    }
}

fn residual() -> impl Strategy<Value = i32> {
    prop_oneof![20 => -1..=1, 4 => -8..=8, 1 => any::<i32>()]
}

fn rect() -> impl Strategy<Value = (PatchRect, Tier)> {
    (-6..6i64, -6..6i64, 0..3u32, 0..3u64).prop_map(|(x, z, radius, staleness)| {
        (PatchRect::around(Patch::new(x, z), radius), Tier::new(staleness, f32::INFINITY))
    })
}

proptest! {
    #[test]
    fn columns_come_back_as_they_went(rows in prop::collection::vec((residual(), 0..1, -9..9), 0..70)) {
        let (x, y, z) = rows.iter().copied().collect();
        let (columns, mut read, mut bytes): (Columns, _, _) = ([x, y, z], Columns::default(), Vec::new());
        write_columns(&columns, &mut bytes);
        let mut from = wire::Cursor(&bytes);
        read_columns(rows.len(), &mut from, &mut read).unwrap();
        prop_assert_eq!((read, from.0.len()), (columns, 0));
    }

    #[test]
    fn the_nearest_are_those_that_sorting_everyone_finds(
        points in prop::collection::vec([-5000..5000_i64, -300..300, -5000..5000], 1..200),
        (count, radius) in (0..9_usize, 0..6_u32),
    ) {
        let mut publisher = Publisher::default();
        let handles: Vec<_> = (0..).zip(points).map(|(id, point)| publisher.insert(snapshot(id, GridPoint(point)))).collect();
        publisher.publish(Tick(1));
        let (own, mut found) = (publisher.get(handles[0]).point, Vec::new());
        let rect = PatchRect::around(own.patch(), radius);
        publisher.nearest(handles[0], (rect, 0), count, &mut found);
        let points = handles[1..].iter().map(|&handle| publisher.get(handle).point);
        let mut all: Vec<_> = points.filter(|point| rect.contains(point.patch())).map(|point| point.metres().distance(own.metres())).collect();
        all.sort_by(f64::total_cmp);
        prop_assert_eq!(found.len(), all.len().min(count));
        for (&(_, handle), expected) in found.iter().zip(all) {
            prop_assert!((publisher.get(handle).point.metres().distance(own.metres()) - expected).abs() < 1e-4);
        }
    }

    #[test]
    fn an_interest_has_the_tightest_tier_that_anyone_needs(rects in prop::collection::vec(rect(), 0..8), (clip, _) in rect()) {
        let interest = Interest::of(rects.iter().copied());
        for patch in (-9..9).flat_map(|x| (-9..9).map(move |z| Patch::new(x, z))) {
            let needed = rects.iter().filter(|(rect, _)| rect.contains(patch)).map(|&(_, tier)| tier).reduce(Tier::tightest);
            prop_assert_eq!(interest.tier_of(patch), needed);
            prop_assert_eq!(interest.clipped(clip).tier_of(patch), needed.filter(|_| clip.contains(patch)));
        }
    }

    #[test]
    fn decoders_refuse_noise_or_move_past_it(noise in prop::collection::vec(prop_oneof![0..12u8, any::<u8>()], 0..80)) {
        let mut copies = Copies::default();
        let mut reader = FeedReader::default();
        let _ = reader.read(&noise, &mut copies);
        reader.close(&mut copies);
        prop_assert!(copies.claims.is_empty());
        let _ = (Seats::default().read(Patch::default(), &noise, drop), Plan::from_bytes(&noise));
        let (mut up, mut down) = (&noise[..], &noise[..]);
        prop_assert!(!matches!(ToServer::read(&mut up), Ok(Some(_))) || up.len() < noise.len());
        prop_assert!(!matches!(ToClient::read(&mut down), Ok(Some(_))) || down.len() < noise.len());
    }
}
