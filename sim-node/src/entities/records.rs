//! Writes an entity to the journal as its difference from its last whole record, where that is shorter.

use super::Entity;
use crate::stored::Key;
use prost::Message;
use pvw_feed::delta;
use pvw_proto::v1;
use pvw_store::Entries;
use pvw_world::EntityId;
use rustc_hash::FxHashMap;

/// A smaller record is always written whole, and costs no memory here.
const BASE_BYTES_MIN: usize = 192;
/// A base that goes unused for so many sweeps is forgotten, so an entity at rest is not in memory twice.
const IDLE_SWEEPS_MAX: u32 = 60;

#[derive(Debug, Default)]
struct Base {
    /// Empty once it is forgotten.
    record: Box<[u8]>,
    /// On changes since. Once that comes to the record's own size, a new one has paid for itself.
    spent_bytes: usize,
    is_used: bool,
}

#[derive(Debug, Default)]
pub(super) struct Bases {
    by_id: FxHashMap<EntityId, Base>,
    sweeps: u32,
}

impl Bases {
    /// The journal has a change on top of this record.
    pub fn restore(&mut self, id: EntityId, record: Box<[u8]>) {
        self.by_id.insert(id, Base { record, spent_bytes: 1, is_used: false });
    }

    /// `None` removes it.
    pub fn write(&mut self, id: EntityId, entity: Option<&Entity>, is_whole: bool, entries: &mut Entries) {
        let record = entity.map(|entity| entity.record().encode_to_vec());
        if let Some((base, record)) = self.by_id.get_mut(&id).zip(record.as_ref()).filter(|_| !is_whole) {
            let delta = delta::between(&base.record, record);
            let spent_bytes = base.spent_bytes + delta.len() + 1;
            if spent_bytes < base.record.len().min(record.len()) {
                (base.spent_bytes, base.is_used) = (spent_bytes, true);
                let change = v1::EntityChange { base: crc32fast::hash(&base.record), delta: delta.into() };
                return entries.set(&Key::Change(id).to_bytes(), &change);
            }
        }
        entries.copy(&Key::Entity(id).to_bytes(), record.as_deref());
        if self.by_id.remove(&id).is_some_and(|base| base.spent_bytes > 0) {
            entries.copy(&Key::Change(id).to_bytes(), None);
        }
        if let Some(record) = record.filter(|record| record.len() >= BASE_BYTES_MIN) {
            self.by_id.insert(id, Base { record: record.into(), spent_bytes: 0, is_used: true });
        }
    }

    /// Call it at most once a second.
    pub fn sweep(&mut self) {
        self.sweeps = (self.sweeps + 1) % IDLE_SWEEPS_MAX;
        if self.sweeps == 0 {
            self.by_id.retain(|_, base| {
                if !std::mem::take(&mut base.is_used) {
                    base.record = Box::default();
                }
                !base.record.is_empty() || base.spent_bytes > 0
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StoredCell;
    use crate::testing::rock;
    use pvw_feed::ComponentRef;
    use pvw_game::Audience;
    use pvw_store::{Image, RawImage};

    fn with_counter(count: u32) -> Entity {
        let (mut entity, value) = (rock(1), [&[7; 2000][..], &count.to_be_bytes()].concat());
        let components = [(Audience::Server, ComponentRef { name: "ledger", version: 1, value: &value })];
        entity.body.components = components.into_iter().collect();
        entity
    }

    #[test]
    fn a_small_change_to_a_large_entity_costs_a_few_bytes_and_reads_back_from_records_and_from_checkpoints() {
        let (mut bases, mut replayed, mut merged, mut bytes) =
            (Bases::default(), StoredCell::default(), RawImage::new(), 0);
        for count in 0..1000 {
            let (entity, mut entries, mut record) = (with_counter(count), Entries::default(), RawImage::new());
            bases.write(entity.id(), Some(&entity), false, &mut entries);
            (0..if count == 700 { 2 * IDLE_SWEEPS_MAX } else { 1 }).for_each(|_| bases.sweep());
            entries.apply_to(&mut record).unwrap();
            for (key, value) in record {
                bytes += value.as_ref().map_or(0, |value| value.len());
                replayed.apply(key.clone(), value.clone()).unwrap();
                merged.insert(key, value);
            }
            assert_eq!(replayed.entities[&entity.id()], entity.record());
            assert_eq!(StoredCell::from_image(&merged).unwrap().entities, replayed.entities);
        }
        assert!(bytes < 1000 * 30, "{bytes} bytes");
    }

    #[test]
    fn a_change_to_a_record_with_a_field_of_a_later_build_is_read() {
        let unknown = [0xf8, 0x07, 1];
        let [base, next] = [1, 2].map(|count| [&with_counter(count).record().encode_to_vec()[..], &unknown].concat());
        let change = v1::EntityChange { base: crc32fast::hash(&base), delta: delta::between(&base, &next).into() };
        let (id, mut stored) = (rock(1).id(), StoredCell::default());
        for (key, value) in [(Key::Entity(id), base), (Key::Change(id), change.encode_to_vec())] {
            stored.apply(key.to_bytes().into(), Some(value.into())).unwrap();
        }
        assert_eq!(stored.entities[&id], with_counter(2).record());
    }

    #[test]
    fn a_change_to_another_record_is_damage_unless_a_repair_has_dropped_it() {
        let (mut bases, mut image, id) = (Bases::default(), RawImage::new(), rock(1).id());
        for count in [1, 2] {
            let mut entries = Entries::default();
            bases.write(id, Some(&with_counter(count)), false, &mut entries);
            entries.apply_to(&mut image).unwrap();
        }
        let older = with_counter(0).record();
        image.insert(Key::Entity(id).to_bytes().into(), Some(older.encode_to_vec().into()));
        assert!(StoredCell::from_image(&image).unwrap_err().contains("another record"));
        StoredCell::drop_stray_changes(&mut image);
        assert_eq!(StoredCell::from_image(&image).unwrap().entities[&id], older);
    }
}
