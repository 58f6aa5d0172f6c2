// Paints the textures. A grey tile takes the colour of whatever wears it, so any block's name gets a fitting look.

import { blockColour } from '../../shared/block-colours.js';
import { noise } from '../vectors.js';

export const TILE_PIXELS = 16;

/** @typedef {number | number[] | null} Pixel A grey from 0 to 1, a colour, or nothing. */

/** @type {(colour: number[], times: number) => number[]} */
const shade = (colour, times) => colour.map((part) => part * times);
/** @type {(x: number, y: number, depth?: number) => number} */
const grain = (x, y, depth = 0.14) => 1 - depth * noise(x, y);
/** @type {(x: number, y: number) => number} */
const ring = (x, y) => Math.max(Math.abs(x - 7.5), Math.abs(y - 7.5)) - 0.5;
/** @type {(x: number, y: number) => number} */
const rock = (x, y) => grain(x, y, 0.08) - 0.14 * noise((x + 3 * y) >> 2, y, 1);
/** @type {(x: number, y: number) => number} */
const planks = (x, y) => (y % 4 === 3 || x === ((y >> 2) * 7) % 16 ? 0.7 : grain(x >> 2, y, 0.13));

const [GRASS, DIRT, RED, WOOD] = ['grass_block', 'dirt', 'tnt', 'oak_planks'].map(blockColour);
const INK = [34, 30, 34];
const LETTERS = ['### #  # ###', ' #  ## #  # ', ' #  # ##  # ', ' #  #  #  # '];

/** @satisfies {Record<string, (x: number, y: number) => Pixel>} */
const PAINTERS = {
  plain: (x, y) => grain(x, y, 0.06),
  grainy: (x, y) => grain(x, y, 0.13),
  soil: (x, y) => grain(x, y, 0.16) - (noise(x, y, 2) < 0.08 ? 0.16 : 0),
  rock,
  ore: (x, y) => (noise(x >> 1, y >> 1, 3) < 0.16 ? 0.5 : rock(x, y)),
  cobbles: (x, y) => (y % 5 === 0 || (x + 2 * Math.floor(y / 5)) % 5 === 0 ? 0.66 : grain(x >> 1, y >> 1, 0.22)),
  bricks: (x, y) => (y % 4 === 3 || (x + (y & 4)) % 8 === 0 ? 0.68 : grain(x, y)),
  planks,
  bark: (x, y) => 1 - 0.3 * noise(x, (y + 5 * x) >> 3) - 0.06 * noise(x, y),
  rings: (x, y) => (ring(x, y) > 6 ? 0.55 : ring(x, y) % 2 ? 0.82 : grain(x, y, 0.08)),
  leaves: (x, y) => (noise(x, y, 4) < 0.2 ? 0.58 : grain(x, y, 0.26)),
  panel: (x, y) => (ring(x, y) > 6 ? 0.68 : grain(x, y, 0.1)),
  socket: (x, y) => (ring(x, y) > 6 ? 0.68 : ring(x, y) < 3 ? 0.4 : grain(x, y, 0.1)),
  lamp: (x, y) => (x % 5 === 0 || y % 5 === 0 ? 0.55 : grain(x, y, 0.12)),
  glass: (x, y) => (ring(x, y) > 6 || (x + y === 8 && x > 2 && x < 6) || (x + y === 22 && x > 9 && x < 13) ? 1 : null),
  ripples: (x, y) => 1 - 0.12 * noise((x + 2 * y) >> 2, y, 5),
  wire: (x, y) => (Math.abs(x - 7.5) < 2 || Math.abs(y - 7.5) < 2 ? grain(x, y, 0.3) : null),
  blades: (x, y) => (x % 3 !== 0 && y > 1 + 9 * noise(x, 6) ? grain(x, y, 0.3) : null),
  bush: (x, y) =>
    Math.hypot(x - 7.5, y - 6) < 3 + 3 * noise(x, y) || (x >> 1 === 4 && y > 6) ? grain(x, y, 0.4) : null,
  turf: (x, y) => shade(y < 3 + 2.5 * noise(x, 7) ? GRASS : DIRT, grain(x, y, 0.18)),
  torch: (x, y) => (y < 7 ? [255, 244, 190] : y < 9 ? [255, 190, 70] : shade(WOOD, 0.8 * grain(x, y))),
  chest: (x, y) => (ring(x, y + 1) < 2 && x >> 1 === 4 ? 0.3 : ring(x, y) > 6 || y === 5 ? 0.5 : planks(x, y)),
  tnt: (x, y) => {
    if (y < 5 || y > 10) return shade(RED, x % 4 === 3 ? 0.7 : grain(x, y, 0.08));
    return LETTERS[y - 6]?.[x - 2] === '#' ? INK : 0.94;
  },
  fuses: (x, y) => (ring(x, y) < 1 ? INK : shade(RED, x % 4 === 3 || y % 4 === 3 ? 0.65 : 1)),
  arrow: (x, y) => {
    const [along, across] = [x - y, Math.abs(x + y - 15)];
    if (along > 6 && across <= (14 - along) / 2) return 0.7;
    if (along < -6 && along > -13 && across <= 2) return 0.97;
    return Math.abs(along) < 13 && across <= 1 ? WOOD : null;
  },
  hair: (x, y) => (y < 4 + 2 * noise(x >> 1, 8) ? 0.34 * grain(x, y) : grain(x, y, 0.05)),
  muzzle: (x, y) => {
    if (y >> 1 === 3 && [1, 6].includes(x >> 1)) return 0.14;
    return y > 10 && x > 5 && x < 10 ? [255, 190, 205] : grain(x, y, 0.05);
  },
  crown: (x, y) => 0.34 * grain(x, y),
  face: (x, y) => {
    if (y >> 1 === 4 && [2, 5].includes(x >> 1)) return 0.14;
    return y < 4 ? 0.34 * grain(x, y) : y === 12 && x > 5 && x < 10 ? 0.62 : grain(x, y, 0.05);
  },
};

/** Each tile's layer in the texture. */
export const TILE = /** @type {Record<keyof typeof PAINTERS, number>} */ (
  Object.fromEntries(Object.keys(PAINTERS).map((name, layer) => [name, layer]))
);

export const TILE_COUNT = Object.keys(PAINTERS).length;

/**
 * @param {number} layer
 * @param {number[]} [tint]
 * @returns {Uint8ClampedArray<ArrayBuffer>} RGBA, with the top row first.
 */
export function paintTile(layer, tint = [255, 255, 255]) {
  const paint = Object.values(PAINTERS)[layer];
  const pixels = new Uint8ClampedArray(TILE_PIXELS ** 2 * 4);
  for (let at = 0; at < TILE_PIXELS ** 2; at++) {
    const pixel = paint(at % TILE_PIXELS, Math.floor(at / TILE_PIXELS));
    // A hole has a colour too, since smaller copies of the tile blend it in.
    const colour = Array.isArray(pixel) ? pixel : shade([255, 255, 255], pixel ?? 0.85);
    pixels.set([...colour.map((part, index) => (part * tint[index]) / 255), pixel === null ? 0 : 255], at * 4);
  }
  return pixels;
}
