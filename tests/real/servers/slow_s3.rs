//! MinIO behind a relay that adds 50 ms to each request, counts them, and can answer 503.

use super::*;
use crate::real::site::Site;
use std::collections::BTreeSet;
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

const ROUND_TRIP: Duration = Duration::from_millis(50);

#[derive(Default)]
struct Counts {
    /// Each name as often as it was deleted.
    deleted: Vec<String>,
    /// Reads and writes that move a chunk's bytes.
    chunks_moved: usize,
    at_once: usize,
    at_once_max: usize,
    /// Requests for chunks get 503 for a second from the first, once this is set.
    burst: Option<Option<Instant>>,
    refused: usize,
}

struct Relay {
    port: u16,
    counts: Arc<Mutex<Counts>>,
}

fn read_request(client: &mut impl BufRead) -> Option<(String, Vec<u8>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        client.read_line(&mut head).ok().filter(|&bytes| bytes > 0)?;
    }
    let length = head.lines().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    client.read_exact(&mut body).ok().map(|()| (head, body))
}

impl Counts {
    /// False if it is refused.
    fn note(&mut self, head: &str, body: &[u8]) -> bool {
        let is_chunk = head.lines().next().unwrap().contains("/chunks/");
        if is_chunk
            && self.burst.as_mut().is_some_and(|since| since.get_or_insert_with(Instant::now).elapsed().as_secs() < 1)
        {
            self.refused += 1;
            return false;
        }
        self.chunks_moved += usize::from(is_chunk && !head.contains("x-amz-copy-source"));
        let keys =
            str::from_utf8(body).ok().filter(|_| head.starts_with("POST")).unwrap_or_default().split("<Key>").skip(1);
        self.deleted.extend(keys.map(|key| key.split('<').next().unwrap().into()));
        self.at_once += 1;
        self.at_once_max = self.at_once_max.max(self.at_once);
        true
    }
}

fn serve(mut client: TcpStream, port: u16, counts: &Mutex<Counts>) -> Option<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).ok()?;
    [&client, &server].iter().try_for_each(|socket| socket.set_nodelay(true)).ok()?;
    let (mut requests, mut answers, mut back) =
        (BufReader::new(client.try_clone().ok()?), server.try_clone().ok()?, client.try_clone().ok()?);
    std::thread::spawn(move || {
        std::io::copy(&mut answers, &mut back).and_then(|_| back.shutdown(std::net::Shutdown::Both))
    });
    while let Some((head, body)) = read_request(&mut requests) {
        if !counts.lock().unwrap().note(&head, &body) {
            client.write_all(b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\n\r\n").ok()?;
            continue;
        }
        std::thread::sleep(ROUND_TRIP);
        counts.lock().unwrap().at_once -= 1;
        server.write_all(&[head.as_bytes(), &body].concat()).ok()?;
    }
    server.shutdown(std::net::Shutdown::Both).ok()
}

impl Relay {
    fn to(minio: &Minio) -> Self {
        let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), minio.port);
        let relay = Self { port: listener.local_addr().unwrap().port(), counts: Arc::default() };
        let counts = relay.counts.clone();
        std::thread::spawn(move || {
            for (client, counts) in listener.incoming().flatten().zip(std::iter::repeat(counts)) {
                std::thread::spawn(move || serve(client, port, &counts));
            }
        });
        relay
    }
}

/// `SIDE=45` makes it 2,025 chunks. With `--nocapture` it prints the figures of `docs/performance.md`.
#[test]
#[ignore = "needs minio; .ci/run installs it"]
fn on_a_slow_s3_objects_are_deleted_once_and_a_backup_runs_side_by_side_and_moves_only_what_changed() {
    let (minio, side) = (Minio::start(), std::env::var("SIDE").map_or(16, |side| side.parse::<usize>().unwrap()));
    let (relay, chunks, last) = (Relay::to(&minio), side * side, side * 16 - 1);
    let direct = |arguments: &str| json_of(&mut minio.command(minio.port, arguments));
    drop(Dev::from(&mut minio.command(minio.port, "dev --port 0 --json --tethered --sims 1 --data flat")));
    direct(&format!("export ground.schem --data flat --from 0,60,0 --to {last},63,{last}"));
    direct("import ground.schem --store s3://worlds/a --at 1024,60,0");

    let dev = format!("dev --port 0 --json --tethered --log error --sims 1 --store s3://worlds/a {BUILDABLE}");
    let dev = Dev::from(&mut minio.command(relay.port, &dev));
    let back_up = |what: &str| {
        let (started, moved) = (Instant::now(), relay.counts.lock().unwrap().chunks_moved);
        let arguments =
            format!("backup --store s3://worlds/a --to s3://worlds/backups --keep 2 --addr {}", dev.address("admin"));
        assert_eq!(json_of(&mut minio.command(relay.port, &arguments))["chunks"], chunks);
        let (took, moved) = (started.elapsed(), relay.counts.lock().unwrap().chunks_moved - moved);
        let each = took.div_duration_f64(ROUND_TRIP) / chunks as f64;
        println!(
            "{what} of {chunks} chunks: {took:.1?}, {each:.3} round trips each, {moved} reads and writes of chunks"
        );
        moved
    };
    assert!(back_up("the first backup") >= 2 * chunks && relay.counts.lock().unwrap().at_once_max >= 16);
    assert!(back_up("the second") < chunks / 2);
    relay.counts.lock().unwrap().burst = Some(None);
    back_up("the third, through a second of 503s,");
    assert!(relay.counts.lock().unwrap().refused > 0);

    relay.counts.lock().unwrap().deleted.clear();
    let mut site = Site::open(dev.address("proxy"), 0);
    site.build_until("a checkpoint had been collected", |_| relay.counts.lock().unwrap().deleted.len() >= 128);
    site.build(100);
    let deleted = std::mem::take(&mut relay.counts.lock().unwrap().deleted);
    let objects = BTreeSet::from_iter(&deleted).len();
    println!("{objects} objects got {} deletes", deleted.len());
    assert!(deleted.len() * 10 <= objects * 12);
}
