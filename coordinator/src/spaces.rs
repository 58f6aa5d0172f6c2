//! The life of a space: it is made, sleeps, wakes, and is deleted.

use crate::changes::Draft;
use crate::membership::Membership;
use pvw_proto::v1;
use pvw_proto::v1::space_request::Kind;
use pvw_world::{Blueprint, CellId, Placement, Role, Space, SpaceId, TOO_MANY_SPACES, WhenEmpty};
use std::collections::BTreeSet;

const BY_GAME: &str = "the game asked";

impl Draft {
    pub fn create_space(&mut self, blueprint: Blueprint, why: &str) -> Result<SpaceId, String> {
        blueprint.check()?;
        let (spaces, root, name) = (&self.topology.spaces, self.topology.next_cell, &blueprint.name);
        match spaces.named(name) {
            Some(id) if spaces.is_open(id) => return Err(format!("there is a space {name:?} already")),
            Some(_) => return Err(format!("the last space {name:?} is still being deleted; try again")),
            None if spaces.room() == 0 => return Err(TOO_MANY_SPACES.into()),
            None if root > CellId::MAX => return Err(format!("this world has used all {} cell ids", CellId::MAX.0)),
            None => {}
        }
        blueprint.template.iter().try_for_each(|template| spaces.open(template).map(drop))?;
        let (id, sim) = (SpaceId(root.0), self.sim_for_single_cell_space().ok_or("no sim can take cells; start one")?);
        self.because(format!("made the space {name:?} on {sim}: {why}"));
        self.topology.tree.plant(id, blueprint.geometry);
        self.place(root, id, sim);
        self.topology.spaces.insert(id, Space { blueprint, ..Space::default() });
        Ok(id)
    }

    pub fn delete_space(&mut self, name: &str, why: &str) -> Result<SpaceId, String> {
        let spaces = &self.topology.spaces;
        let id = spaces.named(name).ok_or_else(|| format!("there is no space {name:?}"))?;
        if id == SpaceId::MAIN {
            return Err(format!("the space {name:?} cannot be deleted"));
        }
        if let Some(copy) = spaces.copies_of(name).next() {
            return Err(format!("{name:?} is the template of {:?}; delete that first", copy.blueprint.name));
        }
        if spaces.is_open(id) {
            self.topology.spaces.edit(id, |space| space.is_ending = true);
            self.because(format!("deleting the space {name:?}: {why}"));
        }
        Ok(id)
    }

    pub fn tend_spaces(&mut self, membership: &mut Membership) {
        let wanted = membership.present.values_mut().flat_map(|presence| std::mem::take(&mut presence.wanted));
        let wanted: BTreeSet<_> = wanted.map(CellId).collect();
        self.carry_out_space_requests(membership);
        let spaces = self.topology.spaces.clone();
        let concerned =
            self.topology.tree.spaces().skip(1).chain(spaces.ending()).chain(wanted.iter().map(|cell| SpaceId(cell.0)));
        let concerned = BTreeSet::from_iter(concerned.filter(|&id| id != SpaceId::MAIN));
        for (id, space) in concerned.into_iter().filter_map(|id| Some((id, spaces.get(id)?))) {
            let is_needed = space.is_ending || wanted.contains(&id.root());
            let stage = membership.of(&self.topology, id.root()).map(v1::CellReport::stage);
            match &space.asleep {
                Some(placement) if is_needed => self.wake(id, &space.blueprint, placement.clone()),
                Some(_) => {}
                None if stage == Some(v1::Stage::Asleep) => self.put_to_sleep(id, is_needed),
                None if space.is_ending => self.wind_up(id, &space.blueprint.name),
                None => self.act_if_empty(id, &space.blueprint, membership),
            }
        }
    }

