//! The calls to the Kubernetes API that scaling makes, as the pod's service account.

use anyhow::{Context, Result, bail};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Certificate, Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::Duration;

const CALL_WAIT: Duration = Duration::from_secs(5);
const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";

/// What was to be changed has changed since it was read.
#[derive(Debug, thiserror::Error)]
#[error("it has changed meanwhile")]
pub struct Outdated;

pub struct Deployment {
    client: Client,
    /// Read for each call, since Kubernetes replaces it.
    token: PathBuf,
    scale: String,
    pods: String,
}

/// A Deployment's size, and those of its pods that are not on their way out.
pub struct Fleet {
    pub replicas: u32,
    /// Of the scale, so that a change made meanwhile is not undone.
    version: Value,
    /// Each one's name and deletion cost.
    pub pods: Vec<(String, Option<i32>)>,
}

impl Deployment {
    pub fn open(name: &str, account: &Path) -> Result<Self> {
        let outside = "kubernetes.sims is set, but this is no pod with a service account";
        let variable = |name| std::env::var(name).with_context(|| format!("{outside}: {name} is not set"));
        let read = |file| std::fs::read_to_string(account.join(file)).with_context(|| format!("{outside}: {file}"));
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let server =
            if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") };
        let (namespace, authorities) = (read("namespace")?, Certificate::from_pem_bundle(read("ca.crt")?.as_bytes())?);
        Ok(Self {
            client: crate::http::client_builder().tls_certs_only(authorities).no_proxy().timeout(CALL_WAIT).build()?,
            token: account.join("token"),
            scale: format!("{server}/apis/apps/v1/namespaces/{}/deployments/{name}/scale", namespace.trim()),
            pods: format!("{server}/api/v1/namespaces/{}/pods", namespace.trim()),
        })
    }

    async fn call(&self, request: RequestBuilder) -> Result<Value> {
        let token = std::fs::read_to_string(&self.token).context("cannot read the service account's token")?;
        let response = request.bearer_auth(token.trim()).send().await?;
        let (status, body) = (response.status(), response.json::<Value>().await?);
        match status {
            StatusCode::CONFLICT => Err(Outdated.into()),
            _ if status.is_success() => Ok(body),
            _ => bail!("{status}: {}", body["message"]),
        }
    }

    async fn patch(&self, url: &str, patch: Value) -> Result<()> {
        let request = self.client.patch(url).header(CONTENT_TYPE, "application/merge-patch+json");
        self.call(request.body(patch.to_string())).await.map(drop)
    }

    pub async fn read(&self) -> Result<Fleet> {
        let scale = self.call(self.client.get(&self.scale)).await?;
        let replicas = scale["spec"]["replicas"].as_u64().unwrap_or(0).try_into()?;
        let mut fleet = Fleet { replicas, version: scale["metadata"]["resourceVersion"].clone(), pods: Vec::new() };
        let selector = scale["status"]["selector"].as_str().context("the Deployment has no selector")?;
        let query = [("labelSelector", selector), ("fieldSelector", "status.phase!=Failed,status.phase!=Succeeded")];
        let only_metadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
        let request =
            self.client.get(reqwest::Url::parse_with_params(&self.pods, query)?).header("accept", only_metadata);
        let list = self.call(request).await?;
        for pod in list["items"].as_array().into_iter().flatten().map(|pod| &pod["metadata"]) {
            let cost = pod["annotations"][DELETION_COST].as_str().and_then(|cost| cost.parse().ok());
            fleet.pods.extend(
                pod["name"].as_str().filter(|_| pod["deletionTimestamp"].is_null()).map(|name| (name.into(), cost)),
            );
        }
        Ok(fleet)
    }

    pub async fn resize(&self, fleet: &Fleet, replicas: u32) -> Result<()> {
        self.patch(&self.scale, json!({"metadata": {"resourceVersion": fleet.version}, "spec": {"replicas": replicas}}))
            .await
    }

    pub async fn delete_pod(&self, pod: &str) -> Result<()> {
        self.call(self.client.delete(format!("{}/{pod}", self.pods))).await.map(drop)
    }

    pub async fn set_deletion_cost(&self, pod: &str, cost: i32) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {DELETION_COST: cost.to_string()}}});
        self.patch(&format!("{}/{pod}", self.pods), patch).await
    }
}
