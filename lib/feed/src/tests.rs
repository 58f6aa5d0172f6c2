use crate::frame::{Ticket, ToClient, ToServer, Welcome};
use crate::*;
use proptest::prelude::*;
use pvw_world::{DVec3, EntityId, GridPoint, PackedOrientation, Patch, PatchRect, Tick};
use std::collections::BTreeMap;
use std::time::Duration;

/// The plainest sink there can be.
#[derive(Default)]
struct Copies {
    claims: BTreeMap<u64, Sighting>,
    serials: u64,
}

impl Copies {
    fn by_id(&self) -> BTreeMap<EntityId, &Sighting> {
        let by_id: BTreeMap<_, _> = self.claims.values().map(|sighting| (sighting.id, sighting)).collect();
        assert_eq!(by_id.len(), self.claims.len(), "an entity is in two feeds");
        by_id
    }
}

impl Sink for Copies {
    fn enter(&mut self, sighting: Sighting) -> Claim {
        self.serials += 1;
        self.claims.insert(self.serials, sighting);
        Claim { index: 0, serial: self.serials }
    }
    fn moved(&mut self, claim: Claim, point: GridPoint, _: u64) {
        self.claims.get_mut(&claim.serial).unwrap().point = point;
    }
    fn turned(&mut self, claim: Claim, orientation: PackedOrientation, _: u64) {
        self.claims.get_mut(&claim.serial).unwrap().orientation = orientation;
    }
    fn changed(&mut self, claim: Claim, appearance: Appearance) {
        self.claims.get_mut(&claim.serial).unwrap().appearance = appearance;
    }
    fn leave(&mut self, claim: Claim, _: Departure) {
        self.claims.remove(&claim.serial).unwrap();
    }
}

fn named(name: &str) -> Appearance {
    Appearance::new("player", name, std::iter::empty())
}

fn sighting(id: u64, point: GridPoint) -> Sighting {
    Sighting {
        id: EntityId::from_bits(id),
        handoffs: 0,
        point,
        orientation: PackedOrientation(0),
        appearance: named("ann"),
    }
}

