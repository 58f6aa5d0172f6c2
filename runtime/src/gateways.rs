//! A proxy's port for the clients of a [gateway](crate::hooks::Gateway).

use super::accepting::serve_each;
use super::clients::{Arrival, Stream};
use super::connection_limits::ConnectionLimits;
use super::driver::{Inbox, Input};
use anyhow::{Context, Result};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};

/// Connections whose load balancer has not said yet where they are from, and how long it may take.
const WAITING_MAX: usize = 4096;
const HEADER_WAIT: Duration = Duration::from_secs(10);

pub async fn accept(
    listener: TcpListener,
    connection_limits: Arc<ConnectionLimits>,
    inbox: Inbox<Arrival>,
) -> Result<()> {
    serve_each(listener, WAITING_MAX, |stream| hand_over(stream, connection_limits.clone(), inbox.clone())).await;
    Ok(())
}

async fn hand_over(mut tcp: TcpStream, connection_limits: Arc<ConnectionLimits>, inbox: Inbox<Arrival>) -> Result<()> {
    let origin = tokio::time::timeout(HEADER_WAIT, connection_limits.origin(&mut tcp)).await??;
    let permit = connection_limits.permit(origin).map_err(anyhow::Error::msg)?;
    let stream = Stream::new(tcp, None, None, permit.into())?;
    inbox.deliver(Input::Own(Arrival::Gateway(stream))).await.context("the proxy has stopped")
}
