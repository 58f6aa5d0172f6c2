//! The leader keeps a Kubernetes Deployment of sims as large as the load calls for, and empties a sim before it goes.
//!
//! Each round starts from what is there, so a new leader goes on where the last one stopped.

use super::admin_api::AdminApi;
use super::kubernetes::{Deployment, Outdated};
use super::snapshot::ClusterSnapshot;
use super::telemetry::metrics::METRICS;
use anyhow::Result;
use pvw_coordinator::Call;
use pvw_proto::v1;
use pvw_role::settings::{Kubernetes, millis};
use std::time::Instant;

/// Kubernetes removes the pod with the lowest first.
const EMPTIED_COST: i32 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// It is starting, or has no machine.
    Absent,
    /// With so many cells and homes.
    Hosting(i32),
    Draining,
    Emptied,
}

#[derive(Clone, Debug)]
struct Pod {
    name: String,
    state: State,
    deletion_cost: Option<i32>,
}

#[derive(Debug, PartialEq, Eq)]
enum Step {
    Resize(u32),
    Drain(String),
    Delete(String),
}

pub struct Scaler {
    deployment: Deployment,
    settings: Kubernetes,
    /// Since when it has been larger than wanted, and the most that was wanted meanwhile.
    surplus: Option<(Instant, u32)>,
    is_failing: bool,
}

/// `floor` is what it may shrink to now.
fn next_step(replicas: u32, wanted: u32, floor: u32, pods: &[Pod]) -> Option<Step> {
    let count = |state| pods.iter().filter(|pod| pod.state == state).count() as u32;
    let (absent, emptied, surplus) = (count(State::Absent), count(State::Emptied), replicas.saturating_sub(floor));
    let is_marked = |pod: &Pod| pod.state != State::Emptied || pod.deletion_cost == Some(EMPTIED_COST);
    let load =
        |pod: &'_ Pod| if let State::Hosting(cells) = pod.state { Some((cells, pod.name.clone())) } else { None };
    match () {
        () if wanted > replicas => Some(Step::Resize(wanted)),
        // Kubernetes is still carrying out the last change, or an upgrade.
        () if pods.len() != replicas as usize => None,
        // It removes those first, whatever their cost.
        () if absent > 0 && surplus > 0 => Some(Step::Resize(replicas - surplus.min(absent))),
        // They may be waiting for the room that it takes.
        () if absent > 0 => {
            pods.iter().find(|pod| pod.state == State::Emptied).map(|pod| Step::Delete(pod.name.clone()))
        }
        () if emptied > 0 => pods.iter().all(is_marked).then(|| Step::Resize(replicas - emptied)),
        () if surplus == 0 || count(State::Draining) > 0 => None,
        () => pods.iter().filter_map(load).min().map(|(_, name)| Step::Drain(name)),
    }
}

fn state_of(name: &str, snapshot: &ClusterSnapshot) -> State {
    let cells = snapshot.cells().filter(|cell| cell.sim == name);
    let (hosted, leaves) =
        cells.fold((0, 0), |(all, leaves), cell| (all + 1, leaves + i32::from(cell.leaf && !cell.space.is_empty())));
    let is_settled = || snapshot.cells().all(|cell| cell.running || cell.retiring);
    match snapshot.nodes.iter().find(|node| node.name == name) {
        None => State::Absent,
        Some(node) if node.draining && hosted == 0 && is_settled() => State::Emptied,
        Some(node) if node.draining => State::Draining,
        // A leaf is far more to move than a home.
        Some(_) => State::Hosting(hosted + 100 * leaves),
    }
}

impl Scaler {
    pub fn open(settings: &Kubernetes) -> Result<Self> {
        let deployment = Deployment::open(&settings.sims, settings.account.as_ref())?;
        Ok(Self { deployment, settings: settings.clone(), surplus: None, is_failing: false })
    }

