// Unpacks the runs of small numbers in which a batch holds its moves.

import { Malformed } from './errors.js';

/** @import { Reader } from './wire.js' */

/** One for all clients, since each batch is used before the next is read. */
let [values, marked] = [new Int32Array(0), new Int32Array(0)];

/**
 * @param {Reader} from
 * @param {number} count
 * @returns {Int32Array} All x, then all y, then all z. It is good until the next call.
 */
export function readColumns(from, count) {
  if (values.length < 3 * count) values = new Int32Array(6 * count);
  const widths = from.byte();
  for (let axis = 0; axis < 3; axis++) {
    const width = (widths >> (2 * axis)) & 3;
    if (width === 0) values.fill(0, axis * count, (axis + 1) * count);
    else unpack(from, 1 << width, axis * count, count);
  }
  return values;
}

/** @type {(from: Reader, bits: number, first: number, count: number) => void} */
function unpack(from, bits, first, count) {
  const source = from.source;
  const start = from.skip((count * bits + 7) >> 3);
  const escape = -(1 << (bits - 1));
  for (let nth = 0, bit = 0; nth < count; nth++, bit += bits) {
    const value = (source[start + (bit >> 3)] << (32 - bits - (bit & 7))) >> (32 - bits);
    values[first + nth] = value === escape ? from.signed() : value;
  }
}

/**
 * @param {Reader} from
 * @param {number} count
 * @returns {Int32Array} The numbers of the bits that are set. It is good until the next call.
 */
export function readBitmap(from, count) {
  if (marked.length < count + 8) marked = new Int32Array(2 * count + 8);
  let found = 0;
  for (let first = 0; first < count; first += 8) {
    for (let byte = from.byte(); byte > 0; byte &= byte - 1) marked[found++] = first + 31 - Math.clz32(byte & -byte);
  }
  if (found > 0 && marked[found - 1] >= count) throw new Malformed('a bitmap names an empty slot');
  return marked.subarray(0, found);
}
