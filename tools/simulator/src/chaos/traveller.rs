//! A player who makes and deletes spaces, builds portals, walks through them, and goes to the other cluster and back.

use super::travels::{CLUSTERS, SPACES, Traffic};
use crate::coins::{Action, Coins, SHUT_GATE, Trip};
use crate::{Cluster, VisitorId};
use pvw_client::Event;
use pvw_game::Portal;
use pvw_world::{DVec3, EntityId, Pose, QUANTUM, Quat, Vec3};

const HALF_WIDTH: f64 = 12.0;
/// Travellers make and delete spaces at random, so these are to be expected.
const SPACE_REFUSALS: [&str; 3] = ["to be the template", "is the template of", "is still being deleted"];

pub(super) struct Traveller {
    name: String,
    home: usize,
    rng: fastrand::Rng,
    /// The cluster that its client is with.
    visit: Option<(usize, VisitorId)>,
    position: DVec3,
    goal: DVec3,
    is_leaving: bool,
    /// Of the last input that was committed in this visit.
    tally: Option<u64>,
    known: [Vec<EntityId>; 2],
}

impl Traveller {
    pub fn new(number: usize, rng: fastrand::Rng) -> Self {
        let (visit, position, goal, is_leaving, tally, known) = Default::default();
        Self {
            name: format!("traveller-{number}"),
            home: number % 2,
            rng,
            visit,
            position,
            goal,
            is_leaving,
            tally,
            known,
        }
    }

    fn somewhere(&mut self) -> DVec3 {
        DVec3::new(self.rng.f64() * 2.0 - 1.0, 0.0, self.rng.f64() * 2.0 - 1.0) * HALF_WIDTH
    }

    pub fn tick(
        &mut self,
        clusters: &mut [Cluster<Coins>; 2],
        traffic: &mut Traffic,
        is_lively: bool,
    ) -> Result<(), String> {
        let Some((side, id)) = self.visit else {
            self.visit = Some((self.home, clusters[self.home].connect(0, &self.name, &None)));
            (self.is_leaving, self.tally) = (false, None);
            return Ok(());
        };
        if let Some(visitor) = clusters[side].emigrate(id) {
            // Some clients lose their papers, and log in at home again.
            let keeps_papers = !is_lively || self.rng.u8(..5) > 0;
            self.visit = keeps_papers.then(|| (1 - side, clusters[1 - side].immigrate(visitor)));
            (self.tally, traffic.papers) = (None, traffic.papers + 1);
            return Ok(());
        }
        let visitor = clusters[side].visitor(id);
        for event in std::mem::take(&mut visitor.events) {
            match event {
                Event::Joined => self.position = visitor.session.position().unwrap_or_default(),
                Event::Teleported(pose) => (self.position, traffic.leaps) = (pose.position, traffic.leaps + 1),
                Event::Entered(_) => traffic.entries += 1,
                Event::TurnedBack(_) => traffic.turned_back += 1,
                Event::Redirected(_) => self.tally = None,
                Event::Committed { reply, .. }
                    if self.tally.replace(reply.tally).is_some_and(|it| it + 1 != reply.tally) =>
                {
                    return Err(format!("an input of {} was lost or doubled at {}", self.name, reply.tally));
                }
                Event::Refused { reason, .. } if SPACE_REFUSALS.iter().any(|words| reason.contains(words)) => {}
                Event::Refused { reason, .. } => return Err(format!("{} was refused: {reason}", self.name)),
                Event::Disconnected { reason, .. } if visitor.session.is_ready() && !self.is_leaving => {
                    return Err(format!("{} was disconnected: {reason}", self.name));
                }
                Event::Disconnected { .. } => self.visit = None,
                _ => {}
            }
        }
        if !visitor.is_playing() || self.is_leaving || !is_lively {
            return Ok(());
        }
        if self.position == self.goal {
            self.goal = self.somewhere();
        }
        self.position = self.position.move_towards(self.goal, 0.5);
        visitor.session.move_to(Pose::at(self.position)).map_err(|error| error.to_string())?;
        if self.rng.u8(..4) == 0 && visitor.session.open_inputs() < 100 {
            let seen = self.rng.choice(visitor.session.view().entities()).map(|entity| entity.id());
            self.known[side].extend(seen);
            visitor.session.send(&self.choose_action(side)).map_err(|error| error.to_string())?;
        }
        visitor.session.open_windows(8.0, 2 * self.home as u8);
        traffic.windows +=
            visitor.session.windows().iter().filter_map(|it| it.view()).filter(|it| it.tick() > 0).count() as u64;
        match self.rng.u16(..300) {
            0 => {
                visitor.session.leave();
                self.is_leaving = true;
            }
            1 => clusters[side].sever(id),
            _ => {}
        }
        Ok(())
    }

