//! A cell's state as its journal holds it: one entry for each key.

pub mod land;
pub mod paged;
pub mod tables;

use bytes::Bytes;
use prost::{DecodeError, Message};
use pvw_game::BlobId;
use pvw_proto::v1;
use pvw_store::leaves::Place;
use pvw_store::{Entries, Image, RawImage, Reply, StoreError};
use pvw_world::{CellId, EntityId, Patch, PatchRect, Topology};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Header,
    Entity(EntityId),
    /// It sorts after the record that it builds on.
    Change(EntityId),
    /// Apart from the entity, so that walking never rewrites its components.
    Pose(EntityId),
    /// By receiver and number.
    Outbox(CellId, u64),
    Dormant(CellId),
    Player(String),
    Ban(String),
    Passport(String),
    Location(EntityId),
    Chunk(Patch),
    Region(Patch),
    /// One that waits for its land.
    LandRequest(u64),
    Call(u64),
    Idempotency(String),
    Blob(BlobId),
    DeadLetter(u64),
    PageRoot,
    /// A row that is not in a page yet.
    Pending(Bytes),
    /// An entity in memory whose row by id is still in the pages.
    Indexed(EntityId),
    /// An envelope that waits for a page.
    Parked(u64),
    Tile(Patch),
    Litter(String),
    /// How many patches of a shared region index have been released.
    Released(String),
    /// A change to a home's tables that is not in a leaf yet.
    TableRow(Bytes),
    TableLeaf(Place),
    TableCatalog,
    /// A thing that is gone, and still has rows.
    DroppedTables(EntityId),
    /// An envelope whose handler must run again.
    AwaitingRows(u64),
}

