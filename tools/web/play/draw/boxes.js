// Draws textured boxes, of which everything that moves is made, in one call.

import { CORNERS } from '../land/quads.js';
import { axes } from '../vectors.js';
import { compile } from './program.js';

/** @import { Vector } from '../vectors.js' */
/**
 * @typedef {object} Stance Where a thing is, and the light that it is in.
 * @property {Vector} offset From the eyes.
 * @property {number} yaw
 * @property {[number, number]} light
 */
/**
 * @typedef {object} Box
 * @property {Vector} size
 * @property {Vector} [joint] What it turns about, from the thing's feet.
 * @property {number} [reach] How far above the joint its middle is.
 * @property {Vector} tiles For its front, its other sides, and its ends.
 */

/** In a frame. The nearest things are added first, and later ones are left out. */
const BOXES_MAX = 12_000;
const FLOATS = 20;

const VERTEX = `
layout(location = 0) in vec4 cornerAndSide;
layout(location = 1) in vec4 right;
layout(location = 2) in vec4 up;
layout(location = 3) in vec4 back;
layout(location = 4) in vec4 middleAndSky;
layout(location = 5) in vec4 tintAndGlow;
centroid out vec3 uvw;
flat out vec4 lightAndFog;

void main() {
  int side = int(cornerAndSide.w);
  vec3 corner = cornerAndSide.xyz;
  mat3 basis = mat3(right.xyz, up.xyz, back.xyz);
  vec3 normal = normalize(side < 2 ? right.xyz : side < 4 ? up.xyz : back.xyz) * float((side & 1) * 2 - 1);
  float across = side == 0 ? corner.z : side == 1 ? 1.0 - corner.z : side == 4 ? 1.0 - corner.x : corner.x;
  uvw = side >> 1 == 1 ? vec3(corner.xz, back.w) : vec3(across, 1.0 - corner.y, side == 4 ? right.w : up.w);
  // Fog never quite hides a far crowd.
  lightAndFog = vec4(tintAndGlow.rgb / 255.0 * lightOn(normal, middleAndSky.w, tintAndGlow.w), 0.75 * fogAt(middleAndSky.xyz));
  gl_Position = projection * vec4(middleAndSky.xyz + basis * (corner - 0.5), 1.0);
}`;

const FRAGMENT = `
uniform sampler2DArray tiles;
centroid in vec3 uvw;
flat in vec4 lightAndFog;
out vec4 colour;

void main() {
  vec4 texel = texture(tiles, uvw);
  if (texel.a < 0.4) discard;
  colour = vec4(mix(texel.rgb * lightAndFog.rgb, horizon, lightAndFog.a), 1.0);
}`;

export class Boxes {
  #floats = new Float32Array(BOXES_MAX * FLOATS);
  #count = 0;
  #gl;
  #program;
  #array;
  #instances;

  /** @param {WebGL2RenderingContext} gl */
  constructor(gl) {
    this.#gl = gl;
    this.#program = compile(gl, VERTEX, FRAGMENT);
    this.#array = gl.createVertexArray();
    gl.bindVertexArray(this.#array);
    const cube = CORNERS.flatMap((corners, side) => [0, 1, 2, 0, 2, 3].flatMap((at) => [...corners[at], side]));
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(cube), gl.STATIC_DRAW);
    gl.enableVertexAttribArray(0);
    gl.vertexAttribPointer(0, 4, gl.FLOAT, false, 0, 0);
    this.#instances = gl.createBuffer();
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#instances);
    for (let location = 1; location <= FLOATS / 4; location++) {
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, 4, gl.FLOAT, false, FLOATS * 4, (location - 1) * 16);
      gl.vertexAttribDivisor(location, 1);
    }
  }

  /**
   * @param {Stance} stance
   * @param {Box} box
   * @param {Vector} tint
   * @param {number} [pitch] About its joint.
   */
  add({ offset, yaw, light }, { size, joint = [0, 0, 0], reach = 0, tiles }, tint, pitch = 0) {
    if (this.#count === BOXES_MAX) return;
    const [floats, at] = [this.#floats, this.#count++ * FLOATS];
    const basis = axes(yaw, pitch);
    const [cos, sin] = [basis[0][0], -basis[0][2]];
    const turned = [joint[0] * cos + joint[2] * sin, joint[1], joint[2] * cos - joint[0] * sin];
    for (let axis = 0; axis < 3; axis++) {
      for (let part = 0; part < 3; part++) floats[at + axis * 4 + part] = basis[axis][part] * size[axis];
      floats[at + axis * 4 + 3] = tiles[axis];
      floats[at + 12 + axis] = offset[axis] + turned[axis] + basis[1][axis] * reach;
      floats[at + 16 + axis] = tint[axis];
    }
    floats[at + 15] = light[0];
    floats[at + 19] = light[1];
  }

  /** Draws those that were added since the last time. */
  flush() {
    if (this.#count === 0) return;
    const gl = this.#gl;
    gl.useProgram(this.#program);
    gl.bindVertexArray(this.#array);
    gl.bindBuffer(gl.ARRAY_BUFFER, this.#instances);
    gl.bufferData(gl.ARRAY_BUFFER, this.#floats.subarray(0, this.#count * FLOATS), gl.STREAM_DRAW);
    gl.drawArraysInstanced(gl.TRIANGLES, 0, 36, this.#count);
    this.#count = 0;
  }
}
