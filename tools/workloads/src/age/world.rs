//! Writes an old world straight into a store, as sims would have left it.

use anyhow::{Context, Result, bail, ensure};
use prost::Message;
use prost::bytes::Bytes;
use pvw_bench::progress;
use pvw_bench::runs::check_not_stopped;
use pvw_game::host::PLAYER;
use pvw_proto::v1;
use pvw_role::Settings;
use pvw_runtime::{open_store, store_in};
use pvw_sandbox::{GROUND_Y, Sandbox, Terrain};
use pvw_sim_node::stored::StoredCell;
use pvw_sim_node::stored::paged::{Row, count_in_tile};
use pvw_simulator::{Cluster, Setup};
use pvw_store::pages::Update;
use pvw_store::{Backend, MemoryStore, Reply, Request, ask, names, whole_topology, write_cell};
use pvw_world::{Blueprint, CellId, DVec3, EntityId, Epoch, Patch, Placement, Pose, Space, SpaceId};
use std::sync::atomic::AtomicBool;
use tempfile::TempDir;

const ACCOUNT_BYTES: usize = 1000;
/// Between two entities at rest.
const SPACING_METRES: f64 = 10.0;
/// Of the square in which players were last.
const TOWN_METRES: u32 = 400;
const ROWS_AT_ONCE: usize = 16_384;
/// The simulator knows only this one.
const WORLD_ID: u64 = 1;

pub(super) struct OldWorld<'a> {
    pub accounts: u32,
    pub entities: u32,
    pub spaces: u32,
    /// Gives each account's one component.
    pub belongings: &'a dyn Fn(u32) -> v1::Component,
    pub cluster: &'a str,
    pub stop: &'a AtomicBool,
}

pub fn account_name(number: u32) -> String {
    format!("account-{number:09}")
}

pub(super) fn space_name(number: u32) -> String {
    format!("house-{number}")
}

/// Where a player was last.
pub(super) fn place_of(account: u32) -> DVec3 {
    let mut rng = fastrand::Rng::with_seed(account.into());
    DVec3::new(rng.u32(..TOWN_METRES).into(), GROUND_Y, rng.u32(..TOWN_METRES).into())
}

fn paged(entity: v1::Entity, position: DVec3) -> v1::PagedEntity {
    v1::PagedEntity { entity: Some(entity), pose: Some(v1::Pose::new(&Pose::at(position), 0)), ..Default::default() }
}

pub(super) fn random_belongings(account: u32) -> v1::Component {
    let mut value = vec![0; ACCOUNT_BYTES];
    fastrand::Rng::with_seed(account.into()).fill(&mut value);
    v1::Component { name: "belongings".into(), value: value.into(), ..Default::default() }
}

/// A data directory with so many absent players, for a benchmark of another game.
pub fn store_accounts(accounts: u32, belongings: &dyn Fn(u32) -> v1::Component) -> Result<TempDir> {
    let (cluster, stop) = (&Settings::default().cluster.name, &AtomicBool::new(false));
    OldWorld { accounts, entities: 0, spaces: 0, belongings, cluster, stop }.stored()
}

fn account(number: u32, id: EntityId, belongings: v1::Component) -> v1::PagedEntity {
    let entity = id.to_bits();
    let avatar = v1::Entity {
        id: entity,
        kind: PLAYER.into(),
        name: account_name(number),
        components: vec![belongings],
        avatar: Some(Default::default()),
        ..Default::default()
    };
    v1::PagedEntity { player: Some(v1::Player { entity, ..Default::default() }), ..paged(avatar, place_of(number)) }
}

