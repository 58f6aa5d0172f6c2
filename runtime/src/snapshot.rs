//! Looks at the cluster each second, as an operator would, for a coordinator's metrics and its scaling.

use super::admin_api::AdminApi;
#[cfg(feature = "kubernetes")]
use super::scaling::Scaler;
use super::telemetry::metrics::METRICS;
use pvw_proto::v1;
use pvw_proto::v1::admin_server::Admin;
use pvw_role::settings::Kubernetes;
use std::time::Duration;
use tonic::{Request, Status};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub struct ClusterSnapshot {
    pub is_leader: bool,
    pub nodes: Vec<v1::Node>,
    pub tree: v1::GetTreeResponse,
    pub quarantined: usize,
    pub game: Vec<v1::Metric>,
}

impl ClusterSnapshot {
    async fn take(api: &AdminApi, name: &str) -> Result<Self, Status> {
        let nodes = api.list_nodes(Request::new(Default::default())).await?.into_inner().nodes;
        Ok(Self {
            is_leader: nodes.iter().any(|node| node.leader && node.name == name),
            nodes,
            tree: api.get_tree(Request::new(Default::default())).await?.into_inner(),
            quarantined: api.list_quarantine(Request::new(Default::default())).await?.into_inner().suspects.len(),
            game: api.list_metrics(Request::new(Default::default())).await?.into_inner().metrics,
        })
    }

    /// Homes too.
    pub fn cells(&self) -> impl Iterator<Item = &v1::Cell> {
        self.tree.cells.iter().chain(&self.tree.homes)
    }
}

/// In a build without Kubernetes, there is never one.
#[cfg(not(feature = "kubernetes"))]
pub enum Scaler {}

#[cfg(not(feature = "kubernetes"))]
impl Scaler {
    fn open(_: &Kubernetes) -> anyhow::Result<Self> {
        Err(crate::needs_feature("scaling with kubernetes.sims", "kubernetes"))
    }

    async fn follow(&mut self, _: &ClusterSnapshot, _: &AdminApi) {}
}

/// `None` if no Deployment is named.
pub fn open_scaler(settings: &Kubernetes) -> anyhow::Result<Option<Scaler>> {
    (!settings.sims.is_empty()).then(|| Scaler::open(settings)).transpose()
}

/// `name` is the coordinator's.
pub async fn keep_looking(api: AdminApi, name: String, mut scaler: Option<Scaler>) -> anyhow::Result<()> {
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let Ok(snapshot) = ClusterSnapshot::take(&api, &name).await else { continue };
        METRICS.note_cluster(&snapshot);
        if let Some(scaler) = &mut scaler {
            scaler.follow(&snapshot, &api).await;
        }
    }
}
