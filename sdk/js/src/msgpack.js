// The game's own values, in MessagePack as serde writes and reads them.

import { Malformed } from './errors.js';
import { Reader, Writer, narrowed } from './wire.js';

/** The same as the server's. */
const NESTING_MAX = 64;
const encoder = new TextEncoder();

/**
 * A map is an object if all its keys are text, and else a `Map`. A whole number is a bigint only beyond 2⁵³.
 * @param {Uint8Array} bytes
 * @returns {unknown}
 */
export function decode(bytes) {
  return read(new Reader(bytes), 0);
}

/**
 * @param {Reader} from
 * @param {number} depth
 * @returns {unknown}
 */
function read(from, depth) {
  if (depth > NESTING_MAX) throw new Malformed('a value is nested too deeply');
  const tag = from.byte();
  const next = () => read(from, depth + 1);
  /** @param {number} width Its power of two, in bytes. */
  const count = (width) => from.raw(1 << width).reduce((sum, byte) => sum * 256 + byte, 0);
  /** @param {number} size */
  const map = (size) => {
    const pairs = from.list(size, () => /** @type {const} */ ([next(), next()]));
    return pairs.every(([key]) => typeof key === 'string') ? Object.fromEntries(pairs) : new Map(pairs);
  };
  if (tag < 0x80) return tag;
  if (tag < 0x90) return map(tag - 0x80);
  if (tag < 0xa0) return from.list(tag - 0x90, next);
  if (tag < 0xc0) return from.text(tag - 0xa0);
  if (tag >= 0xe0) return tag - 256;
  if (tag === 0xc0) return null;
  if (tag === 0xc2 || tag === 0xc3) return tag === 0xc3;
  if (tag >= 0xc4 && tag <= 0xc6) return from.raw(count(tag - 0xc4)).slice();
  if (tag === 0xca) return from.fixed(4).getFloat32(0);
  if (tag === 0xcb) return from.fixed(8).getFloat64(0);
  if (tag >= 0xcc && tag <= 0xce) return count(tag - 0xcc);
  if (tag === 0xcf) return narrowed(from.fixed(8).getBigUint64(0));
  if (tag === 0xd0) return from.fixed(1).getInt8(0);
  if (tag === 0xd1) return from.fixed(2).getInt16(0);
  if (tag === 0xd2) return from.fixed(4).getInt32(0);
  if (tag === 0xd3) return narrowed(from.fixed(8).getBigInt64(0));
  if (tag >= 0xd9 && tag <= 0xdb) return from.text(count(tag - 0xd9));
  if (tag === 0xdc || tag === 0xdd) return from.list(count(tag - 0xdb), next);
  if (tag === 0xde || tag === 0xdf) return map(count(tag - 0xdd));
  throw new Malformed(`a value has the unknown tag ${tag}`);
}

/**
 * @param {string} what Names the value in errors.
 * @param {unknown} value
 * @param {number} bytesMax
 */
export function encode(what, value, bytesMax) {
  const out = new Writer();
  write(out, value, 0);
  const bytes = out.finish();
  if (bytes.length > bytesMax)
    throw new RangeError(`${what} takes ${bytes.length} bytes, and the limit is ${bytesMax}`);
  return bytes;
}

/**
 * @param {Writer} out
 * @param {number} size
 * @param {{short: number, shortMax: number, wide: number}} tags That of 32 bits follows `wide`, which is of 16.
 */
function writeSize(out, size, { short, shortMax, wide }) {
  if (size <= shortMax) out.byte(short + size);
  else if (size < 2 ** 16) out.byte(wide).fixed(2).setUint16(0, size);
  else
    out
      .byte(wide + 1)
      .fixed(4)
      .setUint32(0, size);
}

/**
 * @param {Writer} out
 * @param {number | bigint} value
 */
function writeWhole(out, value) {
  if (value >= -32 && value < 128) out.byte(Number(value));
  else if (value >= -(2 ** 15) && value < 2 ** 15) out.byte(0xd1).fixed(2).setInt16(0, Number(value));
  else if (value >= -(2 ** 31) && value < 2 ** 31) out.byte(0xd2).fixed(4).setInt32(0, Number(value));
  else if (value >= 0 && value < 2 ** 64) out.byte(0xcf).fixed(8).setBigUint64(0, BigInt(value));
  else if (value < 0 && value >= -(2 ** 63)) out.byte(0xd3).fixed(8).setBigInt64(0, BigInt(value));
  else throw new RangeError(`${value} does not fit in 64 bits`);
}

/**
 * @param {Writer} out
 * @param {unknown} value
 * @param {number} depth
 */
function write(out, value, depth) {
  if (depth > NESTING_MAX) throw new RangeError(`a value is nested over ${NESTING_MAX} deep, or contains itself`);
  /** @param {unknown} item */
  const next = (item) => write(out, item, depth + 1);
  if (value === null || value === undefined) {
    out.byte(0xc0);
  } else if (typeof value === 'boolean') {
    out.byte(value ? 0xc3 : 0xc2);
  } else if (typeof value === 'bigint' || (typeof value === 'number' && Number.isSafeInteger(value))) {
    writeWhole(out, value);
  } else if (typeof value === 'number') {
    out.byte(0xcb).fixed(8).setFloat64(0, value);
  } else if (typeof value === 'string') {
    const bytes = encoder.encode(value);
    writeSize(out, bytes.length, { short: 0xa0, shortMax: 31, wide: 0xda });
    out.raw(bytes);
  } else if (value instanceof Uint8Array) {
    writeSize(out, value.length, { short: 0, shortMax: -1, wide: 0xc5 });
    out.raw(value);
  } else if (value instanceof Map || Object.prototype.toString.call(value) === '[object Object]') {
    const pairs = value instanceof Map ? [...value] : Object.entries(value).filter(([, item]) => item !== undefined);
    writeSize(out, pairs.length, { short: 0x80, shortMax: 15, wide: 0xde });
    pairs.forEach((pair) => pair.forEach(next));
  } else if (typeof value === 'object' && Symbol.iterator in value) {
    const items = [.../** @type {Iterable<unknown>} */ (value)];
    writeSize(out, items.length, { short: 0x90, shortMax: 15, wide: 0xdc });
    items.forEach(next);
  } else {
    throw new TypeError(`${Object.prototype.toString.call(value)} cannot be sent; use plain objects, arrays and Maps`);
  }
}
