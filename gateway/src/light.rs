//! A chunk's light, from its own blocks alone. A client lights what changes afterwards by itself.

const LAYER: usize = 256;
const FULL: u8 = 15;

/// Each slice has a value for every block from the bottom up to some height, above which there is only air.
pub fn from_sky(opacity: &[u8]) -> Vec<u8> {
    let (mut levels, mut lit) = (vec![0; opacity.len()], Vec::new());
    let highest = opacity.iter().rposition(|&it| it > 0).unwrap_or(0);
    for column in 0..LAYER {
        let downward = (column..opacity.len()).step_by(LAYER).rev();
        let mut lowest = None;
        for index in downward.take_while(|&index| opacity[index] == 0) {
            (levels[index], lowest) = (FULL, Some(index));
            lit.extend((index <= highest).then_some(index));
        }
        lit.extend(lowest);
    }
    spread(levels, lit, opacity)
}

pub fn from_blocks(glow: Vec<u8>, opacity: &[u8]) -> Vec<u8> {
    let lit = (0..glow.len()).filter(|&index| glow[index] > 0).collect();
    spread(glow, lit, opacity)
}

fn spread(mut levels: Vec<u8>, mut lit: Vec<usize>, opacity: &[u8]) -> Vec<u8> {
    let mut next = 0;
    while let Some(&index) = lit.get(next) {
        next += 1;
        let (x, z, level) = (index % 16, index / 16 % 16, levels[index]);
        let sides = [(x > 0, -1), (x < 15, 1), (z > 0, -16), (z < 15, 16), (true, -256), (true, 256)];
        for other in
            sides.into_iter().filter_map(|(is_inside, step)| index.checked_add_signed(step).filter(|_| is_inside))
        {
            let Some(reaching) = opacity.get(other).map(|it| level.saturating_sub((*it).max(1))) else { continue };
            if levels[other] < reaching {
                levels[other] = reaching;
                lit.push(other);
            }
        }
    }
    levels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_fades_under_a_roof_and_stops_at_a_wall() {
        let mut opacity = vec![0; 4096];
        // A roof at y = 2, with a hole in one corner.
        opacity[2 * LAYER + 1..3 * LAYER].fill(FULL);
        let sky = from_sky(&opacity);
        assert_eq!([sky[3 * LAYER + 5], sky[2 * LAYER + 5], sky[0], sky[5], sky[255]], [15, 0, 15, 10, 0]);
        let mut glow = vec![0; 4096];
        glow[255] = 14;
        let torch = from_blocks(glow, &opacity);
        assert_eq!([torch[255], torch[253], torch[LAYER + 255], torch[3 * LAYER + 255]], [14, 12, 13, 0]);
    }
}
