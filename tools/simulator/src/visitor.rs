//! A simulated client, and the checks on what it sees.

use crate::owners::Owners;
use pvw_client::{Event, Session, View};
use pvw_game::Game;
use pvw_proxy::{ConnectionId, Sockets};
use pvw_world::{EntityId, GridPoint};
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VisitorId(pub(crate) usize);

/// Workloads make every entity rise a little with each move. So its height dates what a client sees of it.
pub struct Visitor<G: Game> {
    pub session: Session<G>,
    /// All but spawns and despawns. A scenario may drain them.
    pub events: Vec<Event<G>>,
    pub despawns: Vec<EntityId>,
    /// Why the visit ended.
    pub ended: Option<String>,
    /// While false, the proxy's writes find no room.
    pub is_reading: bool,
    /// The most frames in a row, or ticks without one, in which its avatar did not move. A scenario may reset it.
    pub longest_stop: u64,
    moved: Option<(u64, GridPoint)>,
    heights: BTreeMap<EntityId, i64>,
    pub(crate) arrived: Vec<u8>,
}

impl<G: Game> Visitor<G> {
    pub(crate) fn new(session: Session<G>) -> Self {
        let (events, despawns, heights, arrived) = Default::default();
        Self {
            session,
            events,
            despawns,
            ended: None,
            is_reading: true,
            longest_stop: 0,
            moved: None,
            heights,
            arrived,
        }
    }

    pub fn is_playing(&self) -> bool {
        self.session.traffic().0 > 0 && self.ended.is_none()
    }

    /// Counts stops from now on.
    pub fn reset_stops(&mut self) {
        (self.longest_stop, self.moved) = (0, None);
    }

    /// Reads what the proxy has written, and checks each frame.
    pub(crate) fn read(&mut self, owners: &Owners) -> Result<(), String> {
        let Self { session, events, despawns, heights, moved, longest_stop, .. } = self;
        let mut outcome = Ok(());
        session.receive(&std::mem::take(&mut self.arrived), |session| {
            let gone = despawns.len();
            sort_events(session, events, despawns);
            outcome = outcome.clone().and_then(|()| check_frame(session, &despawns[gone..], heights, owners));
            let (tick, position) = (session.view().tick(), GridPoint::nearest(session.position().unwrap_or_default()));
            let (since, was) = *moved.get_or_insert((tick, position));
            *longest_stop = (*longest_stop).max((tick - since).saturating_sub((was != position).into()));
            if was != position {
                *moved = Some((tick, position));
            }
        });
        sort_events(session, events, despawns);
        if let Some(Event::Disconnected { reason }) = self.events.last() {
            self.ended = Some(reason.clone());
        }
        outcome
    }
}

fn sort_events<G: Game>(session: &mut Session<G>, events: &mut Vec<Event<G>>, despawns: &mut Vec<EntityId>) {
    while let Some(event) = session.poll_event() {
        match event {
            Event::Spawned(_) => {}
            Event::Despawned(id) => despawns.push(id),
            event => events.push(event),
        }
    }
}

fn check_frame<G: Game>(
    session: &Session<G>,
    despawned: &[EntityId],
    heights: &mut BTreeMap<EntityId, i64>,
    owners: &Owners,
) -> Result<(), String> {
    let (view, radius) = (session.view(), session.rules().map_or(0, |rules| rules.radius));
    for id in despawned {
        let since = owners.stays(*id).iter().filter(|stay| Some(&stay.height) >= heights.get(id));
        if since.clone().count() > 0
            && since.clone().all(|stay| stay.patch.is_some_and(|at| at.distance(view.centre()) <= radius))
        {
            return Err(format!(
                "entity {id} blinked: it has been in view all along, at {:?}",
                since.collect::<Vec<_>>()
            ));
        }
    }
    for entity in view.entities() {
        let height = GridPoint::nearest(entity.position()).0[1];
        if View::copies_of(entity) > 1 {
            return Err(format!("entity {} is shown twice", entity.id()));
        }
        if let Some(before) = heights.insert(entity.id(), height).filter(|&before| before > height) {
            return Err(format!("entity {} stepped back, from height {before} to {height}", entity.id()));
        }
    }
    Ok(())
}

/// One proxy's connections.
pub(crate) struct Pipes<'a, G: Game> {
    pub connections: &'a mut BTreeMap<ConnectionId, VisitorId>,
    pub visitors: &'a mut [Visitor<G>],
    /// Those that have been written to.
    pub touched: Vec<VisitorId>,
}

impl<G: Game> Sockets for Pipes<'_, G> {
    fn read(&mut self, connection: ConnectionId, buffer: &mut [u8]) -> Option<usize> {
        let visitor = &mut self.visitors[self.connections.get(&connection)?.0];
        let bytes = visitor.session.outgoing().len().min(buffer.len());
        buffer[..bytes].copy_from_slice(&visitor.session.outgoing()[..bytes]);
        visitor.session.sent(bytes);
        visitor.ended.is_none().then_some(bytes)
    }

    fn write(&mut self, connection: ConnectionId, own: &[u8], shared: &[u8]) -> Option<usize> {
        let id = *self.connections.get(&connection)?;
        let visitor = &mut self.visitors[id.0];
        if !visitor.is_reading {
            return Some(0);
        }
        visitor.arrived.extend([own, shared].concat());
        self.touched.push(id);
        Some(own.len() + shared.len())
    }

    fn close(&mut self, connection: ConnectionId) {
        self.connections.remove(&connection);
    }
}
