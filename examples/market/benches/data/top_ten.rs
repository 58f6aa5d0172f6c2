//! A thousand clients watch the top ten of a hundred thousand scores.

use crate::server::{Players, Server, name_of};
use anyhow::{Result, ensure};
use market::leaderboard::{Points, Score, TopTen};
use pvw_bench::World;
use pvw_bench::statistics::rounded;
use serde_json::{Value, json};
use std::cmp::Reverse;
use std::time::Duration;

const CLIENTS: usize = 1000;
const SCORES: usize = 100_000;
const CHANGED_AT_ONCE: usize = 250;
/// Of a frame in which nothing moves, from the 128th tick to the 16,384th.
const EMPTY_FRAME_BYTES: u64 = 4;
const SETTLING: Duration = Duration::from_secs(5);

fn award(server: &Server, scores: &mut [u64], changes: impl Iterator<Item = (usize, u64)>) -> Result<()> {
    Vec::from_iter(changes).chunks(CHANGED_AT_ONCE).try_for_each(|some| {
        some.iter().for_each(|&(player, more)| scores[player] += more);
        server.send("board/", "points", &Points(some.iter().map(|&(player, more)| (name_of(player), more)).collect()))
    })
}

fn ranking(scores: &[u64]) -> Vec<usize> {
    let mut all = Vec::from_iter(0..SCORES);
    all.sort_by_key(|&player| Reverse(scores[player]));
    all
}

/// Of all clients together.
fn bytes_beyond_frames(players: &Players) -> u64 {
    players
        .0
        .iter()
        .map(|client| client.traffic())
        .map(|(frames, bytes)| bytes.wrapping_sub(frames * EMPTY_FRAME_BYTES))
        .fold(0, u64::wrapping_add)
}

pub fn measure() -> Result<Value> {
    let (server, mut scores, mut rng) = (Server::start(2, World::New)?, vec![0; SCORES], fastrand::Rng::with_seed(1));
    award(&server, &mut scores, (0..SCORES).map(|player| (player, rng.u64(1..1_000_000))))?;
    let mut players = Players::join(&server, CLIENTS)?;
    let watches = players.0.iter_mut().map(|client| client.watch_query("", &TopTen)).collect::<Result<Vec<_>, _>>()?;
    let mut change = |players: &mut Players, scores: &mut [u64], who: &[usize], most: u64| {
        players.wait(SETTLING)?;
        let before = bytes_beyond_frames(players);
        players
            .during(|| award(&server, scores, (0..SCORES).map(|_| (who[rng.usize(..who.len())], rng.u64(1..=most)))))?;
        players.wait(SETTLING)?;
        let truth =
            Vec::from_iter(ranking(scores)[..10].iter().map(|&it| Score { player: name_of(it), points: scores[it] }));
        let right = players
            .0
            .iter()
            .zip(&watches)
            .filter(|(client, watch)| client.rows(watch) == Some(Ok(truth.clone())))
            .count();
        ensure!(right == CLIENTS, "only {right} clients have the true top ten");
        let bytes = bytes_beyond_frames(players).wrapping_sub(before) as f64 / CLIENTS as f64;
        Ok(json!({"changes": SCORES, "clients_right": right, "bytes_per_client": rounded(bytes)}))
    };
    let everyone = ranking(&scores);
    let anywhere = change(&mut players, &mut scores, &everyone, 500_000)?;
    let ranked = ranking(&scores);
    let outside = change(&mut players, &mut scores, &ranked[100..], 100)?;
    ensure!(ranking(&scores)[..10] == ranked[..10], "a change that was meant to stay outside the ten did not");
    Ok(json!({"anywhere": anywhere, "outside_the_ten": outside}))
}
