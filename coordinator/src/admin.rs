//! Operators' calls: each change waits its turn, and is answered once the cluster has carried it out.

use crate::census::Census;
use crate::changes::Draft;
use crate::cuts::Sample;
use pvw_proto::v1;
use pvw_role::REPORT_EVERY;
use pvw_world::{Aabb, CellId, Planes, Role, Time, Topology, TreeError};
use std::collections::VecDeque;
use std::time::Duration;

/// More calls than this are refused until some have been answered.
const OPEN_CALLS_MAX: usize = 64;
const PATIENCE: Duration = Duration::from_secs(120);
const BY_OPERATOR: &str = "an operator asked";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId(pub u64);

#[derive(Clone, Debug)]
pub enum Call {
    Tree,
    Nodes,
    Locate(v1::LocateRequest),
    Split(v1::SplitRequest),
    Merge(v1::MergeRequest),
    MoveBorder(v1::MoveBorderRequest),
    Drain(v1::DrainRequest),
}

#[derive(Clone, Debug)]
pub enum Answer {
    Tree(v1::GetTreeResponse),
    Nodes(v1::ListNodesResponse),
    Locate(v1::LocateResponse),
    Split(v1::SplitResponse),
    Merge(v1::MergeResponse),
    MoveBorder(v1::MoveBorderResponse),
    Drain(v1::DrainResponse),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CallError {
    /// Nothing was changed, and the same call would fail again.
    Refused(String),
    /// Nothing was changed; try again.
    Unavailable(String),
    /// The change goes on.
    Unfinished(String),
}

/// What has to hold before a change counts as done.
#[derive(Debug)]
enum Goal {
    Settled(CellId),
    Emptied(String),
}

#[derive(Debug)]
struct Waiting {
    id: CallId,
    deadline: Time,
    version: u64,
    goal: Goal,
    /// When the goal was reached.
    reached: Option<Time>,
    answer: Answer,
}

#[derive(Debug, Default)]
pub(crate) struct Desk {
    queued: VecDeque<(CallId, Call, Time)>,
    waiting: Vec<Waiting>,
    pub answers: VecDeque<(CallId, Result<Answer, CallError>)>,
}

impl Desk {
    pub fn queue(&mut self, now: Time, id: CallId, call: Call) {
        if self.queued.len() + self.waiting.len() < OPEN_CALLS_MAX {
            self.queued.push_back((id, call, now + PATIENCE));
        } else {
            let error = CallError::Unavailable(format!("{OPEN_CALLS_MAX} changes are under way; wait for some to end"));
            self.answers.push_back((id, Err(error)));
        }
    }

    /// Drafts the next change that is possible. Returns the cell at the top of what it reshapes.
    pub fn draft(&mut self, census: &Census, draft: &mut Draft) -> Option<CellId> {
        while let Some((id, call, deadline)) = self.queued.pop_front() {
            match carry_out(call, census, draft) {
                Ok((goal, answer)) => {
                    let top = if let Goal::Settled(top) = goal { Some(top) } else { None };
                    self.waiting.push(Waiting {
                        id,
                        deadline,
                        version: draft.topology.version,
                        goal,
                        reached: None,
                        answer,
                    });
                    return top;
                }
                Err(reason) => self.answers.push_back((id, Err(CallError::Refused(reason)))),
            }
        }
        None
    }

