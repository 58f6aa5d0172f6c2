//! Lets clients in at a pace that delays nobody, those who resume first, and keeps the rest waiting in line.

use crate::ConnectionId;
use crate::application::Application;
use crate::client::Client;
use crate::clients::Clients;
use crate::uploads::Uploads;
use pvw_role::settings::Session as Limits;
use pvw_world::{SessionId, Time, Topology};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::time::Duration;

const TELL_PLACES_EVERY: Duration = Duration::from_secs(1);
/// However many resume at once, all are let in within this many ticks, long before their sessions lapse.
const RESUMING_TICKS_MAX: usize = 100;
const NEWCOMERS_ONE_IN: usize = 10;
/// How long the seat of one who has dropped is kept from those in line.
const SEAT_KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub(crate) struct Admission {
    pub sessions: FxHashMap<SessionId, ConnectionId>,
    /// With when each dropped.
    kept_seats: FxHashMap<SessionId, Time>,
    resuming: VecDeque<ConnectionId>,
    joining: VecDeque<ConnectionId>,
    places_told: Time,
}

impl Admission {
    pub fn queued(&self) -> usize {
        self.joining.len()
    }

    fn seated(&self) -> usize {
        self.sessions.len() + self.kept_seats.len()
    }

    /// A client has said hello. `world` is `None` while this proxy takes no clients.
    pub fn knock(
        &mut self,
        now: Time,
        id: ConnectionId,
        world: Option<&Topology>,
        limits: &Limits,
        clients: &mut Clients,
    ) {
        let Some(Application { ticket, session, .. }) = clients.get_mut(id).and_then(Client::application) else {
            return;
        };
        let is_exempt = |world: &Topology| session.is_inspector() || session.groups.contains(&world.maintenance_group);
        let closure = world.filter(|world| !world.maintenance.is_empty() && !is_exempt(world));
        let (ticket, name, world) = (*ticket, session.name.clone(), world.map(|world| world.world));
        let holder = self.sessions.get(&SessionId(ticket.session)).and_then(|&holder| clients.get_mut(holder));
        let is_anothers = holder.as_ref().and_then(|holder| holder.claim()).is_some_and(|held| held.name != name);
        let has_seat = match ticket.world {
            // Only another try at the same join has a seat to pass on. Anyone can claim to resume.
            0 => holder.as_ref().and_then(|holder| holder.claim()).is_some_and(|held| !held.is_resuming),
            _ => holder.is_some() || self.kept_seats.contains_key(&SessionId(ticket.session)),
        };
        // A load balancer may bring back one that was just sent away. It keeps its old connection, and tries again.
        let was_sent_away = holder.is_some_and(|holder| holder.is_on_its_way(now));
        let (seats, Some(client)) = (limits.clients_max as usize, clients.get_mut(id)) else { return };
        match ticket.world {
            _ if world.is_none() || was_sent_away => client.let_go(now),
            of if of != 0 && Some(of) != world => client.part(now, "the world was restored or replaced; join again"),
            _ if is_anothers => client.part(now, "that ticket is another player's"),
            _ if has_seat => self.resuming.push_back(id),
            // Whoever has dropped is still in the world, and need not find a seat free.
            1.. if self.seated() + self.resuming.len() < seats + seats.div_ceil(10) => self.resuming.push_back(id),
            1.. => client.let_go(now),
            0 if let Some(closed) = closure => client.part(now, &closed.maintenance),
            0 if self.seated() + self.joining.len() >= seats + limits.queue_max as usize => {
                client.part(now, &format!("the server is full, at {seats} players, and so is its queue; try later"));
            }
            0 => self.joining.push_back(id),
        }
    }

    /// Call it once a tick. Returns those that it has let in.
    pub fn admit(
        &mut self,
        now: Time,
        world: u64,
        limits: &Limits,
        rng: &mut fastrand::Rng,
        clients: &mut Clients,
        uploads: &mut Uploads,
    ) -> Vec<ConnectionId> {
        let mut let_in = Vec::new();
        self.kept_seats.retain(|_, dropped| now - *dropped < SEAT_KEPT_FOR);
        let pace = limits.joins_per_tick as usize;
        for admitted in 0..pace.max(clients.len() / RESUMING_TICKS_MAX) {
            let may_join = admitted < pace && self.seated() < limits.clients_max as usize;
            // A share goes to newcomers whatever happens, so that false resumes cannot keep them all out.
            let next = self.joining.pop_front_if(|_| may_join && admitted < pace / NEWCOMERS_ONE_IN);
            let next = next.or_else(|| self.resuming.pop_front()).or_else(|| self.joining.pop_front_if(|_| may_join));
            let Some(id) = next else { break };
            if self.is_stale(id, clients) {
                clients.get_mut(id).into_iter().for_each(|client| client.let_go(now));
                continue;
            }
            let session = clients.get_mut(id).and_then(|client| client.admit(now, world, rng, uploads));
            let_in.extend(session.map(|_| id));
            session.iter().for_each(|session| _ = self.kept_seats.remove(session));
            let superseded = session.and_then(|session| self.sessions.insert(session, id));
            superseded.and_then(|old| clients.get_mut(old)).into_iter().for_each(|old| old.supersede(now));
        }
        if !self.joining.is_empty() && now - self.places_told >= TELL_PLACES_EVERY {
            self.places_told = now;
            for (place, &id) in (1..).zip(&self.joining) {
                clients.get_mut(id).into_iter().for_each(|client| client.tell_place(place));
            }
        }
        let_in
    }

    /// Its client has since opened a later connection, which is here already.
    fn is_stale(&self, id: ConnectionId, clients: &mut Clients) -> bool {
        let mut claim = |id| clients.get_mut(id)?.claim().map(|session| (session.id, session.connection));
        let Some((session, connection)) = claim(id) else { return false };
        let holder = self.sessions.get(&session).and_then(|&holder| claim(holder));
        holder.is_some_and(|(_, held)| held > connection)
    }

    /// Before their numbers are used again.
    pub fn forget(&mut self, now: Time, finished: &[(ConnectionId, Option<SessionId>)], clients: &mut Clients) {
        for session in finished.iter().filter_map(|(_, session)| *session) {
            self.sessions.remove(&session);
            self.kept_seats.insert(session, now);
        }
        for line in [&mut self.resuming, &mut self.joining].into_iter().filter(|_| !finished.is_empty()) {
            line.retain(|&id| clients.get_mut(id).is_some());
        }
    }
}
