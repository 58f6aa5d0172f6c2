// Draws what lies under the cells: the summary's relief, a grid, and the scale.

import { blockColour } from '../shared/block-colours.js';
import { clamp } from './camera.js';
import { metres, roundedUp } from './format.js';

/** @import { Summary } from '../../../sdk/js/src/index.js' */
/** @import { Camera } from './camera.js' */

/** A relief that is wider than this many squares is too fine to be seen, and is left out. */
const RELIEF_SIDE_MAX = 1024;
/** It fades out while a square grows from the first number of pixels to the second, since it then says little. */
const [RELIEF_CLEAR_PIXELS, RELIEF_GONE_PIXELS] = [32, 160];
const RELIEF_ALPHA = 0.15;
const GRID_PIXELS_MIN = 70;

/** @type {WeakMap<Summary, {image: OffscreenCanvas, x: number, z: number} | undefined>} */
const pictures = new WeakMap();

/**
 * One pixel for each square. It is grey, since colour on the map means load.
 * @param {Summary} summary
 */
function paint({ relief, reliefMetres }) {
  const [min, max] = [Math.min, Math.max].map((pick, end) =>
    [0, 1].map((axis) => relief.reduce((found, { corner }) => pick(found, corner[axis]), end ? -Infinity : Infinity)),
  );
  const [width, height] = [0, 1].map((axis) => (max[axis] - min[axis]) / reliefMetres + 1);
  if (relief.length === 0 || Math.max(width, height) > RELIEF_SIDE_MAX) return undefined;
  const [pixels, colours] = [new ImageData(width, height), new Map()];
  const meanHeight = relief.reduce((sum, square) => sum + square.top, 0) / relief.length;
  for (const { corner, top, block } of relief) {
    if (!colours.has(block)) colours.set(block, blockColour(block));
    const [[red, green, blue], light] = [colours.get(block), clamp(1 + (top - meanHeight) / 40, 0.6, 1.5)];
    const at = (4 * ((corner[1] - min[1]) * width + corner[0] - min[0])) / reliefMetres;
    pixels.data.set([215, 225, 240, (0.3 * red + 0.6 * green + 0.1 * blue) * light * light], at);
  }
  const image = new OffscreenCanvas(width, height);
  image.getContext('2d')?.putImageData(pixels, 0, 0);
  return { image, x: min[0], z: min[1] };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Summary} summary
 */
export function drawRelief(pen, camera, summary) {
  if (!pictures.has(summary)) pictures.set(summary, paint(summary));
  const [picture, pixels] = [pictures.get(summary), summary.reliefMetres * camera.scale];
  const strength = Math.min(1, (RELIEF_GONE_PIXELS - pixels) / (RELIEF_GONE_PIXELS - RELIEF_CLEAR_PIXELS));
  if (!picture || strength <= 0) return;
  const { image, x, z } = picture;
  Object.assign(pen, { globalAlpha: RELIEF_ALPHA * strength ** 2, imageSmoothingEnabled: false });
  pen.drawImage(image, camera.left(x), camera.top(z), image.width * pixels, image.height * pixels);
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 */
export function drawGrid(pen, camera) {
  const [step, { x0, z0, x1, z1 }] = [roundedUp(GRID_PIXELS_MIN / camera.scale), camera.ground];
  for (let line = Math.ceil(x0 / step); line * step < x1; line++) {
    pen.fillStyle = line === 0 ? '#ffffff24' : '#ffffff0c';
    pen.fillRect(Math.round(camera.left(line * step)), 0, 1, camera.height);
  }
  for (let line = Math.ceil(z0 / step); line * step < z1; line++) {
    pen.fillStyle = line === 0 ? '#ffffff24' : '#ffffff0c';
    pen.fillRect(0, Math.round(camera.top(line * step)), camera.width, 1);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 */
export function drawScale(pen, { scale, height }) {
  const step = roundedUp(GRID_PIXELS_MIN / scale);
  Object.assign(pen, { fillStyle: '#c3ccd9', font: '11px system-ui, sans-serif', textAlign: 'left' });
  pen.fillText(metres(step), 17, height - 16);
  pen.fillRect(12, height - 11, step * scale, 1);
  [0, step * scale].forEach((along) => pen.fillRect(12 + Math.round(along), height - 16, 1, 6));
}
