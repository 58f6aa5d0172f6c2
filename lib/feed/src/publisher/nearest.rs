//! Finds the entities nearest to one.

use super::patch_table::PatchTable;
use super::{Handle, Publisher};
use pvw_world::{GridPoint, PatchRect};

/// So many are measured at once, which vectorises, and most such groups hold nobody near.
const LANES: usize = 8;

struct Search<'a> {
    own: Handle,
    from: [i32; 3],
    count: usize,
    /// With the square of each distance, nearest first.
    found: &'a mut Vec<(f32, Handle)>,
    /// The square of the distance to beat.
    limit: f32,
}

impl Search<'_> {
    #[inline]
    fn square(&self, point: [i32; 3]) -> f32 {
        let [x, y, z] = [0, 1, 2].map(|axis| point[axis].wrapping_sub(self.from[axis]) as f32);
        x * x + y * y + z * z
    }

    fn offer(&mut self, square: f32, handle: Handle) {
        if square < self.limit && handle != self.own {
            self.found.truncate(self.count - 1);
            self.found.insert(self.found.partition_point(|&(other, _)| other <= square), (square, handle));
            self.limit = self.found.get(self.count - 1).map_or(f32::INFINITY, |&(furthest, _)| furthest);
        }
    }

    fn scan(&mut self, table: &PatchTable) {
        let [(xs, x_rest), (ys, y_rest), (zs, z_rest)] =
            table.poses.points.each_ref().map(|axis| axis.as_chunks::<LANES>());
        let (groups, rest) = table.rows.as_chunks::<LANES>();
        for (((x, y), z), handles) in xs.iter().zip(ys).zip(zs).zip(groups) {
            let squares: [f32; LANES] = std::array::from_fn(|lane| self.square([x[lane], y[lane], z[lane]]));
            if squares.iter().fold(false, |any, &square| any | (square < self.limit)) {
                squares.into_iter().zip(handles).for_each(|(square, &handle)| self.offer(square, handle));
            }
        }
        for (((&x, &y), &z), &handle) in x_rest.iter().zip(y_rest).zip(z_rest).zip(rest) {
            self.offer(self.square([x, y, z]), handle);
        }
    }
}

impl Publisher {
    /// Replaces `found` with the `count` others in `rect` and `layer` that are nearest to `own`, as of the last tick.
    /// Only for a publisher whose readers are clients.
    pub fn nearest(&self, own: Handle, (rect, layer): (PatchRect, u16), count: usize, found: &mut Vec<(f32, Handle)>) {
        found.clear();
        let point = self.get(own).point;
        let (home, from) = (point.patch(), point.0.map(|quanta| quanta as i32));
        let mut search = Search { own, from, count, found, limit: f32::INFINITY };
        let mut searched = None::<PatchRect>;
        for stage in [PatchRect::around(home, 0), PatchRect::around(home, 1), rect].into_iter().filter(|_| count > 0) {
            let reach = (search.limit.sqrt() as i64).min(1 << 40) + 1;
            let [min, max] = [-reach, reach].map(|by| GridPoint::offset_by(point, [by, 0, by]).patch());
            let useful = PatchRect { min, max }.intersection(stage).and_then(|useful| useful.intersection(rect));
            let is_new = |useful: &PatchRect| searched.is_none_or(|old| old.union(*useful) != old);
            for table in useful.filter(is_new).into_iter().flat_map(|useful| self.tables.within(Some(layer), useful)) {
                if searched.is_none_or(|old| !old.contains(table.square.patch)) {
                    search.scan(table);
                }
            }
            searched = Some(stage);
        }
    }
}
