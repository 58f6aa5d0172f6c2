// Chips that fly from a dug block, and the fire and smoke of a blast.

import { blockColour } from '../../shared/block-colours.js';
import { TILE } from '../land/tiles.js';
import { between, minus, plus, scaled } from '../vectors.js';
import { allOver } from './models.js';

/** @import { Vector } from '../vectors.js' */
/** @import { Boxes } from './boxes.js' */
/** @import { Terrain } from './terrain.js' */
/**
 * @typedef {object} Particle Its whole flight follows from these, so one that nobody watches costs nothing.
 * @property {Vector} from
 * @property {Vector} velocity
 * @property {Vector} tint
 * @property {number} born
 * @property {number} lasts
 * @property {boolean} isFire
 */

/** The oldest give way. */
const PARTICLES_MAX = 600;

/** @returns {Vector} */
const anyWay = () => [Math.random() * 2 - 1, Math.random() * 2 - 1, Math.random() * 2 - 1];

export class Effects {
  /** @type {Particle[]} */
  #particles = [];

  /**
   * @param {Vector} place
   * @param {string} block
   */
  crumble(place, block) {
    const middle = plus(place, [0.5, 0.5, 0.5]);
    this.#emit(14, () => ({
      from: plus(middle, anyWay(), 0.45),
      velocity: plus([0, 2.5, 0], anyWay(), 1.8),
      tint: blockColour(block),
      lasts: 0.6,
      isFire: false,
    }));
  }

  /** @param {Vector} at */
  explode(at) {
    this.#emit(60, () => ({
      from: plus(at, anyWay(), 0.6),
      velocity: plus([0, 4, 0], anyWay(), 11),
      tint: between([330, 290, 130], [300, 110, 30], Math.random()),
      lasts: 0.6 + Math.random(),
      isFire: true,
    }));
  }

  /**
   * @param {number} count
   * @param {() => Omit<Particle, 'born'>} make
   */
  #emit(count, make) {
    const born = performance.now() / 1000;
    const added = Array.from({ length: count }, () => ({ ...make(), born }));
    this.#particles = [...this.#particles, ...added].slice(-PARTICLES_MAX);
  }

  /**
   * @param {Boxes} boxes
   * @param {Terrain} terrain
   * @param {Vector} eyes
   * @param {number} seconds
   */
  addTo(boxes, terrain, eyes, seconds) {
    this.#particles = this.#particles.filter(({ born, lasts }) => seconds - born < lasts);
    for (const { from, velocity, tint, born, lasts, isFire } of this.#particles) {
      const age = Math.max(seconds - born, 0);
      const spent = age / lasts;
      const place = isFire
        ? plus(plus(from, velocity, (1 - Math.exp(-4 * age)) / 4), [0, age, 0])
        : plus(plus(from, velocity, age), [0, -9 * age * age, 0]);
      boxes.add(
        { offset: minus(place, eyes), yaw: velocity[0], light: isFire ? [1, 1 - spent] : terrain.lightAt(place) },
        { size: scaled([1, 1, 1], (isFire ? 1.1 : 0.14) * (1 - spent ** 2)), tiles: allOver(TILE.plain) },
        isFire ? between(tint, [110, 108, 106], Math.min(1, spent * 2)) : tint,
        velocity[2] + age,
      );
    }
  }
}
