// What is beyond the view: crowds as clusters, landmarks, and coarse land.

import { Malformed } from './errors.js';
import { minus, scaled } from './geometry.js';
import { Reader, patchKey } from './wire.js';

/** @import { Vector } from './geometry.js' */
/** @import { Id } from './wire.js' */

/** @typedef {[[number, number], [number, number]]} Region Two opposite corners, each x and z in metres. */
/**
 * Which summary to send. By default it is of the whole space, as fine as fits.
 * @typedef {object} Outlook
 * @property {number} [side] Squares of no fewer metres than this. They start at 16, and double.
 * @property {number} [budgetBytes] At most this many each time, from 2,048 to 60,000.
 * @property {Region} [region] Only the squares that touch it.
 * @property {{direction: Vector, degrees: number}} [facing] Only what lies in this field of view, along the ground.
 */
/**
 * The entities in one square.
 * @typedef {object} Cluster
 * @property {[number, number]} square Its least x and z, counted in sides.
 * @property {number} count
 * @property {Vector} centre Their mean position.
 * @property {number} spread The root of their mean squared distance from that, along the ground.
 * @property {Vector} heading Their mean velocity along the ground.
 * @property {Record<string, number>} tallies The game's own sums.
 */
/** @typedef {{id: Id, rank: number, kind: string, name: string, position: Vector}} Landmark */
/** @typedef {{square: [number, number], height: number, block: string}} Relief The y and the name of the top block. */
/**
 * @typedef {object} Summary
 * @property {number} side Of the clusters' squares, in metres.
 * @property {Cluster[]} clusters
 * @property {number} entities How many they hold together.
 * @property {Landmark[]} landmarks The highest rank first.
 * @property {number} reliefSide
 * @property {Relief[]} relief
 * @property {number} bytes How many it took.
 */

/**
 * @template T
 * @param {Reader} from
 * @param {(square: [number, number], side: number) => T} readSquare
 * @returns {[number, T[]]}
 */
function readGrid(from, readSquare) {
  const side = 2 ** from.byte();
  /** @type {[number, number]} */
  let square = [0, 0];
  return [side, from.list(from.unsigned(), () => readSquare((square = from.after(square)), side))];
}

/** @param {Reader} from */
function readClusters(from) {
  const names = from.list(from.byte(), () => from.text());
  let height = 0;
  return readGrid(from, (square, side) => {
    const count = from.unsigned();
    const [x, z, spread] = from.list(3, () => ((from.byte() + 0.5) * side) / 256);
    /** @type {Cluster} */
    const cluster = {
      square,
      count,
      centre: [square[0] * side + x, (height += from.signed()), square[1] * side + z],
      spread,
      heading: [from.signed() / 4, 0, from.signed() / 4],
      tallies: Object.fromEntries(names.map((name) => [name, from.unsigned()])),
    };
    return cluster;
  });
}

/** @param {Reader} from */
function readRelief(from) {
  /** @type {string[]} */
  const blocks = [];
  let height = 0;
  return readGrid(from, (square) => {
    height += from.signed();
    const number = from.unsigned();
    if (number > blocks.length) throw new Malformed("a summary skips a block's number");
    return { square, height, block: (blocks[number] ??= from.text()) };
  });
}

/**
 * @param {Uint8Array} bytes
 * @returns {Summary}
 */
export function readSummary(bytes) {
  const from = new Reader(bytes);
  const [side, clusters] = readClusters(from);
  const landmarks = from.list(from.unsigned(), () => {
    return { id: from.id(), rank: from.unsigned(), kind: from.text(), name: from.text(), position: from.quanta() };
  });
  const [reliefSide, relief] = readRelief(from);
  const entities = clusters.reduce((sum, { count }) => sum + count, 0);
  return { side, clusters, entities, landmarks, reliefSide, relief, bytes: bytes.length };
}

/**
 * @param {Cluster} cluster
 * @param {Vector} position
 */
function takeOut(cluster, position) {
  const [away, count] = [minus(position, cluster.centre), cluster.count--];
  if (cluster.count <= 0) return;
  const squares = count * cluster.spread ** 2 - ((away[0] ** 2 + away[2] ** 2) * count) / cluster.count;
  cluster.centre = minus(cluster.centre, scaled(away, 1 / cluster.count));
  cluster.spread = Math.sqrt(Math.max(0, squares) / cluster.count);
}

/**
 * The clusters without what is in view.
 * @param {Summary} summary
 * @param {Region} view Its least corner first.
 * @param {Iterable<{position: Vector}>} live
 */
export function clustersBeyond({ side, clusters }, [min, max], live) {
  /** @param {Cluster} cluster */
  const isInView = ({ square }) => square.every((at, axis) => min[axis] <= at * side && (at + 1) * side <= max[axis]);
  const far = new Map(clusters.filter((it) => !isInView(it)).map((it) => [patchKey(...it.square), { ...it }]));
  for (const { position } of live) {
    const cluster = far.get(patchKey(Math.floor(position[0] / side), Math.floor(position[2] / side)));
    if (cluster) takeOut(cluster, position);
  }
  const left = [...far.values()].filter(({ count }) => count > 0);
  // What has moved since the summary was made can throw the rest of its cluster far off.
  for (const cluster of left) {
    const [x, z] = cluster.square.map((at, axis) => Math.max(at, Math.min(cluster.centre[2 * axis] / side, at + 1)));
    [cluster.centre, cluster.spread] = [[x * side, cluster.centre[1], z * side], Math.min(cluster.spread, side)];
  }
  return left;
}
