//! Runs tick handlers. Most only move their entity, so one call into the game runs many, and their poses follow.

use super::handlers::note_failure;
use super::{Around, Entity, Host, Scope, effects, outgoing};
use pvw_game::host::{Body, Effects};
use pvw_world::{EntityId, Tick, prefetch_entry};

const BATCH_MAX: usize = 32;
/// Of the ticks that an entity has missed between two cells, at most so many are made up for.
const MISSED_TICKS_MAX: u64 = 10;
/// One that has had ticks further ahead than this comes from a cell whose clock has jumped.
const AHEAD_TICKS_MAX: u64 = 2;

/// Its tick is its handler and nothing else.
#[inline]
fn is_plain(entity: &Entity) -> bool {
    let is_usual = entity.avatar.is_none() && !entity.local.is_fast && entity.local.ticked == Tick(0);
    is_usual && entity.body.ticking && entity.is_present()
}

pub struct Ticks {
    /// Empty between batches.
    effects: Vec<Effects>,
    /// It shrinks while handlers do more than move, since each of those ends a batch.
    batch: usize,
}

impl Ticks {
    pub fn new() -> Self {
        Self { effects: Vec::new(), batch: BATCH_MAX }
    }

    /// Runs some from the start of `indices`, as far as they need nothing but their handlers and `joins` holds.
    /// Gives how many that was.
    #[inline]
    pub fn run_plain<H: Host>(
        &mut self,
        scope: &mut Scope<'_, '_, H>,
        indices: &[usize],
        joins: impl Fn(&H, usize) -> bool,
    ) -> usize {
        let joins = |host: &H, index, entity: &Entity| is_plain(entity) && joins(host, index);
        let ran = if scope.has_room() { self.run_batch(scope, indices, scope.ledger.tick(), joins) } else { 0 };
        if ran > 0 {
            self.batch = BATCH_MAX.min((self.batch + 4 * ran) / 2);
        }
        ran
    }

    /// An entity that cannot act can still move. `waits` names those that sit this tick out.
    pub fn run_one<H: Host>(
        &mut self,
        scope: &mut Scope<'_, '_, H>,
        index: usize,
        waits: impl Fn(&H, EntityId) -> bool,
    ) {
        let is_due = |entity: &&Entity| entity.body.ticking && entity.is_present();
        let Some(entity) = scope.entities.at(index).filter(is_due) else { return };
        let (id, now, last) = (entity.id(), scope.ledger.tick(), entity.local.ticked);
        let is_ahead = last != Tick(0) && (now..now + AHEAD_TICKS_MAX).contains(&last);
        if !scope.has_room() || is_ahead || (entity.local.is_fast && waits(scope.host, id)) {
            return;
        }
        // One that has just come from a neighbour, which ran it through `last`, has each tick once.
        let owed = if last == Tick(0) { 1 } else { (now - last).clamp(1, 1 + MISSED_TICKS_MAX) };
        scope.entities.local_mut(index).into_iter().for_each(|local| local.ticked = Tick(0));
        for ago in (0..owed).rev() {
            let is_still_due = |_: &H, _, entity: &Entity| entity.id() == id && is_due(&entity);
            self.run_batch(scope, &[index], Tick(now.0.saturating_sub(ago)), is_still_due);
        }
    }

    fn run_batch<H: Host>(
        &mut self,
        scope: &mut Scope<'_, '_, H>,
        indices: &[usize],
        tick: Tick,
        joins: impl Fn(&H, usize, &Entity) -> bool,
    ) -> usize {
        let member = |&index: &usize| scope.entities.at(index).filter(|entity| joins(scope.host, index, entity));
        let Some(first) = indices.first().and_then(member) else { return 0 };
        let (mut bodies, mut count): ([&Body; BATCH_MAX], _) = ([&first.body; BATCH_MAX], 1);
        for entity in indices[1..indices.len().min(self.batch)].iter().map_while(member) {
            scope.host.prefetch_parts(first, entity);
            bodies[count] = &entity.body;
            count += 1;
        }
        if self.effects.len() < count {
            self.effects.resize_with(count, Effects::default);
        }
        let (mark, around) = (scope.ledger.ids.mark(), Around::new(scope, tick));
        let (ran, outcome) = scope.env.logic.tick(&bodies[..count], &around, &mut self.effects);
        if bodies[..ran].iter().any(|body| around.has_missed_neighbours_of(body)) {
            // Which of them has looked is not known, so each runs alone. One that has then sits this tick out.
            self.effects[..ran].fill_with(Effects::default);
            scope.ledger.ids.rewind(mark);
            self.batch = 1;
            return if count > 1 { self.run_batch(scope, &indices[..1], tick, joins) } else { 1 };
        }
        let outcome = outcome.map_err(|fault| around.explain(fault, false));

        let moved = ran - usize::from(outcome.is_err() || self.effects[ran - 1].changes.is_some());
        apply_poses(scope, indices, &mut self.effects[..moved]);
        if moved < ran {
            let (index, effects) = (indices[moved], std::mem::take(&mut self.effects[moved]));
            let entity = scope.entities.at(index);
            let is_allowed =
                entity.zip(effects.changes.as_ref()).is_some_and(|(it, all)| outgoing::is_allowed(it, all));
            match outcome {
                Ok(()) if is_allowed => effects::apply(scope, index, effects),
                Ok(()) => scope.ledger.ids.rewind(mark),
                Err(fault) => {
                    scope.ledger.ids.rewind(mark);
                    note_failure(entity, ["tick", ""], &fault, scope.env);
                }
            }
        }
        ran
    }
}

/// Meanwhile it fetches as many of the entities that come next.
#[inline(never)]
fn apply_poses<H: Host>(scope: &mut Scope<'_, '_, H>, indices: &[usize], all: &mut [Effects]) {
    let mut next = indices[all.len()..].iter();
    for (&index, effects) in indices.iter().zip(all) {
        if let Some((entity, &next)) = scope.entities.at(index).zip(next.next()) {
            prefetch_entry((index, entity), next);
        }
        effects.pose.iter().for_each(|&pose| effects::steer(scope, index, pose));
        effects.pose = None;
    }
}
