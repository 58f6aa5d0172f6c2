use crate::stored::StoredCell;
use crate::stored::land::blank_entry;
use crate::testing::{ROOT, Rig, rock};
use pvw_proto::v1::outbox_entry::Kind;
use pvw_proto::{Message, v1};
use pvw_world::{CellId, Patch, PatchRect};
use std::time::Duration;

#[test]
fn an_edit_is_acked_only_once_a_crash_cannot_undo_it() {
    let mut rig = Rig::new();
    let mut cell = rig.open(ROOT);
    let edit = v1::land_request::Kind::Edit(v1::Edit { index: 7, block: "stone".into(), waiter: None });
    let entries =
        vec![v1::OutboxEntry { kind: Some(Kind::Land(v1::LandRequest { kind: Some(edit), ..Default::default() })) }];
    let is_acked = |rig: &mut Rig| rig.sent().iter().any(|it| matches!(it, Message::Ack(v1::Ack { stored: 1, .. })));

    rig.deliver(
        &mut *cell,
        Message::OutboxBatch(v1::OutboxBatch { from: 2, to: ROOT.0, floor: 1, first: 1, entries, epoch: 1, opened: 0 }),
    );
    assert!(!is_acked(&mut rig));
    rig.run_for(&mut *cell, Duration::from_millis(100));
    assert!(is_acked(&mut rig));
    assert_eq!(rig.recover(ROOT).stored.chunks[&Patch::default()].edits[&7], "stone");
}

/// A table that is left out of a `tables!` list would be missing.
#[test]
fn a_cell_heals_its_journal_with_every_kind_of_entry_that_it_has() {
    let (rock, at, elsewhere) = (rock(1), Patch::default(), v1::LandRequest { x: 99, ..Default::default() });
    let stored = StoredCell {
        header: v1::CellHeader {
            epoch: 1,
            territory: vec![PatchRect::around(at, 1).into()],
            enqueued: [(2, 1)].into(),
            ..Default::default()
        },
        entities: [(rock.id(), rock.record())].into(),
        poses: [(rock.id(), rock.pose_record())].into(),
        outbox: [((CellId(2), 1), Default::default())].into(),
        page_root: Some(v1::Page::default()),
        pending: [("key".into(), Default::default())].into(),
        indexed: [(rock.id(), "key".into())].into(),
        tiles: [(Patch { x: 9, z: 9 }, v1::PagedTile { x: 9, z: 9, ..Default::default() })].into(),
        litter: [("chunks/old".into(), Default::default())].into(),
        chunks: [(at, v1::ChunkEntry { updates: [(0, u64::MAX)].into(), ..blank_entry(at) })].into(),
        regions: [(at, Default::default())].into(),
        land_requests: [(0, elsewhere)].into(),
        ..Default::default()
    };
    assert_eq!(Rig::new().keys_after_healing(ROOT, &stored), Vec::from_iter(stored.to_image().into_keys()));
}
