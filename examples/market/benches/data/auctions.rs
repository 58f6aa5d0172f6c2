//! An auction house of a million listings beside one of ten thousand, and purchases through crashes.

use crate::server::{Players, Server, Usage, name_of};
use anyhow::{Context, Result, bail, ensure};
use market::auctions::{Search, Stock};
use market::{Event as Told, Input};
use pvw::client::{Event, Watch};
use pvw_bench::statistics::rounded;
use pvw_bench::{Outages, World};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::time::Duration;

const PLAYERS: usize = 200;
/// Even the small house has a full page of each.
const ITEMS: usize = 400;
const PRICE_MAX: u64 = 10_000;
/// Of those who stock the house.
const SELLERS: usize = 10_000;
const STOCKED_AT_ONCE: usize = 500;
/// Each player lists, buys and searches so many times in each round. The house so keeps its size, and all the rounds
/// together change many times more than is ever pending.
const TURNS: usize = 10;
const ROUNDS: usize = 20;
const IDLE_WINDOW: Duration = Duration::from_secs(5);

fn item(number: usize) -> String {
    format!("item-{:03}", number % ITEMS)
}

fn stock(server: &Server, listings: usize, rng: &mut fastrand::Rng) -> Result<()> {
    let mut batch = || {
        let mut listing = || (name_of(rng.usize(..SELLERS)), item(rng.usize(..ITEMS)), rng.u64(1..=PRICE_MAX));
        ("house/".to_owned(), Stock((0..STOCKED_AT_ONCE).map(|_| listing()).collect()))
    };
    (0..listings / STOCKED_AT_ONCE / 4).try_for_each(|_| server.run("stock", [(); 4].map(|()| batch())))
}

/// Each player has two kinds of item to sell, and coins enough.
fn join(server: &Server) -> Result<Players> {
    let mut players = Players::join(server, PLAYERS)?;
    let grant = |number| json!({"coins": 1_000_000_000, "items": {item(number): 1000, item(number + PLAYERS): 1000}});
    players.during(|| {
        server.run("grant", (0..PLAYERS).map(|number| (format!("player/{}", name_of(number)), grant(number))))
    })?;
    Ok(players)
}

/// Each player gives `TURNS` orders, one after the other. Gives the ids of what was listed.
fn order(players: &mut Players, mut next: impl FnMut(usize) -> Input) -> Result<Vec<u64>> {
    let (mut sent, mut done, mut listed) = (vec![0; PLAYERS], vec![0; PLAYERS], Vec::new());
    players.play(|number, client, events| {
        for event in events {
            match event {
                Event::Game(Told::Listed(id)) => listed.push(id),
                Event::Game(Told::Bought(_)) => {}
                Event::Game(Told::Failed(reason)) | Event::Refused { reason, .. } => bail!("an order failed: {reason}"),
                _ => continue,
            }
            done[number] += 1;
        }
        if sent[number] == done[number] && sent[number] < TURNS {
            sent[number] += 1;
            client.send(&next(number))?;
        }
        Ok(done[number] == TURNS)
    })?;
    Ok(listed)
}

/// No two searches are alike, so none shares another's answer.
fn search(players: &mut Players, rng: &mut fastrand::Rng) -> Result<()> {
    let (mut watches, mut done) = (BTreeMap::<_, Watch<Search>>::new(), vec![0; PLAYERS]);
    players.play(|number, client, _| {
        if let Some(rows) = watches.get(&number).and_then(|watch| client.rows(watch)) {
            ensure!(!rows?.is_empty(), "a search found nothing");
            watches.remove(&number).into_iter().for_each(|watch| client.forget_query(watch));
            done[number] += 1;
        }
        if done[number] < TURNS && !watches.contains_key(&number) {
            let search = Search { item: item(rng.usize(..ITEMS)), at_most: rng.u64(PRICE_MAX..), after: None };
            watches.insert(number, client.watch_query("", &search)?);
        }
        Ok(done[number] == TURNS)
    })
}

