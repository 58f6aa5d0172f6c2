// Draws the chunks around the camera, and has a worker mesh those that have changed.

import { BOTTOM_Y } from '../land/blocks.js';
import { FULL } from '../land/lighting.js';
import { Plots } from '../land/plots.js';
import { QUAD_BYTES, QUADS_MAX, VERTEX_BYTES } from '../land/quads.js';
import { floored, minus } from '../vectors.js';
import { compile } from './program.js';

/** @import { Mesh } from '../land/mesher.js' */
/** @import { Chunks, Plot } from '../land/plots.js' */
/** @import { Vector } from '../vectors.js' */
/** @import { Camera } from './camera.js' */
/** @typedef {{array: WebGLVertexArrayObject, buffer: WebGLBuffer, quads: number}} Batch */
/** @typedef {{solid?: Batch, water?: Batch, light: Uint8Array}} Content */

/** One to work on and one in waiting keep the worker busy, and an edit never queues for long. */
const JOBS_MAX = 2;

const VERTEX = `
layout(location = 0) in vec4 placeAndTile;
layout(location = 1) in vec4 uvAndLight;
layout(location = 2) in vec4 tintAndSide;
uniform vec3 corner;
centroid out vec3 uvw;
centroid out vec4 lightAndFog;
out vec3 offset;

void main() {
  int side = int(tintAndSide.w);
  vec3 normal = vec3(equal(ivec3(side >> 1), ivec3(0, 1, 2))) * float((side & 1) * 2 - 1);
  offset = corner + placeAndTile.xyz / 16.0;
  uvw = vec3(uvAndLight.xy / 16.0, placeAndTile.w);
  // Every other level is a little darker, or a step down would not show from above.
  float level = side == 3 ? 1.0 - 0.07 * float(int(placeAndTile.y) >> 4 & 1) : 1.0;
  vec3 light = level * lightOn(normal, uvAndLight.z / 255.0, uvAndLight.w / 255.0);
  lightAndFog = vec4(tintAndSide.rgb / 255.0 * light, fogAt(offset));
  gl_Position = projection * vec4(offset, 1.0);
}`;

const FRAGMENT = `
uniform sampler2DArray tiles;
centroid in vec3 uvw;
centroid in vec4 lightAndFog;
in vec3 offset;
out vec4 colour;
`;

const SOLID = `${FRAGMENT}
void main() {
  vec4 texel = texture(tiles, uvw);
  if (texel.a < 0.4) discard;
  colour = vec4(mix(texel.rgb * lightAndFog.rgb, horizon, lightAndFog.a), 1.0);
}`;

const WATER = `${FRAGMENT}
void main() {
  vec3 ripples = texture(tiles, vec3(fract(uvw.x + floor(seconds * 3.0) / 16.0), uvw.yz), -1.0).rgb;
  float glancing = pow(1.0 - abs(normalize(offset).y), 4.0);
  colour = vec4(mix(ripples * lightAndFog.rgb, horizon, max(lightAndFog.a, 0.2 * glancing)), 0.7 + 0.28 * glancing);
}`;

export class Terrain {
  /** @type {Plots<Content>} */
  plots = new Plots(({ solid, water }) => {
    for (const batch of [solid, water]) {
      this.#gl.deleteVertexArray(batch?.array ?? null);
      this.#gl.deleteBuffer(batch?.buffer ?? null);
    }
  });
  #worker = new Worker(new URL('../land/mesh-worker.js', import.meta.url), { type: 'module' });
  /** @type {Plot<Content>[]} */
  #jobs = [];
  #gl;
  #land;
  #passes;
  #indices;

  /**
   * @param {WebGL2RenderingContext} gl
   * @param {() => Chunks | undefined} land
   */
  constructor(gl, land) {
    this.#gl = gl;
    this.#land = land;
    const [solid, water] = [SOLID, WATER].map((fragment) => {
      const program = compile(gl, VERTEX, fragment);
      return { program, corner: gl.getUniformLocation(program, 'corner') };
    });
    this.#passes = { solid, water };
    this.#indices = gl.createBuffer();
    const corners = [0, 1, 2, 0, 2, 3];
    const indices = new Uint32Array(QUADS_MAX * 6).map((_, at) => Math.floor(at / 6) * 4 + corners[at % 6]);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, this.#indices);
    gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, indices, gl.STATIC_DRAW);
    this.#worker.onmessage = ({ data }) => this.#take(data);
    this.#worker.onerror = (event) =>
      reportError(new Error(`the land's worker failed: ${event.message ?? 'it did not load'}`));
  }

  close() {
    this.#worker.terminate();
  }

  /** Nothing is meshed for a hidden tab. */
  work() {
    const land = this.#land();
    while (land && this.#jobs.length < JOBS_MAX && !document.hidden) {
      const job = this.plots.takeJob(land);
      if (!job) return;
      this.#jobs.push(job.plot);
      this.#worker.postMessage(
        job.chunks.map((sections) => sections.map(({ palette, places }) => ({ palette, places }))),
      );
    }
  }

  /** @param {Mesh} mesh */
  #take({ solid, water, light }) {
    const plot = this.#jobs.shift();
    if (plot) this.plots.finish(plot, () => ({ solid: this.#upload(solid), water: this.#upload(water), light }));
    this.work();
  }

  /** @param {Uint8Array} vertices */
  #upload(vertices) {
    if (vertices.length === 0) return undefined;
    const gl = this.#gl;
    const [array, buffer] = [gl.createVertexArray(), gl.createBuffer()];
    gl.bindVertexArray(array);
    gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, this.#indices);
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.bufferData(gl.ARRAY_BUFFER, vertices, gl.STATIC_DRAW);
    [0, 8, 12].forEach((offset, location) => {
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, 4, location ? gl.UNSIGNED_BYTE : gl.UNSIGNED_SHORT, false, VERTEX_BYTES, offset);
    });
    return { array, buffer, quads: vertices.length / QUAD_BYTES };
  }

  /**
   * The shares of full sky light and of full block light.
   * @param {Vector} point
   * @returns {[number, number]}
   */
  lightAt(point) {
    const [x, y, z] = floored(point);
    const light = this.plots.at(x >> 4, z >> 4)?.content?.light[(y - BOTTOM_Y) * 256 + (z & 15) * 16 + (x & 15)];
    return light === undefined ? [1, 0] : [(light >> 4) / FULL, (light & 15) / FULL];
  }

  /**
   * @param {Camera} camera
   * @param {'solid' | 'water'} pass
   */
  draw(camera, pass) {
    const gl = this.#gl;
    gl.useProgram(this.#passes[pass].program);
    for (const { x, z, content } of pass === 'solid' ? this.plots.all : this.plots.all.toReversed()) {
      const batch = content?.[pass];
      if (!batch || !isInSight(camera, x, z, content.light.length / 256)) continue;
      gl.uniform3fv(this.#passes[pass].corner, minus([x * 16, BOTTOM_Y, z * 16], camera.eyes));
      gl.bindVertexArray(batch.array);
      gl.drawElements(gl.TRIANGLES, batch.quads * 6, gl.UNSIGNED_INT, 0);
    }
  }
}

/**
 * @param {Camera} camera
 * @param {number} x
 * @param {number} z
 * @param {number} height
 */
function isInSight(camera, x, z, height) {
  for (let y = height - 8; y > 0; y -= 16) if (camera.sees([x * 16 + 8, BOTTOM_Y + y, z * 16 + 8], 14)) return true;
  return false;
}
