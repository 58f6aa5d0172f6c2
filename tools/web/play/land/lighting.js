// Floods a region with light from the sky and from blocks that glow, each from 0 to 15.

import { LAYER, SIDE } from './region.js';

/** @import { Region } from './region.js' */

export const FULL = 15;
const STEPS = [-1, 1, -SIDE, SIDE, -LAYER, LAYER];

/** @param {Region} region */
export function lightUp({ kinds, looks }) {
  const opaque = Uint8Array.from(looks, (look) => Number(look.isOpaque));
  const glows = Uint8Array.from(looks, (look) => look.glow);
  const [sky, glow, shut] = [0, 1, 2].map(() => new Uint8Array(kinds.length));
  const [skySources, glowSources] = [0, 1].map(() =>
    Array.from({ length: FULL + 1 }, () => /** @type {number[]} */ ([])),
  );

  for (let at = 0; at < kinds.length; at++) {
    shut[at] = opaque[kinds[at]];
    if (glows[kinds[at]]) glowSources[(glow[at] = glows[kinds[at]])].push(at);
  }
  // Light must not run off the end of one row into the next.
  for (let row = 0; row < kinds.length; row += SIDE) {
    if (row % LAYER === 0 || row % LAYER === LAYER - SIDE) shut.fill(1, row, row + SIDE);
    shut[row] = shut[row + SIDE - 1] = 1;
  }

  for (let top = kinds.length - LAYER; top < kinds.length; top++) {
    for (let at = top, level = FULL; !shut[at] && level > 0; at -= LAYER) {
      sky[at] = level -= looks[kinds[at]].dims;
    }
  }
  const isDarker = (/** @type {number} */ at, /** @type {number} */ level) => sky[at] < level && !shut[at];
  for (let at = LAYER; at < kinds.length; at++) {
    const next = sky[at] - 1;
    if (next <= 0) continue;
    if (isDarker(at - 1, next) || isDarker(at + 1, next) || isDarker(at - SIDE, next) || isDarker(at + SIDE, next)) {
      skySources[sky[at]].push(at);
    }
  }

  spread(sky, skySources, shut);
  spread(glow, glowSources, shut);
  return { sky, glow };
}

/**
 * The brightest go first, so each block is settled once.
 * @param {Uint8Array} light
 * @param {number[][]} sources By level.
 * @param {Uint8Array} shut
 */
function spread(light, sources, shut) {
  for (let level = FULL; level > 1; level--) {
    for (const from of sources[level]) {
      for (const step of STEPS) {
        const to = from + step;
        if (shut[to] === 0 && light[to] < level - 1) {
          light[to] = level - 1;
          sources[level - 1].push(to);
        }
      }
    }
  }
}
