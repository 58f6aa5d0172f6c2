//! The least that any server could cost: one read and one write for each client in each tick, and nothing else.

use crate::progress;
use crate::runs::check_not_stopped;
use crate::statistics::{rounded, summary};
use anyhow::{Context, Result};
use cpu_time::ProcessTime;
use pvw_runtime::Child;
use serde_json::{Value, json};
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(50);
const WARM_UP_TICKS: u32 = 20;
/// The size of a movement in the client protocol.
const INPUT_BYTES: usize = 29;

fn bytes_or_none(outcome: std::io::Result<usize>) -> std::io::Result<usize> {
    outcome.or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(0) } else { Err(error) })
}

fn prepare(stream: TcpStream) -> std::io::Result<TcpStream> {
    stream.set_nodelay(true).and(stream.set_nonblocking(true)).map(|()| stream)
}

/// Prints its address, serves, and prints what that cost.
pub fn serve_floor(players: usize, bytes: usize, window: Duration, stop: &AtomicBool) -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    writeln!(std::io::stdout(), "{}", json!(listener.local_addr()?))?;
    let mut clients = Vec::new();
    for stream in listener.incoming().take(players) {
        let mut stream = stream?;
        // The client waits for this, so the listener's short queue never overflows.
        stream.write_all(&[0])?;
        clients.push(prepare(stream)?);
    }
    let (frame, mut input) = (vec![7; bytes], [0; 4096]);
    let (mut next_tick, mut start, mut durations) =
        (Instant::now(), (Instant::now(), ProcessTime::try_now()?), Vec::new());
    for tick in 0.. {
        if tick == WARM_UP_TICKS {
            (start, durations) = ((Instant::now(), ProcessTime::try_now()?), Vec::new());
        } else if tick > WARM_UP_TICKS && start.0.elapsed() >= window {
            break;
        }
        let began = Instant::now();
        let served = clients.iter_mut().try_for_each(|client| {
            bytes_or_none(client.read(&mut input)).and(bytes_or_none(client.write(&frame))).map(drop)
        });
        if served.is_err() || check_not_stopped(stop).is_err() {
            return Ok(());
        }
        durations.push(began.elapsed().as_secs_f64() * 1000.0);
        next_tick = (next_tick + TICK).max(Instant::now());
        std::thread::sleep(next_tick - Instant::now());
    }
    let (ticks, cpu) = (durations.len(), start.1.try_elapsed()?);
    let cost = rounded(cpu.as_secs_f64() * 1000.0 / ticks as f64);
    let result = json!({
        "ticks": ticks,
        "tick_ms": summary(durations),
        "cpu_ms_per_tick": {"total": cost, "sim": 0.0, "proxy": cost, "shadow": 0.0, "coordinator": 0.0},
    });
    Ok(writeln!(std::io::stdout(), "{result}")?)
}

/// Drives `server` as the bots drive a proxy: wait on the last socket, then read and write each.
pub fn measure_floor(
    mut server: Child,
    players: usize,
    bytes: usize,
    window: Duration,
    stop: &AtomicBool,
) -> Result<Value> {
    let address = server.read_json()?;
    let connect = |_| {
        let mut stream = TcpStream::connect(address.as_str().unwrap_or_default())?;
        stream.read_exact(&mut [0]).and_then(|()| prepare(stream))
    };
    let mut clients =
        (0..players).map(connect).collect::<Result<Vec<_>, _>>().context("cannot connect to the floor's server")?;
    let (bar, mut buffer) = (progress::bar("measuring", window.as_secs(), "s"), vec![0; 4 * bytes.max(8192)]);
    let (mut received, mut first, mut last) = (0, None, Instant::now());
    while let Some(newest) = clients.last() {
        check_not_stopped(stop)?;
        let has_frame = newest.set_nonblocking(false).and_then(|()| newest.peek(&mut [0])).is_ok_and(|bytes| bytes > 0);
        newest.set_nonblocking(true)?;
        let came = Instant::now();
        let read = clients.iter_mut().map(|client| {
            let bytes = bytes_or_none(client.read(&mut buffer))?;
            // The server hangs up when it has done.
            let _ = client.write(&[1; INPUT_BYTES]);
            Ok(bytes)
        });
        let (true, Ok(read)) = (has_frame, read.sum::<std::io::Result<usize>>()) else { break };
        received += if first.is_some() { read } else { 0 };
        last = came;
        bar.set_position(first.get_or_insert(came).elapsed().saturating_sub(TICK * WARM_UP_TICKS).as_secs());
    }
    let bytes_per_client_s = received as f64 / players as f64 / (last - first.unwrap_or(last)).as_secs_f64();
    let mut result = json!({
        "workload": "floor",
        "players": players,
        "people": players,
        "frames_per_s": rounded(bytes_per_client_s / bytes as f64),
        "bytes_per_client_s": rounded(bytes_per_client_s),
    });
    let measured = server.read_json().context("the floor's server gave no result")?;
    measured.as_object().into_iter().flatten().for_each(|(field, value)| result[field] = value.clone());
    Ok(result)
}
