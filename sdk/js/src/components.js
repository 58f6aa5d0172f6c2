// A packed list of components, decoded when they are first read.

import { decode } from './msgpack.js';
import { NO_BYTES, Reader } from './wire.js';

export class Components {
  static NONE = new Components(NO_BYTES);

  /** @type {Map<string, {bytes: Uint8Array, value?: unknown}>} */
  #byName = new Map();

  /** @param {Uint8Array} packed It is kept. */
  constructor(packed) {
    for (const from = new Reader(packed); from.left > 0;) {
      const name = from.text();
      // Its version, which is always that of the game's present build.
      from.unsigned();
      this.#byName.set(name, { bytes: from.bytes() });
    }
  }

  names() {
    return this.#byName.keys();
  }

  /** @param {string} name */
  encoded(name) {
    return this.#byName.get(name)?.bytes;
  }

  /** @param {string} name */
  get(name) {
    const found = this.#byName.get(name);
    return found && (found.value ??= decode(found.bytes));
  }
}
