// Compiles shaders, behind the declarations that all of them share.

/** `Scene` fills the block, in this order. */
const SHARED = `#version 300 es
precision highp float;
precision mediump sampler2DArray;

layout(std140) uniform Frame {
  mat4 projection;
  vec3 sun;
  float day;
  vec3 horizon;
  float fogMetres;
  vec3 zenith;
  float seconds;
};

// The light on a surface, from its shares of full sky light and of full block light.
vec3 lightOn(vec3 normal, float sky, float glow) {
  float facing = 0.84 + 0.16 * normal.y - 0.05 * abs(normal.x);
  float direct = max(dot(normal, sun), 0.0) * smoothstep(0.8, 1.0, sky);
  vec3 noon = vec3(0.80, 0.83, 0.88) * facing + vec3(0.42, 0.36, 0.24) * direct;
  vec3 night = vec3(0.20, 0.24, 0.36) * (facing + 0.3 * direct);
  vec3 lamps = vec3(1.1, 0.9, 0.62) * glow * sqrt(glow) * facing;
  return max(mix(night, noon, day) * sky * sqrt(sky), lamps) * 0.92 + 0.09 * facing;
}

float fogAt(vec3 offset) {
  return smoothstep(0.08, 1.0, length(offset) / fogMetres);
}
`;

/**
 * @param {WebGL2RenderingContext} gl
 * @param {string} vertex
 * @param {string} fragment
 */
export function compile(gl, vertex, fragment) {
  const program = gl.createProgram();
  const logs = [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].map((type) => {
    const shader = gl.createShader(type);
    if (!shader) return '';
    gl.shaderSource(shader, SHARED + (type === gl.VERTEX_SHADER ? vertex : fragment));
    gl.compileShader(shader);
    gl.attachShader(program, shader);
    return gl.getShaderInfoLog(shader);
  });
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS) && !gl.isContextLost()) {
    throw new Error(`a shader did not compile: ${logs.join('')}${gl.getProgramInfoLog(program)}`);
  }
  return program;
}

/**
 * A buffer of floats, with an attribute for each of `sizes` in turn.
 * @param {WebGL2RenderingContext} gl
 * @param {number[]} sizes
 * @param {number} [divisor] 1 if they are for each instance.
 */
export function floatVertices(gl, sizes, divisor = 0) {
  const [array, buffer] = [gl.createVertexArray(), gl.createBuffer()];
  gl.bindVertexArray(array);
  gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
  const stride = 4 * sizes.reduce((sum, size) => sum + size);
  let offset = 0;
  sizes.forEach((size, location) => {
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, gl.FLOAT, false, stride, offset);
    gl.vertexAttribDivisor(location, divisor);
    offset += 4 * size;
  });
  return {
    bind: () => gl.bindVertexArray(array),
    /** @param {Float32Array} floats */
    fill(floats) {
      gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
      gl.bufferData(gl.ARRAY_BUFFER, floats, gl.DYNAMIC_DRAW);
    },
  };
}
