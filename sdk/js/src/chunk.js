// The blocks of one 16 x 16 column.

import { Malformed } from './errors.js';
import { Reader } from './wire.js';

/** @import { Vector } from './geometry.js' */

/**
 * A cube of 16 blocks.
 * @typedef {object} Section
 * @property {string[]} palette Names with their states. Some may no longer be in use.
 * @property {Uint16Array | null} places In the palette, at `y * 256 + z * 16 + x`. Null if all are the first.
 */

const [BOTTOM, SECTIONS, SECTION_BLOCKS] = [-64, 24, 4096];
const PALETTE_MAX = 2 ** 16;

/**
 * @param {Reader} from
 * @returns {Section}
 */
function readSection(from) {
  const palette = from.list(from.unsigned(), () => from.text(from.byte()));
  if (palette.length < 2) return { palette: [palette[0] ?? 'air'], places: null };
  const places = new Uint16Array(SECTION_BLOCKS);
  for (let filled = 0; filled < SECTION_BLOCKS;) {
    const run = from.unsigned();
    const end = filled + Math.floor(run / palette.length) + 1;
    if (end > SECTION_BLOCKS) throw new Malformed('a section has too many blocks');
    places.fill(run % palette.length, filled, end);
    filled = end;
  }
  return { palette, places };
}

export class Chunk {
  /** @type {Vector[] | null} The blocks that its last `chunk` event changed, or null if all of it was new. */
  changed = null;

  /**
   * @param {readonly number[]} patch
   * @param {Uint8Array} bytes
   */
  constructor([x, z], bytes) {
    const from = new Reader(bytes);
    /** In chunks: its first block is at 16 times this. */
    this.x = x;
    this.z = z;
    /** From y = -64 up. */
    this.sections = from.list(SECTIONS, () => readSection(from));
    applyEdits(this, from.rest());
  }

  /**
   * The name and state of the block at these whole coordinates of the world.
   * @param {number} x
   * @param {number} y
   * @param {number} z
   */
  block(x, y, z) {
    const section = y >= BOTTOM ? this.sections[Math.floor((y - BOTTOM) / 16)] : undefined;
    return section ? section.palette[section.places?.[((y & 15) << 8) | ((z & 15) << 4) | (x & 15)] ?? 0] : 'air';
  }
}

/**
 * @param {Chunk} chunk
 * @param {Uint8Array} bytes
 * @returns {Vector[]} Where they were.
 */
export function applyEdits(chunk, bytes) {
  /** @type {Vector[]} */
  const changed = [];
  for (const from = new Reader(bytes); from.left > 0;) {
    const [index, block] = [from.unsigned(), from.text(from.byte())];
    const section = chunk.sections[Math.floor(index / SECTION_BLOCKS)];
    if (!section || section.palette.length >= PALETTE_MAX) throw new Malformed('an edit does not fit its chunk');
    if (!section.palette.includes(block)) section.palette.push(block);
    (section.places ??= new Uint16Array(SECTION_BLOCKS))[index % SECTION_BLOCKS] = section.palette.indexOf(block);
    changed.push([chunk.x * 16 + (index & 15), BOTTOM + (index >> 8), chunk.z * 16 + ((index >> 4) & 15)]);
  }
  return changed;
}
