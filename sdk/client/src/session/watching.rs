//! Seeing without being there: an observer's camera, and summaries of what is beyond the view.

use super::Session;
use crate::{Cluster, Error, Event, Outlook, Summary};
use pvw_feed::Malformed;
use pvw_feed::frame::{OBSERVES, SUMMARIES, ToServer, camera_options, camera_options_in};
use pvw_game::{DVec3, EntityId, Game, Pose, Refusal};
use pvw_world::{MAIN, PatchRect};

#[derive(Default)]
pub(super) struct Watching {
    /// Where an observer last asked for its camera to be.
    pub camera: Option<DVec3>,
    pub follows: Option<EntityId>,
    /// What the proxy offers.
    pub capabilities: u64,
    outlook: Option<Outlook>,
    pub summary: Option<(Summary, usize)>,
}

impl Watching {
    pub fn forget_summary(&mut self) {
        (self.outlook, self.summary) = (None, None);
    }
}

impl<G: Game> Session<G> {
    /// It has a camera and no avatar. [`move_to`](Self::move_to) moves that, and it can send no inputs.
    pub fn is_observer(&self) -> bool {
        self.watching.camera.is_some()
    }

    /// Has an observer's camera go with an entity, wherever that is and goes. `None` frees the camera where it is.
    pub fn follow(&mut self, entity: Option<EntityId>) -> Result<(), Error> {
        self.check_joined()?;
        let position = self.position().filter(|_| self.is_observer());
        let position = position.ok_or(Refusal::from("only an observer can follow an entity"))?;
        (self.watching.camera, self.watching.follows) = (Some(position), entity);
        self.ask(ToServer::Follow(entity));
        Ok(())
    }

    /// Asks for a [summary](Self::summary), and for another each second in which that changes. `None` asks for no more.
    pub fn watch_summary(&mut self, outlook: Option<Outlook>) -> Result<(), Error> {
        self.check_joined()?;
        if self.watching.capabilities & SUMMARIES == 0 {
            return Err(Refusal::from("this world gives no summaries; its operator can set view.summaries").into());
        }
        self.watching.summary.take_if(|_| outlook.is_none());
        if std::mem::replace(&mut self.watching.outlook, outlook) != outlook {
            self.ask(ToServer::WantSummary(outlook));
        }
        Ok(())
    }

    /// The latest, as [`Event::Summary`] said. It takes in what is in the view too.
    pub fn summary(&self) -> Option<&Summary> {
        self.watching.summary.as_ref().map(|(summary, _)| summary)
    }

    /// How many bytes that took.
    pub fn summary_bytes(&self) -> usize {
        self.watching.summary.as_ref().map_or(0, |&(_, bytes)| bytes)
    }

    /// The summary's clusters without the entities that are in the view, so that the two together have each once.
    /// While things move, they may be off by what has crossed a square's edge in the last second or two.
    pub fn far_clusters(&self) -> Vec<Cluster> {
        let Some((summary, plan)) = self.summary().zip(self.plan.as_ref()) else { return Vec::new() };
        let PatchRect { min, max } = PatchRect::around(self.view.centre(), plan.radius());
        let corners = [[min.x, min.z], [max.x + 1, max.z + 1]].map(|corner| corner.map(|at| i64::from(at) << 4));
        // No summary counts one that is hidden from some.
        let counted =
            self.view.entities().filter(|entity| entity.as_neighbour().audience() == pvw_game::Audience::Public);
        summary.beyond(corners, counted.map(|entity| entity.position()))
    }

    pub(super) fn take_summary(&mut self, bytes: &[u8]) -> Result<(), Malformed> {
        if self.watching.outlook.is_some() {
            self.watching.summary = Some((Summary::from_bytes(bytes)?, bytes.len()));
            self.events.push_back(Event::Summary);
        }
        Ok(())
    }

    /// Of a new connection.
    pub(super) fn watch_again(&mut self) {
        let Watching { follows, outlook, .. } = self.watching;
        let asks = [follows.map(|_| ToServer::Follow(follows)), outlook.map(|_| ToServer::WantSummary(outlook))];
        asks.into_iter().flatten().for_each(|message| self.ask(message));
        self.ask_for_space_again();
    }

    /// The capabilities and the options of its next hello.
    pub(super) fn greeting(&self) -> (u64, Vec<u8>) {
        let camera = self.position().filter(|_| self.watching.follows.is_some()).or(self.watching.camera);
        match (camera, self.travelling.asked.as_deref().unwrap_or(self.space())) {
            (Some(position), MAIN) => (OBSERVES, camera_options(position)),
            (Some(position), space) => (OBSERVES, camera_options_in(position, 0, Some(space))),
            // They were meant for the game that it began in.
            (None, _) if !self.travelling.papers.is_empty() => (0, Vec::new()),
            (None, _) => (0, self.options.to_vec()),
        }
    }

    /// As [`new`](Self::new), for an observer. Internal to pvw.
    #[doc(hidden)]
    pub fn observing(name: &str, position: DVec3, visit: u64) -> Result<Self, Error> {
        Pose::at(position).check().map_err(Refusal::from)?;
        let watching = Watching { camera: Some(position), ..Watching::default() };
        Ok(Self { watching, prediction: None, ..Self::with_options(name, Default::default(), visit) })
    }
}
