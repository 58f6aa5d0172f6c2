//! Checks that every entity has exactly one owner, and remembers where each has been.

use futures_util::FutureExt;
use pvw_game::Audience;
use pvw_sim_node::stored::paged::{entity_in, visit_rows};
use pvw_sim_node::{HeldEntity, PagedCopy, SimNode};
use pvw_store::{MemoryStore, names, pages};
use pvw_world::{CellId, EntityId, Epoch, GridPoint, Patch};
use std::collections::BTreeMap;

/// The only kind of entity that may vanish.
pub(crate) const MORTAL: &str = "spark";

/// A stay in one patch, or out of some clients' sight, and the greatest height reached in it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stay {
    pub patch: Option<Patch>,
    pub height: i64,
}

#[derive(Debug, Default)]
struct Life {
    is_mortal: bool,
    handoffs: u64,
    checked: u64,
    stays: Vec<Stay>,
}

impl Life {
    fn note(&mut self, patch: Option<Patch>, height: i64) {
        match self.stays.last_mut() {
            Some(stay) if stay.patch == patch => stay.height = height,
            _ => self.stays.push(Stay { patch, height }),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Owners {
    epochs: BTreeMap<CellId, Epoch>,
    /// What each cell has paged out, as of an epoch and a revision.
    paged: BTreeMap<CellId, ((Epoch, u64), Vec<PagedCopy>)>,
    /// Every page as it was written, whatever has happened to it since.
    pages: MemoryStore,
}

/// Where each entity has been.
#[derive(Debug, Default)]
pub(crate) struct Lives {
    lives: BTreeMap<EntityId, Life>,
    checks: u64,
}

impl Owners {
    /// A sim that has missed some topologies may keep a cell that others have long since taken on.
    pub fn note_epochs(&mut self, sim: &SimNode) {
        for (cell, epoch, _) in sim.held_entities() {
            self.epochs.entry(cell).and_modify(|highest| *highest = epoch.max(*highest)).or_insert(epoch);
        }
    }

    pub fn note_pages(&mut self, store: &MemoryStore) {
        let (objects, mut own) = (store.objects.borrow(), self.pages.objects.borrow_mut());
        let all = objects.range(names::PAGES.to_owned()..).take_while(|(name, _)| name.starts_with(names::PAGES));
        all.for_each(|(name, page)| _ = own.entry(name.clone()).or_insert_with(|| page.clone()));
    }

    pub fn note_paged(&mut self, sim: &SimNode, store: &MemoryStore) {
        for (cell, epoch, revision, stored) in sim.paged_rows() {
            let known = self.paged.get(&cell).map(|(stamp, _)| *stamp);
            if known < Some((epoch, revision)) {
                // A tool may have written pages too.
                if known.is_none_or(|(last, _)| last < epoch) {
                    self.note_pages(store);
                }
                let (mut copies, read) = (Vec::new(), async |name: &str| pages::read(&self.pages, name).await);
                let note = |key: &[u8], value: &[u8]| {
                    copies.extend(entity_in(key, value).map(|(it, rest)| PagedCopy::new(it, rest.pose.as_ref())))
                };
                visit_rows(&stored(), read, note).now_or_never();
                self.paged.insert(cell, ((epoch, revision), copies));
            }
        }
    }

    /// Each entity's one true copy: its owner's, or while it is on its way, its sender's.
    pub fn true_copies<'a>(
        &'a self,
        sims: impl Iterator<Item = &'a SimNode>,
    ) -> Result<Vec<(CellId, HeldEntity<'a>)>, String> {
        let current =
            sims.flat_map(SimNode::held_entities).filter(|(cell, epoch, _)| self.epochs.get(cell) == Some(epoch));
        let paged = |cell| self.paged.get(&cell).into_iter().flat_map(|(_, copies)| copies).map(PagedCopy::held);
        let mut copies: Vec<_> =
            current.flat_map(|(cell, _, held)| held.chain(paged(cell)).map(move |held| (cell, held))).collect();
        copies.sort_unstable_by_key(|(_, copy)| (copy.body.id, std::cmp::Reverse(copy.handoffs)));
        if let Some([(one, copy), (other, _)]) = copies.array_windows().find(|[(_, newer), (_, older)]| {
            newer.body.id == older.body.id && (!older.in_transit || older.handoffs == newer.handoffs)
        }) {
            return Err(format!("entity {} is owned by both {one} and {other}", copy.body.id));
        }
        copies.dedup_by_key(|(_, copy)| copy.body.id);
        Ok(copies)
    }
}

impl Lives {
    /// Notes where each entity is, and returns one that is missing. If crashes may undo things, a birth that was not
    /// stored yet may be.
    pub fn follow(&mut self, copies: &[(CellId, HeldEntity<'_>)], undoes: bool) -> Option<EntityId> {
        let mut missing = None;
        self.checks += 1;
        for (cell, copy) in copies {
            let life = self.lives.entry(copy.body.id).or_insert_with(|| Life {
                is_mortal: *copy.body.kind == *MORTAL || copy.is_placeless,
                ..Life::default()
            });
            // Otherwise its owner has gone on without it, and this is a sender's copy that waits for its ack.
            if copy.handoffs >= life.handoffs || undoes {
                let point = GridPoint::nearest(copy.body.pose.position);
                let is_shown = !(cell.is_home() || copy.is_offline || copy.is_despawned)
                    && copy.body.audience() == Audience::Public;
                life.note(is_shown.then(|| point.patch()), point.0[1]);
                (life.handoffs, life.checked) = (life.handoffs.max(copy.handoffs), self.checks);
            }
        }
        for (id, life) in self.lives.iter_mut().filter(|(_, life)| life.checked != self.checks) {
            if life.is_mortal {
                life.note(None, i64::MAX);
            } else if !(undoes && life.handoffs == 0) {
                missing = Some(*id);
            }
        }
        missing
    }

    pub fn stays(&self, id: EntityId) -> &[Stay] {
        self.lives.get(&id).map_or(&[], |life| &life.stays)
    }
}
