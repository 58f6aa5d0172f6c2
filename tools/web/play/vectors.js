// Points and directions, in metres: x is east, y is up and z is south.

/** @typedef {[number, number, number]} Vector */

/** @type {(a: Vector, b: Vector, times?: number) => Vector} */
export const plus = (a, b, times = 1) => [a[0] + b[0] * times, a[1] + b[1] * times, a[2] + b[2] * times];

/** @type {(a: Vector, b: Vector) => Vector} */
export const minus = (a, b) => plus(a, b, -1);

/** @type {(a: Vector, times: number) => Vector} */
export const scaled = (a, times) => [a[0] * times, a[1] * times, a[2] * times];

/** @type {(a: Vector, b: Vector, share: number) => Vector} */
export const between = (a, b, share) => plus(a, minus(b, a), share);

/** @type {(a: Vector, b: Vector) => number} */
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** @type {(a: Vector) => number} */
export const length = (a) => Math.sqrt(dot(a, a));

/** @type {(a: Vector, b: Vector) => number} */
export const distance = (a, b) => length(minus(a, b));

/** @type {(a: Vector) => Vector} */
export const floored = (a) => [Math.floor(a[0]), Math.floor(a[1]), Math.floor(a[2])];

/** @type {(value: number, least: number, most: number) => number} */
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/**
 * Right, up and back. With no yaw one faces north; yaw turns left, and pitch looks up.
 * @param {number} yaw
 * @param {number} pitch
 * @returns {[Vector, Vector, Vector]}
 */
export function axes(yaw, pitch) {
  const [sinYaw, cosYaw, sinPitch, cosPitch] = [Math.sin(yaw), Math.cos(yaw), Math.sin(pitch), Math.cos(pitch)];
  return [
    [cosYaw, 0, -sinYaw],
    [sinYaw * sinPitch, cosPitch, cosYaw * sinPitch],
    [sinYaw * cosPitch, -sinPitch, cosYaw * cosPitch],
  ];
}

/**
 * @param {number} yaw
 * @param {number} pitch
 * @returns {[number, number, number, number]}
 */
export function quaternion(yaw, pitch) {
  const [sinYaw, cosYaw] = [Math.sin(yaw / 2), Math.cos(yaw / 2)];
  const [sinPitch, cosPitch] = [Math.sin(pitch / 2), Math.cos(pitch / 2)];
  return [cosYaw * sinPitch, sinYaw * cosPitch, -sinYaw * sinPitch, cosYaw * cosPitch];
}

/** @param {readonly number[]} orientation A quaternion. */
export function anglesOf([x, y, z, w]) {
  return {
    yaw: Math.atan2(2 * (w * y - x * z), 1 - 2 * (y * y + z * z)),
    pitch: Math.asin(clamp(2 * (w * x - y * z), -1, 1)),
  };
}

/**
 * A number from 0 to 1 that looks random, and is the same for the same whole numbers.
 * @param {...number} parts
 */
export function noise(...parts) {
  let hash = 0x51ed270b;
  for (const part of parts) {
    hash = Math.imul(hash ^ part, 0x9e3779b1);
    hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
    hash ^= hash >>> 13;
  }
  return (hash >>> 0) / 2 ** 32;
}
