// Runs the mesher off the page's thread. It keeps no land: each request brings its own.

import { meshChunk } from './mesher.js';

addEventListener('message', ({ data }) => {
  const mesh = meshChunk(data);
  postMessage(mesh, { transfer: [mesh.solid.buffer, mesh.water.buffer, mesh.light.buffer] });
});
