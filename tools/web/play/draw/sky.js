// The sky, which keeps the sandbox's time of day.

import { between, clamp, length, scaled } from '../vectors.js';
import { compile } from './program.js';

/** @import { Vector } from '../vectors.js' */

const [TICKS_A_DAY, DAY_TICKS] = [24000, 14400];
/** The server's light changes at once. Dusk ends then, and dawn is over by then. */
const TWILIGHT_TICKS = 600;

/** @param {number} tick */
export function skyAt(tick) {
  const time = tick % TICKS_A_DAY;
  const day = clamp(Math.max(DAY_TICKS - time, time - TICKS_A_DAY + TWILIGHT_TICKS) / TWILIGHT_TICKS, 0, 1);
  // The sun crosses by day, and the moon by night.
  const sinceDawn = (time + TWILIGHT_TICKS / 2) % TICKS_A_DAY;
  const course = sinceDawn < DAY_TICKS ? sinceDawn / DAY_TICKS : (sinceDawn - DAY_TICKS) / (TICKS_A_DAY - DAY_TICKS);
  const angle = 0.55 + course * (Math.PI - 0.8);
  /** @type {Vector} */
  const toward = [Math.cos(angle), Math.sin(angle), 0.45];
  const horizon = between([0.06, 0.08, 0.15], [0.75, 0.85, 0.95], day);
  return {
    day,
    sun: scaled(toward, 1 / length(toward)),
    horizon: between(horizon, [0.93, 0.58, 0.38], 2.4 * day * (1 - day)),
    zenith: between([0.01, 0.02, 0.06], [0.27, 0.51, 0.9], day),
  };
}

const VERTEX = `
out vec3 ray;
void main() {
  gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0);
  ray = (inverse(projection) * gl_Position).xyz;
}`;

const FRAGMENT = `
in vec3 ray;
out vec4 colour;

float scatter(vec2 square) {
  uvec2 bits = uvec2(ivec2(floor(square)) + 99999) * uvec2(0x9e3779b1u, 0x85ebca6bu);
  uint hash = (bits.x ^ (bits.x >> 15) ^ bits.y) * 0x2c1b3c6du;
  return float(((hash ^ (hash >> 13)) * 0x297a2d39u) >> 16) / 65536.0;
}

void main() {
  vec3 way = normalize(ray);
  float up = max(way.y, 0.0), toSun = dot(way, sun);
  vec3 sky = mix(horizon, zenith, smoothstep(0.02, 0.55, up));
  float disc = smoothstep(0.9982, 0.9986, toSun) * abs(2.0 * day - 1.0);
  sky += vec3(1.0, 0.92, 0.72) * (disc + 0.25 * day * pow(max(toSun, 0.0), 48.0));
  sky += (1.0 - day) * up * step(0.998, scatter(way.xz / (1.0 + up) * 330.0));
  vec2 cloud = way.xz / (up + 0.03) * 5.0 + vec2(seconds * 0.02, 0.0);
  float cover = step(1.28, scatter(cloud) * 0.6 + scatter(cloud / 3.0 + 50.0) * 1.1);
  colour = vec4(mix(sky, vec3(0.12 + 0.88 * day), 0.6 * cover * smoothstep(0.06, 0.3, up)), 1.0);
}`;

export class Sky {
  #gl;
  #program;

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    this.#gl = gl;
    this.#program = compile(gl, VERTEX, FRAGMENT);
  }

  draw() {
    this.#gl.useProgram(this.#program);
    this.#gl.bindVertexArray(null);
    this.#gl.drawArrays(this.#gl.TRIANGLES, 0, 3);
  }
}
