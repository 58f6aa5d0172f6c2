// Where a ray meets the space that an entity takes up.

import { dot, inverse, minus, plus, rotated, scaled } from './geometry.js';

/** @import { Quaternion, Vector } from './geometry.js' */

/** @typedef {'point' | {ball: number} | {box: Vector}} Extent A ball's radius, or a box's reach from its middle. */
/** @typedef {{origin: Vector, direction: Vector, length: number}} Ray */

/**
 * @param {Extent} extent
 * @param {{position: Vector, orientation: Quaternion}} pose
 * @param {Ray} ray
 * @returns {number | undefined} How far along the ray, and zero if that starts inside.
 */
export function hit(extent, { position, orientation }, { origin, direction, length }) {
  if (extent === 'point') return undefined;
  const from = rotated(inverse(orientation), minus(origin, position));
  const along = rotated(inverse(orientation), scaled(direction, 1 / Math.hypot(...direction)));
  let [enters, leaves] = [-Infinity, Infinity];
  if ('ball' in extent) {
    const nearest = -dot(from, along);
    const halfChord = Math.sqrt(extent.ball ** 2 - Math.hypot(...plus(from, scaled(along, nearest))) ** 2);
    [enters, leaves] = [nearest - halfChord, nearest + halfChord];
  } else {
    extent.box.forEach((half, axis) => {
      const sides = [-half, half].map((side) => (side - from[axis]) / along[axis]);
      [enters, leaves] = [Math.max(enters, Math.min(...sides)), Math.min(leaves, Math.max(...sides))];
    });
  }
  return enters <= leaves && leaves >= 0 && enters <= length ? Math.max(enters, 0) : undefined;
}
