//! What a proxy on the open internet must bear: connections that never say hello, garbage, and floods of inputs.

use anyhow::{Result, ensure};
use pvw_bench::Cluster;
use pvw_client::{Client, Event};
use pvw_game::Pose;
use pvw_sandbox::{Input, Join, Sandbox};
use serde_json::{Value, json};
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const ROUND_EVERY: Duration = Duration::from_millis(50);
/// Each idle connection is looked at this many rounds apart, and opened again if it was closed.
const IDLE_ROUNDS: usize = 20;
const GARBAGE_BYTES: usize = 4096;
/// Ten times what `session.messages_per_s` allows by default.
const FLOOD_PER_ROUND: usize = 500;
/// The start of a TLS record, and of a hello. The rest never comes.
const HALF_HANDSHAKE: &[u8] = &[0x16, 3, 1, 2, 0, 1];
const HALF_HELLO: &[u8] = &[0x40, 1, b'p'];

#[derive(Clone, Copy, Debug, Default)]
pub struct Siege {
    pub idle: usize,
    /// Half send garbage, on a new connection each round. Half join, and flood.
    pub abusers: usize,
}

impl Siege {
    /// Lasts while `work` runs, and adds what it did to the result.
    pub fn during(self, cluster: &Cluster, work: impl FnOnce() -> Result<Value>) -> Result<Value> {
        if self.idle + self.abusers == 0 {
            return work();
        }
        ensure!(cluster.is_own(), "only the benchmark's own cluster may be besieged");
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let siege = scope.spawn(|| self.lay(&cluster.proxy, &is_over));
            let result = work();
            is_over.store(true, Relaxed);
            let (done, mut result) = (siege.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?, result?);
            result["siege"] = done;
            Ok(result)
        })
    }

    fn lay(self, proxy: &str, is_over: &AtomicBool) -> Result<Value> {
        let open = |first: &[u8]| {
            let mut socket = TcpStream::connect(proxy)?;
            socket.write_all(first).and(socket.set_nonblocking(true)).map(|()| socket)
        };
        let half = if pvw_admin::uses_tls() { HALF_HANDSHAKE } else { HALF_HELLO };
        let join = |nth| pvw_admin::join::<Sandbox>(proxy, &format!("flood-{nth}"), &Join::default());
        let mut flooders = (0..self.abusers / 2).map(join).collect::<Result<Vec<_>, _>>()?;
        let mut idle: Vec<Option<TcpStream>> = (0..self.idle).map(|_| None).collect();
        let (mut rng, mut garbage) = (fastrand::Rng::with_seed(1), [0; GARBAGE_BYTES]);
        let (mut opened, mut spoiled, mut answered) = (0, 0, 0);
        for round in (0..).take_while(|_| !is_over.load(Relaxed)) {
            for socket in idle.iter_mut().skip(round % IDLE_ROUNDS).step_by(IDLE_ROUNDS) {
                let is_open =
                    |mut it: &TcpStream| it.read(&mut [0; 256]).is_err_and(|it| it.kind() == ErrorKind::WouldBlock);
                if !socket.as_ref().is_some_and(is_open) {
                    (*socket, opened) = (Some(open(half)?), opened + 1);
                }
            }
            for _ in flooders.len()..self.abusers {
                rng.fill(&mut garbage);
                // Every other one gets past the first look.
                let start = if spoiled % 2 == 0 { half } else { &[] };
                garbage[..start.len()].copy_from_slice(start);
                spoiled += u64::from(open(&garbage).is_ok());
            }
            answered += flooders.iter_mut().map(flood).sum::<usize>();
            std::thread::sleep(ROUND_EVERY);
        }
        Ok(json!({
            "idle": self.idle,
            "abusers": self.abusers,
            "idle_opened": opened,
            "garbage_connections": spoiled,
            "flood_inputs_answered": answered,
        }))
    }
}

/// Sends as many inputs as may be open, and moves beside them. Returns how many inputs have been answered.
fn flood(client: &mut Client<Sandbox>) -> usize {
    client.skip_view();
    client.pump(Duration::ZERO);
    for pose in client.position().map(Pose::at).into_iter().cycle().take(FLOOD_PER_ROUND) {
        let _ = client.send(&Input::Ping).map(drop).or_else(|_| client.move_to(pose));
    }
    client.flush();
    let events = std::iter::from_fn(|| client.poll_event());
    events.filter(|event| matches!(event, Event::Committed { .. } | Event::Refused { .. })).count()
}
