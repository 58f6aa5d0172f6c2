// Draws the sides of the tree's leaves as fences of light.

import { CORNERS } from '../land/quads.js';
import { clamp } from '../vectors.js';
import { colourOf } from './models.js';
import { compile, floatVertices } from './program.js';

/** @import { Cell } from '../dev.js' */
/** @import { Camera } from './camera.js' */

/** A side is drawn this far along the ground, and this far above and below the eyes. */
const [REACH_METRES, HEIGHT_METRES] = [160, 40];
const GRID_METRES = 2;

/**
 * Cells with near numbers get far colours.
 * @param {Cell} cell
 */
export const colourOfCell = ({ id }) => colourOf((id * 0.382) % 1);

const VERTEX = `
layout(location = 0) in vec3 place;
layout(location = 1) in vec2 along;
layout(location = 2) in vec3 tint;
out vec3 offset;
out vec2 grid;
flat out vec3 light;

void main() {
  offset = place;
  grid = along;
  light = tint / 255.0;
  gl_Position = projection * vec4(place, 1.0);
}`;

const FRAGMENT = `
in vec3 offset;
in vec2 grid;
flat in vec3 light;
out vec4 colour;

void main() {
  vec2 pixel = fwidth(grid);
  vec2 lines = (1.0 - smoothstep(0.4, 1.4, abs(fract(grid + 0.5) - 0.5) / pixel)) * (1.0 - smoothstep(0.03, 0.2, pixel));
  float near = 1.0 - smoothstep(20.0, ${REACH_METRES}.0, length(offset.xz));
  float low = 1.0 - smoothstep(0.0, 7.0, offset.y);
  colour = vec4(light, (0.06 + 0.7 * max(lines.x, lines.y)) * near * low);
}`;

export class Borders {
  #gl;
  #program;
  #vertices;

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    this.#gl = gl;
    this.#program = compile(gl, VERTEX, FRAGMENT);
    this.#vertices = floatVertices(gl, [3, 2, 3]);
  }

  /**
   * @param {Cell[]} leaves
   * @param {Camera} camera
   */
  draw(leaves, { eyes }) {
    const reach = [REACH_METRES, HEIGHT_METRES, REACH_METRES];
    const floats = leaves.flatMap((cell) => {
      const box = [cell.min, cell.max].map((corner, high) =>
        corner.map((at, axis) => clamp((at ?? (high ? Infinity : -Infinity)) - eyes[axis], -reach[axis], reach[axis])),
      );
      return CORNERS.flatMap((corners, side) => {
        const across = side >> 1;
        if (Math.abs(box[side & 1][across]) === reach[across]) return [];
        return [0, 1, 2, 0, 2, 3].flatMap((at) => {
          const place = corners[at].map((high, axis) => box[high][axis]);
          const grid = place.map((part, axis) => (part + (eyes[axis] % GRID_METRES)) / GRID_METRES);
          return [...place, ...grid.toSpliced(across, 1), ...colourOfCell(cell)];
        });
      });
    });
    if (floats.length === 0) return;
    this.#gl.useProgram(this.#program);
    this.#vertices.bind();
    this.#vertices.fill(new Float32Array(floats));
    this.#gl.drawArrays(this.#gl.TRIANGLES, 0, floats.length / 8);
  }
}
