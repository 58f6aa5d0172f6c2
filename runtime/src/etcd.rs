//! Coordinators' leased registrations in etcd.

use anyhow::Result;
use etcd_client::{Client, GetOptions, PutOptions};
use pvw_world::Address;

const LEASE_SECONDS: i64 = 10;

pub struct Registry {
    endpoints: Vec<String>,
    folder: String,
    /// With the lease, if it registers. Made anew after any failure.
    connection: Option<(Client, Option<i64>)>,
}

impl Registry {
    pub fn new(endpoints: &[&str], prefix: &str) -> Self {
        let folder = format!("/{}/coordinators/", prefix.trim_matches('/'));
        Self { endpoints: endpoints.iter().map(|&endpoint| endpoint.into()).collect(), folder, connection: None }
    }

    /// Renews its own registration, if it has one, and lists all.
    pub async fn look(&mut self, own: Option<&(String, Address)>) -> Result<Vec<Address>> {
        let (mut client, mut lease) = match self.connection.take() {
            Some(connection) => connection,
            None => (Client::connect(&self.endpoints, None).await?, None),
        };
        match (own, lease) {
            (Some((name, address)), None) => {
                let id = *lease.insert(client.lease_grant(LEASE_SECONDS, None).await?.id());
                client
                    .put(format!("{}{name}", self.folder), address.as_str(), Some(PutOptions::new().with_lease(id)))
                    .await?;
            }
            // Opening the stream renews the lease, and fails if it has run out.
            (_, Some(id)) => drop(client.lease_keep_alive(id).await?),
            (None, None) => {}
        }
        let found = client.get(self.folder.as_str(), Some(GetOptions::new().with_prefix())).await?;
        self.connection = Some((client, lease));
        Ok(found.kvs().iter().filter_map(|entry| entry.value_str().ok()).map(Address::from).collect())
    }
}