    /// An answer waits for a new report from every sim, so that a look at the tree right after it has the new counts.
    /// Returns whether to ask for those now.
    pub fn answer_finished(&mut self, now: Time, topology: &Topology, census: &Census) -> bool {
        while let Some((id, ..)) = self.queued.pop_front_if(|(.., deadline)| *deadline <= now) {
            self.answers
                .push_back((id, Err(CallError::Unavailable("the coordinator cannot store changes now".into()))));
        }
        let is_done = |waiting: &Waiting| {
            let has_left = |sim: &String, placement: &pvw_world::Placement| {
                placement.sim != *sim && placement.predecessor.as_ref() != Some(sim)
            };
            topology.version >= waiting.version
                && match &waiting.goal {
                    Goal::Settled(top) => census.has_settled(topology, *top, waiting.version),
                    Goal::Emptied(sim) => topology.cells.values().all(|placement| has_left(sim, placement)),
                }
        };
        let mut wants_reports = false;
        for waiting in self.waiting.iter_mut().filter(|waiting| waiting.reached.is_none() && is_done(waiting)) {
            (waiting.reached, waiting.deadline, wants_reports) = (Some(now), now + REPORT_EVERY, true);
        }
        let all_heard =
            |since: Time| topology.members_in(Role::Sim).all(|(sim, _)| census.silence(now, sim) < now - since);
        for waiting in
            self.waiting.extract_if(.., |waiting| waiting.reached.is_some_and(all_heard) || waiting.deadline <= now)
        {
            let late = || {
                format!(
                    "it is not done after {} s, and goes on; `pvw admin nodes` shows who is silent",
                    PATIENCE.as_secs()
                )
            };
            self.answers.push_back((
                waiting.id,
                waiting.reached.map(|_| waiting.answer).ok_or_else(|| CallError::Unfinished(late())),
            ));
        }
        wants_reports
    }
}

fn finite(name: &str, value: f64) -> Result<f64, String> {
    if value.is_finite() { Ok(value) } else { Err(format!("{name} is {value}, but must be a finite number of metres")) }
}

fn carry_out(call: Call, census: &Census, draft: &mut Draft) -> Result<(Goal, Answer), String> {
    let tree = &draft.topology.tree;
    match call {
        Call::Split(request) => {
            let cell = CellId(request.cell);
            let bounds: Aabb = tree.bounds(cell).ok_or_else(|| TreeError::Unknown(cell).to_string())?;
            let mut sample = Sample::default();
            sample.add(census.of(&draft.topology, cell), bounds, 1.0);
            let axis = request.axis().specified().unwrap_or_else(|| sample.widest_axis());
            let at = finite("the place", request.at.unwrap_or_else(|| sample.middle(axis, bounds)))?;
            let overlap = finite("the overlap", request.overlap.unwrap_or_else(|| sample.overlap(axis)))?;
            let [left, right] = draft.split(cell, Planes::centred(axis, at, overlap), BY_OPERATOR)?;
            Ok((Goal::Settled(cell), Answer::Split(v1::SplitResponse { left: left.0, right: right.0 })))
        }
        Call::Merge(request) => {
            let named = CellId(request.cell);
            let is_one_of_two = tree.is_leaf(named) && tree.sibling(named).is_some_and(|sibling| tree.is_leaf(sibling));
            let cell = tree.parent(named).filter(|_| is_one_of_two).unwrap_or(named);
            draft.merge(cell, BY_OPERATOR)?;
            Ok((Goal::Settled(cell), Answer::Merge(v1::MergeResponse { cell: cell.0 })))
        }
        Call::MoveBorder(request) => {
            let cell = CellId(request.cell);
            let old = tree.interior(cell).map_err(|error| error.to_string())?.planes;
            let overlap = finite("the overlap", request.overlap.unwrap_or(old.overlap()))?;
            draft.move_border(
                cell,
                Planes::centred(old.axis, finite("the place", request.at)?, overlap),
                BY_OPERATOR,
            )?;
            Ok((Goal::Settled(cell), Answer::MoveBorder(v1::MoveBorderResponse {})))
        }
        Call::Drain(v1::DrainRequest { sim }) => {
            let sims: Vec<_> = draft.topology.members_in(Role::Sim).collect();
            if !sims.iter().any(|(name, _)| **name == sim) {
                let names: Vec<_> = sims.iter().map(|(name, _)| name.as_str()).collect();
                return Err(format!("there is no sim {sim:?}; the sims are: {}", names.join(", ")));
            }
            if sims.iter().all(|(name, other)| **name == sim || other.draining) {
                return Err(format!("no other sim could take the cells of {sim}; start one first"));
            }
            draft.topology.members.entry(sim.clone()).and_modify(|member| member.draining = true);
            draft.because(format!("draining {sim}: {BY_OPERATOR}"));
            Ok((Goal::Emptied(sim), Answer::Drain(v1::DrainResponse {})))
        }
        Call::Tree | Call::Nodes | Call::Locate(_) => Err("this call changes nothing".into()),
    }
}
