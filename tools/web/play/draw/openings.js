// Draws the frames of portals and embeddings, and what the embeddings show.

import { TILE } from '../land/tiles.js';
import { minus, plus } from '../vectors.js';
import { allOver } from './models.js';

/** @import { Vector } from '../vectors.js' */
/** @import { Sandbox, Thing } from '../visit.js' */
/** @import { Boxes } from './boxes.js' */

const BAR_METRES = 0.08;
const MINIATURES_MAX = 500;
/** @type {Record<'portal' | 'embedding' | 'miniature', Vector>} */
const COLOURS = { portal: [190, 110, 255], embedding: [110, 220, 255], miniature: [255, 200, 90] };
const PLAIN = allOver(TILE.plain);

/** @type {(boxes: Boxes, offset: Vector, size: Vector, colour: Vector) => void} */
const addGlowing = (boxes, offset, size, colour) =>
  boxes.add({ offset, yaw: 0, light: [1, 1] }, { size, tiles: PLAIN }, colour);

/**
 * Returns whether the entity has either.
 * @param {Boxes} boxes
 * @param {Thing} entity
 * @param {Vector} offset
 */
export function addFrame(boxes, entity, offset) {
  const portal = entity.get('pvw.portal');
  const half = (portal ?? entity.get('pvw.embedding'))?.half;
  for (let edge = 0; half && edge < 12; edge++) {
    const [along, signs] = [edge % 3, [edge < 6 ? 1 : -1, edge % 6 < 3 ? 1 : -1]];
    const each = (/** @type {(axis: number) => number} */ part) => /** @type {Vector} */ ([0, 1, 2].map(part));
    const middle = each((axis) => (axis === along ? 0 : half[axis] * signs[(axis + 2 - along) % 3]));
    const size = each((axis) => BAR_METRES + (axis === along ? 2 * half[axis] : 0));
    addGlowing(boxes, plus(offset, middle), size, portal ? COLOURS.portal : COLOURS.embedding);
  }
  return Boolean(half);
}

/**
 * Each entity from close up, and else each cluster.
 * @param {Boxes} boxes
 * @param {Sandbox} client
 * @param {Vector} eyes
 */
export function addMiniatures(boxes, client, eyes) {
  for (const window of client.windows.filter((it) => it.isEmbedding)) {
    const near = [...window.entities.values()].map(({ position }) => position);
    const places = window.isCloseUp ? near : (window.summary?.clusters ?? []).map(({ centre }) => centre);
    const side = Math.max(0.6 * window.scale, 0.02);
    for (const position of places.filter((place) => window.contains(place)).slice(0, MINIATURES_MAX)) {
      const feet = minus(window.outward({ position }).position, eyes);
      addGlowing(boxes, plus(feet, [0, 1.5 * side, 0]), [side, 3 * side, side], COLOURS.miniature);
    }
  }
}
