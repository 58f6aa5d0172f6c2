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
 * @property {number} [detail] Squares of no fewer metres than this. They start at 16, and double.
 * @property {number} [budget] At most this many bytes each time, from 2,048 to 60,000.
 * @property {Region} [within] Only the squares that touch it.
 * @property {{direction: Vector, degrees: number}} [facing] Only what lies in this field of view, along the ground.
 */
/**
 * The entities in one square.
 * @typedef {object} Cluster
 * @property {[number, number]} corner The square's least x and z.
 * @property {number} count
 * @property {Vector} centre Their mean position.
 * @property {number} spread The root of their mean squared distance from that, along the ground.
 * @property {Vector} heading Their mean velocity along the ground.
 * @property {Record<string, number>} tallies The game's own sums.
 */
/** @typedef {{id: Id, rank: number, kind: string, name: string, position: Vector}} Sight */
/** @typedef {{corner: [number, number], top: number, block: string}} Relief The y and the name of the top block. */
/**
 * @typedef {object} Summary
 * @property {number} clusterMetres The side of the clusters' squares.
 * @property {Cluster[]} clusters
 * @property {number} entities How many they hold together.
 * @property {Sight[]} landmarks The highest rank first.
 * @property {number} reliefMetres The side of the relief's squares.
 * @property {Relief[]} relief
 * @property {number} bytes How many it took.
 */

/**
 * @template T
 * @param {Reader} from
 * @param {(corner: [number, number], side: number) => T} readSquare
 * @returns {[number, T[]]}
 */
function readGrid(from, readSquare) {
  const side = 2 ** from.byte();
  /** @type {[number, number]} */
  let square = [0, 0];
  const readNext = () => {
    square = from.after(square);
    return readSquare([square[0] * side, square[1] * side], side);
  };
  return [side, from.list(from.unsigned(), readNext)];
}

/** @param {Reader} from */
function readClusters(from) {
  const names = from.list(from.byte(), () => from.text());
  let height = 0;
  return readGrid(from, (corner, side) => {
    const count = from.unsigned();
    const [x, z, spread] = from.list(3, () => ((from.byte() + 0.5) * side) / 256);
    /** @type {Cluster} */
    const cluster = {
      corner,
      count,
      centre: [corner[0] + x, (height += from.signed()), corner[1] + z],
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
  let top = 0;
  return readGrid(from, (corner) => {
    top += from.signed();
    const number = from.unsigned();
    if (number > blocks.length) throw new Malformed("a summary skips a block's number");
    return { corner, top, block: (blocks[number] ??= from.text()) };
  });
}

/**
 * @param {Uint8Array} bytes
 * @returns {Summary}
 */
export function readSummary(bytes) {
  const from = new Reader(bytes);
  const [clusterMetres, clusters] = readClusters(from);
  const landmarks = from.list(from.unsigned(), () => {
    return { id: from.id(), rank: from.unsigned(), kind: from.text(), name: from.text(), position: from.quanta() };
  });
  const [reliefMetres, relief] = readRelief(from);
  const entities = clusters.reduce((sum, { count }) => sum + count, 0);
  return { clusterMetres, clusters, entities, landmarks, reliefMetres, relief, bytes: bytes.length };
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
export function clustersBeyond({ clusterMetres: side, clusters }, [min, max], live) {
  /** @param {Cluster} cluster */
  const isInView = ({ corner }) => corner.every((at, axis) => min[axis] <= at && at + side <= max[axis]);
  /** @type {(x: number, z: number) => number} */
  const keyAt = (x, z) => patchKey(Math.floor(x / side), Math.floor(z / side));
  const far = new Map(clusters.filter((it) => !isInView(it)).map((it) => [keyAt(...it.corner), { ...it }]));
  for (const { position } of live) {
    const cluster = far.get(keyAt(position[0], position[2]));
    if (cluster) takeOut(cluster, position);
  }
  const left = [...far.values()].filter(({ count }) => count > 0);
  // What has moved since the summary was made can throw the rest of its cluster far off.
  for (const cluster of left) {
    const [x, z] = cluster.corner.map((at, axis) => Math.max(at, Math.min(cluster.centre[2 * axis], at + side)));
    [cluster.centre, cluster.spread] = [[x, cluster.centre[1], z], Math.min(cluster.spread, side)];
  }
  return left;
}