    pub async fn follow(&mut self, snapshot: &ClusterSnapshot, api: &AdminApi) {
        if !snapshot.is_leader {
            self.surplus = None;
            return;
        }
        let fault = self.round(snapshot, api).await.err().filter(|error| !error.is::<Outdated>());
        if let Some(error) = &fault {
            METRICS.scaling_failures.inc();
            if !self.is_failing {
                tracing::warn!("cannot scale {} for now: {error:#}", self.settings.sims);
            }
        }
        self.is_failing = fault.is_some();
    }

    async fn round(&mut self, snapshot: &ClusterSnapshot, api: &AdminApi) -> Result<()> {
        let Kubernetes { sims_min, sims_max, spares, shrink_after_ms, .. } = self.settings;
        let wanted =
            snapshot.tree.sims_wanted.saturating_add(spares.into()).clamp(sims_min.into(), sims_max.into()) as u32;
        let fleet = self.deployment.read().await?;
        let (since, most) = self.surplus.filter(|(_, most)| *most < fleet.replicas).unwrap_or((Instant::now(), 0));
        self.surplus = Some((since, most.max(wanted)));
        let floor = if since.elapsed() >= millis(shrink_after_ms) { most.max(wanted) } else { fleet.replicas };

        let pod = |(name, cost): &(String, _)| Pod {
            name: name.clone(),
            state: state_of(name, snapshot),
            deletion_cost: *cost,
        };
        let pods: Vec<_> = fleet.pods.iter().map(pod).collect();
        match next_step(fleet.replicas, wanted, floor, &pods) {
            Some(Step::Resize(replicas)) => {
                self.deployment.resize(&fleet, replicas).await?;
                tracing::info!(
                    "{} goes from {} to {replicas} sims, and {wanted} are wanted",
                    self.settings.sims,
                    fleet.replicas
                );
            }
            Some(Step::Drain(sim)) => {
                tracing::info!("{sim} is not needed, and is being emptied");
                let api = api.clone();
                tokio::spawn(async move { api.ask(Call::Drain(v1::DrainRequest { sim })).await });
            }
            Some(Step::Delete(pod)) => return self.deployment.delete_pod(&pod).await,
            None => {}
        }
        for Pod { name, state, deletion_cost } in &pods {
            let cost = match *state {
                State::Hosting(load) => load,
                State::Emptied => EMPTIED_COST,
                State::Absent | State::Draining => continue,
            };
            if *deletion_cost != Some(cost) {
                self.deployment.set_deletion_cost(name, cost).await?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::State::*;
    use super::*;

    #[test]
    fn it_grows_at_once_and_shrinks_only_by_pods_that_host_nothing() {
        let step = |replicas, wanted, floor, states: &[State], cost| {
            let pod = |(nth, &state)| Pod { name: format!("s{nth}"), state, deletion_cost: Some(cost) };
            next_step(replicas, wanted, floor, &Vec::from_iter(states.iter().enumerate().map(pod)))
        };
        let busy = [Hosting(104), Hosting(3), Hosting(101)];
        assert_eq!(step(3, 5, 3, &[], 0), Some(Step::Resize(5)));
        assert_eq!(step(3, 2, 3, &busy, 0), None);
        assert_eq!(step(3, 1, 1, &busy, 0), Some(Step::Drain("s1".into())));
        assert_eq!(step(3, 1, 1, &[Hosting(1), Draining, Hosting(0)], 0), None);
        assert_eq!(step(3, 1, 1, &[Hosting(1), Emptied, Hosting(0)], 0), None);
        assert_eq!(step(3, 1, 1, &[Hosting(1), Emptied, Hosting(0)], EMPTIED_COST), Some(Step::Resize(2)));
        assert_eq!(step(2, 1, 1, &[Hosting(1), Emptied, Hosting(0)], EMPTIED_COST), None);
        assert_eq!(step(3, 1, 1, &[Hosting(1), Hosting(1), Absent], 0), Some(Step::Resize(2)));
        assert_eq!(step(3, 3, 3, &[Hosting(1), Emptied, Absent], 0), Some(Step::Delete("s1".into())));
        assert_eq!(step(3, 3, 3, &[Hosting(1), Hosting(1), Absent], 0), None);
    }
}