impl OldWorld<'_> {
    /// Gives the cell these entities, all paged out, with ids in this order. `row` and `value` make their rows.
    async fn write_cell<T>(
        &self,
        store: &impl Backend,
        (cell, mut stored): (CellId, StoredCell),
        entities: &[T],
        row: impl Fn(&T, EntityId) -> Row,
        value: impl Fn(&T, EntityId) -> v1::PagedEntity,
    ) -> Result<()> {
        let all = || entities.iter().zip(cell.entity_ids(cell.next()).map(EntityId::from_bits));
        let pointers = all().map(|(it, id)| (Row::Id(id).key(), Some(row(it, id).key())));
        let own = all().map(|(it, id)| (row(it, id).key(), Some(Bytes::from(value(it, id).encode_to_vec()))));
        let mut rows = pointers.chain(own).peekable();
        for number in (0..).take_while(|_| check_not_stopped(self.stop).is_ok()) {
            let changes = Vec::from_iter(rows.by_ref().take(ROWS_AT_ONCE));
            if changes.is_empty() {
                break;
            }
            let (root, prefix) = (stored.page_root.take(), names::pages(cell, &names::mark(cell, Epoch(0), number)));
            let update = Update { root: root.unwrap_or_default(), changes, prefix };
            let Reply::Updated(done) = ask(store, Request::Update(update)).await? else {
                bail!("no pages were written")
            };
            ask(store, Request::Delete { names: done.obsolete }).await?;
            stored.page_root = Some(done.root);
        }
        check_not_stopped(self.stop)?;
        (stored.header.paged_entities, stored.header.next_serial) = (entities.len() as u64, entities.len() as u64);
        Ok(write_cell(store, cell, Epoch::FIRST, &stored.to_image()).await?)
    }

    async fn write_homes(&self, store: &impl Backend) -> Result<()> {
        let bar = progress::bar("writing", self.accounts.into(), "accounts");
        for home in CellId::homes() {
            let own = Vec::from_iter((0..self.accounts).filter(|&it| CellId::home_of_name(&account_name(it)) == home));
            let row = |&number: &u32, _| Row::Account(account_name(number));
            self.write_cell(store, (home, StoredCell::default()), &own, row, |&number, id| {
                account(number, id, (self.belongings)(number))
            })
            .await?;
            bar.inc(own.len() as u64);
        }
        Ok(())
    }

    /// They stand in a square grid.
    async fn write_root(&self, store: &impl Backend) -> Result<()> {
        let side = f64::from(self.entities).sqrt().ceil() as u32;
        let place =
            |it: u32| DVec3::new((it % side).into(), 0.0, (it / side).into()) * SPACING_METRES + DVec3::Y * GROUND_Y;
        let (mut places, mut stored) = (Vec::from_iter((0..self.entities).map(place)), StoredCell::default());
        places.sort_by_key(|&at| (Patch::of(at).tile().z, Patch::of(at).tile().x));
        for &position in &places {
            let at = Patch::of(position).tile();
            let tile = stored.tiles.entry(at).or_insert(v1::PagedTile { x: at.x, z: at.z, ..Default::default() });
            count_in_tile(tile, position, true, 1);
        }
        let row = |&at: &DVec3, id| Row::Placed(Patch::of(at).tile(), id);
        let value = |&at: &DVec3, id: EntityId| {
            paged(v1::Entity { id: id.to_bits(), kind: "crate".into(), ..Default::default() }, at)
        };
        self.write_cell(store, (SpaceId::MAIN.root(), stored), &places, row, value).await
    }

    /// The store is empty.
    pub async fn write(&self, store: &impl Backend) -> Result<()> {
        let mut topology = pvw_keeper::new_world(WORLD_ID, pvw_runtime::new_secret()?, self.cluster);
        for number in 0..self.spaces {
            let (space, blueprint) =
                (SpaceId(topology.next_cell.0), Blueprint { name: space_name(number), ..Blueprint::default() });
            let asleep = Some(Placement { space, epoch: Epoch::FIRST, ..Placement::default() });
            topology.spaces.insert(space, Space { blueprint, asleep, ..Space::default() });
            topology.next_cell = topology.next_cell.next();
        }
        self.write_homes(store).await?;
        self.write_root(store).await?;
        let v1::PendingObject { name, body } = whole_topology(&topology);
        ensure!(matches!(ask(store, Request::Create { name, body }).await?, Reply::Created), "the store is not empty");
        Ok(())
    }

    pub fn stored(&self) -> Result<TempDir> {
        let data =
            tempfile::Builder::new().prefix("pvw-bench-").tempdir().context("cannot make a temporary directory")?;
        let write = async { self.write(&open_store(&store_in(data.path())).await?).await };
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(write)?;
        Ok(data)
    }

    /// Runs it in the simulator, with a tree that changes only when told to.
    pub fn simulate(&self, settings: &Settings) -> Result<Cluster<Sandbox>> {
        let (store, mut settings) = (MemoryStore::default(), settings.clone());
        tokio::runtime::Builder::new_current_thread().build()?.block_on(self.write(&store))?;
        settings.partition.auto = false;
        let setup = Setup { sims: 4, settings, measures: true, ..Setup::default() };
        Ok(Cluster::on_store(setup, Sandbox::new(Terrain::Flat, true), store))
    }
}
