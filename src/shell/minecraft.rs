//! A proxy's port for Minecraft clients.

use super::accepting::serve_each;
use super::arrivals::Arrivals;
use super::clients::{Arrival, Stream};
use super::driver::{Inbox, Input};
use anyhow::{Context, Result, ensure};
use pvw_gateway::{Gateway, Options};
use pvw_role::Settings;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};

/// Connections whose load balancer has not said yet where they are from, and how long it may take.
const WAITING_MAX: usize = 4096;
const HEADER_WAIT: Duration = Duration::from_secs(10);

fn read_secret(file: &str) -> Result<Vec<u8>> {
    let secret = super::security::read_secret_line(file)?;
    ensure!(!secret.is_empty(), "{file} is empty; it should be a copy of Velocity's forwarding.secret");
    Ok(secret.into())
}

pub fn open_gateway(Settings { minecraft, session, .. }: &Settings, is_creative: bool) -> Result<Gateway> {
    let secret = Some(minecraft.velocity_secret.as_str()).filter(|file| !file.is_empty()).map(read_secret);
    let velocity_secret = secret.transpose().context("minecraft.velocity_secret")?;
    Ok(Gateway::new(Options {
        title: minecraft.title.clone(),
        players_max: session.clients_max,
        is_creative,
        velocity_secret,
    }))
}

pub async fn accept(listener: TcpListener, arrivals: Arc<Arrivals>, inbox: Inbox<Arrival>) -> Result<()> {
    serve_each(listener, WAITING_MAX, |stream| hand_over(stream, arrivals.clone(), inbox.clone())).await;
    Ok(())
}

async fn hand_over(mut tcp: TcpStream, arrivals: Arc<Arrivals>, inbox: Inbox<Arrival>) -> Result<()> {
    let origin = tokio::time::timeout(HEADER_WAIT, arrivals.origin(&mut tcp)).await??;
    let seat = arrivals.seat(origin).map_err(anyhow::Error::msg)?;
    let stream = Stream::new(tcp, None, None, seat.into())?;
    inbox.deliver(Input::Own(Arrival::Minecraft(stream))).await.context("the proxy has stopped")
}