    fn carry_out_space_requests(&mut self, membership: &Membership) {
        let reports = self.topology.cells.keys().filter_map(|&cell| Some((cell, membership.of(&self.topology, cell)?)));
        for (cell, report) in Vec::from_iter(reports.filter(|(_, report)| !report.space_requests.is_empty())) {
            for space_request in &report.space_requests {
                let (spaces, done) = (&self.topology.spaces, self.topology.cells[&cell].space_requests_done);
                // A cell that is itself being deleted must not wait, since its end waits for its space requests.
                let can_wait = spaces.is_open(self.topology.cells[&cell].space);
                let outcome = match &space_request.kind {
                    _ if space_request.number <= done => continue,
                    Some(Kind::Create(blueprint)) => match spaces.named(&blueprint.name) {
                        Some(id) if spaces.is_open(id) => Ok(id),
                        // Its name is free once the last one has gone. Later space requests keep their order.
                        Some(_) if can_wait => break,
                        _ => self.create_space(blueprint.clone().into(), BY_GAME),
                    },
                    // A template goes once the copies that are being deleted have gone.
                    Some(Kind::Delete(name))
                        if can_wait
                            && spaces
                                .ending()
                                .filter_map(|id| spaces.get(id))
                                .any(|it| it.blueprint.template.as_ref() == Some(name)) =>
                    {
                        break;
                    }
                    Some(Kind::Delete(name)) if spaces.named(name).is_some() => self.delete_space(name, BY_GAME),
                    _ => Ok(SpaceId::MAIN),
                };
                if let Err(reason) = outcome {
                    tracing::warn!("a space was not made or deleted as the game asked: {reason}");
                }
                self.topology
                    .cells
                    .entry(cell)
                    .and_modify(|placement| placement.space_requests_done = space_request.number);
                if self.is_empty() {
                    self.because(format!("what the game asked of spaces in {cell} changed nothing"));
                }
            }
        }
    }

    fn wake(&mut self, id: SpaceId, blueprint: &Blueprint, last: Placement) {
        let Some(sim) = self.sim_for_single_cell_space() else { return };
        self.because(format!("woke the space {:?} on {sim}", blueprint.name));
        self.topology.spaces.edit(id, |space| space.asleep = None);
        self.topology.tree.plant(id, blueprint.geometry);
        self.topology.cells.insert(id.root(), Placement { sim, epoch: last.epoch.next(), ..last });
    }

    /// Its root has stopped. If anything has come up since it chose to, it runs again.
    fn put_to_sleep(&mut self, id: SpaceId, is_needed: bool) {
        let (root, topology) = (id.root(), &mut self.topology);
        if is_needed || topology.backup_open || topology.cells_in(id).nth(1).is_some() {
            return self.sim_for_single_cell_space().into_iter().for_each(|sim| self.grant(root, sim, None));
        }
        let Some(Placement { epoch, first_marked_epoch, space_requests_done, .. }) = topology.cells.remove(&root)
        else {
            return;
        };
        topology.tree.uproot(id);
        let last = Placement {
            epoch,
            first_marked_epoch,
            space_requests_done,
            space: id,
            has_journal: true,
            ..Placement::default()
        };
        self.topology.spaces.edit(id, |space| space.asleep = Some(last));
        self.because(format!("the space {:?} sleeps", self.topology.spaces.name_of(id)));
    }

    /// It is merged into its root, which then retires in favour of a home: that can send any latecomer on.
    fn wind_up(&mut self, id: SpaceId, name: &str) {
        let root = id.root();
        match self.topology.cells.get(&root) {
            None => {
                self.topology.tree.uproot(id);
                self.topology.spaces.remove(id);
                self.because(format!("the space {name:?} is deleted"));
            }
            Some(_) if !self.topology.tree.is_leaf(root) => drop(self.merge(root, "its space is being deleted")),
            Some(placement) if placement.successor_cell.is_none() && self.topology.cells_in(id).nth(1).is_none() => {
                self.topology.cells.entry(root).and_modify(|it| it.successor_cell = Some(CellId::home_of_name(name)));
                self.because(format!("{root} is the last of the space {name:?}, and retires"));
            }
            Some(_) => {}
        }
    }

    fn act_if_empty(&mut self, id: SpaceId, blueprint: &Blueprint, membership: &Membership) {
        let (root, topology) = (id.root(), &self.topology);
        let is_vacant = |cell| membership.of(topology, cell).is_some_and(|report| report.vacant);
        if is_vacant(root) && topology.tree.subtree(root).into_iter().all(is_vacant) {
            match blueprint.when_empty {
                // One that is a template stays.
                WhenEmpty::Delete => drop(self.delete_space(&blueprint.name, "it was empty")),
                // Only a space of one cell can sleep.
                WhenEmpty::Sleep if !topology.tree.is_leaf(root) => drop(self.merge(root, "its space was empty")),
                _ => {}
            }
        }
    }

    pub fn note_peers(&mut self, membership: &Membership) {
        let proxies = self.topology.members_in(Role::Proxy).filter_map(|(name, _)| membership.present.get(name));
        let peers: BTreeSet<_> = proxies.flat_map(|proxy| proxy.peers.iter().cloned()).collect();
        if self.topology.peers != peers {
            self.because(format!("these other clusters can be reached: {peers:?}"));
            self.topology.peers = peers;
        }
    }
}
