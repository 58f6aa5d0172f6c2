// The shapes of people, sheep and things, as boxes.

import { lookOf } from '../land/looks.js';
import { TILE } from '../land/tiles.js';
import { between, noise, scaled } from '../vectors.js';

/** @import { Vector } from '../vectors.js' */
/** @import { Box, Boxes, Stance } from './boxes.js' */
/** @typedef {{skin: Vector, shirt: Vector, trousers: Vector}} Outfit */

/** @type {(tile: number) => Vector} */
export const allOver = (tile) => [tile, tile, tile];
const [PLAIN, CLOTH] = [TILE.plain, TILE.grainy].map(allOver);

/** @type {Box} */
const HEAD = { size: [0.46, 0.46, 0.46], joint: [0, 1.36, 0], reach: 0.23, tiles: [TILE.face, TILE.hair, TILE.crown] };
/** @type {Box} */
const TRUNK = { size: [0.5, 0.66, 0.27], joint: [0, 1.03, 0], tiles: CLOTH };
/** @type {Box} */
const FAR_BODY = { size: [0.62, 1.36, 0.36], reach: 0.68, tiles: PLAIN };
/** @type {Box[][]} */
const LIMBS = [-1, 1].map((side) => [
  { size: [0.23, 0.72, 0.24], joint: [side * 0.125, 0.72, 0], reach: -0.36, tiles: CLOTH },
  { size: [0.19, 0.66, 0.2], joint: [side * 0.35, 1.28, 0], reach: -0.26, tiles: PLAIN },
]);

/** @type {Box} */
const FLEECE = { size: [0.72, 0.6, 1.05], joint: [0, 0.72, 0], tiles: CLOTH };
/** @type {Box} */
const MUZZLE = { size: [0.38, 0.38, 0.4], joint: [0, 0.98, -0.64], tiles: [TILE.muzzle, TILE.plain, TILE.plain] };
/** @type {Box[]} */
const HOOVES = [0, 1, 3, 2].map((bits) => ({
  size: [0.18, 0.5, 0.18],
  joint: [bits & 1 ? 0.2 : -0.2, 0.5, bits & 2 ? 0.34 : -0.34],
  reach: -0.25,
  tiles: PLAIN,
}));

/** @type {Vector[]} */
const [STICK, FLAME] = [
  [150, 116, 70],
  [420, 320, 120],
];

/**
 * A bright colour.
 * @param {number} hue From 0 to 1.
 * @returns {Vector}
 */
export function colourOf(hue) {
  const wave = (/** @type {number} */ shift) => 150 + 100 * Math.cos(2 * Math.PI * (hue - shift));
  return [wave(0), wave(1 / 3), wave(2 / 3)];
}

/**
 * The same name always has the same.
 * @param {string} name
 * @returns {Outfit}
 */
export function outfitOf(name) {
  const letters = Array.from(name, (letter) => letter.codePointAt(0) ?? 0);
  return {
    skin: between([250, 212, 178], [140, 94, 62], noise(1, ...letters)),
    shirt: colourOf(noise(2, ...letters)),
    trousers: between([48, 60, 104], [78, 70, 66], noise(3, ...letters)),
  };
}

/**
 * @param {Boxes} boxes
 * @param {Stance} stance
 * @param {Outfit} outfit
 * @param {{swing: number, nod: number, arms: number[]}} pose Angles: of the legs, the head, and each arm from hanging.
 */
export function addPerson(boxes, stance, { skin, shirt, trousers }, { swing, nod, arms }) {
  boxes.add(stance, HEAD, skin, nod);
  boxes.add(stance, TRUNK, shirt);
  LIMBS.forEach(([leg, arm], side) => {
    boxes.add(stance, leg, trousers, side ? swing : -swing);
    boxes.add(stance, arm, skin, arms[side] + (side ? -swing : swing));
  });
}

/**
 * @param {Boxes} boxes
 * @param {Stance} stance
 * @param {Outfit} outfit
 */
export function addFarPerson(boxes, stance, { skin, shirt }) {
  boxes.add(stance, HEAD, skin);
  boxes.add(stance, FAR_BODY, shirt);
}

/**
 * @param {Boxes} boxes
 * @param {Stance} stance
 * @param {Outfit} outfit
 * @param {number} swing
 */
export function addAnimal(boxes, stance, { skin, shirt }, swing) {
  boxes.add(stance, FLEECE, shirt);
  boxes.add(stance, MUZZLE, skin);
  HOOVES.forEach((leg, index) => boxes.add(stance, leg, skin, index % 2 ? swing : -swing));
}

/**
 * A block or an item, standing on the stance's place.
 * @param {Boxes} boxes
 * @param {Stance} stance
 * @param {string} item
 * @param {number} side In metres.
 * @param {number} [pitch]
 */
export function addItem(boxes, stance, item, side, pitch = 0) {
  if (item === 'torch') {
    boxes.add(stance, { size: scaled([0.13, 0.7, 0.13], side), reach: 0.35 * side, tiles: CLOTH }, STICK, pitch);
    boxes.add(stance, { size: scaled([0.16, 0.18, 0.16], side), reach: 0.79 * side, tiles: PLAIN }, FLAME, pitch);
    return;
  }
  const { shape, parts } = lookOf(item);
  const [{ min, max, coats }] = parts;
  const [width, height] = [0, 1].map((axis) => (side * (max[axis] - min[axis])) / 16);
  const tiles = allOver(coats[0].tile);
  if (item === 'tnt') tiles[2] = TILE.fuses;
  /** @type {Box} */
  const box = { size: [width, height, shape === 'cross' ? side / 100 : width], reach: height / 2, tiles };
  boxes.add(stance, box, coats[0].tint, pitch);
}
