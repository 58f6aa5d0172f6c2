// What a client sees through portals and embeddings, and which of them it looks through.

import { Malformed } from './errors.js';
import { UNTURNED, inverse, minus, plus, product, rotated, scaled } from './geometry.js';
import { Terrain } from './land.js';
import { MESSAGE_BYTES_MAX, Splitter, readMessage } from './messages.js';
import { closeWindow, look } from './requests.js';
import { readSummary } from './summary.js';
import { View } from './view.js';
import { NO_BYTES, joined } from './wire.js';

/** @import { Entity } from './entity.js' */
/** @import { Game } from './game.js' */
/** @import { Quaternion, Vector } from './geometry.js' */
/** @import { Summary } from './summary.js' */
/** @import { Id } from './wire.js' */

/** @typedef {{position: Vector, orientation: Readonly<Quaternion>}} Placed */
/**
 * A portal, or an embedding as the portal that would lead there.
 * @typedef {{id: Id, isEmbedding: boolean, space: string, cluster: string | null, half: Vector, scale: number,
 *   near: Placed, far: Placed}} Opening
 */

const [WINDOWS_MAX, DEPTH_MAX, LAND_PATCHES_MAX] = [8, 4, 2];
/** One that is open stays so until it is this many times as far, so that it does not flicker. */
const LINGER = 1.25;

/**
 * @param {Entity<any>} entity
 * @returns {Opening[]} None or one.
 */
function openingOf(entity) {
  const [portal, embedding] = [entity.get('pvw.portal'), entity.get('pvw.embedding')];
  if (!portal && !embedding) return [];
  const { space, cluster, half, scale, position, centre, orientation = UNTURNED } = portal ?? embedding;
  const [near, far] = [
    { position: entity.position, orientation: entity.orientation },
    { position: position ?? centre, orientation },
  ];
  return [{ id: entity.id, isEmbedding: !portal, space, cluster, half, scale: portal ? scale : 1 / scale, near, far }];
}

/** @type {(placed: Placed, from: Placed, to: Placed, scale: number) => Placed} */
function carried({ position, orientation }, from, to, scale) {
  const turn = product(to.orientation, inverse(from.orientation));
  const offset = scaled(rotated(turn, minus(position, from.position)), scale);
  return { position: plus(to.position, offset), orientation: product(turn, orientation) };
}

/** @type {(position: Vector, box: Placed, half: Vector) => number} */
function metresOutside(position, box, half) {
  const offset = rotated(inverse(box.orientation), minus(position, box.position));
  return Math.hypot(...offset.map((part, axis) => Math.max(Math.abs(part) - half[axis], 0)));
}

/**
 * A view of the place behind a portal or an embedding, in that place's own coordinates.
 * @template {Game} [G=Game]
 */
export class Window {
  /** @type {Summary | undefined} Of an embedding's box, at any distance. */
  summary;
  /** It has entities and land. */
  isCloseUp = false;
  /** @type {View<G>} */
  #view = new View();
  #terrain = new Terrain(() => {});
  #splitter = new Splitter();
  /** @type {Uint8Array} */
  #batches = NO_BYTES;

  /**
   * @param {number} number
   * @param {Window<G> | undefined} parent
   * @param {Opening} opening
   */
  constructor(number, parent, opening) {
    /** @internal */
    this.number = number;
    /** The window that has its entity, unless the client's own view does. */
    this.parent = parent;
    /** @internal */
    this.opening = opening;
    /** @type {number} */
    this.depth = (parent?.depth ?? 0) + 1;
  }

  /** The id of the entity that it looks through. */
  get entity() {
    return this.opening.id;
  }

  /** Or else it looks through a portal. */
  get isEmbedding() {
    return this.opening.isEmbedding;
  }

  /** The space that it shows. */
  get space() {
    return this.opening.space;
  }

  /** @returns {ReadonlyMap<Id, Entity<G>>} All within a view's distance, and not only what the box `contains`. */
  get entities() {
    return this.isCloseUp ? this.#view.entities : new Map();
  }

  /** The blocks near the opening, if the client streams land. */
  get land() {
    return this.#terrain.land;
  }

  /** @returns {number} How large to draw one metre there. */
  get scale() {
    return (this.parent?.scale ?? 1) / this.opening.scale;
  }