fn measure(listings: usize) -> Result<Value> {
    let (data, rng) = (tempfile::tempdir()?, &mut fastrand::Rng::with_seed(1));
    stock(&Server::start(1, World::Stored(data.path()))?, listings, rng)?;
    let server = Server::start(1, World::Stored(data.path()))?;
    let (mut players, mut ids) = (join(&server)?, Vec::from_iter(1..=listings as u64));
    players.wait(IDLE_WINDOW)?;
    let before = server.usage(&mut players)?;
    players.wait(IDLE_WINDOW)?;
    let mut last = server.usage(&mut players)?;
    let idle_us_per_s = (last.cpu_us - before.cpu_us) / (last.seconds - before.seconds);
    let mut used = [Usage::default(); 3];
    for phase in (0..3).cycle().take(3 * ROUNDS) {
        match phase {
            0 => {
                let list = |number| Input::List {
                    item: item(number + PLAYERS * rng.usize(..2)),
                    price: rng.u64(1..=PRICE_MAX),
                };
                ids.extend(order(&mut players, list)?);
            }
            1 => _ = order(&mut players, |_| Input::BuyListing(ids.swap_remove(rng.usize(..ids.len()))))?,
            _ => search(&mut players, rng)?,
        }
        // For compactions to end, and for searches to lapse.
        players.wait(Duration::from_millis(if phase == 2 { 2500 } else { 500 }))?;
        let (now, own) = (server.usage(&mut players)?, &mut used[phase]);
        own.cpu_us += now.cpu_us - last.cpu_us - idle_us_per_s * (now.seconds - last.seconds);
        own.stored_bytes += now.stored_bytes - last.stored_bytes;
        (own.memory_bytes, last) = (own.memory_bytes.max(now.memory_bytes), now);
    }
    let mut result = json!({"memory_mb": rounded(used.iter().map(|it| it.memory_bytes).fold(0.0, f64::max) / 1e6)});
    for (name, Usage { cpu_us, stored_bytes, .. }) in ["list", "buy", "search"].into_iter().zip(used) {
        let each = |all: f64| rounded(all / (ROUNDS * TURNS * PLAYERS) as f64);
        result[format!("{name}_cpu_us")] = each(cpu_us).into();
        result[format!("{name}_stored_bytes")] = each(stored_bytes).into();
    }
    Ok(result)
}

pub fn sizes() -> Result<Value> {
    pvw_bench::statistics::compare_sizes([10_000, 1_000_000], |listings| measure(listings as usize))
}

/// Two players want each listing, and two of four sims are killed meanwhile.
pub fn purchases() -> Result<Value> {
    const LISTINGS: usize = 10_000;
    const OPEN_MAX: usize = 1;
    let server = Server::start(4, World::New)?;
    stock(&server, LISTINGS, &mut fastrand::Rng::with_seed(1))?;
    let mut players = join(&server)?;
    let totals = |players: &mut Players| {
        const SQL: &str = "SELECT (SELECT count(*) FROM listings) AS listings,
            (SELECT sum(value ->> 'coins') FROM components WHERE name = 'bag') + (SELECT total(coins) FROM earnings) AS coins,
            (SELECT sum(item.value) FROM components, json_each(components.value, '$.items') item WHERE name = 'bag') AS items";
        players.during(|| server.query(SQL)).map(|mut rows| rows[0].take())
    };
    let (before, mut kills, mut tries) = (totals(&mut players)?, 0, 0);
    loop {
        let left = players.during(|| server.query("SELECT id FROM listings"))?;
        let mut wanted = Vec::from_iter(
            left.as_array().into_iter().flatten().filter_map(|row| row["id"].as_u64()).flat_map(|id| [id; 2]),
        );
        if wanted.is_empty() {
            break;
        }
        tries += wanted.len();
        std::thread::scope(|scope| {
            let killer = scope.spawn(|| {
                while kills < 2 {
                    std::thread::sleep(Duration::from_secs(2));
                    Outages::of(&server.cluster)?.kill_host_of("house/")?;
                    kills += 1;
                }
                anyhow::Ok(())
            });
            players.play(|_, client, _| {
                if client.open_inputs() < OPEN_MAX
                    && let Some(id) = wanted.pop()
                {
                    client.send(&Input::BuyListing(id))?;
                }
                Ok(wanted.is_empty() && client.open_inputs() == 0 && killer.is_finished())
            })?;
            killer.join().ok().context("the killer has failed")?
        })?;
        players.wait(Duration::from_secs(6))?;
    }
    let after = totals(&mut players)?;
    let sold = after["items"].as_u64().zip(before["items"].as_u64()).map(|(after, before)| after - before);
    ensure!(sold == Some(LISTINGS as u64) && after["coins"] == before["coins"], "{before} has become {after}");
    Ok(
        json!({"tries": tries, "sold": sold, "kills": kills, "coins_before": before["coins"], "coins_after": after["coins"]}),
    )
}
