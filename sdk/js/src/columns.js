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
export function readSteps(from, count) {
  return readColumns(from, from.byte(), count, 0, 3);
}

/**
 * @param {Reader} from
 * @param {number} count
 * @param {boolean} hasTilts
 * @returns {Int32Array} The same, and then all turns about y, about x and about z.
 */
export function readPoses(from, count, hasTilts) {
  readColumns(from, from.byte(), count, 0, 4);
  return readColumns(from, hasTilts ? from.byte() : 0, count, 4, 6);
}

/** @type {(from: Reader, widths: number, count: number, first: number, end: number) => Int32Array} */
function readColumns(from, widths, count, first, end) {
  if (values.length < 6 * count) values = new Int32Array(12 * count);
  for (let column = first; column < end; column++) {
    const width = (widths >> (2 * (column - first))) & 3;
    if (width === 0) values.fill(0, column * count, (column + 1) * count);
    else unpack(from, 1 << width, column * count, count);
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
