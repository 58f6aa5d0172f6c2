//! Gives shadows to the cells that many proxies read, and takes them back.

use crate::changes::Draft;
use crate::membership::Membership;
use pvw_role::settings::Shadow as Limits;
use pvw_world::{CellId, Relays, Role, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// A cell gives up shadows only once it has had too many for this long.
const SURPLUS_FOR: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(crate) struct Shadowing {
    surplus_since: BTreeMap<CellId, Time>,
    next_look: Time,
}

/// Each cell's readers, by their places among all proxies.
fn readers(topology: &Topology, membership: &Membership) -> BTreeMap<CellId, Vec<usize>> {
    let mut readers = BTreeMap::<CellId, Vec<usize>>::new();
    for (place, (name, _)) in topology.members_in(Role::Proxy).enumerate() {
        let cells = membership.present.get(name).into_iter().flat_map(|proxy| &proxy.reading);
        cells.for_each(|&cell| readers.entry(CellId(cell)).or_default().push(place));
    }
    readers
}

/// The fewest with which none serves more than the fan-out, or else those with which the busiest serves fewest.
fn shadows_for(readers: &[usize], available: usize, fan_out: u32) -> usize {
    let busiest = |shadows: usize| {
        let mut served = vec![0; shadows];
        readers.iter().filter_map(|&it| Relays { shadows, fan_out }.serving(it)).for_each(|shadow| served[shadow] += 1);
        served.into_iter().max().unwrap_or_default().max(fan_out)
    };
    (1..=available.min(readers.len() * 2)).min_by_key(|&shadows| busiest(shadows)).unwrap_or(0)
}

impl Shadowing {
    pub fn step(&mut self, now: Time, membership: &Membership, limits: &Limits, draft: &mut Draft) {
        let open = draft.topology.members_in(Role::Shadow).filter(|(_, shadow)| !shadow.draining);
        let mut duties: BTreeMap<String, usize> = open.map(|(name, _)| (name.clone(), 0)).collect();
        if now < self.next_look || duties.is_empty() {
            return;
        }
        self.next_look = now + LOOK_EVERY;
        let (readers, mut surplus_since) = (readers(&draft.topology, membership), BTreeMap::new());
        for shadow in draft.topology.cells.values().flat_map(|placement| &placement.shadows) {
            duties.entry(shadow.clone()).and_modify(|cells| *cells += 1);
        }
        let (mut reasons, Topology { cells, tree, fan_out, .. }) = (Vec::new(), &mut draft.topology);
        // Leaves first, since theirs are the heavy feeds and should not share a shadow.
        let mut placements: Vec<_> = cells.iter_mut().filter(|(cell, _)| !cell.is_home()).collect();
        placements.sort_by_key(|(cell, _)| !tree.is_leaf(**cell));
        for (&cell, placement) in placements {
            let (readers, has) = (readers.get(&cell).map_or(&[][..], |all| all), placement.shadows.len());
            let is_busy = readers.len() > if has == 0 { limits.above } else { limits.above / 2 } as usize;
            let wanted = if is_busy { shadows_for(readers, duties.len(), limits.fan_out) } else { 0 };
            if wanted < has {
                let since = *surplus_since.entry(cell).or_insert(self.surplus_since.get(&cell).copied().unwrap_or(now));
                placement.shadows.truncate(if now - since < SURPLUS_FOR { has } else { wanted });
            }
            for _ in has..wanted {
                let idle = duties.iter_mut().filter(|(shadow, _)| !placement.shadows.contains(shadow));
                if let Some((shadow, cells)) = idle.min_by_key(|(_, cells)| **cells) {
                    *cells += 1;
                    placement.shadows.push(shadow.clone());
                }
            }
            if placement.shadows.len() != has {
                let by = if placement.shadows.is_empty() { "its own sim".into() } else { placement.shadows.join(", ") };
                reasons.push(format!("{cell} is served by {by}: {} proxies read it", readers.len()));
                *fan_out = limits.fan_out;
            }
        }
        self.surplus_since = surplus_since;
        reasons.into_iter().for_each(|reason| draft.because(reason));
    }
}