/// Viewers wander among entities that come, go, turn and jump. Height counts the ticks, so it dates every copy.
fn watch_a_crowd(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let rules = ViewRules { policy: Policy::Aoi, radius: 2, tick: Duration::from_millis(200) };
    let mut publisher = Publisher::default();
    let mut handles = Vec::new();
    let mut viewers: Vec<(Interest, FeedReader, Copies, BTreeMap<EntityId, i64>)> =
        (0..3).map(|_| Default::default()).collect();
    for tick in 1..200 {
        let anywhere = |rng: &mut fastrand::Rng| GridPoint([rng.i64(-3000..3000), tick, rng.i64(-3000..3000)]);
        if rng.u8(..3) == 0 {
            handles.push(publisher.insert(sighting(tick as u64, anywhere(&mut rng))));
        }
        if rng.u8(..5) == 0 && !handles.is_empty() {
            publisher.remove(handles.swap_remove(rng.usize(..handles.len())), Departure::Despawned);
        }
        for &handle in handles.iter().chain(&handles) {
            let [x, _, z] = publisher.get(handle).point.0;
            let step = GridPoint([x + rng.i64(-90..90), tick, z + rng.i64(-90..90)]);
            publisher.set_point(handle, if rng.u8(..40) == 0 { anywhere(&mut rng) } else { step }, Tick(tick as u64));
            publisher.set_orientation(handle, PackedOrientation(tick as u32), Tick(tick as u64));
            if rng.u8(..50) == 0 {
                publisher.set_appearance(handle, named(&tick.to_string()));
            }
        }
        publisher.publish(Tick(tick as u64));
        for (interest, reader, copies, heights) in &mut viewers {
            let before = interest.clone();
            if tick == 1 || rng.u8(..6) == 0 {
                *interest = Interest::of(rules.rects(anywhere(&mut rng).patch(), 0));
            }
            let mut batches = Vec::new();
            publisher.write(&before, interest, &mut batches);
            reader.read(&batches, copies).unwrap();

            let mut seen = copies.by_id();
            for truth in handles.iter().map(|&handle| publisher.get(handle)) {
                let (copy, tier) = (seen.remove(&truth.id), interest.tier_of(truth.point.patch()));
                assert_eq!(copy.is_some(), tier.is_some(), "seed {seed}");
                let (Some(copy), Some(tier)) = (copy, tier) else { continue };
                let height = copy.point.0[1];
                assert!((tick - height) as u64 <= tier.staleness, "seed {seed}: too stale");
                assert!(heights.insert(truth.id, height) <= Some(height), "seed {seed}: stepped back");
                assert_eq!(
                    (&copy.appearance, i64::from(copy.orientation.0)),
                    (&truth.appearance, height),
                    "seed {seed}"
                );
                assert!(height < tick || copy == truth, "seed {seed}");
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
    let handle = publisher.insert(sighting(1, GridPoint::nearest(start)));
    let (mut before, mut sent) = (Interest::default(), 0);
    let step = |n: u64| {
        publisher.set_point(handle, GridPoint::nearest(start + DVec3::new(0.013, 0.001, -0.021) * n as f64), Tick(n));
        publisher.publish(Tick(n));
        let mut batches = Vec::new();
        publisher.write(&std::mem::replace(&mut before, interest.clone()), &interest, &mut batches);
        sent += batches.len();
        reader.read(&batches, &mut copies).unwrap();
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

fn rect() -> impl Strategy<Value = (PatchRect, Tier)> {
    (-6..6i64, -6..6i64, 0..3u32, 0..3u64)
        .prop_map(|(x, z, radius, staleness)| (PatchRect::around(Patch::new(x, z), radius), Tier::staleness(staleness)))
}

proptest! {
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
        let (mut up, mut down) = (&noise[..], &noise[..]);
        prop_assert!(!matches!(ToServer::read(&mut up), Ok(Some(_))) || up.len() < noise.len());
        prop_assert!(!matches!(ToClient::read(&mut down), Ok(Some(_))) || down.len() < noise.len());
    }
}

fn golden(name: &str) -> Vec<u8> {
    let line = include_str!("../golden-frames.txt").lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    line.unwrap().split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

#[test]
fn messages_match_the_golden_frames() {
    let (position, ticket) = (DVec3::new(1.0, 64.0, -2.0), Ticket { world: 1, session: 2 });
    for (name, message) in [
        ("hello", ToServer::Hello { capabilities: 0, name: "ann", options: &[0xc0], resume: None }),
        ("resume", ToServer::Hello { capabilities: 0, name: "ann", options: &[], resume: Some((ticket, 3)) }),
        ("ping-up", ToServer::Ping),
        ("want-chunk", ToServer::WantChunk(Patch::new(0, -1))),
        ("move", ToServer::Move(Movement { number: 300, position, orientation: PackedOrientation(0) })),
        ("input", ToServer::Input { number: 8, acknowledged: 7, seen: Tick(u64::MAX), body: &[0x2a] }),
        ("leave", ToServer::Leave),
    ] {
        let mut written = Vec::new();
        message.write(&mut written);
        assert_eq!(written, golden(name), "{name}");
        assert_eq!(ToServer::read(&mut &written[..]), Ok(Some(message)));
        assert_eq!(ToServer::read(&mut &written[..written.len() - 1]), Ok(None));
    }
    let entity = EntityId::from_bits(17);
    let welcome = Welcome {
        capabilities: 0,
        entity,
        position,
        last_input: 7,
        tick_us: 50_000,
        view_radius: 8,
        policy: "aoi",
        ticket,
    };
    for (name, message) in [
        ("welcome", ToClient::Welcome(welcome)),
        ("frame", ToClient::Frame { tick: Tick(5), batches: &[] }),
        ("view", ToClient::View { centre: Patch::new(0, -1), fresh: true }),
        ("you", ToClient::You(GridPoint::nearest(position))),
        ("applied", ToClient::Applied(8)),
        ("committed", ToClient::Committed { number: 8, reply: &[0xc0] }),
        ("refused", ToClient::Refused { number: 8, reason: "no" }),
        ("event", ToClient::Event(&[0x2a])),
        ("ping-down", ToClient::Ping),
        ("go-elsewhere", ToClient::GoElsewhere),
        ("proxies", ToClient::Proxies("a:1")),
        ("undone", ToClient::Undone),
        ("chunk", ToClient::Chunk { at: Patch::new(0, -1), blocks: &pvw_world::Chunk::default().to_bytes() }),
        ("goodbye", ToClient::Goodbye("bye")),
    ] {
        let mut written = Vec::new();
        message.write(&mut written);
        assert_eq!(written, golden(name), "{name}");
        assert_eq!(ToClient::read(&mut &written[..]), Ok(Some(message)));
    }
}

#[test]
fn batches_match_the_golden_frames() {
    let interest = Interest::of([(PatchRect::around(Patch::new(0, -1), 0), Tier::ZERO)]);
    let mut publisher = Publisher::default();
    let ann = publisher.insert(sighting(17, GridPoint([64, 4096, -128])));
    let expect = |publisher: &mut Publisher, tick, before: &Interest, name| {
        let mut batches = Vec::new();
        publisher.publish(Tick(tick));
        publisher.write(before, &interest, &mut batches);
        assert_eq!(batches, golden(name), "{name}");
    };
    expect(&mut publisher, 1, &Interest::default(), "batch-snapshot");
    publisher.set_point(ann, GridPoint([74, 4096, -129]), Tick(2));
    publisher.set_orientation(ann, PackedOrientation(0x102), Tick(2));
    expect(&mut publisher, 2, &interest, "batch-step");
    publisher.remove(ann, Departure::Despawned);
    expect(&mut publisher, 3, &interest, "batch-despawn");
}
