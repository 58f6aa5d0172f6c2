// Paints an item's picture from the tiles of its block.

import { el } from '../../shared/dom.js';
import { SIDES } from '../land/blocks.js';
import { lookOf } from '../land/looks.js';
import { paintTile, TILE_PIXELS } from '../land/tiles.js';
import { scaled } from '../vectors.js';

/** @import { Vector } from '../vectors.js' */

const PIXELS = 80;
/** The three sides that show: each one's brightness, and the axes of its tile's u and v. */
const SHOWN = [
  { side: 'up', brightness: 1, u: 0, v: 2 },
  { side: 'south', brightness: 0.82, u: 0, v: 1 },
  { side: 'east', brightness: 0.64, u: 2, v: 1 },
];

/** @param {string} item */
export function iconOf(item) {
  const canvas = el('canvas', { width: PIXELS, height: PIXELS, className: 'icon' });
  const pen = canvas.getContext('2d');
  if (!pen) return canvas;
  pen.imageSmoothingEnabled = false;
  const { shape, parts } = lookOf(item);
  if (shape === 'cross') {
    pen.drawImage(tileOf(parts[0].coats[0], 1), 8, 8, PIXELS - 16, PIXELS - 16);
    return canvas;
  }
  const top = Math.max(...parts.map(({ max }) => max[1]));
  const zoom = item.endsWith('torch') ? 4.6 : 2.3;
  for (const { min, max, coats } of parts) {
    for (const { side, brightness, u, v } of SHOWN) {
      const index = SIDES.indexOf(side);
      const [left, right] = u === 2 ? [16 - max[2], 16 - min[2]] : [min[0], max[0]];
      const [upper, lower] = v === 1 ? [16 - max[1], 16 - min[1]] : [min[2], max[2]];
      /** @type {(across: number, down: number) => number[]} */
      const onScreen = (across, down) => {
        const point = [...max];
        [point[u], point[v]] = [u === 2 ? 16 - across : across, v === 1 ? 16 - down : down];
        const [x, y, z] = [point[0] - 8, point[1] - top / 2, point[2] - 8];
        return [PIXELS / 2 + (x - z) * 0.87 * zoom, PIXELS / 2 + ((x + z) / 2 - y) * zoom];
      };
      const [origin, along, down] = [onScreen(0, 0), onScreen(1, 0), onScreen(0, 1)];
      pen.setTransform(
        along[0] - origin[0],
        along[1] - origin[1],
        down[0] - origin[0],
        down[1] - origin[1],
        origin[0],
        origin[1],
      );
      const [width, height] = [right - left, lower - upper];
      pen.drawImage(tileOf(coats[index], brightness), left, upper, width, height, left, upper, width, height);
    }
  }
  return canvas;
}

/**
 * @param {{tile: number, tint: Vector}} coat
 * @param {number} brightness
 */
function tileOf({ tile, tint }, brightness) {
  const canvas = el('canvas', { width: TILE_PIXELS, height: TILE_PIXELS });
  canvas.getContext('2d')?.putImageData(new ImageData(paintTile(tile, scaled(tint, brightness)), TILE_PIXELS), 0, 0);
  return canvas;
}
