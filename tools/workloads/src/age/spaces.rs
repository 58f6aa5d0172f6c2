//! The CPU time that all simulated processes take to make a space, to enter one that sleeps, and to delete one.

use super::world::{OldWorld, space_name};
use anyhow::{Result, anyhow};
use pvw_bench::runs::check_not_stopped;
use pvw_bench::statistics::rounded;
use pvw_coordinator::Call;
use pvw_proto::v1;
use pvw_role::Settings;
use pvw_sandbox::{GROUND_Y, Join, Sandbox};
use pvw_simulator::{Cluster, VisitorId};
use pvw_world::{Blueprint, DVec3};
use serde_json::{Value, json};
use std::time::Duration;

/// Each is of as many spaces, and starts when all sleep. The first only warms up.
const BATCHES: u32 = 11;
const BATCH: u32 = 20;

pub(super) fn call(cluster: &mut Cluster<Sandbox>, call: Call) -> Result<()> {
    let what = format!("{call:?}");
    cluster.call(call).map(drop).map_err(|error| anyhow!("{what} ended with {error:?}"))
}

pub(super) fn make(cluster: &mut Cluster<Sandbox>, name: &str) -> Result<()> {
    let blueprint = Some(Blueprint { name: name.into(), ..Blueprint::default() }.into());
    call(cluster, Call::CreateSpace(v1::CreateSpaceRequest { blueprint }))
}

pub(super) fn enter(cluster: &mut Cluster<Sandbox>, player: &str, space: &str) -> VisitorId {
    let player = cluster.connect(0, player, &Join { space: Some(space.into()), at: Some(DVec3::Y * GROUND_Y) });
    cluster.run_until("a player was in her space", |cluster| {
        cluster.visitor(player).is_playing() && cluster.visitor(player).session.space() == space
    });
    player
}

pub(super) fn delete(cluster: &mut Cluster<Sandbox>, name: &str) -> Result<()> {
    call(cluster, Call::DeleteSpace(v1::DeleteSpaceRequest { name: name.into() }))?;
    cluster.run_until("a space was gone", |cluster| cluster.topology().spaces.named(name).is_none());
    Ok(())
}

pub(super) fn measure(world: &OldWorld<'_>, settings: &Settings) -> Result<Value> {
    let (mut cluster, mut totals) = (world.simulate(settings)?, [Duration::ZERO; 3]);
    for batch in 0..BATCHES {
        for (operation, total) in totals.iter_mut().enumerate() {
            check_not_stopped(world.stop)?;
            cluster.take_accounts();
            for number in batch * BATCH..(batch + 1) * BATCH {
                match operation {
                    0 => make(&mut cluster, &format!("new-{number}"))?,
                    1 => {
                        let house = space_name(fastrand::Rng::with_seed(number.into()).u32(..world.spaces));
                        let player = enter(&mut cluster, &format!("guest-{number}"), &house);
                        cluster.visitor(player).session.leave();
                    }
                    _ => delete(&mut cluster, &format!("new-{number}"))?,
                }
            }
            *total += cluster.take_accounts().iter().map(|it| it.cpu).sum::<Duration>() * u32::from(batch > 0);
            cluster.run_until("all spaces slept", |cluster| cluster.topology().tree.spaces().count() == 1);
            cluster.news.clear();
        }
    }
    let [make, enter, delete] =
        totals.map(|total| rounded(total.as_secs_f64() * 1000.0 / f64::from((BATCHES - 1) * BATCH)));
    Ok(json!({"make_cpu_ms": make, "enter_cpu_ms": enter, "delete_cpu_ms": delete}))
}
