//! Counts the objects that a simulated world leaves in its store, after rounds of all that makes garbage.

use super::spaces::{call, delete, enter, make};
use super::world::OldWorld;
use anyhow::Result;
use pvw_bench::progress;
use pvw_bench::runs::check_not_stopped;
use pvw_coordinator::Call;
use pvw_proto::v1;
use pvw_role::Settings;
use pvw_sandbox::{GROUND_Y, Input, Sandbox};
use pvw_simulator::Cluster;
use pvw_world::{MAIN, Role, SpaceId};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

/// After this, chunks are saved, journals are merged and garbage is collected.
const QUIET: Duration = Duration::from_secs(600);

pub(super) struct History<'a> {
    cluster: Cluster<Sandbox>,
    rounds: u32,
    stop: &'a AtomicBool,
}

impl<'a> History<'a> {
    pub fn begin(world: &OldWorld<'a>, settings: &Settings) -> Result<Self> {
        Ok(Self { cluster: world.simulate(settings)?, rounds: 0, stop: world.stop })
    }

    /// A player changes a block on each side of the origin.
    fn build_in(&mut self, space: &str) -> Result<()> {
        let player = enter(&mut self.cluster, "builder", space);
        for x in [-2, 2] {
            let block = ["stone", "dirt"][self.rounds as usize % 2].into();
            self.cluster.visitor(player).session.send(&Input::SetBlock { pos: [x, GROUND_Y as i64, 2], block })?;
        }
        self.cluster.run_until("the blocks were set", |cluster| cluster.visitor(player).session.open_inputs() == 0);
        self.cluster.visitor(player).session.leave();
        self.cluster.run_until("the builder left", |cluster| cluster.visitor(player).ended.is_some());
        Ok(())
    }

    fn play_round(&mut self) -> Result<()> {
        let (cell, instance) = (SpaceId::MAIN.root().0, format!("instance-{}", self.rounds));
        let split = v1::SplitRequest { cell, axis: v1::Axis::X.into(), at: Some(0.0), overlap: Some(1.0) };
        call(&mut self.cluster, Call::Split(split))?;
        make(&mut self.cluster, &instance)?;
        self.build_in(&instance)?;
        self.build_in(MAIN)?;
        let (sims, cluster) = (self.cluster.names_of(Role::Sim), &mut self.cluster);
        // That kills the one that has the name.
        cluster.start(&sims[self.rounds as usize % sims.len()]);
        cluster.run_until("every cell ran again", Cluster::is_up);
        delete(cluster, &instance)?;
        call(cluster, Call::Merge(v1::MergeRequest { cell }))?;
        cluster.news.clear();
        Ok(())
    }

    /// It goes on from the rounds that it has had.
    pub fn objects_after(&mut self, rounds: u32) -> Result<Value> {
        let bar = progress::bar("playing", rounds.into(), "rounds");
        while self.rounds < rounds {
            check_not_stopped(self.stop)?;
            self.play_round()?;
            self.rounds += 1;
            bar.set_position(self.rounds.into());
        }
        self.cluster.run_for(QUIET);
        let (objects, mut by_folder) = (self.cluster.store().objects.borrow(), BTreeMap::<_, u64>::new());
        objects.keys().for_each(|name| *by_folder.entry(name.split('/').next().unwrap_or_default()).or_default() += 1);
        Ok(json!({"objects": objects.len(), "by_folder": by_folder}))
    }
}
