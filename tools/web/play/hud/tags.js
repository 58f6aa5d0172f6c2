// Names over the nearest players, and counts over far crowds.

import { byId, el } from '../../shared/dom.js';
import { lookOf } from '../land/looks.js';
import { castAtBlocks } from '../player/rays.js';
import { between, distance, minus, plus, scaled } from '../vectors.js';
import { countText, setText } from './text.js';

/** @import { Camera } from '../draw/camera.js' */
/** @import { Figure } from '../draw/figures.js' */
/** @import { Blocks } from '../land/blocks.js' */
/** @import { Vector } from '../vectors.js' */
/** @import { Cluster } from '../visit.js' */

const [NAMES_MAX, NAME_METRES_MAX] = [32, 48];
/** Clusters this near each other are one crowd. Only the nearest crowds of a fair size get a tag. */
const [CROWD_METRES, CROWD_MIN, CROWDS_MAX] = [96, 10, 6];
/** A tag is left out where it would cover a nearer one. Its width is guessed, since measuring costs a layout. */
const [LETTER_PIXELS, LINE_PIXELS] = [7, 18];

export class Tags {
  #tags = Array.from({ length: NAMES_MAX + CROWDS_MAX }, () => el('span', { hidden: true }));
  /** @type {{centre: Vector, count: number}[]} */
  #crowds = [];

  constructor() {
    byId('tags', HTMLElement).append(...this.#tags);
  }

  /** @param {Cluster[]} clusters The nearest first. */
  gather(clusters) {
    /** @type {{centre: Vector, count: number}[]} */
    const crowds = [];
    for (const { centre, count } of clusters) {
      const crowd = crowds.find((other) => distance(other.centre, centre) < CROWD_METRES);
      if (crowd) crowd.centre = between(crowd.centre, centre, count / (crowd.count += count));
      else if (crowds.length < 8 * CROWDS_MAX) crowds.push({ centre, count });
    }
    this.#crowds = crowds.filter(({ count }) => count >= CROWD_MIN).slice(0, CROWDS_MAX);
  }

  /**
   * @param {Figure[]} figures The nearest first.
   * @param {Camera} camera
   * @param {Blocks} land
   */
  show(figures, camera, land) {
    const players = figures.filter(({ entity, metres }) => entity.kind === 'player' && metres <= NAME_METRES_MAX);
    const names = players
      .slice(0, NAMES_MAX)
      .filter(({ feet }) => !isHidden(land, camera.eyes, plus(feet, [0, 1.7, 0])))
      .map(({ entity, feet }) => ({ kind: 'name', text: entity.displayName, point: plus(feet, [0, 1.95, 0]) }));
    const crowds = this.#crowds.map(({ centre, count }) => {
      const text = `crowd of ${countText(count)}, ${countText(distance(centre, camera.eyes))} m`;
      return { kind: 'crowd', text, point: plus(centre, [0, 5, 0]) };
    });

    /** @type {{x: number, y: number, reach: number}[]} */
    const placed = [];
    for (const { kind, text, point } of [...names, ...crowds]) {
      const spot = camera.project(point);
      if (!spot) continue;
      const [x, y, reach] = [spot[0] * innerWidth, spot[1] * innerHeight, (text.length * LETTER_PIXELS) / 2 + 4];
      if (placed.some((it) => Math.abs(it.x - x) < it.reach + reach && Math.abs(it.y - y) < LINE_PIXELS)) continue;
      const tag = this.#tags[placed.push({ x, y, reach }) - 1];
      setText(tag, text);
      tag.className = kind;
      tag.style.translate = `calc(${x.toFixed(1)}px - 50%) calc(${y.toFixed(1)}px - 100%)`;
    }
    this.#tags.forEach((tag, index) => (tag.hidden = index >= placed.length));
  }
}

/**
 * @param {Blocks} land
 * @param {Vector} eyes
 * @param {Vector} point
 */
function isHidden(land, eyes, point) {
  const metres = distance(point, eyes);
  return Boolean(
    castAtBlocks(land, eyes, scaled(minus(point, eyes), 1 / metres), metres, (block) => lookOf(block).covers),
  );
}
