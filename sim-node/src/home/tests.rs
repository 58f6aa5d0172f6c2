use crate::stored::StoredCell;
use crate::testing::{Rig, rock};
use pvw_game::BlobId;
use pvw_proto::v1::envelope::Content;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_proto::{Message, v1};
use pvw_world::{CellId, EntityId};
use std::time::Duration;

#[test]
fn an_absent_players_mail_waits_with_her_avatar_through_a_crash() {
    let (mut rig, id) = (Rig::new(), CellId::home_of_name("ann"));
    let ann = EntityId::born_in(id, 0).unwrap();
    let avatar = v1::Entity {
        id: ann.to_bits(),
        kind: "player".into(),
        name: "ann".into(),
        avatar: Some(Default::default()),
        ..Default::default()
    };
    let mut recovered = rig.recover(id);
    recovered.stored.entities.insert(ann, avatar);
    recovered.stored.players.insert("ann".into(), v1::Player { entity: ann.to_bits(), ..Default::default() });
    let mut home = rig.start(recovered);

    let content = Some(Content::Message(v1::Payload { name: "gift".into(), ..Default::default() }));
    let gift = v1::Envelope { path: "player/ann".into(), from: rock(1).id().to_bits(), content, ..Default::default() };
    let entries = vec![v1::OutboxEntry { kind: Some(Kind::Envelope(gift.clone())) }];
    rig.deliver(
        &mut *home,
        Message::OutboxBatch(v1::OutboxBatch { from: 1, to: id.0, floor: 1, first: 1, entries, epoch: 1, opened: 0 }),
    );
    rig.run_for(&mut *home, Duration::from_millis(100));
    assert_eq!(rig.recover(id).stored.entities[&ann].mail, [v1::Envelope { to: ann.to_bits(), ..gift }]);
}

/// A table that is left out of a `tables!` list would be missing.
#[test]
fn a_home_heals_its_journal_with_every_kind_of_entry_that_it_has() {
    let stored = StoredCell {
        header: v1::CellHeader { epoch: 1, ..Default::default() },
        players: [("ann".into(), Default::default())].into(),
        bans: [("eve".into(), Default::default())].into(),
        passports: [("bob".into(), Default::default())].into(),
        locations: [(rock(1).id(), Default::default())].into(),
        calls: [(0, v1::ServiceCall { deadline: 1000, ..Default::default() })].into(),
        idempotency_keys: [("key".into(), Default::default())].into(),
        blobs: [(BlobId::of(b"skin"), Default::default())].into(),
        released: [("shelves/old".into(), 1)].into(),
        dead_letters: [(16, Default::default())].into(),
        ..Default::default()
    };
    assert_eq!(Rig::new().keys_after_healing(CellId(2), &stored), Vec::from_iter(stored.to_image().into_keys()));
}
