// Finds the first block, or the box, that a line of sight meets.

import { floored } from '../vectors.js';

/** @import { Blocks } from '../land/blocks.js' */
/** @import { Vector } from '../vectors.js' */
/** @typedef {{place: Vector, before: Vector, block: string, metres: number}} BlockHit `before` is the last free place. */

/**
 * The block that the ray starts in is passed over.
 * @param {Blocks} land
 * @param {Vector} origin
 * @param {Vector} direction One metre long.
 * @param {number} reach
 * @param {(block: string) => boolean} stops
 * @returns {BlockHit | undefined}
 */
export function castAtBlocks(land, origin, direction, reach, stops) {
  const place = floored(origin);
  const crossings = direction.map((along, axis) =>
    along === 0 ? Infinity : (place[axis] + (along > 0 ? 1 : 0) - origin[axis]) / along,
  );
  for (;;) {
    const metres = Math.min(...crossings);
    if (!(metres <= reach)) return undefined;
    const axis = crossings.indexOf(metres);
    /** @type {Vector} */
    const before = [...place];
    place[axis] += Math.sign(direction[axis]);
    crossings[axis] += 1 / Math.abs(direction[axis]);
    const block = land.block(...place);
    if (block === undefined) return undefined;
    if (stops(block)) return { place, before, block, metres };
  }
}

/**
 * How far along the ray enters the box. Infinity if it misses, or starts inside.
 * @param {Vector} origin
 * @param {Vector} direction
 * @param {Vector} min
 * @param {Vector} max
 */
export function castAtBox(origin, direction, min, max) {
  let [enters, leaves] = [-Infinity, Infinity];
  for (let axis = 0; axis < 3; axis++) {
    const [a, b] = [min, max].map((side) => (side[axis] - origin[axis]) / direction[axis]);
    [enters, leaves] = [Math.max(enters, Math.min(a, b)), Math.min(leaves, Math.max(a, b))];
  }
  return enters >= 0 && enters <= leaves ? enters : Infinity;
}
