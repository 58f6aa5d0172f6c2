// Keeps track of which chunks around the camera need a new mesh. Its size depends on the view distance alone.

/** @import { Section } from './region.js' */
/** @typedef {{chunk(x: number, z: number): {sections: Section[]} | undefined}} Chunks */
/**
 * @template Content
 * @typedef {object} Plot
 * @property {number} x
 * @property {number} z
 * @property {number} staleSince Counts changes, and is 0 while the mesh is current.
 * @property {Content} [content]
 */

const AROUND = [-1, 0, 1].flatMap((z) => [-1, 0, 1].map((x) => [x, z]));

/** @template Content */
export class Plots {
  /** @type {Map<string, Plot<Content>>} */
  #plots = new Map();
  /**
   * The nearest first.
   * @type {Plot<Content>[]}
   */
  all = [];
  #square = '';
  #changes = 1;
  #jobs = 0;
  #discard;

  /** @param {(content: Content) => void} discard */
  constructor(discard) {
    this.#discard = discard;
  }

  /**
   * @param {number} x
   * @param {number} z
   */
  at(x, z) {
    return this.#plots.get(`${x} ${z}`);
  }

  /**
   * All in chunks.
   * @param {number} x
   * @param {number} z
   * @param {number} radius
   */
  centreOn(x, z, radius) {
    if (this.#square === `${x} ${z} ${radius}`) return;
    this.#square = `${x} ${z} ${radius}`;
    const old = this.#plots;
    this.#plots = new Map();
    for (let plotZ = z - radius; plotZ <= z + radius; plotZ++) {
      for (let plotX = x - radius; plotX <= x + radius; plotX++) {
        const key = `${plotX} ${plotZ}`;
        this.#plots.set(key, old.get(key) ?? { x: plotX, z: plotZ, staleSince: this.#changes });
        old.delete(key);
      }
    }
    for (const { content } of old.values()) if (content) this.#discard(content);
    this.all = [...this.#plots.values()].sort((a, b) => Math.hypot(a.x - x, a.z - z) - Math.hypot(b.x - x, b.z - z));
  }

  /**
   * A chunk's light reaches into its neighbours. Old meshes stay until new ones replace them.
   * @param {number} x
   * @param {number} z
   */
  changed(x, z) {
    this.#changes += 2;
    for (const [east, south] of AROUND) {
      const plot = this.at(x + east, z + south);
      if (plot) plot.staleSince ||= this.#changes - (east || south ? 0 : 1);
    }
  }

  /**
   * The next plot to mesh, with its nine chunks. The nearest and the longest waiting take turns, so a busy machine
   * next to the player cannot starve the rest.
   * @param {Chunks} land
   */
  takeJob(land) {
    const stale = this.all.filter((plot) => plot.staleSince);
    if (this.#jobs % 2) stale.sort((a, b) => a.staleSince - b.staleSince);
    for (const plot of stale) {
      if (!AROUND.every(([east, south]) => land.chunk(plot.x + east, plot.z + south))) continue;
      this.#jobs++;
      plot.staleSince = 0;
      const chunks = AROUND.map(([east, south]) => land.chunk(plot.x + east, plot.z + south)?.sections ?? []);
      return { plot, chunks };
    }
    return undefined;
  }

  /**
   * @param {Plot<Content>} plot
   * @param {() => Content} make Not called if the camera has left the plot behind meanwhile.
   */
  finish(plot, make) {
    if (this.at(plot.x, plot.z) !== plot) return;
    if (plot.content) this.#discard(plot.content);
    plot.content = make();
  }
}
