// Poses the entities in view, and the crowds that are known only from the summary.

import { TILE } from '../land/tiles.js';
import { anglesOf, clamp, distance, length, minus, noise, plus } from '../vectors.js';
import { addAnimal, addFarPerson, addItem, addPerson, allOver, outfitOf } from './models.js';
import { addFrame, addMiniatures } from './openings.js';

/** @import { Vector } from '../vectors.js' */
/** @import { Cluster, Sandbox, Thing } from '../visit.js' */
/** @import { Box, Boxes, Stance } from './boxes.js' */
/** @import { Camera } from './camera.js' */
/** @import { Outfit } from './models.js' */
/** @import { Terrain } from './terrain.js' */
/** @typedef {{entity: Thing, feet: Vector, metres: number}} Figure */
/**
 * @typedef {object} Gait What is remembered of an entity from one frame to the next. Times are in seconds.
 * @property {Outfit} outfit
 * @property {Vector} feet
 * @property {Vector} way Its last move.
 * @property {number} seen
 * @property {number} walked
 * @property {number} speed
 * @property {number} [waves]
 * @property {number} waved
 * @property {number} [health]
 * @property {number} hurt
 */

/** The nearest on screen. */
const FIGURES_MAX = 3000;
/** So many of them, within so far, have limbs. */
const [DETAILED_MAX, DETAILED_METRES] = [300, 64];
const [FAR_FIGURES_MAX, FIGURES_PER_CLUSTER_MAX] = [1500, 48];
export const FULL_HEALTH = 20;

/** @type {Map<string, Outfit>} */
const COATS = new Map([
  ['zombie', { skin: [104, 160, 88], shirt: [86, 96, 84], trousers: [66, 58, 74] }],
  ['sheep', { skin: [205, 180, 160], shirt: [250, 250, 246], trousers: [0, 0, 0] }],
  ['critter', { skin: [120, 84, 60], shirt: [226, 140, 64], trousers: [0, 0, 0] }],
]);
/** @type {Outfit} */
const HURT = { skin: [255, 90, 80], shirt: [255, 60, 50], trousers: [190, 40, 40] };
const STRANGERS = Array.from('abcdefghijkl', outfitOf);
/** @type {Box} */
const SHAFT = { size: [0.05, 0.05, 0.8], tiles: allOver(TILE.plain) };
/** @type {Box} */
const FLASH = { size: [1, 1, 1], reach: 0.49, tiles: allOver(TILE.plain) };

export class Figures {
  /** @type {WeakMap<Thing, Gait>} */
  #gaits = new WeakMap();
  #boxes;
  #terrain;

  /**
   * @param {Boxes} boxes
   * @param {Terrain} terrain
   */
  constructor(boxes, terrain) {
    this.#boxes = boxes;
    this.#terrain = terrain;
  }

  /**
   * Gives those that are on screen, the nearest first.
   * @param {Sandbox} client
   * @param {Camera} camera
   * @param {number} seconds
   */
  addEntities(client, camera, seconds) {
    /** @type {Figure[]} */
    const figures = [];
    for (const entity of client.entities.values()) {
      if (entity.id === client.id || !camera.sees(entity.position, 8)) continue;
      const feet = client.drawn(entity).position;
      // Everybody starts at one spot, and a head seen from inside fills the screen.
      const isInTheWay = entity.kind === 'player' && distance(plus(feet, [0, 1.5, 0]), camera.eyes) < 0.7;
      if (!isInTheWay) figures.push({ entity, feet, metres: distance(feet, camera.eyes) });
    }
    figures.sort((a, b) => a.metres - b.metres).splice(FIGURES_MAX);
    figures.forEach(({ entity, feet, metres }, rank) => {
      const light = this.#terrain.lightAt(plus(feet, [0, 0.6, 0]));
      const stance = { offset: minus(feet, camera.eyes), yaw: 0, light };
      const isDetailed = rank < DETAILED_MAX && metres < DETAILED_METRES;
      this.#add(entity, stance, this.#follow(entity, feet, seconds), isDetailed);
    });
    addMiniatures(this.#boxes, client, camera.eyes);
    return figures;
  }

  /**
   * @param {Thing} entity
   * @param {Vector} feet
   * @param {number} seen
   */
  #follow(entity, feet, seen) {
    let gait = this.#gaits.get(entity);
    if (!gait) {
      const outfit = COATS.get(entity.kind) ?? outfitOf(entity.name);
      gait = { outfit, feet, way: [0, 0, -1], seen, walked: 0, speed: 0, waved: -Infinity, hurt: -Infinity };
      this.#gaits.set(entity, gait);
    }
    const [way, elapsed] = [minus(feet, gait.feet), seen - gait.seen];
    const metres = Math.hypot(way[0], way[2]);
    if (metres > 0.001) gait.way = way;
    if (elapsed > 0) gait.speed += (metres / elapsed - gait.speed) * Math.min(1, elapsed * 8);
    // What happened to it off screen is not played late.
    if (elapsed > 1) gait.waves = gait.health = undefined;
    return Object.assign(gait, { feet, seen, walked: gait.walked + metres });
  }

