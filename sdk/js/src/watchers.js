// Calls back when one component comes, changes or goes.

import { areEqual } from './wire.js';

/** @import { Entity } from './entity.js' */
/** @import { Game } from './game.js' */
/** @import { Session } from './session.js' */
/** @import { Id } from './wire.js' */

/**
 * @template {Game} G
 * @template V
 * @typedef {object} Hooks
 * @property {(entity: Entity<G>, value: V) => void} [added] It gained one, or came into view with one.
 * @property {(entity: Entity<G>, old: V, value: V) => void} [changed]
 * @property {(entity: Entity<G>, last: V) => void} [removed] It lost its own, or left the view with one.
 */

/**
 * @template {Game} G
 * @param {Session<G>} session
 * @param {string} name
 * @param {Hooks<G, any>} hooks
 * @returns {() => void} Stops it.
 */
export function watchComponent({ view, events }, name, { added, changed, removed }) {
  /** @type {Map<Id, {bytes: Uint8Array, value: unknown}>} */
  const known = new Map();
  /** @param {Entity<G>} entity */
  const compare = (entity) => {
    const [old, track] = [known.get(entity.id), view.tracks.get(entity.id)];
    const bytes = track?.listWith(name).encoded(name);
    if (!bytes) {
      known.delete(entity.id);
      if (old) removed?.(entity, old.value);
    } else if (!old || !areEqual(old.bytes, bytes)) {
      const value = entity.get(name);
      known.set(entity.id, { bytes, value });
      if (old) changed?.(entity, old.value, value);
      else added?.(entity, value);
    }
  };
  view.entities.forEach(compare);
  const stops = [events.on('spawned', compare), events.on('changed', compare), events.on('despawned', compare)];
  return () => stops.forEach((stop) => stop());
}
