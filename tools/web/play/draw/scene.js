// Draws one frame. It owns all that lives in the WebGL context, so a lost context is mended by making a new one.

import { lookOf } from '../land/looks.js';
import { paintTile, TILE, TILE_COUNT, TILE_PIXELS } from '../land/tiles.js';
import { isInWater } from '../player/body.js';
import { minus, scaled } from '../vectors.js';
import { Borders } from './borders.js';
import { Boxes } from './boxes.js';
import { Camera } from './camera.js';
import { FAR_LAND_METRES, FarLand } from './far-land.js';
import { Figures } from './figures.js';
import { addItem, allOver } from './models.js';
import { Sky, skyAt } from './sky.js';
import { Terrain } from './terrain.js';

/** @import { Cell } from '../dev.js' */
/** @import { Chunks } from '../land/plots.js' */
/** @import { Vector } from '../vectors.js' */
/** @import { Cluster, Sandbox } from '../visit.js' */
/** @import { Effects } from './effects.js' */
/**
 * @typedef {object} Sight
 * @property {Sandbox} client
 * @property {Camera} camera
 * @property {number} radius In chunks.
 * @property {Cluster[]} crowds
 * @property {Cell[]} leaves
 * @property {Effects} effects
 * @property {Vector | undefined} target The block that is aimed at.
 * @property {string | undefined} held
 * @property {number} swing From 0 to 1 and back, as the hand moves.
 */

const UNDER_WATER_METRES = 28;
/** A finer screen is drawn at this. */
const PIXEL_RATIO_MAX = 2;

export class Scene {
  #gl;
  #sky;
  #farLand;
  #boxes;
  #figures;
  #borders;

  /**
   * @param {WebGL2RenderingContext} gl
   * @param {() => Chunks | undefined} land
   */
  constructor(gl, land) {
    this.#gl = gl;
    this.terrain = new Terrain(gl, land);
    this.#sky = new Sky(gl);
    this.#farLand = new FarLand(gl);
    this.#boxes = new Boxes(gl);
    this.#figures = new Figures(this.#boxes, this.terrain);
    this.#borders = new Borders(gl);
    gl.bindBufferBase(gl.UNIFORM_BUFFER, 0, gl.createBuffer());
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    uploadTiles(gl);
  }

  /**
   * Gives the entities that are on screen, the nearest first.
   * @param {Sight} sight
   */
  draw(sight) {
    const { client, camera, radius } = sight;
    const [gl, terrain, seconds] = [this.#gl, this.terrain, performance.now() / 1000];
    terrain.plots.centreOn(Math.floor(camera.eyes[0] / 16), Math.floor(camera.eyes[2] / 16), radius);
    terrain.work();
    this.#farLand.show(client.summary, camera.eyes);
    this.#begin(sight, seconds);

    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
    this.#farLand.draw(camera, radius * 16);
    // The relief is coarse, and must not poke through what is known exactly.
    gl.clear(gl.DEPTH_BUFFER_BIT);
    terrain.draw(camera, 'solid');
    if (sight.target) this.#outline(minus(sight.target, camera.eyes));
    sight.effects.addTo(this.#boxes, terrain, camera.eyes, seconds);
    const figures = this.#figures.addEntities(client, camera, seconds);
    this.#figures.addCrowds(sight.crowds, camera);
    this.#boxes.flush();

    gl.disable(gl.CULL_FACE);
    gl.enable(gl.BLEND);
    terrain.draw(camera, 'water');
    gl.depthMask(false);
    this.#borders.draw(sight.leaves, camera);
    gl.depthMask(true);
    gl.disable(gl.BLEND);

    gl.enable(gl.CULL_FACE);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    this.#drawHand(sight);
    return figures;
  }

  /**
   * @param {Sight} sight
   * @param {number} seconds
   */
  #begin({ client, camera, radius }, seconds) {
    const gl = this.#gl;
    const canvas = /** @type {HTMLCanvasElement} */ (gl.canvas);
    const ratio = Math.min(devicePixelRatio, PIXEL_RATIO_MAX);
    const [width, height] = [innerWidth, innerHeight].map((side) => Math.max(1, Math.round(side * ratio)));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    gl.viewport(0, 0, gl.drawingBufferWidth, gl.drawingBufferHeight);

    const { sun, day, horizon, zenith } = skyAt(client.tick);
    const isUnderWater = isInWater(client.land, camera.eyes);
    const haze = isUnderWater ? scaled([0.1, 0.28, 0.52], 0.25 + 0.75 * day) : horizon;
    const clearMetres = this.#farLand.vertexCount > 0 ? FAR_LAND_METRES : radius * 16 + 16;
    const fog = [...haze, isUnderWater ? UNDER_WATER_METRES : clearMetres];
    const frame = [...camera.matrix(), ...sun, day, ...fog, ...zenith, seconds % 86400];
    gl.bufferData(gl.UNIFORM_BUFFER, new Float32Array(frame), gl.DYNAMIC_DRAW);
    gl.clearColor(...haze, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.disable(gl.DEPTH_TEST);
    if (!isUnderWater) this.#sky.draw();
  }

  /**
   * The twelve edges of a block.
   * @param {Vector} offset
   */
  #outline(offset) {
    for (let edge = 0; edge < 12; edge++) {
      const [joint, size] = [scaled([1, 1, 1], 0.5), scaled([1, 1, 1], 0.014)];
      const axis = edge >> 2;
      [size[axis], joint[(axis + 1) % 3], joint[(axis + 2) % 3]] = [1.014, edge & 1, (edge >> 1) & 1];
      this.#boxes.add({ offset, yaw: 0, light: [1, 0] }, { size, joint, tiles: allOver(TILE.plain) }, [30, 30, 34]);
    }
  }

  /**
   * It has a camera of its own, which never turns.
   * @param {Sight} sight
   */
  #drawHand({ camera, held, swing }) {
    if (!held) return;
    const still = new Camera([0, 0, 0], 0, 0, camera.halfWidth / camera.halfHeight);
    this.#gl.bufferSubData(this.#gl.UNIFORM_BUFFER, 0, new Float32Array(still.matrix()));
    /** @type {Vector} */
    const offset = [0.7 * still.halfWidth - 0.14 * swing, -0.64 - 0.06 * swing, -1 - 0.2 * swing];
    const stance = { offset, yaw: -0.25, light: this.terrain.lightAt(camera.eyes) };
    addItem(this.#boxes, stance, held, lookOf(held).shape === 'cube' ? 0.22 : 0.44, 0.1 - 0.7 * swing);
    this.#boxes.flush();
  }
}

/** @param {WebGL2RenderingContext} gl */
function uploadTiles(gl) {
  const [target, side] = [gl.TEXTURE_2D_ARRAY, TILE_PIXELS];
  gl.bindTexture(target, gl.createTexture());
  gl.texStorage3D(target, Math.log2(side) + 1, gl.RGBA8, side, side, TILE_COUNT);
  for (let layer = 0; layer < TILE_COUNT; layer++) {
    gl.texSubImage3D(target, 0, 0, 0, layer, side, side, 1, gl.RGBA, gl.UNSIGNED_BYTE, paintTile(layer));
  }
  gl.generateMipmap(target);
  gl.texParameteri(target, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
  gl.texParameteri(target, gl.TEXTURE_MIN_FILTER, gl.NEAREST_MIPMAP_LINEAR);
  gl.texParameteri(target, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
  gl.texParameteri(target, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
}
