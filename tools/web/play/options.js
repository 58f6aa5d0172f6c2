// Reads the page's options from its address.

import { clamp } from './vectors.js';

/** @import { Vector } from './vectors.js' */

const NAME_BYTES_MAX = 64;
const COORDINATE_MAX = 1e9;

/**
 * One that makes no sense is left at its default.
 * @param {{search: string, hash: string}} address
 */
export function readOptions({ search, hash }) {
  const query = new URLSearchParams(search);
  /** @type {(key: string, usual: number, least: number, most: number) => number} */
  const number = (key, usual, least, most) => clamp(Math.max(Number(query.get(key)), 0) || usual, least, most);
  const at = query.get('at')?.split(',').map(Number.parseFloat) ?? [];
  const isPlace = at.length === 3 && at.every((part) => Math.abs(part) < COORDINATE_MAX);
  return {
    name: query.get('name')?.trim(),
    // After the #, which a browser sends to no server.
    token: new URLSearchParams(hash.slice(1)).get('token') ?? '',
    at: isPlace ? /** @type {Vector} */ (at) : null,
    space: query.get('space')?.trim() || null,
    /** In chunks. */
    radius: Math.ceil(number('view', 112, 16, 256) / 16),
    framesPerSecond: number('fps', Infinity, 1, Infinity),
  };
}

/** @typedef {ReturnType<typeof readOptions>} Options */

/**
 * Why the server would refuse a name, if it would.
 * @param {string} name
 */
export function faultInName(name) {
  if (name === '') return 'Type a name.';
  if (new TextEncoder().encode(name).length > NAME_BYTES_MAX) return `A name has at most ${NAME_BYTES_MAX} bytes.`;
  return /\p{Cc}/u.test(name) ? 'A name has no control characters.' : undefined;
}
