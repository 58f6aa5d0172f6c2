//! Secondary engines: takes each one's lease and writes to the cells in its region, and merges what they show it.

use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{CellId, MAIN, PatchRect, Time};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const ENGINES_MAX: usize = 256;
const NAMES_MAX: usize = 16;
pub const ENGINE_SILENCE_MAX: Duration = Duration::from_secs(2);
/// Cells let a lease lapse after a second.
const RENEW_EVERY: Duration = Duration::from_millis(200);
/// A tick does not wait for a cell that is further behind than this. What that cell showed last stands in.
const KEEPING_UP_TICKS: u64 = 2;

/// One stream of the runtime's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EngineId(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub enum EngineNews {
    Tick(v1::RunResponse),
    /// Its lease is over, for this reason.
    Ended(String),
}

#[derive(Debug, Default)]
struct Engine {
    /// What cells know it by. It rises with the time at which the engine came.
    rank: u64,
    lease: v1::Lease,
    number: u64,
    heard: Time,
    renewed: Time,
    /// The cells in its region, each with the last that it showed.
    cells: BTreeMap<CellId, v1::Subjects>,
    /// Of the last tick that it was shown.
    tick: u64,
    owners: BTreeMap<u64, CellId>,
    refusals: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Engines {
    all: BTreeMap<EngineId, Engine>,
    pub news: VecDeque<(EngineId, EngineNews)>,
}

fn space_of(lease: &v1::Lease) -> &str {
    if lease.space.is_empty() { MAIN } else { &lease.space }
}

fn check(lease: &v1::Lease) -> Result<(), String> {
    if !lease.region().min.cmplt(lease.region().max).all() {
        return Err("a lease's min must be under its max on every axis".into());
    } else if [&lease.kinds, &lease.components, &lease.reads].iter().any(|names| names.len() > NAMES_MAX) {
        return Err(format!("a lease lists at most {NAMES_MAX} kinds, {NAMES_MAX} components and {NAMES_MAX} reads"));
    }
    Ok(())
}

impl Engine {
    fn tell(&mut self, cell: CellId, goes_on: bool, writes: Vec<v1::Write>, uplink: &mut Uplink) {
        self.number += 1;
        let (engine, number, lease) = (self.rank, self.number, goes_on.then(|| self.lease.clone()));
        if let Some(host) = uplink.topology.host_of(cell) {
            uplink
                .post
                .send(host, Message::LeaseRenewal(v1::LeaseRenewal { cell: cell.0, engine, number, lease, writes }));
        }
    }

    fn renew(&mut self, now: Time, uplink: &mut Uplink) {
        let (topology, rect) = (&uplink.topology, PatchRect::covering(&self.lease.region()));
        let cells = topology.spaces.named(space_of(&self.lease)).into_iter().flat_map(|space| topology.cells_in(space));
        let inside = cells.filter(|&cell| topology.reach_of(cell).is_some_and(|it| it.intersects(rect)));
        let mut last = std::mem::take(&mut self.cells);
        let new = || v1::Subjects { tick: self.tick, ..Default::default() };
        self.cells = inside.map(|cell| (cell, last.remove(&cell).unwrap_or_else(new))).collect();
        self.renewed = now;
        last.into_keys().for_each(|cell| self.tell(cell, false, Vec::new(), uplink));
        Vec::from_iter(self.cells.keys().copied())
            .into_iter()
            .for_each(|cell| self.tell(cell, true, Vec::new(), uplink));
    }

    /// Once every cell that keeps up has shown a new one.
    fn next_tick(&mut self, tick_seconds: f64) -> Option<v1::RunResponse> {
        let ticks = self.cells.values().map(|shown| shown.tick);
        let newest = ticks.clone().max()?;
        self.tick = ticks.filter(|tick| newest - tick <= KEEPING_UP_TICKS).min().filter(|&tick| tick > self.tick)?;
        let mut latest = BTreeMap::<u64, (u64, CellId, &v1::Subject)>::new();
        for (&cell, shown) in &self.cells {
            for (subject, &handoffs) in shown.subjects.iter().zip(&shown.handoffs) {
                let known = latest.entry(subject.entity).or_insert((handoffs, cell, subject));
                *known = if handoffs > known.0 { (handoffs, cell, subject) } else { *known };
            }
        }
        self.owners = latest.iter().map(|(&entity, &(_, cell, _))| (entity, cell)).collect();
        let subjects = latest.into_values().map(|(.., subject)| subject.clone()).collect();
        Some(v1::RunResponse { tick: self.tick, tick_seconds, subjects, refusals: std::mem::take(&mut self.refusals) })
    }
}

impl Engines {
    fn end(&mut self, id: EngineId, reason: &str, uplink: &mut Uplink) {
        if let Some(mut engine) = self.all.remove(&id) {
            std::mem::take(&mut engine.cells).into_keys().for_each(|cell| engine.tell(cell, false, Vec::new(), uplink));
        }
        self.news.push_back((id, EngineNews::Ended(reason.into())));
    }