impl Key {
    /// With no allocation, since a cell may write a great many.
    pub fn of_pose(id: EntityId) -> [u8; 9] {
        let mut key = [b'p'; 9];
        key[1..].copy_from_slice(&id.to_bits().to_be_bytes());
        key
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let with_id = |kind: &[u8], id: &EntityId| [kind, &id.to_bits().to_be_bytes()].concat();
        let with_place =
            |kind: &[u8], at: &Patch| [kind, &i64::from(at.x).to_be_bytes(), &i64::from(at.z).to_be_bytes()].concat();
        match self {
            Self::Header => b"h".into(),
            Self::Entity(id) => with_id(b"e", id),
            Self::Change(id) => with_id(b"f", id),
            Self::Pose(id) => Self::of_pose(*id).into(),
            Self::Outbox(to, number) => [&b"o"[..], &to.0.to_be_bytes(), &number.to_be_bytes()].concat(),
            Self::Dormant(cell) => [&b"z"[..], &cell.0.to_be_bytes()].concat(),
            Self::Player(name) => [b"n", name.as_bytes()].concat(),
            Self::Ban(name) => [b"x", name.as_bytes()].concat(),
            Self::Passport(name) => [b"t", name.as_bytes()].concat(),
            Self::Location(id) => with_id(b"w", id),
            Self::Chunk(at) => with_place(b"c", at),
            Self::Region(at) => with_place(b"r", at),
            Self::LandRequest(number) => [&b"d"[..], &number.to_be_bytes()].concat(),
            Self::Call(number) => [&b"s"[..], &number.to_be_bytes()].concat(),
            Self::Idempotency(key) => [b"k", key.as_bytes()].concat(),
            Self::Blob(id) => [&b"b"[..], &id.0].concat(),
            Self::DeadLetter(id) => [&b"l"[..], &id.to_be_bytes()].concat(),
            Self::PageRoot => b"R".into(),
            Self::Pending(key) => [b"P", &key[..]].concat(),
            Self::Indexed(id) => with_id(b"I", id),
            Self::Parked(number) => [&b"M"[..], &number.to_be_bytes()].concat(),
            Self::Tile(at) => with_place(b"T", at),
            Self::Litter(name) => [b"L", name.as_bytes()].concat(),
            Self::Released(name) => [b"S", name.as_bytes()].concat(),
            Self::TableRow(key) => [b"A", &key[..]].concat(),
            Self::TableLeaf((level, first)) => [&b"B"[..], &level.to_be_bytes(), first].concat(),
            Self::TableCatalog => b"C".into(),
            Self::DroppedTables(id) => with_id(b"D", id),
            Self::AwaitingRows(number) => [&b"E"[..], &number.to_be_bytes()].concat(),
        }
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (kind, rest) = bytes.split_first()?;
        let id = |bytes: &[u8; 8]| EntityId::from_bits(u64::from_be_bytes(*bytes));
        Some(match (kind, rest.as_chunks::<8>()) {
            (b'n', _) => Self::Player(str::from_utf8(rest).ok()?.into()),
            (b'x', _) => Self::Ban(str::from_utf8(rest).ok()?.into()),
            (b't', _) => Self::Passport(str::from_utf8(rest).ok()?.into()),
            (b'k', _) => Self::Idempotency(str::from_utf8(rest).ok()?.into()),
            (b'b', _) => Self::Blob(BlobId(rest.try_into().ok()?)),
            (b's', ([number], [])) => Self::Call(u64::from_be_bytes(*number)),
            (b'l', ([id], [])) => Self::DeadLetter(u64::from_be_bytes(*id)),
            (b'z', ([cell], [])) => Self::Dormant(CellId(u64::from_be_bytes(*cell))),
            (b'h', ([], [])) => Self::Header,
            (b'e', ([entity], [])) => Self::Entity(id(entity)),
            (b'f', ([entity], [])) => Self::Change(id(entity)),
            (b'p', ([entity], [])) => Self::Pose(id(entity)),
            (b'w', ([entity], [])) => Self::Location(id(entity)),
            (b'o', ([to, number], [])) => Self::Outbox(CellId(u64::from_be_bytes(*to)), u64::from_be_bytes(*number)),
            (b'c', ([x, z], [])) => Self::Chunk(Patch::new(i64::from_be_bytes(*x), i64::from_be_bytes(*z))),
            (b'r', ([x, z], [])) => Self::Region(Patch::new(i64::from_be_bytes(*x), i64::from_be_bytes(*z))),
            (b'd', ([number], [])) => Self::LandRequest(u64::from_be_bytes(*number)),
            (b'R', ([], [])) => Self::PageRoot,
            (b'P', _) => Self::Pending(Bytes::copy_from_slice(rest)),
            (b'I', ([entity], [])) => Self::Indexed(id(entity)),
            (b'M', ([number], [])) => Self::Parked(u64::from_be_bytes(*number)),
            (b'T', ([x, z], [])) => Self::Tile(Patch::new(i64::from_be_bytes(*x), i64::from_be_bytes(*z))),
            (b'L', _) => Self::Litter(str::from_utf8(rest).ok()?.into()),
            (b'S', _) => Self::Released(str::from_utf8(rest).ok()?.into()),
            (b'A', _) => Self::TableRow(Bytes::copy_from_slice(rest)),
            (b'B', _) => rest
                .split_first_chunk()
                .map(|(level, first)| Self::TableLeaf((u32::from_be_bytes(*level), Bytes::copy_from_slice(first))))?,
            (b'C', ([], [])) => Self::TableCatalog,
            (b'D', ([thing], [])) => Self::DroppedTables(id(thing)),
            (b'E', ([number], [])) => Self::AwaitingRows(u64::from_be_bytes(*number)),
            _ => return None,
        })
    }
}

