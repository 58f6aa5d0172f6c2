//! One table of entities, kept current by the feeds of every cell that may have any of them. Seams end here.

mod nearby;
mod source;
mod table;

use crate::{EntitySnapshot, Handle, Interest, Mark, Publisher};
use nearby::NearbyCells;
use pvw_proto::v1;
use pvw_world::{Address, CellId, EntityId, PatchRect, SpaceId, Tick, Time, Topology};
use source::Source;
use std::collections::BTreeMap;
use table::{Progress, Table};

/// An entity in a mirror.
#[derive(Clone, Copy, Debug)]
pub struct Seen<'a> {
    pub snapshot: &'a EntitySnapshot,
    pub handle: Handle,
    /// The cell whose feed showed it last, and its handoff count there.
    pub cell: CellId,
    pub handoffs: u64,
}

/// Where a mirror has an entity, until it next takes a publication or is maintained.
#[derive(Clone, Copy, Debug)]
pub struct Found {
    handle: Handle,
    cell: CellId,
    handoffs: u64,
}

#[derive(Debug)]
pub struct Mirror {
    /// The cell whose ghosts these are, or the default for a proxy.
    reader: CellId,
    /// The proxy's, or empty for a cell.
    name: String,
    space: SpaceId,
    interest: Interest,
    sources: BTreeMap<CellId, Source>,
    table: Table,
    latest: Mark,
    next_stream: u64,
    /// The version of the topology that `sources` was chosen by; `None` if the interest has changed since.
    chosen_by: Option<u64>,
    nearby: NearbyCells,
    /// A cell that has a newer topology may have handed entities to cells that this mirror has not heard of.
    topology_needed: u64,
}

impl Mirror {
    pub fn of_ghosts(reader: CellId, space: SpaceId, seed: u64) -> Self {
        Self { reader, table: Table::new(Publisher::for_servers()), ..Self::of_proxy("", (space, false), seed) }
    }

    pub fn of_proxy(name: &str, (space, is_layered): (SpaceId, bool), seed: u64) -> Self {
        Self {
            reader: CellId::default(),
            name: name.into(),
            space,
            interest: Interest::default(),
            sources: BTreeMap::new(),
            table: Table::new(Publisher::for_clients(is_layered)),
            latest: Mark::default(),
            next_stream: seed,
            chosen_by: None,
            nearby: NearbyCells::default(),
            topology_needed: 0,
        }
    }

    pub fn interest(&self) -> &Interest {
        &self.interest
    }

    /// Takes effect at the next [`maintain`](Self::maintain).
    pub fn set_interest(&mut self, interest: Interest) {
        if self.interest != interest {
            (self.interest, self.chosen_by) = (interest, None);
        }
    }

