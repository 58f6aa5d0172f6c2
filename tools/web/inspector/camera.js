// Which ground the map shows, and how large.

/** @import { Rect } from './cells.js' */

/** @typedef {{x: number, z: number}} Place */

/** No position is further out than this. */
export const WORLD_METRES = 1e9;
/** In pixels for a metre. The least shows all of the world. */
const [SCALE_MIN, SCALE_MAX] = [2e-7, 48];
const FIT_SCALE_MAX = 4;
/** How much of the map a fitted rectangle takes. */
const FIT_SHARE = 0.72;

/** @type {(number: number, min: number, max: number) => number} */
export const clamp = (number, min, max) => Math.max(min, Math.min(number, max));

export class Camera {
  /** The place in the middle. */
  x = 0;
  z = 0;
  scale = 2;
  /** In CSS pixels. */
  width = 1;
  height = 1;

  /** @param {number} x */
  left(x) {
    return (x - this.x) * this.scale + this.width / 2;
  }

  /** @param {number} z */
  top(z) {
    return (z - this.z) * this.scale + this.height / 2;
  }

  /**
   * @param {number} left
   * @param {number} top
   * @returns {Place}
   */
  placeAt(left, top) {
    return { x: this.x + (left - this.width / 2) / this.scale, z: this.z + (top - this.height / 2) / this.scale };
  }

  /** @returns {Rect} */
  get ground() {
    const [near, far] = [this.placeAt(0, 0), this.placeAt(this.width, this.height)];
    return { x0: near.x, z0: near.z, x1: far.x, z1: far.z };
  }

  /**
   * Left, top, width and height, cut off just outside the map, since a canvas cannot draw what is infinite.
   * @param {Rect} rect
   * @returns {[number, number, number, number]}
   */
  pixels({ x0, z0, x1, z1 }) {
    const [left, right] = [x0, x1].map((x) => clamp(this.left(x), -8, this.width + 8));
    const [top, bottom] = [z0, z1].map((z) => clamp(this.top(z), -8, this.height + 8));
    return [left, top, Math.max(0, right - left), Math.max(0, bottom - top)];
  }

  /** @param {Place} place */
  moveTo({ x, z }, scale = this.scale) {
    [this.x, this.z] = [x, z].map((at) => clamp(at, -WORLD_METRES, WORLD_METRES));
    this.scale = clamp(scale, SCALE_MIN, SCALE_MAX);
  }

  /**
   * Drags the ground by so many pixels.
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.moveTo({ x: this.x - right / this.scale, z: this.z - down / this.scale });
  }

  /**
   * The ground at that pixel stays there.
   * @param {number} factor
   */
  zoom(factor, left = this.width / 2, top = this.height / 2) {
    this.moveTo(this.placeAt(left, top), this.scale * factor);
    this.pan(left - this.width / 2, top - this.height / 2);
  }

  /** @param {Rect} rect */
  fit({ x0, z0, x1, z1 }) {
    const scale = FIT_SHARE * Math.min(this.width / (x1 - x0), this.height / (z1 - z0));
    this.moveTo({ x: (x0 + x1) / 2, z: (z0 + z1) / 2 }, Math.min(scale, FIT_SCALE_MAX));
  }
}