  /**
   * Where to draw, in the client's own space, what is there.
   * @param {{position: Vector, orientation?: Readonly<Quaternion>}} placed
   * @returns {Placed}
   */
  outward({ position, orientation = UNTURNED }) {
    const { near, far, scale } = this.opening;
    const outside = carried({ position, orientation }, far, near, 1 / scale);
    return this.parent?.outward(outside) ?? outside;
  }

  /**
   * The reverse.
   * @param {Vector} outside
   * @returns {Vector}
   */
  inward(outside) {
    const [{ near, far, scale }, position] = [this.opening, this.parent?.inward(outside) ?? outside];
    return carried({ position, orientation: UNTURNED }, near, far, scale).position;
  }

  /**
   * Whether a position there appears inside the box.
   * @param {Vector} position
   */
  contains(position) {
    return metresOutside(position, this.opening.far, scaled(this.opening.half, this.opening.scale)) === 0;
  }

  /**
   * @internal
   * @param {Uint8Array} bytes The next of its own stream.
   */
  receive(bytes) {
    for (const message of this.#splitter.take(bytes).map(readMessage)) {
      if (message?.kind === 'view') this.#view.recentre(message.centre, message.isFresh);
      if (message?.kind === 'chunk') this.#terrain.take(message);
      if (message?.kind === 'unload') this.#terrain.unload(message.patch);
      if (message?.kind === 'summary') this.summary = readSummary(message.bytes);
      if (message?.kind === 'part' || message?.kind === 'frame') this.#batches = joined([this.#batches, message.piece]);
      if (this.#batches.length > MESSAGE_BYTES_MAX) throw new Malformed("a window's frame is too large");
      if (message?.kind !== 'frame') continue;
      this.#view.apply({ tick: message.tick, batches: this.#batches, asides: NO_BYTES });
      this.#batches = NO_BYTES;
    }
  }
}

/** @template {Game} G */
export class Windows {
  /** @type {Window<G>[]} Each comes after its parent. */
  open = [];
  metres = 0;
  depth = 0;
  #opened = 0;
  #ask;

  /** @param {(message: Uint8Array) => void} ask */
  constructor(ask) {
    this.#ask = ask;
  }

  closeAll() {
    this.open.splice(0).forEach(({ number }) => this.#ask(closeWindow(number)));
  }

  /**
   * After each frame.
   * @param {ReadonlyMap<Id, Entity<G>>} entities
   * @param {Vector} viewer
   * @param {number | null} landPatches
   */
  choose(entities, viewer, landPatches) {
    if (!(this.depth > 0)) return this.closeAll();
    /** @type {Uint8Array[]} */
    const looks = [];
    const [old, land] = [this.open.splice(0), landPatches && Math.min(landPatches, LAND_PATCHES_MAX)];
    for (let index = -1; index < this.open.length; index++) {
      const parent = index < 0 ? undefined : this.open[index];
      if ((parent?.depth ?? 0) >= Math.min(this.depth, DEPTH_MAX)) break;
      const from = parent?.inward(viewer) ?? viewer;
      const apart = (/** @type {Opening} */ it) => metresOutside(from, it.near, it.half) * (parent?.scale ?? 1);
      const found = [...(parent?.entities ?? entities).values()].flatMap(openingOf).sort((a, b) => apart(a) - apart(b));
      for (const opening of found) {
        const known = old.find((it) => it.parent === parent && it.opening.id === opening.id);
        const isCloseUp = apart(opening) <= this.metres * (known?.isCloseUp ? LINGER : 1) && !opening.cluster;
        if (!(isCloseUp || opening.isEmbedding) || this.open.length >= WINDOWS_MAX) continue;
        const window = known ?? new Window(++this.#opened, parent, opening);
        const request = { window: window.number, parent: parent?.number ?? 0, id: opening.id, isCloseUp, land };
        if (known?.isCloseUp !== isCloseUp) looks.push(look(request));
        this.open.push(Object.assign(window, { opening, isCloseUp }));
      }
    }
    old.filter((window) => !this.open.includes(window)).forEach(({ number }) => this.#ask(closeWindow(number)));
    looks.forEach(this.#ask);
  }
}
