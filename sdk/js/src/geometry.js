// Vectors and rotations, and the packed form in which rotations travel.

/** @typedef {[number, number, number]} Vector x, y and z in metres, with y up. */
/** @typedef {[number, number, number, number]} Quaternion x, y, z and w. */
/** @typedef {{position: Vector, orientation: Quaternion, velocity: Vector}} Pose */

const METRES_MAX = 1e9;
const TURN_SCALE = 511 * Math.SQRT2;

/** @type {Readonly<Quaternion>} */
export const UNTURNED = [0, 0, 0, 1];

/** @type {(a: Readonly<Vector>, b: Readonly<Vector>) => Vector} */
export const plus = (a, b) => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
/** @type {(a: Readonly<Vector>, b: Readonly<Vector>) => Vector} */
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1], a[2] - b[2]];
/** @type {(a: Readonly<Vector>, factor: number) => Vector} */
export const scaled = (a, factor) => [a[0] * factor, a[1] * factor, a[2] * factor];
/** @type {(a: readonly number[], b: readonly number[]) => number} */
export const dot = (a, b) => a.reduce((sum, part, axis) => sum + part * b[axis], 0);
/** @type {(a: Readonly<Vector>, b: Readonly<Vector>, share: number) => Vector} */
export const between = (a, b, share) => plus(a, scaled(minus(b, a), share));
/** @type {(a: Readonly<Vector>, most: number) => Vector} */
export const shortened = (a, most) => scaled(a, Math.min(1, most / Math.hypot(...a)));
/** @type {(q: Readonly<Quaternion>) => Quaternion} */
export const inverse = ([x, y, z, w]) => [-x, -y, -z, w];

/** @type {(q: readonly number[]) => Quaternion} */
function normalised([x, y, z, w]) {
  const length = Math.hypot(x, y, z, w);
  return [x / length, y / length, z / length, w / length];
}

/** @type {(a: Readonly<Quaternion>, b: Readonly<Quaternion>) => Quaternion} */
export const product = ([x, y, z, w], [i, j, k, r]) => [
  w * i + x * r + y * k - z * j,
  w * j - x * k + y * r + z * i,
  w * k + x * j - y * i + z * r,
  w * r - x * i - y * j - z * k,
];

/** @type {(q: Readonly<Quaternion>, v: Readonly<Vector>) => Vector} */
export function rotated(q, v) {
  const [x, y, z] = product(product(q, [...v, 0]), inverse(q));
  return [x, y, z];
}

/**
 * Part of the shorter way from one rotation to another.
 * @type {(a: Readonly<Quaternion>, b: Readonly<Quaternion>, share: number) => Quaternion}
 */
export function turnedBetween(a, b, share) {
  const toward = dot(a, b) < 0 ? -share : share;
  return normalised(a.map((part, axis) => part * (1 - share) + b[axis] * toward));
}

/** @type {(numbers: unknown, count: number, most: number) => boolean} */
function areWithin(numbers, count, most) {
  return (
    Array.isArray(numbers) &&
    numbers.length === count &&
    numbers.every((part) => typeof part === 'number' && Math.abs(part) <= most)
  );
}

/** @param {unknown} vector */
export const isVector = (vector) => areWithin(vector, 3, METRES_MAX);
/** @param {Readonly<Quaternion>} orientation */
export const isRotation = (orientation) => areWithin(orientation, 4, METRES_MAX) && Math.hypot(...orientation) > 0;

/**
 * @param {string} what
 * @param {Readonly<Vector>} vector
 * @returns {Vector} A copy.
 */
export function checkedVector(what, vector) {
  if (!isVector(vector)) throw new RangeError(`${what} must be [x, y, z], each a number of at most 10⁹, not ${vector}`);
  return [...vector];
}

/** @param {Readonly<Quaternion>} orientation */
export function packTurn(orientation) {
  if (!isRotation(orientation)) throw new RangeError(`an orientation must be a quaternion, not ${orientation}`);
  const [x, y, z, w] = normalised(orientation);
  const parts = [w, x, y, z];
  const largest = parts.reduce((best, part, at) => (Math.abs(part) > Math.abs(parts[best]) ? at : best), 0);
  const scale = Math.sign(parts[largest]) * TURN_SCALE;
  const others = parts.filter((_, at) => at !== largest);
  return others.reduce((bits, part) => (bits << 10) | (Math.round(part * scale) & 0x3ff), largest) >>> 0;
}

/**
 * @param {number} turn
 * @returns {Quaternion}
 */
export function unpackTurn(turn) {
  const parts = [2, 12, 22].map((shift) => ((turn << shift) >> 22) / TURN_SCALE);
  parts.splice(turn >>> 30, 0, Math.sqrt(Math.max(0, 1 - dot(parts, parts))));
  return normalised([parts[1], parts[2], parts[3], parts[0]]);
}

/**
 * A packed rotation after a turn, which is an angle for each axis. 2,048 is all the way round.
 * @type {(turn: number, byX: number, byY: number, byZ: number) => number}
 */
export function turnedBy(turn, byX, byY, byZ) {
  const [largest, a, b, c] = [turn >>> 30, (turn << 2) >> 22, (turn << 12) >> 22, (turn << 22) >> 22];
  const x = (byX + (largest === 0 ? a : largest === 1 ? 1023 - a : b)) & 2047;
  const y = (byY + (largest < 2 ? b : largest === 2 ? 1023 - a : c)) & 2047;
  const z = (byZ + (largest < 3 ? c : 1023 - a)) & 2047;
  if (isLargest(x)) return packed(1, ~x, y, z);
  if (isLargest(y)) return packed(2, ~y, x, z);
  return isLargest(z) ? packed(3, ~z, x, y) : packed(0, x, y, z);
}

/** @param {number} angle */
const isLargest = (angle) => angle >= 512 && angle < 1536;
/** @type {(largest: number, a: number, b: number, c: number) => number} */
const packed = (largest, a, b, c) => ((largest << 30) | ((a & 0x3ff) << 20) | ((b & 0x3ff) << 10) | (c & 0x3ff)) >>> 0;
