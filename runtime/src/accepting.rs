//! Serves a bounded number of a listener's connections at once.

use std::sync::Arc;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;

/// After an error such as running out of files, which only time can cure.
const ACCEPT_AGAIN_AFTER: Duration = Duration::from_millis(200);

/// Runs each connection in a task of its own, for ever. Beyond `open_max`, they wait to be accepted.
pub async fn serve_each<Visit>(listener: TcpListener, open_max: usize, visit: impl Fn(TcpStream) -> Visit)
where
    Visit: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let room = Arc::new(Semaphore::new(open_max));
    while let Ok(permit) = room.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((stream, from)) => {
                let _ = stream.set_nodelay(true);
                let visit = visit(stream);
                tokio::spawn(async move {
                    if let Err(error) = visit.await {
                        tracing::debug!("the connection from {from} ended: {error:#}");
                    }
                    drop(permit);
                });
            }
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(ACCEPT_AGAIN_AFTER).await;
            }
        }
    }
}
