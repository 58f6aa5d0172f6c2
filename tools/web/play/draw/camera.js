// Where one frame is seen from. All is drawn relative to the eyes, so 32-bit floats are exact enough anywhere.

import { axes, dot, minus, scaled } from '../vectors.js';

/** @import { Vector } from '../vectors.js' */

const [NEAR_METRES, FAR_METRES] = [0.08, 4000];
/** The tangent of half the field of view from top to bottom, which is 70 degrees. */
const HALF_HEIGHT = 0.7;

export class Camera {
  /**
   * @param {Vector} eyes
   * @param {number} yaw
   * @param {number} pitch
   * @param {number} aspect
   */
  constructor(eyes, yaw, pitch, aspect) {
    this.eyes = eyes;
    this.yaw = yaw;
    this.pitch = pitch;
    const [right, up, back] = axes(yaw, pitch);
    this.right = right;
    this.up = up;
    this.ahead = scaled(back, -1);
    this.halfWidth = HALF_HEIGHT * aspect;
    this.halfHeight = HALF_HEIGHT;
  }

  /** From a point relative to the eyes to clip space, by columns. */
  matrix() {
    const stretch = (FAR_METRES + NEAR_METRES) / (FAR_METRES - NEAR_METRES);
    const { right, up, ahead, halfWidth, halfHeight } = this;
    const columns = [0, 1, 2].flatMap((at) => [
      right[at] / halfWidth,
      up[at] / halfHeight,
      ahead[at] * stretch,
      ahead[at],
    ]);
    return [...columns, 0, 0, -NEAR_METRES * (1 + stretch), 0];
  }

  /**
   * Whether any of a ball may be on screen.
   * @param {Vector} centre
   * @param {number} radius
   */
  sees(centre, radius) {
    const offset = minus(centre, this.eyes);
    const depth = dot(offset, this.ahead);
    const { halfWidth, halfHeight } = this;
    return (
      Math.abs(dot(offset, this.right)) <= depth * halfWidth + radius * Math.sqrt(1 + halfWidth ** 2) &&
      Math.abs(dot(offset, this.up)) <= depth * halfHeight + radius * Math.sqrt(1 + halfHeight ** 2)
    );
  }

  /**
   * From 0 to 1 across and down the screen, if it is on it.
   * @param {Vector} point
   */
  project(point) {
    if (!this.sees(point, 0)) return undefined;
    const offset = minus(point, this.eyes);
    const depth = 2 * dot(offset, this.ahead);
    return [
      0.5 + dot(offset, this.right) / depth / this.halfWidth,
      0.5 - dot(offset, this.up) / depth / this.halfHeight,
    ];
  }
}
