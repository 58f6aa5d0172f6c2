// What a client is told, and who listens.

/** @import { Chunk } from './chunk.js' */
/** @import { Entity } from './entity.js' */
/** @import { Game } from './game.js' */
/** @import { Pose } from './geometry.js' */
/** @import { Summary } from './summary.js' */
/** @import { Id } from './wire.js' */

/**
 * Each event, with what its listeners are given.
 * @template {Game} G
 * @typedef {object} EventMap
 * @property {number} queued The proxy is full or busy, and this is the client's place in line, from 1.
 * @property {undefined} joined The avatar is in the world. Inputs and movements can be sent from now on.
 * @property {undefined} ready The view is whole for the first time.
 * @property {number} frame The view is now that of this tick.
 * @property {Entity<G>} spawned It has come into the view.
 * @property {Entity<G>} changed Its components may have changed.
 * @property {Entity<G>} despawned It has left the view, or the world.
 * @property {number} applied The inputs up to this number have been carried out. A crash could still undo that.
 * @property {G['event']} event The game has told it something.
 * @property {undefined} missedEvents Some of what the game told it may be missing, since its link was too slow, it has
 *   resumed, or its proxy was cut off. Ask the game again for whatever only events have said.
 * @property {Id} controls The player moves this entity from now on.
 * @property {Pose} teleported The game has put what the player moves here.
 * @property {Chunk} chunk It has come or changed.
 * @property {Chunk} unloaded It has left the view, or will be sent again.
 * @property {Summary} summary A new one has come.
 * @property {string} thing The watched thing of this name has come or changed.
 * @property {string} entered The view is of this space from now on. The last one's entities and land leave it.
 * @property {string} turnedBack The avatar or the camera could not go where it was bound, for this reason.
 * @property {string} redirected The game has sent the player to the world at this address, and the client is joining that.
 *   `joined` and `ready` follow again.
 * @property {undefined} interrupted The connection was lost. Inputs wait, and movements are dropped.
 * @property {undefined} resumed The visit goes on, with a fresh view. `missedEvents` follows.
 * @property {undefined} undone A crash may have undone movements and uncommitted inputs. The view corrects itself.
 * @property {string} disconnected The visit is over, for this reason. It is the last event.
 */

/**
 * Runs a program's own code. What that throws is reported as uncaught, and leaves the client whole.
 * @param {() => void} callback
 * @returns {boolean} Whether it returned.
 */
export function guarded(callback) {
  try {
    callback();
    return true;
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
    return false;
  }
}

/** @template {Game} G */
export class Events {
  /** @type {Map<string, Set<(value: any) => void>>} */
  #listeners = new Map();

  /**
   * @template {keyof EventMap<G>} T
   * @param {T} type
   * @param {(value: EventMap<G>[T]) => void} listener
   */
  on(type, listener) {
    // A new set, so that an event under way goes to those who listened when it began.
    this.#listeners.set(type, new Set(this.#listeners.get(type)).add(listener));
    return () => void this.#listeners.get(type)?.delete(listener);
  }

  /**
   * @template {keyof EventMap<G>} T
   * @param {T} type
   * @param {EventMap<G>[T]} [value]
   */
  emit(type, value) {
    this.#listeners.get(type)?.forEach((listener) => guarded(() => listener(value)));
  }
}