    fn choose_action(&mut self, side: usize) -> Action {
        let space = self.rng.choice([&SPACES[..], &["main", "nowhere"]].concat()).unwrap_or_default().to_owned();
        let made = SPACES[self.rng.usize(..SPACES.len())].to_owned();
        let cluster = if self.rng.u8(..8) == 0 { "nobody" } else { CLUSTERS[1 - side] };
        let gate = if self.rng.u8(..4) == 0 { SHUT_GATE } else { "open" };
        let (ahead, there) = (self.position.move_towards(self.goal, 4.0), self.somewhere());
        let someone = self.rng.choice(&self.known[side]).copied();
        match self.rng.u8(..60) {
            0..6 => Action::Trip(Trip::Create(made)),
            6 => Action::Trip(Trip::Delete(made)),
            7..11 => Action::Trip(Trip::Go(space, there)),
            11 => Action::Trip(Trip::Emigrate(cluster.into(), gate.into())),
            12 | 13 => {
                let portal = Portal::new(Vec3::ONE, &space, there).turned(Quat::from_rotation_y(self.rng.f32() * 6.0));
                Action::Trip(Trip::Door(ahead, portal.scaled(0.5 + self.rng.f32())))
            }
            14 if self.rng.bool() => Action::Trip(Trip::Door(ahead, Portal::abroad(Vec3::ONE, cluster, gate))),
            15 | 16 => Action::Trip(Trip::Send(space)),
            17 => Action::Trip(Trip::Phase(self.rng.u16(..2))),
            18 | 19 => Action::Summon { ticks: self.rng.u64(..80), is_mortal: self.rng.bool() },
            20 => Action::Pack,
            21 | 22 => Action::Lend(self.rng.u64(..60)),
            23..26 => Action::Build { from: [-8, self.rng.i64(0..8), 0], count: 16, block: made },
            26..29 => Action::Stash([0, 100, 0]),
            29 => Action::Claim([0, 100, 0]),
            30..38 => Action::Treat(someone.into_iter().collect(), self.rng.u8(..4)),
            _ => someone.map_or(Action::Nothing, Action::Pay),
        }
    }

    /// What must hold once everything has come to rest.
    pub fn audit(&mut self, clusters: &mut [Cluster<Coins>; 2]) -> Result<(), String> {
        let (name, abroad) = (&self.name, format!("{}@{}", self.name, CLUSTERS[self.home]));
        let (side, id) = self.visit.ok_or_else(|| format!("{name} has no client"))?;
        let mut avatars = Vec::new();
        for (at, cluster) in clusters.iter().enumerate() {
            let all = cluster.entities().into_iter().map(|(_, entity)| entity);
            let own = all.filter(|it| !it.is_offline && [name, &abroad].iter().any(|own| it.body.name() == *own));
            avatars
                .extend(own.map(|it| (at, cluster.topology().spaces.name_of(it.body.space).to_owned(), it.body.pose)));
        }
        let session = &clusters[side].visitor(id).session;
        let is_shown = |pose: &Pose| session.position().is_some_and(|at| at.distance(pose.position) <= QUANTUM);
        match &avatars[..] {
            [(at, space, pose)]
                if *at == side && space == session.space() && is_shown(pose) && session.open_inputs() == 0 =>
            {
                clusters[side].compare_view(id)
            }
            _ => Err(format!("{name} is at {avatars:?}, and its client in {:?} of cluster {side}", session.space())),
        }
    }
}
