// Draws the land beyond the chunks, as a surface through the summary's relief.

import { blockColour } from '../../shared/block-colours.js';
import { minus } from '../vectors.js';
import { compile, floatVertices } from './program.js';

/** @import { Vector } from '../vectors.js' */
/** @import { Camera } from './camera.js' */
/** @typedef {{reliefMetres: number, relief: {corner: readonly number[], top: number, block: string}[]}} Relief */

/** Relief is told for about this far around each player. */
export const FAR_LAND_METRES = 480;

const VERTEX = `
layout(location = 0) in vec3 place;
layout(location = 1) in vec3 tint;
uniform vec3 origin;
uniform float nearMetres;
out vec3 offset;
out vec3 surface;

void main() {
  offset = origin + place;
  // It dives under the chunks, which leaves no gap at their edge.
  offset.y -= 1.0 + 0.5 * max(nearMetres - max(abs(offset.x), abs(offset.z)), 0.0);
  surface = tint / 255.0;
  gl_Position = projection * vec4(offset, 1.0);
}`;

const FRAGMENT = `
in vec3 offset;
in vec3 surface;
out vec4 colour;

void main() {
  vec3 normal = normalize(cross(dFdx(offset), dFdy(offset)));
  colour = vec4(mix(surface * 0.86 * lightOn(normal, 1.0, 0.0), horizon, fogAt(offset)), 1.0);
}`;

export class FarLand {
  /** @type {Vector} */
  #origin = [0, 0, 0];
  /** @type {Relief | undefined} */
  #shown;
  #gl;
  #program;
  #vertices;
  #uniforms;
  vertexCount = 0;

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    this.#gl = gl;
    this.#program = compile(gl, VERTEX, FRAGMENT);
    this.#vertices = floatVertices(gl, [3, 3]);
    this.#uniforms = ['origin', 'nearMetres'].map((name) => gl.getUniformLocation(this.#program, name));
  }

  /**
   * @param {Relief | undefined} summary
   * @param {Vector} eyes
   */
  show(summary, eyes) {
    if (!summary || summary === this.#shown) return;
    [this.#shown, this.#origin] = [summary, eyes];
    const side = summary.reliefMetres;
    const points = new Map(
      summary.relief.map(({ corner: [x, z], top, block }) => {
        const middle = minus([x + side / 2, top + 1, z + side / 2], eyes);
        return [`${x} ${z}`, [...middle, ...blockColour(block)]];
      }),
    );
    const floats = summary.relief.flatMap(({ corner: [x, z] }) => {
      const [a, b, c, d] = [`${x} ${z}`, `${x} ${z + side}`, `${x + side} ${z + side}`, `${x + side} ${z}`].map((key) =>
        points.get(key),
      );
      return a && b && c && d ? [a, b, c, a, c, d].flat() : [];
    });
    this.#vertices.fill(new Float32Array(floats));
    this.vertexCount = floats.length / 6;
  }

  /**
   * @param {Camera} camera
   * @param {number} nearMetres How far the chunks reach at least.
   */
  draw(camera, nearMetres) {
    if (this.vertexCount === 0) return;
    const gl = this.#gl;
    gl.useProgram(this.#program);
    gl.uniform3fv(this.#uniforms[0], minus(this.#origin, camera.eyes));
    gl.uniform1f(this.#uniforms[1], nearMetres);
    this.#vertices.bind();
    gl.drawArrays(gl.TRIANGLES, 0, this.vertexCount);
  }
}
