//! Streams every entity and row of a stored world, for `pvw query`.

use crate::StoredWorld;
use crate::stopped::Listing;
use crate::tables::settlement_of;
use anyhow::{Result, ensure};
use prost::Message;
use prost::bytes::Bytes;
use pvw_feed::ComponentRef;
use pvw_game::host::Logic;
use pvw_proto::v1;
use pvw_store::Backend;
use pvw_world::{EntityId, SpaceId};
use std::collections::BTreeMap;

/// A part ends at the first entity or row that takes it past this.
const PART_BYTES: usize = 512 << 10;

/// Gathers parts, and passes each on when it is full.
struct Parts<S> {
    part: v1::GetSnapshotResponse,
    bytes: usize,
    sink: S,
}

impl<S: FnMut(v1::GetSnapshotResponse) -> Result<()>> Parts<S> {
    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.bytes >= PART_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        (self.sink)(std::mem::take(&mut self.part))
    }
}

impl StoredWorld {
    fn snapshot_header(&self) -> v1::SnapshotHeader {
        let catalogs = self.cells.values().filter_map(|cell| cell.table_catalog.as_ref());
        let tables =
            BTreeMap::from_iter(catalogs.flat_map(|catalog| &catalog.tables).map(|it| (&it.name, &it.columns)));
        let table = |(name, columns): (&String, &Vec<String>)| v1::SnapshotTable {
            name: name.clone(),
            columns: columns.clone(),
        };
        v1::SnapshotHeader {
            world: self.topology.world,
            game: self.topology.game.clone(),
            tables: tables.into_iter().map(table).collect(),
        }
    }

    fn snapshot_of(&self, entity: v1::Entity, pose: Option<&v1::Pose>) -> v1::SnapshotEntity {
        let value = |v1::Component { name, version, value, .. }| v1::SnapshotValue { name, version, value };
        v1::SnapshotEntity {
            id: entity.id,
            kind: entity.kind,
            name: entity.name,
            space: self.topology.spaces.name_of(SpaceId(entity.space)).into(),
            position: (!entity.placeless).then(|| pose.and_then(|pose| pose.position).unwrap_or_default()),
            online: entity.avatar.map(|avatar| avatar.online),
            components: entity.components.into_iter().map(value).collect(),
        }
    }

    /// Fails if the world changes meanwhile.
    pub async fn snapshot_of_stopped(
        store: &impl Backend,
        sink: impl FnMut(v1::GetSnapshotResponse) -> Result<()>,
    ) -> Result<()> {
        let listing = Listing::of(store).await?;
        let outcome = async { Self::read(store).await?.snapshot(store, sink).await }.await;
        listing.ensure_current(store).await.and(outcome)
    }

    /// A deal is in it for all its parties or for none. Fails on any damage.
    pub async fn snapshot(
        &self,
        store: &impl Backend,
        sink: impl FnMut(v1::GetSnapshotResponse) -> Result<()>,
    ) -> Result<()> {
        let part = v1::GetSnapshotResponse { header: Some(self.snapshot_header()), ..Default::default() };
        let (mut parts, settlements) = (Parts { part, bytes: 0, sink }, self.settlements());
        parts.flush()?;
        let mut add = |mut entity: v1::Entity, pose: Option<&v1::Pose>| {
            let settlement = settlement_of(&entity, &settlements);
            if let Some(settled) = settlement.and_then(|it| it.entity.as_ref()) {
                (entity.components, entity.untouched) = (settled.components.clone(), false);
            }
            if entity.despawned || entity.untouched || settlement.is_some_and(|it| it.despawn) {
                return Ok(());
            }
            let entity = self.snapshot_of(entity, settlement.and_then(|it| it.pose.as_ref()).or(pose));
            let bytes = entity.encoded_len();
            parts.part.entities.push(entity);
            parts.grow(bytes)
        };
        for (cell, entity) in self.entities() {
            add(entity.clone(), self.cells[&cell].poses.get(&EntityId::from_bits(entity.id)))?;
        }
        let damage = self.try_visit_others(store, |_, entity, rest| add(entity, rest.pose.as_ref())).await?;
        damage.into_iter().try_for_each(Err)?;
        self.visit_table_rows(store, |key, row| {
            let value = v1::SnapshotValue {
                name: key.table().into(),
                version: row.version,
                value: Bytes::copy_from_slice(&row.value),
            };
            let row = v1::SnapshotRow { thing: key.thing().to_bits(), value: Some(value) };
            let bytes = row.encoded_len();
            parts.part.rows.push(row);
            parts.grow(bytes)
        })
        .await?;
        parts.flush()
    }
}

/// Brings a snapshot's values to one build's versions. One that cannot be migrated stays as it is.
pub struct Migrator<'a> {
    game: &'a str,
    logic: &'a dyn Logic,
    components: BTreeMap<&'static str, u32>,
}

impl<'a> Migrator<'a> {
    pub fn new(game: &'a str, logic: &'a dyn Logic) -> Self {
        Self { game, logic, components: logic.component_versions().into_iter().collect() }
    }

    /// Fails on the header of another game's world.
    pub fn apply(&self, part: &mut v1::GetSnapshotResponse) -> Result<()> {
        let tables = &self.logic.info().tables;
        if let Some(header) = &mut part.header {
            ensure!(
                ["", self.game].contains(&&*header.game),
                "this is a world of {:?}, and that is the game {:?}",
                header.game,
                self.game
            );
            header.tables.retain(|stored| tables.iter().all(|table| table.name != stored.name));
            header.tables.extend(tables.iter().map(|table| v1::SnapshotTable {
                name: table.name.into(),
                columns: table.columns.iter().map(|&column| column.into()).collect(),
            }));
        }
        for v1::SnapshotValue { name, version, value } in
            part.entities.iter_mut().flat_map(|entity| &mut entity.components)
        {
            if self.components.get(name.as_str()).is_some_and(|present| *version < *present)
                && let Some(Ok(migrated)) =
                    self.logic.migrate_component(ComponentRef { name, version: *version, value })
            {
                (*version, *value) = migrated;
            }
        }
        for v1::SnapshotValue { name, version, value } in part.rows.iter_mut().filter_map(|row| row.value.as_mut()) {
            if tables.iter().any(|table| table.name == name && *version < table.version)
                && let Some(Ok(migrated)) = self.logic.migrate_row(name, *version, value.clone())
            {
                (*version, *value) = migrated;
            }
        }
        Ok(())
    }
}