/// All that one cell has in its journal.
#[derive(Debug, Default)]
pub struct StoredCell {
    pub header: v1::CellHeader,
    pub entities: BTreeMap<EntityId, v1::Entity>,
    /// The last whole records of those that have changed since.
    pub bases: BTreeMap<EntityId, Box<[u8]>>,
    pub poses: BTreeMap<EntityId, v1::Pose>,
    /// By receiver and number.
    pub outbox: BTreeMap<(CellId, u64), v1::OutboxEntry>,
    pub dormant: BTreeMap<CellId, v1::Dormant>,
    pub chunks: BTreeMap<Patch, v1::ChunkEntry>,
    pub regions: BTreeMap<Patch, v1::RegionEntry>,
    pub land_requests: BTreeMap<u64, v1::LandRequest>,
    pub calls: BTreeMap<u64, v1::ServiceCall>,
    pub blobs: BTreeMap<BlobId, v1::Blob>,
    pub dead_letters: BTreeMap<u64, v1::DeadLetter>,
    pub idempotency_keys: BTreeMap<String, v1::IdempotencyRecord>,
    pub players: BTreeMap<String, v1::Player>,
    pub bans: BTreeMap<String, v1::Ban>,
    pub passports: BTreeMap<String, v1::Passport>,
    pub locations: BTreeMap<EntityId, v1::Location>,
    /// `None` if it has no pages.
    pub page_root: Option<v1::Page>,
    pub pending: BTreeMap<Bytes, v1::PendingRow>,
    /// Each with the key that it was paged out under.
    pub indexed: BTreeMap<EntityId, Bytes>,
    /// Each is an envelope.
    pub parked: BTreeMap<u64, v1::OutboxEntry>,
    pub tiles: BTreeMap<Patch, v1::PagedTile>,
    pub litter: BTreeMap<String, v1::Litter>,
    pub released: BTreeMap<String, u64>,
    pub table_rows: BTreeMap<Bytes, v1::RowChange>,
    pub table_leaves: BTreeMap<Place, v1::TableLeaf>,
    pub table_catalog: Option<v1::TableCatalog>,
    /// Each with the key to go on deleting from.
    pub dropped_tables: BTreeMap<EntityId, Bytes>,
    /// Each is an envelope.
    pub awaiting_rows: BTreeMap<u64, v1::OutboxEntry>,
}

impl StoredCell {
    pub fn from_image(image: &RawImage) -> Result<Self, String> {
        let mut stored = Self::default();
        image.iter().try_for_each(|(key, value)| stored.apply(key.clone(), value.clone())).map(|()| stored)
    }

    pub fn to_image(&self) -> RawImage {
        fn entries<K: Clone, V: Message>(
            all: &BTreeMap<K, V>,
            key: fn(K) -> Key,
        ) -> impl Iterator<Item = (Key, Vec<u8>)> {
            all.iter().map(move |(id, value)| (key(id.clone()), value.encode_to_vec()))
        }
        let Self {
            header,
            entities,
            bases: _,
            poses,
            outbox,
            dormant,
            chunks,
            regions,
            land_requests,
            calls,
            blobs,
            dead_letters,
            idempotency_keys,
            players,
            bans,
            passports,
            locations,
            page_root,
            pending,
            indexed,
            parked,
            tiles,
            litter,
            released,
            table_rows,
            table_leaves,
            table_catalog,
            dropped_tables,
            awaiting_rows,
        } = self;
        let all = std::iter::once((Key::Header, header.encode_to_vec()))
            .chain(entries(entities, Key::Entity))
            .chain(entries(poses, Key::Pose))
            .chain(entries(outbox, |(to, number)| Key::Outbox(to, number)))
            .chain(entries(dormant, Key::Dormant))
            .chain(entries(chunks, Key::Chunk))
            .chain(entries(regions, Key::Region))
            .chain(entries(land_requests, Key::LandRequest))
            .chain(entries(calls, Key::Call))
            .chain(entries(blobs, Key::Blob))
            .chain(entries(dead_letters, Key::DeadLetter))
            .chain(entries(idempotency_keys, Key::Idempotency))
            .chain(entries(players, Key::Player))
            .chain(entries(bans, Key::Ban))
            .chain(entries(passports, Key::Passport))
            .chain(entries(locations, Key::Location))
            .chain(page_root.iter().map(|root| (Key::PageRoot, root.encode_to_vec())))
            .chain(entries(pending, Key::Pending))
            .chain(entries(indexed, Key::Indexed))
            .chain(entries(parked, Key::Parked))
            .chain(entries(tiles, Key::Tile))
            .chain(entries(litter, Key::Litter))
            .chain(entries(released, Key::Released))
            .chain(entries(table_rows, Key::TableRow))
            .chain(entries(table_leaves, Key::TableLeaf))
            .chain(table_catalog.iter().map(|catalog| (Key::TableCatalog, catalog.encode_to_vec())))
            .chain(entries(dropped_tables, Key::DroppedTables))
            .chain(entries(awaiting_rows, Key::AwaitingRows));
        all.map(|(key, value)| (key.to_bytes().into(), Some(value.into()))).collect()
    }

