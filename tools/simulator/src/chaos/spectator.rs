//! An observer who flies about, follows others, and watches the whole world's summary.

use super::player::Town;
use crate::coins::Coins;
use crate::{Cluster, VisitorId};
use pvw_client::Outlook;
use pvw_world::{DVec3, Pose};

pub(super) struct Spectator {
    rng: fastrand::Rng,
    visitor: Option<VisitorId>,
}

impl Spectator {
    pub fn new(rng: fastrand::Rng) -> Self {
        Self { rng, visitor: None }
    }

    pub fn tick(&mut self, cluster: &mut Cluster<Coins>, town: &Town, is_lively: bool) -> Result<(), String> {
        let id = *self.visitor.get_or_insert_with(|| cluster.observe(self.rng.usize(..town.proxies), DVec3::ZERO));
        let visitor = cluster.visitor(id);
        visitor.events.clear();
        match &visitor.ended {
            // Its first connection may have found no proxy.
            Some(_) if town.undoes && !visitor.session.is_ready() => self.visitor = None,
            Some(reason) => return Err(format!("the observer was disconnected: {reason}")),
            None if visitor.is_playing() => {
                let session = &mut visitor.session;
                let outcome = match self.rng.u32(..40) {
                    _ if !is_lively => session.follow(None).and_then(|()| session.move_to(Pose::at(DVec3::X * 70.0))),
                    0 => session.follow(self.rng.choice(&town.known).copied()),
                    1 => session
                        .follow(None)
                        .and_then(|()| session.move_to(Pose::at(town.somewhere(&mut self.rng, 0.0)))),
                    _ => Ok(()),
                };
                let outlook = Outlook::default().detail(64);
                outcome.and_then(|()| session.watch_summary(Some(outlook))).map_err(|error| error.to_string())?;
            }
            None => {}
        }
        Ok(())
    }

    /// At rest, its view and the summary beyond it have every entity once.
    pub fn audit(&self, cluster: &mut Cluster<Coins>) -> Result<(), String> {
        let id = self.visitor.ok_or("the observer is not in the world")?;
        cluster.compare_view(id)?;
        let all = cluster
            .entities()
            .iter()
            .filter(|(cell, it)| !cell.is_home() && it.body.audience() == pvw_game::Audience::Public)
            .count() as u64;
        let session = &cluster.visitor(id).session;
        let (live, far) = (session.view().entities().len() as u64, session.far_clusters());
        match live + far.iter().map(|cluster| cluster.count).sum::<u64>() {
            counted if counted == all => Ok(()),
            counted => Err(format!("the observer counts {counted} of {all} entities: {live} live, and {far:?}")),
        }
    }
}
