// What the view keeps of one entity, and where to draw it between updates.

import { Components } from './components.js';
import { turnedBetween, unpackTurn } from './geometry.js';
import { NO_BYTES, QUANTA_PER_METRE, Reader, areEqual } from './wire.js';

/** @import { Placing } from './feed.js' */
/** @import { Quaternion, Vector } from './geometry.js' */

/** A move of more than this in a tick is shown as a jump. */
const GLIDE_QUANTA_MAX = 8 * QUANTA_PER_METRE;
/** However seldom an entity is sent, it is drawn in its new place within this many ticks. */
const GLIDE_TICKS_MAX = 40;

/** Places are in quanta. A moment is a tick, and may lie between two. */
export class Track {
  kind = '';
  name = '';
  shown = Components.NONE;
  /** Those that others may not see. */
  secret = Components.NONE;
  /** @type {object | null} The feed's slot that is believed. */
  holder = null;
  holds = 0;
  isPinned = false;
  /** How many ticks its present glide takes. */
  pace = 0;
  /** @type {Uint8Array} */
  #appearance = NO_BYTES;
  /** How many ticks before the glide began it had really been where that starts. */
  #behind = 0;
  #turnedAt = 0;

  /**
   * @param {number} tick
   * @param {Placing} placing
   */
  constructor(tick, { id, x, y, z, turn }) {
    this.id = id;
    this.movedAt = tick;
    this.x = this.fromX = x;
    this.y = this.fromY = y;
    this.z = this.fromZ = z;
    this.turn = this.lastTurn = turn;
  }

  /**
   * @param {Uint8Array} appearance
   * @returns {boolean} Whether that is news.
   */
  restyle(appearance) {
    if (areEqual(appearance, this.#appearance)) return false;
    // A copy, so that the whole frame is not kept for it.
    const from = new Reader((this.#appearance = appearance.slice()));
    [this.kind, this.name, this.shown] = [from.text(), from.text(), new Components(from.rest())];
    return true;
  }

  /**
   * @param {number} tick
   * @param {Placing} placing
   * @param {number} staleness
   */
  place(tick, { x, y, z, turn }, staleness) {
    this.glideTo(tick, x, y, z, staleness);
    this.turnTo(tick, turn);
  }

  /**
   * @param {number} tick
   * @param {number} turn
   */
  turnTo(tick, turn) {
    if (turn === this.turn) return;
    this.lastTurn = this.turn;
    this.turn = turn;
    this.#turnedAt = tick;
  }

  /**
   * @param {number} tick
   * @param {number} x
   * @param {number} y
   * @param {number} z
   * @param {number} staleness For how many ticks its feed may hold a move back.
   */
  glideTo(tick, x, y, z, staleness) {
    if (x === this.x && y === this.y && z === this.z) return;
    const ticks = Math.max(1, Math.min(tick - this.movedAt, staleness, GLIDE_TICKS_MAX));
    const share = this.#share(tick);
    // One that had come to rest stayed there until about as long ago as its feed may hold it back.
    this.#behind = share < 1 ? this.lagAt(tick, tick) : ticks;
    this.fromX += (this.x - this.fromX) * share;
    this.fromY += (this.y - this.fromY) * share;
    this.fromZ += (this.z - this.fromZ) * share;
    const way = (x - this.fromX) ** 2 + (y - this.fromY) ** 2 + (z - this.fromZ) ** 2;
    this.pace = way > (GLIDE_QUANTA_MAX * ticks) ** 2 ? 0 : ticks;
    this.movedAt = tick;
    this.x = x;
    this.y = y;
    this.z = z;
  }

  /** @param {number} moment */
  #share(moment) {
    return this.pace === 0 ? 1 : Math.max(0, Math.min((moment - this.movedAt) / this.pace, 1));
  }

  /**
   * How many ticks before `tick` it really was where it is drawn at `moment`.
   * @param {number} tick
   * @param {number} moment
   */
  lagAt(tick, moment) {
    return Math.max(0, tick - this.movedAt) + this.#behind * (1 - this.#share(moment));
  }

  /**
   * @param {number} moment
   * @returns {Vector} In metres.
   */
  positionAt(moment) {
    const left = 1 - this.#share(moment);
    return [
      (this.x + (this.fromX - this.x) * left) / QUANTA_PER_METRE,
      (this.y + (this.fromY - this.y) * left) / QUANTA_PER_METRE,
      (this.z + (this.fromZ - this.z) * left) / QUANTA_PER_METRE,
    ];
  }

  /**
   * @param {number} moment
   * @returns {Quaternion}
   */
  orientationAt(moment) {
    const [latest, share] = [unpackTurn(this.turn), Math.max(0, moment - this.#turnedAt)];
    return share < 1 ? turnedBetween(unpackTurn(this.lastTurn), latest, share) : latest;
  }
}