    /// For what is left of a damaged journal. An entity whose last whole record is lost goes back to an earlier one.
    /// Returns the keys of the changes that it drops.
    pub fn drop_stray_changes(image: &mut RawImage) -> Vec<Bytes> {
        let is_stray = |(key, value): &(&Bytes, &Option<Bytes>)| {
            let (Some(Key::Change(id)), Some(value)) = (Key::parse(key), value) else { return false };
            let base = image.get(&Key::Entity(id).to_bytes()[..]).and_then(Option::as_ref);
            base.is_none_or(|base| changed_entity(base, value).is_err())
        };
        let stray = Vec::from_iter(image.iter().filter(is_stray).map(|(key, _)| key.clone()));
        stray.iter().for_each(|key| _ = image.remove(key));
        stray
    }

    /// `None` comes only with a new whole record, or with none.
    fn change_entity(&mut self, id: EntityId, change: Option<Bytes>) -> Result<(), String> {
        let Some(change) = change else { return Ok(()) };
        let entity = self.entities.get_mut(&id).ok_or_else(|| format!("entity {id} has a change and no record"))?;
        // Equal records encode to equal bytes, and the change checks that.
        let base = self.bases.entry(id).or_insert_with(|| entity.encode_to_vec().into());
        *entity = changed_entity(base, &change).map_err(|cause| format!("the change to entity {id} {cause}"))?;
        Ok(())
    }

    /// Whether an old value of this key can stand in for a lost one without anything happening twice.
    pub fn can_go_back(key: &[u8]) -> bool {
        use Key::*;
        matches!(Key::parse(key), Some(Entity(_) | Pose(_) | Player(_) | Ban(_) | Passport(_) | Blob(_)))
    }

    /// The pending changes to tables whose keys in the journal pass this test.
    pub fn table_rows_under(&self, test: impl Fn(&Bytes) -> bool) -> impl Iterator<Item = v1::RowChange> {
        let chosen =
            self.table_rows.iter().filter(move |(key, _)| test(&Key::TableRow((*key).clone()).to_bytes().into()));
        chosen.map(|(key, change)| v1::RowChange { key: key.clone(), ..change.clone() })
    }

    pub fn entity_under(key: &[u8]) -> Option<EntityId> {
        if let Key::Entity(id) = Key::parse(key)? { Some(id) } else { None }
    }

    /// What is under this key, if that is an entity or a chunk that the cell has.
    pub fn describe(&self, key: &[u8]) -> Option<String> {
        match Key::parse(key)? {
            Key::Entity(id) | Key::Change(id) => {
                self.entities.get(&id).map(|it| match it.name.is_empty() && !it.placeless {
                    true => format!("{} {id}", it.kind),
                    false => format!("{}/{}", it.kind, it.name),
                })
            }
            Key::Chunk(at) => self.chunks.get(&at).map(|_| format!("chunk {}, {}", at.x, at.z)),
            _ => None,
        }
    }

    /// The last outbox entry from `sender` that it has applied.
    pub fn applied(&self, sender: CellId) -> Option<u64> {
        self.header.applied.get(&sender.0).copied()
    }

    /// The last outbox entry that it has made to `to`.
    pub fn enqueued(&self, to: CellId) -> Option<u64> {
        self.header.enqueued.get(&to.0).copied()
    }

    /// A root begins with all the land of its space.
    pub fn territory(&self, id: CellId, topology: &Topology) -> Vec<PatchRect> {
        let is_first_root = self.header.epoch == 0 && topology.space_of(id).is_some_and(|space| space.root() == id);
        if is_first_root {
            vec![PatchRect::EVERYWHERE]
        } else {
            self.header.territory.iter().map(|&rect| rect.into()).collect()
        }
    }
}

fn changed_entity(base: &[u8], change: &[u8]) -> Result<v1::Entity, &'static str> {
    const UNREADABLE: &str = "cannot be read";
    let change = v1::EntityChange::decode(change).or(Err(UNREADABLE))?;
    if change.base != crc32fast::hash(base) {
        return Err("builds on another record");
    }
    v1::Entity::decode(&pvw_feed::delta::patched(base, &change.delta).or(Err(UNREADABLE))?[..]).or(Err(UNREADABLE))
}

