//! A relay that delays what passes between clients and a proxy, for `pvw dev --latency`.

use super::accepting::serve_each;
use anyhow::Result;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::Instant;

const CONNECTIONS_MAX: usize = 65_536;
const READ_BYTES: usize = 16 << 10;
/// With so many reads on their way in one direction, no more is read, as on a link that is full.
const READS_IN_FLIGHT_MAX: usize = 512;

/// Both are for a round trip, and each direction gets half.
#[derive(Clone, Copy, Debug)]
pub struct BadLink {
    pub latency: Duration,
    pub jitter: Duration,
}

impl BadLink {
    pub async fn relay(self, listener: TcpListener, proxy: String) -> Result<()> {
        serve_each(listener, CONNECTIONS_MAX, move |client| self.connect(client, proxy.clone())).await;
        Ok(())
    }

    async fn connect(self, client: TcpStream, proxy: String) -> Result<()> {
        let proxy = TcpStream::connect(proxy).await?;
        proxy.set_nodelay(true)?;
        let ((from_client, to_client), (from_proxy, to_proxy)) = (client.into_split(), proxy.into_split());
        tokio::join!(self.carry(from_client, to_proxy), self.carry(from_proxy, to_client));
        Ok(())
    }

    /// In order, as TCP would, so a late read holds up those behind it.
    async fn carry(self, mut from: OwnedReadHalf, mut to: OwnedWriteHalf) {
        let (sender, mut in_flight) = tokio::sync::mpsc::channel(READS_IN_FLIGHT_MAX);
        let read = async move {
            let mut buffer = vec![0; READ_BYTES];
            while let Ok(bytes @ 1..) = from.read(&mut buffer).await {
                let due = Instant::now() + (self.latency + self.jitter.mul_f32(fastrand::f32())) / 2;
                sender.send((due, buffer[..bytes].to_vec())).await.ok()?;
            }
            Some(())
        };
        let write = async move {
            while let Some((due, bytes)) = in_flight.recv().await {
                tokio::time::sleep_until(due).await;
                to.write_all(&bytes).await.ok()?;
            }
            Some(())
        };
        tokio::join!(read, write);
    }
}
