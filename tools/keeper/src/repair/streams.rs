//! Makes each sender and receiver agree again on what was delivered.

use super::Findings;
use crate::StoredWorld;
use pvw_proto::v1::outbox_entry::Kind;
use pvw_world::CellId;
use std::collections::BTreeSet;

/// Keeps the outbox entries that have not taken effect, and numbers them on from where their receiver is. Handoffs, grants
/// and notices are left out, since entities and land have been given their owners directly.
///
/// Nobody knows any longer what the retired cells in `forgotten` had applied.
pub(super) fn reconcile(world: &mut StoredWorld, forgotten: &BTreeSet<CellId>, findings: &mut Findings) {
    for parked in world.cells.values_mut().flat_map(|cell| cell.parked.values_mut()) {
        if let Some(Kind::Envelope(envelope)) = &mut parked.kind {
            envelope.tried = None;
        }
    }
    let mut streams = BTreeSet::new();
    for (&id, cell) in &world.cells {
        streams.extend(cell.outbox.keys().map(|&(to, _)| (id, to)));
        let senders = cell.header.applied.keys().map(|&from| CellId(from));
        streams.extend(senders.filter(|&from| !world.may_have_forgotten(from, id)).map(|from| (from, id)));
    }
    for (from, to) in streams {
        let applied = world.applied(from, to);
        let Some(sender) = world.cells.get_mut(&from) else { continue };
        let all = Vec::from_iter(sender.outbox.extract_if((to, 0)..=(to, u64::MAX), |_, _| true));
        let enqueued = sender.enqueued(to).unwrap_or_default();
        let start = applied.unwrap_or(enqueued.saturating_sub(all.len() as u64));
        let mut open =
            Vec::from_iter(all.into_iter().filter(|&((_, number), _)| applied < Some(number)).map(|it| it.1));
        let lost = enqueued.saturating_sub(start).saturating_sub(open.len() as u64);
        open.retain(|outbox_entry| {
            !matches!(
                outbox_entry.kind,
                Some(Kind::Handoff(_) | Kind::Grant(_) | Kind::LocationUpdate(_) | Kind::Release(_))
            )
        });
        if forgotten.contains(&to) && !open.is_empty() {
            let count = std::mem::take(&mut open).len();
            findings.lose(format!("those of {count} messages and edits from {from} to {to} that had not arrived"));
        }
        if lost > 0 {
            findings.lose(format!("{lost} deliveries from {from} to {to}: messages, edits or handoffs"));
        } else if start > enqueued {
            findings.lose(format!(
                "the record that {from} has made {} deliveries to {to}, so what it gave there may now be in both",
                start - enqueued
            ));
        }
        let end = start.saturating_add(open.len() as u64);
        for (number, mut outbox_entry) in (start.saturating_add(1)..=end).zip(open) {
            if let Some(Kind::Envelope(envelope)) = &mut outbox_entry.kind {
                envelope.tried = None;
            }
            sender.outbox.insert((to, number), outbox_entry);
        }
        if end != enqueued {
            sender.header.enqueued.insert(to.0, end);
            sender.header.numbered = sender.header.numbered.max(end);
        }
    }
}
