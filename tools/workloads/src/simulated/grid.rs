//! Cuts a stretch of ground into equal leaves, whatever is on it.

use anyhow::{Result, anyhow};
use pvw_coordinator::{Answer, Call};
use pvw_game::Game;
use pvw_proto::v1;
use pvw_world::{Aabb, Axis};

/// Splits the root, each time across the longer side. Returns each leaf's part of `ground`.
pub(super) fn lay_grid(
    ground: Aabb,
    leaves: u32,
    overlap: f64,
    mut split: impl FnMut(v1::SplitRequest) -> Result<v1::SplitResponse>,
) -> Result<Vec<Aabb>> {
    let (mut uncut, mut plots) = (vec![(1, ground, leaves)], Vec::new());
    while let Some((cell, plot, leaves)) = uncut.pop() {
        if leaves < 2 {
            plots.push(plot);
            continue;
        }
        let size = plot.max - plot.min;
        let axis = if size.x >= size.z { Axis::X } else { Axis::Z };
        let at = axis.of(plot.min) + axis.of(size) * f64::from(leaves / 2) / f64::from(leaves);
        let request =
            v1::SplitRequest { cell, axis: v1::Axis::from(axis).into(), at: Some(at), overlap: Some(overlap) };
        let (v1::SplitResponse { left, right }, [low, high]) =
            (split(request)?, pvw_world::Planes::centred(axis, at, 0.0).cut(plot));
        uncut.extend([(left, low, leaves / 2), (right, high, leaves - leaves / 2)]);
    }
    Ok(plots)
}

pub(super) fn split<G: Game>(
    cluster: &mut pvw_simulator::Cluster<G>,
    request: v1::SplitRequest,
) -> Result<v1::SplitResponse> {
    match cluster.call(Call::Split(request)) {
        Ok(Answer::Split(children)) => Ok(children),
        other => Err(anyhow!("a split ended with {other:?}")),
    }
}

/// As the processes last reported.
pub(super) fn cells<G: Game>(cluster: &mut pvw_simulator::Cluster<G>) -> Result<Vec<v1::Cell>> {
    match cluster.call(Call::Tree) {
        Ok(Answer::Tree(tree)) => Ok(tree.cells),
        other => Err(anyhow!("a look at the tree ended with {other:?}")),
    }
}
