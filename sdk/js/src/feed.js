// Decodes the batches of one patch.

import { readBitmap, readColumns } from './columns.js';
import { Malformed } from './errors.js';
import { PATCH_METRES, QUANTA_PER_METRE } from './wire.js';

/** @import { Track } from './track.js' */
/** @import { View } from './view.js' */
/** @import { Id, Reader } from './wire.js' */

/** @typedef {{id: Id, x: number, y: number, z: number, turn: number}} Placing In quanta. */

const [SNAPSHOT, CLOSE, RETIER, EVENTS, SOME_MOVE, ALL_MOVE, TURNS] = [1, 2, 4, 8, 16, 32, 64];
const [ENTER, CROSS, CHANGE, LEAVE] = [0, 1, 2, 3];
const QUANTA_PER_PATCH = PATCH_METRES * QUANTA_PER_METRE;

/**
 * @param {Reader} from
 * @param {readonly number[]} patch
 * @returns {Placing}
 */
export function readPlacing(from, patch) {
  return {
    id: from.id(),
    x: patch[0] * QUANTA_PER_PATCH + from.signed(),
    y: from.signed(),
    z: patch[1] * QUANTA_PER_PATCH + from.signed(),
    turn: from.unsigned(),
  };
}

/** One feed's hold on an entity. It may enter a new patch before it leaves the old, so only the latest hold counts. */
class Slot {
  stepX = 0;
  stepY = 0;
  stepZ = 0;

  /**
   * @param {Track} track
   * @param {Placing} placing
   */
  constructor(track, { x, y, z }) {
    this.track = track;
    this.x = x;
    this.y = y;
    this.z = z;
    track.holder = this;
    track.holds++;
  }
}

export class Feed {
  /** @type {Slot[]} */
  #slots = [];
  #staleness = 0;
  #view;
  #patch;

  /**
   * @param {View<any>} view
   * @param {readonly number[]} patch
   */
  constructor(view, patch) {
    this.#view = view;
    this.#patch = patch;
  }

  get isEmpty() {
    return this.#slots.length === 0;
  }

  close() {
    this.#slots.splice(0).forEach((slot) => this.#view.release(slot.track));
  }

  /** @param {Reader} from */
  read(from) {
    const flags = from.byte();
    if (flags & (SNAPSHOT | CLOSE)) this.close();
    if (flags & SNAPSHOT) {
      this.#staleness = from.tier().stalenessTicks;
      for (let count = from.unsigned(); count > 0; count--) this.#enter(from, true);
      this.#readBases(from);
    }
    if (flags & RETIER) {
      const next = from.tier().stalenessTicks;
      this.#shiftBases(from);
      // What comes now was held back under the last tier.
      this.#slots.forEach((slot) => this.#show(slot));
      this.#staleness = next;
      this.#readBases(from);
    }
    if (flags & EVENTS) for (let count = from.unsigned(); count > 0; count--) this.#readEvent(from);
    if (flags & (SOME_MOVE | ALL_MOVE)) this.#readMoves(from, flags & ALL_MOVE ? null : this.#readMarked(from));
    if (flags & TURNS) {
      for (const index of this.#readMarked(from)) {
        const slot = this.#slots[index];
        const turn = (from.byte() | (from.byte() << 8) | (from.byte() << 16) | (from.byte() << 24)) >>> 0;
        if (slot.track.holder === slot) slot.track.turnTo(this.#view.tick, turn);
      }
    }
  }

  /** @param {Reader} from */
  #readMarked(from) {
    return readBitmap(from, this.#slots.length);
  }

  /** @param {Slot} slot */
  #show(slot) {
    if (slot.track.holder === slot) slot.track.glideTo(this.#view.tick, slot.x, slot.y, slot.z, this.#staleness);
  }

  /**
   * @param {Reader} from
   * @param {boolean} hasAppearance
   */
  #enter(from, hasAppearance) {
    const placing = readPlacing(from, this.#patch);
    const track = hasAppearance ? this.#view.learn(placing, from.bytes()) : this.#view.tracks.get(placing.id);
    if (!track) throw new Malformed('an unknown entity crosses');
    track.place(this.#view.tick, placing, track.pace);
    this.#slots.push(new Slot(track, placing));
  }

  /** @param {Reader} from */
  #shiftBases(from) {
    const count = this.#slots.length;
    const by = readColumns(from, count);
    this.#slots.forEach((slot, at) => {
      slot.x += by[at];
      slot.y += by[count + at];
      slot.z += by[2 * count + at];
    });
  }

  /** @param {Reader} from */
  #readBases(from) {
    this.#shiftBases(from);
    const count = this.#slots.length;
    const steps = readColumns(from, count);
    this.#slots.forEach((slot, at) => {
      slot.stepX = steps[at];
      slot.stepY = steps[count + at];
      slot.stepZ = steps[2 * count + at];
    });
  }

  /** @param {Reader} from */
  #readEvent(from) {
    const head = from.unsigned();
    const [kind, index] = [head % 8, Math.floor(head / 8)];
    if (kind === ENTER || kind === CROSS) return this.#enter(from, kind === ENTER);
    const slot = this.#slots[index];
    if (!slot) throw new Malformed('an event names an empty slot');
    if (kind === CHANGE) {
      const appearance = from.bytes();
      if (slot.track.holder === slot) this.#view.restyle(slot.track, appearance);
    } else if (kind === LEAVE) {
      this.#slots[index] = this.#slots[this.#slots.length - 1];
      this.#slots.pop();
      this.#view.release(slot.track);
    } else {
      throw new Malformed('an event is of no known kind');
    }
  }

  /**
   * @param {Reader} from
   * @param {Int32Array | null} marked
   */
  #readMoves(from, marked) {
    const count = (marked ?? this.#slots).length;
    const by = readColumns(from, count);
    for (let at = 0; at < count; at++) {
      const slot = this.#slots[marked ? marked[at] : at];
      slot.x += slot.stepX = (slot.stepX + by[at]) | 0;
      slot.y += slot.stepY = (slot.stepY + by[count + at]) | 0;
      slot.z += slot.stepZ = (slot.stepZ + by[2 * count + at]) | 0;
      this.#show(slot);
    }
  }
}