/// What a record says to give a cell the entries that `stored` has for these regions and their chunks.
pub fn land_entries(stored: &StoredCell, regions: &BTreeSet<Patch>) -> Entries {
    let mut entries = Entries::default();
    for (&at, entry) in stored.chunks.iter().filter(|(at, _)| regions.contains(&at.region())) {
        entries.set(&Key::Chunk(at).to_bytes(), entry);
    }
    regions.iter().for_each(|&at| entries.set_or_remove(&Key::Region(at).to_bytes(), stored.regions.get(&at)));
    entries
}

pub fn decode<M: Message + Default>(name: &str, body: Bytes) -> Result<M, StoreError> {
    // From a slice, which copies: otherwise each value would keep its whole object in memory.
    M::decode(&body[..]).map_err(|error| StoreError::damaged(name, error))
}

/// For an object that must be there.
pub(crate) fn decode_reply<M: Message + Default>(
    name: &str,
    outcome: Result<Reply, StoreError>,
) -> Result<M, StoreError> {
    if let Reply::Found(body) = outcome? { decode(name, body) } else { Err(StoreError::missing(name)) }
}

fn set<K: Ord, V: Message + Default>(
    map: &mut BTreeMap<K, V>,
    key: K,
    value: Option<Bytes>,
) -> Result<(), DecodeError> {
    match value {
        // From a slice, which copies: otherwise each value would keep its whole record in memory.
        Some(value) => map.insert(key, V::decode(&value[..])?),
        None => map.remove(&key),
    };
    Ok(())
}

impl Image for StoredCell {
    fn apply(&mut self, key: Bytes, value: Option<Bytes>) -> Result<(), String> {
        match Key::parse(&key).ok_or("an entry has a key of no known kind")? {
            Key::Header => Message::decode(value.unwrap_or_default()).map(|header| self.header = header),
            Key::Entity(id) => {
                self.bases.remove(&id);
                let outcome = set(&mut self.entities, id, value.clone());
                // A later build's record has fields that this one drops, and a change counts those bytes too.
                let record =
                    value.filter(|record| self.entities.get(&id).is_some_and(|it| it.encoded_len() != record.len()));
                self.bases.extend(record.map(|record| (id, record[..].into())));
                outcome
            }
            Key::Change(id) => return self.change_entity(id, value),
            Key::Pose(id) => set(&mut self.poses, id, value),
            Key::Outbox(to, number) => set(&mut self.outbox, (to, number), value),
            Key::Dormant(cell) => set(&mut self.dormant, cell, value),
            Key::Player(name) => set(&mut self.players, name, value),
            Key::Ban(name) => set(&mut self.bans, name, value),
            Key::Passport(name) => set(&mut self.passports, name, value),
            Key::Chunk(at) => set(&mut self.chunks, at, value),
            Key::Region(at) => set(&mut self.regions, at, value),
            Key::LandRequest(number) => set(&mut self.land_requests, number, value),
            Key::Call(number) => set(&mut self.calls, number, value),
            Key::Idempotency(key) => set(&mut self.idempotency_keys, key, value),
            Key::Blob(id) => set(&mut self.blobs, id, value),
            Key::DeadLetter(id) => set(&mut self.dead_letters, id, value),
            Key::Location(id) => set(&mut self.locations, id, value),
            Key::PageRoot => {
                value.map(|value| Message::decode(&value[..])).transpose().map(|root| self.page_root = root)
            }
            Key::Pending(key) => set(&mut self.pending, key, value),
            Key::Indexed(id) => set(&mut self.indexed, id, value),
            Key::Parked(number) => set(&mut self.parked, number, value),
            Key::Tile(at) => set(&mut self.tiles, at, value),
            Key::Litter(name) => set(&mut self.litter, name, value),
            Key::Released(name) => set(&mut self.released, name, value),
            Key::TableRow(key) => set(&mut self.table_rows, key, value),
            Key::TableLeaf(place) => set(&mut self.table_leaves, place, value),
            Key::TableCatalog => {
                value.map(|value| Message::decode(&value[..])).transpose().map(|catalog| self.table_catalog = catalog)
            }
            Key::DroppedTables(thing) => set(&mut self.dropped_tables, thing, value),
            Key::AwaitingRows(number) => set(&mut self.awaiting_rows, number, value),
        }
        .map_err(|error| error.to_string())
    }
}
