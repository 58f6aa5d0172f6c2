// A chunk and the eight around it, as one array of blocks. Light goes at most 15 blocks, so nothing beyond them counts.

import { lookOf } from './looks.js';

/** @typedef {{palette: string[], places: Uint16Array | null}} Section */

export const SIDE = 48;
export const LAYER = SIDE * SIDE;
/** What to add to an index to go one block along x, y or z. */
export const STRIDES = [1, LAYER, SIDE];
/** Of the middle chunk's lowest north-western block. Under it is one layer of rock, the world's floor. */
export const ORIGIN = LAYER + 16 * SIDE + 16;

/** Blocks beyond so many different ones are drawn as rock. */
const KINDS_MAX = 1 << 16;
const [AIR, ROCK] = [0, 1];

export class Region {
  /** @param {Section[][]} chunks Nine, in rows from the north-west. */
  constructor(chunks) {
    const isFilled = (/** @type {Section} */ { palette }) => palette.some((block) => block !== 'air');
    /** In blocks, up to the last section that has any. Two layers of air lie on top. */
    this.height = 16 * (1 + Math.max(...chunks.map((sections) => sections.findLastIndex(isFilled))));
    /** Each block's place in `looks`. */
    this.kinds = new Uint16Array(LAYER * (this.height + 3)).fill(ROCK, 0, LAYER);
    this.looks = [lookOf('air'), lookOf('stone')];
    const known = new Map([
      ['air', AIR],
      ['stone', ROCK],
    ]);
    const kindOf = (/** @type {string} */ block) => {
      if (!known.has(block) && known.size < KINDS_MAX) known.set(block, this.looks.push(lookOf(block)) - 1);
      return known.get(block) ?? ROCK;
    };
    chunks.forEach((sections, place) => {
      const corner = LAYER + Math.floor(place / 3) * 16 * SIDE + (place % 3) * 16;
      sections.forEach((section, level) => {
        if (isFilled(section)) this.#fill(corner + level * 16 * LAYER, section.palette.map(kindOf), section.places);
      });
    });
  }

  /**
   * @param {number} corner
   * @param {number[]} palette
   * @param {Uint16Array | null} places
   */
  #fill(corner, palette, places) {
    const { kinds } = this;
    for (let row = 0; row < 256; row++) {
      const start = corner + (row >> 4) * LAYER + (row & 15) * SIDE;
      for (let x = 0; x < 16; x++) kinds[start + x] = palette[places ? places[row * 16 + x] : 0];
    }
  }
}
