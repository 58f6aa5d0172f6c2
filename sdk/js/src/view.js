// The client's copy of the entities around it.

import { Components } from './components.js';
import { Entity } from './entity.js';
import { Malformed } from './errors.js';
import { Feed, readPlacing } from './feed.js';
import { Track } from './track.js';
import { QUANTA_PER_METRE, Reader, patchKey } from './wire.js';

/** @import { Placing } from './feed.js' */
/** @import { Game } from './game.js' */
/** @import { Vector } from './geometry.js' */
/** @import { Id } from './wire.js' */

const [EXACT, PINNED, UNPINNED, PRIVATE, FORGET, STEP] = [0, 1, 2, 3, 4, 128];

/** @template {Game} G */
export class View {
  tick = 0;
  /** @type {[number, number]} */
  centre = [0, 0];
  /** @type {Map<Id, Track>} */
  tracks = new Map();
  /** @type {Map<Id, Entity<G>>} */
  entities = new Map();
  /** @type {Map<number, Feed>} */
  #feeds = new Map();
  /** @type {(Placing | undefined)[]} */
  #seats = [];
  /** @type {Set<Id>} */
  #entered = new Set();
  /** @type {Set<Id>} */
  #changed = new Set();
  /** @type {Track[]} Those that lost a hold. They go only if the frame ends without another. */
  #doubted = [];

  /**
   * @param {[number, number]} centre
   * @param {boolean} isFresh
   */
  recentre(centre, isFresh) {
    this.centre = centre;
    if (!isFresh) return;
    this.#feeds.forEach((feed) => feed.close());
    this.#feeds.clear();
    this.tracks.forEach((track) => this.#unpin(track));
    this.#forgetSecrets();
  }

  /**
   * @param {{tick: number, batches: Uint8Array, asides: Uint8Array}} frame
   * @param {{id: Id, position: Vector}} [avatar] It stays even while a jump has taken it outside the view.
   */
  apply({ tick, batches, asides }, avatar) {
    this.tick = tick;
    this.#readBatches(new Reader(batches));
    for (const from = new Reader(asides); from.left > 0;) this.#readAside(from);
    if (avatar) {
      const [x, y, z] = avatar.position.map((metres) => Math.round(metres * QUANTA_PER_METRE));
      this.tracks.get(avatar.id)?.glideTo(tick, x, y, z, 0);
    }
    /** @type {(ids: Iterable<Id>) => Entity<G>[]} */
    const entities = (ids) => [...ids].flatMap((id) => this.entities.get(id) ?? []);
    const gone = new Set(this.#doubted.splice(0).flatMap((it) => (it.holds > 0 || it.isPinned ? [] : it.id)));
    if (avatar) gone.delete(avatar.id);
    const changes = {
      spawned: entities(this.#entered),
      changed: entities([...this.#changed].filter((id) => !this.#entered.has(id) && !gone.has(id))),
      despawned: entities(gone),
    };
    gone.forEach((id) => this.tracks.delete(id) && this.entities.delete(id));
    this.#entered.clear();
    this.#changed.clear();
    return changes;
  }

  /**
   * @param {Placing} placing
   * @param {Uint8Array} appearance
   */
  learn(placing, appearance) {
    let track = this.tracks.get(placing.id);
    if (!track) {
      this.tracks.set(placing.id, (track = new Track(this.tick, placing)));
      this.entities.set(placing.id, new Entity(track));
      this.#entered.add(placing.id);
    }
    this.restyle(track, appearance);
    return track;
  }

  /**
   * @param {Track} track
   * @param {Uint8Array} appearance
   */
  restyle(track, appearance) {
    if (track.restyle(appearance)) this.#changed.add(track.id);
  }

  /** @param {Track} track */
  release(track) {
    track.holds--;
    this.#doubted.push(track);
  }

  /** @param {Track} track */
  #unpin(track) {
    track.isPinned = false;
    this.#doubted.push(track);
  }

  /**
   * @param {Track} track
   * @param {Components} secret
   */
  #confide(track, secret) {
    if (track.secret !== secret) this.#changed.add(track.id);
    track.secret = secret;
  }

  #forgetSecrets() {
    this.tracks.forEach((track) => this.#confide(track, Components.NONE));
  }

  /** @param {Reader} from */
  #readBatches(from) {
    /** @type {[number, number]} */
    let patch = [0, 0];
    while (from.left > 0) {
      patch = from.after(patch);
      const key = patchKey(patch[0], patch[1]);
      let feed = this.#feeds.get(key);
      if (!feed) this.#feeds.set(key, (feed = new Feed(this, patch)));
      feed.read(from);
      if (feed.isEmpty) this.#feeds.delete(key);
    }
  }

  /**
   * @param {number} seat
   * @param {Placing} placing
   */
  #seat(seat, placing) {
    this.#seats[seat] = placing;
    this.tracks.get(placing.id)?.place(this.tick, placing, 0);
  }

  /** @param {Reader} from */
  #readAside(from) {
    const kind = from.byte();
    if (kind >= STEP) {
      const [last, x, y, z] = [this.#seats[kind - STEP], from.signed(), from.signed(), from.signed()];
      if (last) this.#seat(kind - STEP, { ...last, x: last.x + x, y: last.y + y, z: last.z + z });
    } else if (kind === EXACT) {
      this.#seat(from.byte() % STEP, readPlacing(from, this.centre));
    } else if (kind === PINNED) {
      const placing = readPlacing(from, this.centre);
      const track = this.learn(placing, from.bytes());
      track.place(this.tick, placing, 0);
      track.isPinned = true;
    } else if (kind === UNPINNED) {
      const track = this.tracks.get(from.id());
      if (track) this.#unpin(track);
    } else if (kind === PRIVATE) {
      const [track, packed] = [this.tracks.get(from.id()), from.bytes()];
      if (track) this.#confide(track, new Components(packed.slice()));
    } else if (kind === FORGET) {
      this.#forgetSecrets();
    } else {
      throw new Malformed('an aside is of no known kind');
    }
  }
}