    pub fn end_all(&mut self, reason: &str, uplink: &mut Uplink) {
        Vec::from_iter(self.all.keys().copied()).into_iter().for_each(|id| self.end(id, reason, uplink));
    }

    /// `salt` tells it from one that comes in the same tick.
    pub fn hear(&mut self, now: Time, id: EngineId, request: Option<v1::RunRequest>, salt: u16, uplink: &mut Uplink) {
        let outcome = request
            .ok_or("the engine has gone, or has said nothing".into())
            .and_then(|it| self.take(now, id, it, salt, uplink));
        outcome.unwrap_or_else(|reason| self.end(id, &reason, uplink));
    }

    fn take(
        &mut self,
        now: Time,
        id: EngineId,
        request: v1::RunRequest,
        salt: u16,
        uplink: &mut Uplink,
    ) -> Result<(), String> {
        request.lease.iter().try_for_each(check)?;
        let tick =
            uplink.clock.as_ref().filter(|_| uplink.is_admitted() && !uplink.member.draining).map(|it| it.tick(now));
        let tick = tick.ok_or("this shadow is starting or stopping; try again")?;
        request.lease.iter().try_for_each(|lease| uplink.topology.spaces.open(space_of(lease)).map(drop))?;
        match (self.all.contains_key(&id), &request.lease) {
            (false, None) => return Err("the first request must have a lease".into()),
            (false, _) if self.all.len() >= ENGINES_MAX => {
                return Err(format!("a shadow serves at most {ENGINES_MAX} engines"));
            }
            _ => {}
        }
        let new = || Engine { rank: tick.0 << 16 | u64::from(salt), tick: tick.0, ..Engine::default() };
        let engine = self.all.entry(id).or_insert_with(new);
        engine.heard = now;
        if let Some(lease) = request.lease {
            engine.lease = lease;
            engine.renew(now, uplink);
        }
        let mut by_owner = BTreeMap::<CellId, Vec<v1::Write>>::new();
        for (&owner, write) in request.writes.into_iter().filter_map(|it| Some((engine.owners.get(&it.entity)?, it))) {
            by_owner.entry(owner).or_default().push(write);
        }
        by_owner.retain(|owner, _| engine.cells.contains_key(owner));
        by_owner.into_iter().for_each(|(owner, writes)| engine.tell(owner, true, writes, uplink));
        Ok(())
    }

    pub fn receive(&mut self, mut shown: v1::Subjects, uplink: &mut Uplink) {
        let Some((&id, engine)) = self.all.iter_mut().find(|(_, engine)| engine.rank == shown.engine) else { return };
        if !shown.fault.is_empty() {
            return self.end(id, &shown.fault, uplink);
        }
        if let Some(last) = engine.cells.get_mut(&CellId(shown.cell)).filter(|last| last.tick < shown.tick) {
            engine.refusals.append(&mut shown.refusals);
            *last = shown;
            let tick_seconds = uplink.clock.as_ref().map_or(0.0, |clock| clock.tick_length().as_secs_f64());
            self.news.extend(engine.next_tick(tick_seconds).map(|tick| (id, EngineNews::Tick(tick))));
        }
    }

    pub fn renew(&mut self, now: Time, uplink: &mut Uplink) {
        let silent = self.all.iter().filter(|(_, engine)| now - engine.heard > ENGINE_SILENCE_MAX).map(|(&id, _)| id);
        for id in Vec::from_iter(silent) {
            self.end(id, &format!("the engine sent nothing for {} s", ENGINE_SILENCE_MAX.as_secs()), uplink);
        }
        self.all.values_mut().filter(|it| now - it.renewed >= RENEW_EVERY).for_each(|it| it.renew(now, uplink));
    }
}
