// One entity, as a program sees it.

import { EXACT } from './track.js';

/** @import { Extent } from './extent.js' */
/** @import { Vector } from './geometry.js' */
/** @import { Game } from './game.js' */
/** @import { Track } from './track.js' */
/** @import { Id } from './wire.js' */

/**
 * It is kept current while it is in view, and then stays as it was last seen.
 * @template {Game} [G=Game]
 */
export class Entity {
  #track;

  /** @param {Track} track */
  constructor(track) {
    this.#track = track;
  }

  /** It stays the same wherever the entity goes. */
  get id() {
    return this.#track.id;
  }

  /** `player` for an avatar, or what the game spawned it as. */
  get kind() {
    return this.#track.kind;
  }

  /** Its player's name, or empty. */
  get name() {
    return this.#track.name;
  }

  /** What to call it on screen: the display name in its player's token, or else its name. It need not be unique. */
  get displayName() {
    return /** @type {string | undefined} */ (this.#track.parts[EXACT].get('pvw.display_name')) ?? this.name;
  }

  /** The latest that the server has told, to within 1/64 m. `Client.drawn` says where to draw it. */
  get position() {
    return this.#track.positionAt(Infinity);
  }

  /** The latest that the server has told, to within a third of a degree. */
  get orientation() {
    return this.#track.orientationAt(Infinity);
  }

  /** The space that it takes up. */
  get extent() {
    return /** @type {Extent} */ (this.#track.parts[EXACT].get('pvw.extent') ?? 'point');
  }

  /** What it is attached to, and where on that. */
  get mount() {
    return /** @type {{parent: Id, offset: Vector} | undefined} */ (this.#track.parts[EXACT].get('pvw.mount'));
  }

  /**
   * One of its components that this client may see. Do not change the value.
   * @template {keyof G['components'] & string} N
   * @param {N} name
   * @returns {G['components'][N] | undefined}
   */
  get(name) {
    return /** @type {G['components'][N] | undefined} */ (this.#track.listWith(name).get(name));
  }

  /**
   * All of them, by name.
   * @returns {Partial<G['components']>}
   */
  components() {
    const names = this.#track.parts.flatMap((part) => part.names());
    return /** @type {Partial<G['components']>} */ (Object.fromEntries(names.map((name) => [name, this.get(name)])));
  }
}
