//! A client on a slow link, in a flood of events.

use super::relay::Relay;
use super::*;
use pvw_client::{Client, Event};
use pvw_sandbox::{Input, Join, Sandbox};

const ONE_MBIT_PER_S: u32 = 125_000;
/// Of 1 KiB each, which comes to 329 KB/s.
const LINES_PER_TICK: u64 = 16;
const TICKS: u64 = 300;

/// With `--nocapture` it prints what the slow client and the fast one got.
#[test]
fn a_client_on_1_mbit_gets_its_frames_through_a_flood_of_chat_and_is_told_what_it_misses() {
    let dev = Dev::start("--sims 1 --set session.broadcast_kib_per_s=1000000");
    let link = Relay::limited(dev.address("proxy"), ONE_MBIT_PER_S);
    let [mut slow, mut loud] = [(&*link.address, "slow"), (dev.address("proxy"), "loud")]
        .map(|(address, name)| Client::<Sandbox>::connect(address, name, &Join::default()).unwrap());
    let (mut lines, mut notices, mut sent) = ([0; 2], [0; 2], 0);
    let mut pump = |clients: [&mut Client<Sandbox>; 2]| {
        for (nth, client) in clients.into_iter().enumerate() {
            client.pump(Duration::ZERO);
            while let Some(event) = client.poll_event() {
                match event {
                    Event::Game(_) => lines[nth] += 1,
                    Event::MissedEvents => notices[nth] += 1,
                    Event::Interrupted | Event::Disconnected { .. } => panic!("client {nth} lost its connection"),
                    _ => {}
                }
            }
        }
        (lines, notices)
    };
    wait_until("both were in", || {
        pump([&mut slow, &mut loud]);
        slow.is_ready() && loud.is_ready()
    });

    let (first_tick, first_frames) = (loud.view().tick(), [&slow, &loud].map(|client| client.traffic().0));
    wait_until("the flood had lasted, and the slow client had been told", || {
        let ticks = loud.view().tick() - first_tick;
        while sent < ticks * LINES_PER_TICK && loud.send(&Input::Chat("🌊".repeat(256))).is_ok() {
            sent += 1;
        }
        pump([&mut slow, &mut loud]).1[0] > 0 && ticks >= TICKS
    });
    let frames = [slow.traffic().0 - first_frames[0], loud.traffic().0 - first_frames[1]];
    assert!(frames[0] * 4 > frames[1] * 3, "{frames:?} frames");
    wait_until("the fast client had every line", || pump([&mut slow, &mut loud]).0[1] == sent);
    let (lines, notices) = pump([&mut slow, &mut loud]);
    assert!(lines[0] > 0 && lines[0] < sent && notices[1] == 0, "{lines:?} of {sent} lines, {notices:?} notices");
    println!("{frames:?} frames, {lines:?} lines, {notices:?} notices");
}
