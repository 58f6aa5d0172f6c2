//! Changes blocks, and runs the game's handlers for one as if it were an entity.

use super::Cell;
use super::allowance::next_hop;
use super::chunks::{LAND_DAMAGED, Miss};
use super::handlers::Origin;
use super::loading::is_heavy;
use super::records::{read_component, read_timer, write_component, write_timer};
use crate::env::Env;
use crate::stored_land::BLOCK_DATA_BYTES_MAX;
use prost::Message;
use pvw_game::host::{BLOCK, Body, Call, Changes, Extras, Fault, Outgoing};
use pvw_game::{Land, Refusal};
use pvw_proto::v1;
use pvw_proto::v1::land_order::Kind as Order;
use pvw_world::{AIR, BlockPos, EntityId, Patch, Pose};
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

/// The timers of one chunk's blocks together.
const TIMER_BYTES_MAX: usize = 256 << 10;

static KIND: LazyLock<Arc<str>> = LazyLock::new(|| BLOCK.into());

/// The blocks of other chunks that are to be updated, by the chunk that changed and by their own.
pub(super) type Nudges = BTreeMap<(Patch, Patch), Vec<u32>>;

pub(super) enum Handled {
    Done,
    Refused(Refusal),
    Panicked(Refusal),
    /// It read land that is not loaded, or the cell could spawn no more for now.
    TooEarly,
    Unable(Refusal),
}

impl Cell {
    /// The block loses all that it had.
    pub(super) fn replace_block(&mut self, at: BlockPos, block: String, env: &Env<'_>) {
        if at.index < BlockPos::INDICES {
            self.set_data(at, v1::BlockData::default());
            self.set_timers(at, v1::BlockTimers::default());
            self.change_block(at, block, env);
            // Even if it is what it was, it may have to set its timers again.
            if env.logic.nature().awake > 0 {
                self.schedule_update(at, env.tick() + 1);
            }
        }
    }

    fn change_block(&mut self, at: BlockPos, block: String, env: &Env<'_>) {
        let BlockPos { chunk, index } = at;
        let loaded = self.chunks.residents.get(&chunk).filter(|resident| resident.own.is_some());
        if loaded.and_then(|resident| resident.blocks.get()).is_some_and(|blocks| blocks.get(index) == block) {
            return;
        }
        self.show_edit(chunk, index, &block);
        let entry = self.entry_mut(chunk);
        entry.edits.insert(index, block);
        if is_heavy(entry) {
            self.chunks.need(chunk, env.now);
        }
        if env.logic.nature().awake > 0 {
            let mut nudges = std::mem::take(&mut self.nudges);
            let near = at.and_neighbours().filter_map(|other| {
                if other.chunk != chunk {
                    nudges.entry((chunk, other.chunk)).or_default().push(other.index);
                }
                (other.chunk == chunk).then_some(other.index)
            });
            self.schedule_updates(chunk, near, env.tick() + 1);
            self.nudges = nudges;
        }
    }

    /// Before the step ends, since only the entries and the outbox are stored.
    pub(super) fn send_nudges(&mut self, env: &mut Env<'_>) {
        for ((changed, chunk), indices) in std::mem::take(&mut self.nudges) {
            self.order(
                self.space,
                chunk,
                Order::Nudge(v1::Nudge { indices, cause: Some(self.stamp_of(changed)) }),
                env,
            );
        }
    }

    pub(super) fn take_nudge(&mut self, chunk: Patch, v1::Nudge { indices, cause }: v1::Nudge, env: &Env<'_>) {
        let cause = cause.unwrap_or_default();
        let copy = self.chunks.residents.get_mut(&cause.chunk()).filter(|resident| resident.own.is_none());
        if let Some(copy) = copy.filter(|copy| !copy.replica.has_reached(&cause, env.topology)) {
            copy.awaited = Some(cause);
        }
        self.schedule_updates(chunk, indices.into_iter().filter(|&index| index < BlockPos::INDICES), env.tick() + 1);
    }

    fn set_data(&mut self, BlockPos { chunk, index }: BlockPos, data: v1::BlockData) {
        match self.chunks.loaded(chunk) {
            Some(own) => {
                let old = own.data.remove(&index).unwrap_or_default();
                own.data.extend((!data.components.is_empty()).then(|| (index, data.clone())));
                own.data_bytes = own.data_bytes + data.encoded_len() - old.encoded_len();
                if old == data {
                    return;
                }
                self.chunks.changed.insert(chunk);
            }
            // Only an object or a shelf could have any that the entry does not.
            None => {
                let entry = self.entry_mut(chunk);
                if !entry.partial && entry.object.is_none() && !entry.data.contains_key(&index) {
                    return;
                }
            }
        }
        self.entry_mut(chunk).data.insert(index, data);
    }

    pub(super) fn timers_of(&self, BlockPos { chunk, index }: BlockPos) -> Option<&v1::BlockTimers> {
        self.land.index.get(&chunk)?.timers.get(&index)
    }