    #[inline]
    pub fn get(&self, id: EntityId) -> Option<Seen<'_>> {
        self.find(id).map(|found| self.seen(found))
    }

    /// The first half of [`get`](Self::get).
    #[inline]
    pub fn find(&self, id: EntityId) -> Option<Found> {
        self.table.find(id)
    }

    #[inline]
    pub fn seen(&self, Found { handle, cell, handoffs }: Found) -> Seen<'_> {
        Seen { snapshot: self.table.publisher.get(handle), handle, cell, handoffs }
    }

    /// The entities, by place.
    pub fn entities(&self) -> &Publisher {
        &self.table.publisher
    }

    /// To serve them onward.
    pub fn publisher(&mut self) -> &mut Publisher {
        &mut self.table.publisher
    }

    /// The cells that it reads.
    pub fn cells(&self) -> impl Iterator<Item = CellId> {
        self.sources.keys().copied()
    }

    /// Where it reads each cell whose usual shadow it is passing over.
    pub fn detours(&self) -> impl Iterator<Item = (CellId, Address)> {
        self.sources.iter().filter_map(|(&cell, source)| Some((cell, source.tap.detour()?.clone())))
    }

    /// The last tick that a cell has delivered.
    pub fn tick_of(&self, cell: CellId) -> Option<Tick> {
        self.sources.get(&cell).map(|source| source.tap.tick)
    }

    /// Whether every cell that is keeping up has delivered `tick`.
    pub fn has_tick(&self, tick: Tick) -> bool {
        self.sources.values().all(|source| source.tap.tick >= tick || !source.is_keeping_up(tick))
    }

    /// The highest that any cell in `rect` reports.
    pub fn pressure_in(&self, rect: PatchRect) -> u8 {
        let pressed = self.sources.values().filter(|source| source.pressure > 0 && source.may_have(rect));
        pressed.map(|source| source.pressure).max().unwrap_or(0)
    }

    pub fn is_idle(&self) -> bool {
        self.interest.is_empty() && self.sources.is_empty() && self.table.is_empty()
    }

    /// Stands for all that has been asked for so far.
    pub fn mark(&self) -> Mark {
        self.latest
    }

    /// Whether all that had been asked for in `rect` by `mark` has arrived.
    pub fn is_whole(&self, mark: Mark, rect: PatchRect) -> bool {
        self.sources.values().all(|source| source.has_answered(mark) || !source.may_have(rect))
    }

    /// Keeps an entity that the reader itself has just handed off, until its new owner shows it.
    pub fn adopt(&mut self, now: Time, tick: Tick, snapshot: EntitySnapshot) {
        self.table.adopt(now, tick, self.reader, snapshot);
    }

    /// The entity is still on its way between two cells.
    pub fn hold(&mut self, id: EntityId) {
        self.table.hold(id);
    }

    /// `topology` is the version that the sender had. Returns where a crash may have undone what the mirror showed.
    pub fn receive(&mut self, now: Time, topology: u64, publication: &v1::Publication) -> Option<PatchRect> {
        let source = self.sources.get_mut(&CellId(publication.cell))?;
        let is_later_epoch = (1..publication.epoch).contains(&source.tap.epoch.0);
        let undone = source.reach.filter(|_| publication.recovered && is_later_epoch);
        let leads = source.receive(now, publication, &self.interest, &mut self.table)?;
        self.topology_needed = self.topology_needed.max(topology);
        if publication.previous.is_none() {
            self.table.hold_all();
        }
        let referrals = publication.referrals.iter().filter_map(|to| Some((CellId(to.owner), to.reach?.into())));
        for (cell, rect) in referrals.chain(leads) {
            if cell != self.reader && self.interest.touches(rect) {
                self.sources.entry(cell).or_default().refer(now, rect);
            }
        }
        undone
    }

    /// Call once a tick: asks each cell for its share of the interest, and lets go of what has not reappeared.
    pub fn maintain(
        &mut self,
        now: Time,
        tick: Tick,
        topology: &Topology,
        mut send: impl FnMut(&Address, v1::Subscribe),
    ) {
        let rechoose = self.chosen_by.replace(topology.version) != Some(topology.version);
        if let Some(bounds) = rechoose.then(|| self.interest.bounds()).flatten() {
            for &(cell, reach) in self.nearby.around(bounds, self.space, topology) {
                if cell != self.reader && self.interest.touches(reach) {
                    self.sources.entry(cell).or_default();
                }
            }
        }

        self.sources.retain(|&cell, source| {
            let has_moved = source.follow(now, cell, topology);
            let is_coarse = self.name.is_empty() && source.is_vacant() && topology.tree.split_of(cell).is_some();
            if (has_moved || rechoose) && source.reshare(&self.interest, is_coarse) {
                self.latest.0 += 1;
                source.tap.revise(self.latest);
                if has_moved {
                    self.table.hold_all();
                }
            }
            source.tap.follow(cell, &self.name, topology);
            source.tap.poll(now, &source.share, &mut self.next_stream, |to, request| {
                send(to, v1::Subscribe { cell: cell.0, reader: self.reader.0, ..request })
            });
            if source.share.is_empty() {
                source.close(now, &self.interest, &mut self.table);
                self.table.hold_all();
            }
            !source.share.is_empty()
        });

        let ticks = self.sources.values().map(|source| source.tap.tick);
        let unanswered =
            self.sources.values().filter_map(|source| source.tap.unanswered).min().unwrap_or(Mark(u64::MAX));
        let progress = Progress {
            latest: self.latest,
            unanswered: if topology.version >= self.topology_needed { unanswered } else { Mark::default() },
            newest: ticks.clone().fold(tick, Tick::max),
            slowest: ticks.min().unwrap_or(Tick(u64::MAX)),
        };
        self.table.expire(now, &self.interest, progress);
    }
}
