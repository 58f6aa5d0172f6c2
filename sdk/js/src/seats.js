// Reads the asides: what this client alone is told of entities, each under a small number that both ends remember.

import { Components } from './components.js';
import { Malformed } from './errors.js';
import { readLooks, readPlacing, readPose } from './feed.js';
import { turnedBy } from './geometry.js';
import { EXACT, GROUP, OWNER, noParts } from './track.js';

/** @import { Placing } from './feed.js' */
/** @import { View } from './view.js' */
/** @import { Reader } from './wire.js' */

const [TAKE, PLACE, STEP, STEP_AND_TURN, PIN, RELEASE, CHANGE] = [0, 1, 2, 3, 4, 5, 6];

class Seat {
  /** @type {Placing} */
  placing = { id: 0, x: 0, y: 0, z: 0, turn: 0 };
  parts = noParts();
  isPinned = false;
}

export class Seats {
  /** @type {Seat[]} */
  #seats = [];
  #view;

  /** @param {View<any>} view */
  constructor(view) {
    this.#view = view;
  }

  clear() {
    this.#seats.splice(0).forEach((seat) => this.#release(seat));
  }

  /** @param {Reader} from */
  read(from) {
    const [view, head] = [this.#view, from.unsigned()];
    const [number, kind] = [head >>> 3, head & 7];
    if (number > this.#seats.length) throw new Malformed('an aside skips a seat');
    let seat = (this.#seats[number] ??= new Seat());
    if (kind === TAKE || kind === PIN || kind === RELEASE) {
      this.#release(seat);
      seat = this.#seats[number] = new Seat();
    }
    const { id, x, y, z, turn } = seat.placing;
    if (kind === TAKE) {
      seat.placing.id = from.id();
    } else if (kind === PLACE) {
      view.place((seat.placing = readPose(from, view.centre, id)));
    } else if (kind === STEP || kind === STEP_AND_TURN) {
      seat.placing = { id, x: x + from.signed(), y: y + from.signed(), z: z + from.signed(), turn };
      if (kind === STEP_AND_TURN) seat.placing.turn = turnedBy(turn, from.signed(), from.signed(), from.signed());
      view.place(seat.placing);
    } else if (kind === PIN) {
      seat.placing = readPlacing(from, view.centre);
      const looks = readLooks(from);
      [seat.parts[EXACT], seat.isPinned] = [looks.exact, true];
      view.pin(seat.placing, looks);
    } else if (kind === CHANGE) {
      const part = from.byte();
      if (part > OWNER) throw new Malformed('a part is of no known kind');
      view.change(id, part, (seat.parts[part] = seat.parts[part].changedBy(from)));
    } else if (kind !== RELEASE) {
      throw new Malformed('an aside is of no known kind');
    }
  }

  /** @param {Seat} seat */
  #release({ placing: { id }, parts, isPinned }) {
    for (const part of [GROUP, OWNER]) if (!parts[part].isEmpty) this.#view.change(id, part, Components.NONE);
    if (isPinned) this.#view.unpin(id);
  }
}