  /**
   * @param {Thing} entity
   * @param {Stance} stance
   * @param {Gait} gait
   * @param {boolean} isDetailed
   */
  #add(entity, stance, gait, isDetailed) {
    const { kind, orientation } = entity;
    const { way, seen } = gait;
    const boxes = this.#boxes;
    const { yaw, pitch } = anglesOf(orientation);
    // One that never turns, as arrows and most bots, faces the way that it goes.
    stance.yaw = yaw === 0 && pitch === 0 ? Math.atan2(-way[0], -way[2]) : yaw;
    if (addFrame(boxes, entity, stance.offset)) return undefined;
    if (kind === 'arrow') return boxes.add(stance, SHAFT, [214, 190, 140], Math.asin(way[1] / length(way)));
    if (kind === 'tnt') {
      if (seen % 0.5 < 0.3) return addItem(boxes, { ...stance, yaw: 0 }, 'tnt', 0.96);
      return boxes.add({ ...stance, yaw: 0, light: [1, 1] }, FLASH, [300, 300, 300]);
    }
    if (kind === 'item') {
      const offset = plus(stance.offset, [0, 0.1 + 0.05 * Math.sin(seen * 3), 0]);
      return addItem(boxes, { ...stance, offset, yaw: seen }, entity.get('stack')?.item ?? 'stone', 0.28);
    }
    if (isDetailed) noteChanges(entity, gait);
    const outfit = seen - gait.hurt < 0.3 ? HURT : gait.outfit;
    const swing = Math.sin(gait.walked * 2.6) * clamp(gait.speed / 5, 0, 0.8);
    if (kind === 'sheep' || kind === 'critter') return addAnimal(boxes, stance, outfit, swing);
    if (!isDetailed) return addFarPerson(boxes, stance, outfit);
    const arms = kind === 'zombie' ? [1.5, 1.5] : [0, seen - gait.waved < 1.5 ? 2.7 + 0.35 * Math.sin(seen * 14) : 0];
    addPerson(boxes, stance, outfit, { swing, nod: clamp(pitch, -0.9, 0.9), arms });
  }

  /**
   * A cluster says how many there are, where and how spread out. Each one's own place is made up.
   * @param {Cluster[]} clusters The nearest first.
   * @param {Camera} camera
   */
  addCrowds(clusters, camera) {
    let left = FAR_FIGURES_MAX;
    for (const { corner, count, centre, spread, heading } of clusters) {
      if (!camera.sees(centre, 2 * spread + 2)) continue;
      const yaw = Math.atan2(-heading[0], -(heading.at(-1) ?? 0));
      for (let index = 0; index < Math.min(count, FIGURES_PER_CLUSTER_MAX) && left-- > 0; index++) {
        const bearing = 2 * Math.PI * noise(...corner, index);
        const metres = spread * Math.sqrt(2 * noise(index, ...corner));
        const feet = plus(centre, [Math.cos(bearing), 0, Math.sin(bearing)], metres);
        addFarPerson(
          this.#boxes,
          { offset: minus(feet, camera.eyes), yaw, light: [1, 0] },
          STRANGERS[index % STRANGERS.length],
        );
      }
    }
  }
}

/**
 * @param {Thing} entity
 * @param {Gait} gait
 */
function noteChanges(entity, gait) {
  const [waves, health] = [Number(entity.get('waves') ?? 0), entity.get('health') ?? FULL_HEALTH];
  if (waves > (gait.waves ?? waves)) gait.waved = gait.seen;
  if (health < (gait.health ?? health)) gait.hurt = gait.seen;
  Object.assign(gait, { waves, health });
}
