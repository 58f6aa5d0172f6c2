// The layout of the land's vertices, and a list of quads in it.

/** @import { Vector } from '../vectors.js' */
/** @import { Coat } from './looks.js' */

/**
 * Four 16-bit numbers: x, y and z in sixteenths from the chunk's lowest corner, and the tile. Then eight bytes: u and v
 * in sixteenths, sky light, block light, red, green, blue, and the side that it faces.
 */
export const VERTEX_BYTES = 16;
export const QUAD_BYTES = 4 * VERTEX_BYTES;
/** In each of a chunk's two meshes, which is 4 MiB. Hills have about a fiftieth of this. Later quads are left out. */
export const QUADS_MAX = 1 << 16;

/**
 * Each side's corners on a unit cube, anticlockwise from the bottom left as seen from outside.
 * @type {Vector[][]}
 */
export const CORNERS = ['0132', '5467', '0451', '3762', '4026', '1573'].map((side) =>
  Array.from(side, Number).map((bits) => [bits >> 2, (bits >> 1) & 1, bits & 1]),
);

export class Quads {
  #bytes = new Uint8Array(1024 * QUAD_BYTES);
  #shorts = new Uint16Array(this.#bytes.buffer);
  #used = 0;

  /**
   * Four in a row make a quad.
   * @param {Vector} block Its place in the chunk.
   * @param {Vector} point In sixteenths of that block. The side's tile is projected onto it.
   * @param {number} side
   * @param {Coat} coat
   * @param {{sky: number, glow: number, open: number}} light Levels up to 15, and the share that is not occluded.
   * @param {number} [litAs] The side whose sunlight it gets.
   */
  vertex(block, [x, y, z], side, { tile, tint }, { sky, glow, open }, litAs = side) {
    if (this.#used === QUADS_MAX * QUAD_BYTES) return;
    if (this.#used === this.#bytes.length) this.#grow();
    const [bytes, shorts, at] = [this.#bytes, this.#shorts, this.#used];
    shorts[at / 2] = block[0] * 16 + x;
    shorts[at / 2 + 1] = block[1] * 16 + y;
    shorts[at / 2 + 2] = block[2] * 16 + z;
    shorts[at / 2 + 3] = tile;
    bytes[at + 8] = side === 0 ? z : side === 1 ? 16 - z : side === 4 ? 16 - x : x;
    bytes[at + 9] = side >> 1 === 1 ? z : 16 - y;
    bytes[at + 10] = sky * 17;
    bytes[at + 11] = glow * 17;
    for (let part = 0; part < 3; part++) bytes[at + 12 + part] = tint[part] * open;
    bytes[at + 15] = litAs;
    this.#used += VERTEX_BYTES;
  }

  finish() {
    return this.#bytes.slice(0, this.#used);
  }

  #grow() {
    const larger = new Uint8Array(this.#bytes.length * 2);
    larger.set(this.#bytes);
    [this.#bytes, this.#shorts] = [larger, new Uint16Array(larger.buffer)];
  }
}
