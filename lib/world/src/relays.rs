//! The shape of a cell's relay tree. It follows from the number of shadows, so every process works out the same.

/// Shadows that read the cell itself. Two, so that the death of one leaves the others' readers alone.
const FED_BY_CELL: usize = 2;

/// Shadows are numbered level by level. Only those that feed no other serve proxies.
#[derive(Clone, Copy, Debug)]
pub struct Relays {
    pub shadows: usize,
    pub fan_out: u32,
}

impl Relays {
    fn fan_out(self) -> usize {
        self.fan_out.max(2) as usize
    }

    /// `None` if the cell feeds it.
    pub fn above(self, shadow: usize) -> Option<usize> {
        Some(shadow.checked_sub(FED_BY_CELL)? / self.fan_out())
    }

    /// The shadow for the proxy that comes at this place among all proxies.
    pub fn serving(self, proxy: usize) -> Option<usize> {
        let inner = self.shadows.saturating_sub(FED_BY_CELL).div_ceil(self.fan_out());
        Some(inner + proxy.checked_rem(self.shadows - inner)?)
    }
}

/// Of the sim inside a shadow's process.
pub fn reserve_name(shadow: &str) -> String {
    format!("{shadow}-reserve")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_shadow_feeds_more_than_the_fan_out_and_none_feeds_both_shadows_and_proxies() {
        for relays in (1..60).map(|shadows| Relays { shadows, fan_out: 3 }) {
            let fed_by = |shadow| (0..relays.shadows).filter(|&other| relays.above(other) == shadow).count();
            assert!(fed_by(None) <= FED_BY_CELL && (0..relays.shadows).all(|shadow| fed_by(Some(shadow)) <= 3));
            let outer = (0..relays.shadows).filter(|&shadow| fed_by(Some(shadow)) == 0);
            assert!(outer.cycle().take(100).eq((0..100).filter_map(|proxy| relays.serving(proxy))));
        }
    }
}
