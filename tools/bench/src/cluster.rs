//! The cluster under test: one of real processes that the benchmark starts, or one that already runs.

use crate::Child;
use anyhow::{Context, Result, anyhow};
use pvw_proto::v1::admin_client::AdminClient;
use std::ffi::OsString;
use std::time::Duration;
use tempfile::TempDir;
use tonic::transport::{Channel, Endpoint};

const CONNECT_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub struct Cluster {
    pub proxy: String,
    pub(crate) admin: String,
    /// The processes go first, then their directory.
    _own: Option<(Child, TempDir)>,
}

impl Cluster {
    pub fn at(proxy: String, admin: String) -> Self {
        Self { proxy, admin, _own: None }
    }

    pub fn start(sims: u16, settings: Vec<OsString>) -> Result<Self> {
        let data =
            tempfile::Builder::new().prefix("pvw-bench-").tempdir().context("cannot make a temporary directory")?;
        let flags =
            ["dev", "--processes", "--json", "--port=0", &format!("--sims={sims}"), "--data"].map(OsString::from);
        let mut child = Child::spawn([flags.into(), vec![data.path().into()], settings].concat())?;
        let ready = child.read_json().context("the cluster did not start")?;
        let address = |name: &str| ready[name].as_str().map(String::from).context("the cluster gave no address");
        Ok(Self { proxy: address("proxy")?, admin: address("admin")?, _own: Some((child, data)) })
    }
}

pub async fn connect_admin(address: &str) -> Result<AdminClient<Channel>> {
    let connect = async {
        let endpoint = Endpoint::from_shared(format!("http://{}", address.trim_start_matches("http://")))?
            .connect_timeout(CONNECT_WAIT);
        anyhow::Ok(endpoint.http2_keep_alive_interval(CONNECT_WAIT).keep_alive_timeout(CONNECT_WAIT).connect().await?)
    };
    let hint = "check that the world is running, and that this is its admin address";
    connect
        .await
        .map(AdminClient::new)
        .map_err(|error| anyhow!("cannot connect to {address}: {}; {hint}", error.root_cause()))
}
