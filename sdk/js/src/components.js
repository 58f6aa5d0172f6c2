// A list of components, which are decoded when they are first read, and the changes that turn one list into the next.

import { Malformed } from './errors.js';
import { decode } from './msgpack.js';
import { NO_BYTES, Reader, areEqual, joined } from './wire.js';

/** @typedef {{name: string, bytes: Uint8Array, value?: unknown}} Entry */

const [MORE, LONG] = [1, 2];
const [REMOVE, INSERT, SPLICE] = [0, 1, 2];

/**
 * @param {Uint8Array} packed
 * @returns {Entry[]}
 */
function unpack(packed) {
  const entries = [];
  // A copy, so that the whole frame is not kept for it.
  for (const from = new Reader(packed.slice()); from.left > 0;) {
    const name = from.text();
    // Its version and any bounds are for the servers.
    if (from.unsigned() % 2) {
      from.unsigned();
      from.skip(4);
      from.unsigned();
    }
    entries.push({ name, bytes: from.bytes() });
  }
  return entries;
}

/** One change being applied, in one pass over the old list. */
class Merge {
  /** @type {Entry[]} */
  entries = [];
  #old;
  #next = 0;
  /** @type {{name: string, rest: Reader, pieces: Uint8Array[]} | undefined} The value that is being edited. */
  #open;

  /** @param {Entry[]} old */
  constructor(old) {
    this.#old = old;
  }

  /** @param {number} index */
  advanceTo(index) {
    const open = this.#open;
    if (open) this.entries.push({ name: open.name, bytes: joined([...open.pieces, open.rest.rest()]) });
    this.#open = undefined;
    if (index < this.#next) throw new Malformed('a change has its edits out of order');
    while (this.#next < index) this.entries.push(this.#old[this.#next++]);
    return this;
  }

  takeNext() {
    if (this.#next >= this.#old.length) throw new Malformed('a change names a component that is not there');
    return this.#old[this.#next++];
  }

  /**
   * @param {number} index
   * @param {number} kept
   * @param {number} removed
   * @param {Uint8Array} inserted
   */
  splice(index, kept, removed, inserted) {
    if (!this.#open || index + 1 !== this.#next) {
      const { name, bytes } = this.advanceTo(index).takeNext();
      this.#open = { name, rest: new Reader(bytes), pieces: [] };
    }
    this.#open.pieces.push(this.#open.rest.raw(kept), inserted);
    this.#open.rest.skip(removed);
  }
}

export class Components {
  static NONE = Components.of(NO_BYTES);

  #entries;

  /** @param {Entry[]} entries */
  constructor(entries) {
    this.#entries = entries;
  }

  /** @param {Uint8Array} packed */
  static of(packed) {
    return new Components(unpack(packed));
  }

  /** @param {Reader} from */
  changedBy(from) {
    const [merge, places] = [new Merge(this.#entries), this.#entries.length + 1];
    for (let head = MORE; head & MORE;) {
      head = from.unsigned();
      const [index, kept] = [(head >>> 2) % places, Math.floor((head >>> 2) / places)];
      const code = head & LONG ? from.unsigned() : undefined;
      if (code === undefined) merge.splice(index, kept, 1, from.raw(1));
      else if (code === REMOVE) merge.advanceTo(index).takeNext();
      else if (code === INSERT) merge.advanceTo(index).entries.push(...unpack(from.bytes()));
      else merge.splice(index, kept, code - SPLICE, from.bytes());
    }
    return new Components(merge.advanceTo(places - 1).entries);
  }

  /** @param {Components} other */
  equals(other) {
    /** @type {(one: Entry, at: number) => boolean} */
    const isAlike = (one, at) => {
      const its = other.#entries[at];
      return one === its || (one.name === its.name && areEqual(one.bytes, its.bytes));
    };
    return this.#entries.length === other.#entries.length && this.#entries.every(isAlike);
  }

  get isEmpty() {
    return this.#entries.length === 0;
  }

  names() {
    return this.#entries.map(({ name }) => name);
  }

  /** @param {string} name */
  encoded(name) {
    return this.#entries.find((entry) => entry.name === name)?.bytes;
  }

  /** @param {string} name */
  get(name) {
    const found = this.#entries.find((entry) => entry.name === name);
    return found && (found.value ??= decode(found.bytes));
  }
}
