// A player's box among the blocks. It follows sandbox/src/physics.rs, so that the server arrives where the page does.

import { BOTTOM_Y, isSolid, nameOf } from '../land/blocks.js';
import { floored, plus } from '../vectors.js';

/** @import { Blocks } from '../land/blocks.js' */
/** @import { Vector } from '../vectors.js' */

/** @type {[Vector, Vector]} */
export const BODY = [
  [-0.3, 0, -0.3],
  [0.3, 1.8, 0.3],
];
export const EYE_METRES = 1.6;
/** A box that only touches a block is not in it. */
const SKIN = 1e-5;

/**
 * The lowest and the highest block that a body is in.
 * @param {Vector} feet
 */
export function blocksOf(feet) {
  return BODY.map((corner, side) => floored(plus(plus(feet, corner), [SKIN, SKIN, SKIN], side ? -1 : 1)));
}

/**
 * Land that has not come yet is a wall.
 * @param {Blocks} land
 * @param {Vector[]} blocks
 */
function anyStops(land, [low, high]) {
  for (let y = low[1]; y <= high[1]; y++) {
    for (let z = low[2]; z <= high[2]; z++) {
      for (let x = low[0]; x <= high[0]; x++) {
        if (y < BOTTOM_Y || isSolid(land.block(x, y, z) ?? 'stone')) return true;
      }
    }
  }
  return false;
}

/** @type {(land: Blocks, feet: Vector) => boolean} */
export const isStuck = (land, feet) => anyStops(land, blocksOf(feet));

/** @type {(land: Blocks, feet: Vector) => boolean} */
export const isLoaded = (land, feet) => {
  const [low, high] = blocksOf(feet);
  return [low[0], high[0]].every((x) => [low[2], high[2]].every((z) => land.block(x, 0, z) !== undefined));
};

/** @type {(land: Blocks, point: Vector) => boolean} */
export const isInWater = (land, point) => nameOf(land.block(...floored(point)) ?? '') === 'water';

/** @type {(land: Blocks, feet: Vector) => boolean} */
export const isOnGround = (land, feet) => sweep(land, feet, [0, -1 / 64, 0]).stopped[1];

/**
 * Where a move ends, and along which axes a block stopped it.
 * @param {Blocks} land
 * @param {Vector} from
 * @param {Vector} by
 */
export function sweep(land, from, by) {
  /** @type {Vector} */
  const feet = [...from];
  const stopped = [false, false, false];
  for (const axis of [1, 0, 2]) {
    const [blocks, side] = [blocksOf(feet), by[axis] > 0 ? 1 : 0];
    feet[axis] += by[axis];
    const last = blocksOf(feet)[side][axis];
    for (let layer = blocks[side][axis]; layer !== last && !stopped[axis];) {
      layer += side ? 1 : -1;
      blocks[0][axis] = blocks[1][axis] = layer;
      stopped[axis] = anyStops(land, blocks);
      if (stopped[axis]) feet[axis] = layer + 1 - side - BODY[side][axis];
    }
  }
  return { feet, stopped };
}