    pub(super) fn set_timers(&mut self, at: BlockPos, timers: v1::BlockTimers) {
        let (old, new) = (self.timers_of(at).map_or(0, Message::encoded_len), timers.encoded_len());
        self.chunks.loaded(at.chunk).into_iter().for_each(|own| own.timer_bytes = own.timer_bytes + new - old);
        match timers.timers.first() {
            Some(first) => {
                self.book_timer(at.chunk, first.due);
                self.entry_mut(at.chunk).timers.insert(at.index, timers);
            }
            None if old > 0 => drop(self.entry_mut(at.chunk).timers.remove(&at.index)),
            None => {}
        }
    }

    fn body_of(&mut self, at: BlockPos, env: &Env<'_>) -> Option<Body> {
        let data = self.chunks.loaded(at.chunk)?.data.get(&at.index);
        let components = data.into_iter().flat_map(|data| &data.components).map(read_component).collect();
        let timers = self.timers_of(at).into_iter().flat_map(|all| &all.timers).map(read_timer).collect();
        let [x, y, z] = at.position();
        let extras = Some(Extras { name: format!("{x}, {y}, {z}"), timers, ..Extras::default() }.into());
        let mut body = Body {
            id: EntityId::default(),
            kind: KIND.clone(),
            space: self.space,
            pose: Pose::at(Land::centre_of([x, y, z])),
            components,
            extras,
            ticking: false,
        };
        env.logic.upgrade(&mut body, env.guard);
        Some(body)
    }

    pub(super) fn run_block(
        &mut self,
        at: BlockPos,
        call: Call<'_>,
        cause: Option<v1::Cause>,
        env: &mut Env<'_>,
    ) -> Handled {
        self.chunks.need(at.chunk, env.now);
        let (Some(body), serial) = (self.body_of(at, env), self.mint.next_serial.get()) else {
            return Handled::TooEarly;
        };
        self.chunks.miss.set(None);
        let mut around = self.surroundings(env, env.tick());
        (around.is_strict, around.cause) = (true, cause);
        let failure = match env.logic.run(call, &body, &around) {
            _ if matches!(self.chunks.miss.get(), Some(Miss::Damaged)) => Handled::Unable(LAND_DAMAGED.into()),
            _ if self.chunks.miss.get().is_some() => Handled::TooEarly,
            Ok(effects) => {
                self.charges.note(env.now, cause, &effects, &body);
                let origin = Origin { cause: cause.and_then(next_hop), input_of: None };
                match effects.changes.map_or(Ok(()), |changes| self.apply_to_block(at, *changes, origin, env)) {
                    Ok(()) => return Handled::Done,
                    Err(reason) => Handled::Refused(reason),
                }
            }
            Err(Fault::Early(_)) => Handled::TooEarly,
            Err(Fault::Refused(reason)) => Handled::Refused(reason),
            Err(Fault::Panicked(reason)) => Handled::Panicked(reason),
            Err(Fault::Unable(reason)) => Handled::Unable(reason),
        };
        self.mint.next_serial.set(serial);
        if let Handled::Refused(reason) | Handled::Panicked(reason) | Handled::Unable(reason) = &failure {
            env.failures.note(env.now, call.handler(), &body, reason);
        }
        failure
    }

    /// Changes nothing if it fails.
    fn apply_to_block(
        &mut self,
        at: BlockPos,
        changes: Changes,
        origin: Origin,
        env: &mut Env<'_>,
    ) -> Result<(), Refusal> {
        let data =
            changes.components.map(|all| v1::BlockData { components: all.iter().map(write_component).collect() });
        let timers =
            changes.extras.map(|all| v1::BlockTimers { timers: all.timers.into_iter().map(write_timer).collect() });
        let old_timers = self.timers_of(at).map_or(0, Message::encoded_len);
        let own = self.chunks.loaded(at.chunk).ok_or("its chunk has gone")?;
        let old_data = own.data.get(&at.index).map_or(0, Message::encoded_len);
        for (what, total, old, new, limit) in [
            ("components", own.data_bytes, old_data, data.as_ref().map(Message::encoded_len), BLOCK_DATA_BYTES_MAX),
            ("timers", own.timer_bytes, old_timers, timers.as_ref().map(Message::encoded_len), TIMER_BYTES_MAX),
        ] {
            if new.is_some_and(|new| new > old && total + new - old > limit) {
                return Err(format!("the {what} of one chunk's blocks take at most {limit} bytes together").into());
            }
        }
        data.into_iter().for_each(|data| self.set_data(at, data));
        timers.into_iter().for_each(|timers| self.set_timers(at, timers));
        for one in changes.outgoing {
            match one {
                Outgoing::Edit(place, block) if place == at && block != AIR => self.change_block(at, block, env),
                one => self.send_out((EntityId::default(), self.space), one, origin, env),
            }
        }
        Ok(())
    }
}
