// A map of the player's surroundings, with north up: cells, tiers and entities.

import { byId } from '../../shared/dom.js';
import { colourOfCell } from '../draw/borders.js';
import { clamp } from '../vectors.js';

/** @import { Cell } from '../dev.js' */
/** @import { Camera } from '../draw/camera.js' */
/** @import { Sandbox } from '../visit.js' */

/** From the middle to a side. */
const REACH_METRES = 88;
const DOTS_MAX = 5000;

/**
 * @param {Sandbox} client
 * @param {Camera} camera
 * @param {Cell[]} leaves
 * @param {number[]} tierEdges How many patches from the centre each tier reaches.
 */
export function drawMap(client, { eyes, yaw }, leaves, tierEdges) {
  const canvas = byId('map', HTMLCanvasElement);
  const pen = canvas.getContext('2d');
  if (!pen) return;
  const [middleX, middleY, zoom] = [canvas.width / 2, canvas.height / 2, canvas.width / 2 / REACH_METRES];
  const across = (/** @type {number} */ x) => clamp(middleX + (x - eyes[0]) * zoom, -9, canvas.width + 9);
  const down = (/** @type {number} */ z) => clamp(middleY + (z - eyes[2]) * zoom, -9, canvas.height + 9);
  pen.reset();
  pen.lineWidth = 2;

  const view = client.viewBox();
  pen.strokeStyle = '#fff3';
  for (const edge of view ? tierEdges : []) {
    const [x, z] = [0, 1].map((axis) => (view ? (view[0][axis] + view[1][axis]) / 2 : 0));
    const reach = (edge + 0.5) * 16;
    pen.strokeRect(
      across(x - reach),
      down(z - reach),
      across(x + reach) - across(x - reach),
      down(z + reach) - down(z - reach),
    );
  }

  pen.font = '600 20px system-ui, sans-serif';
  pen.textBaseline = 'top';
  for (const cell of leaves) {
    const [left, top] = [across(cell.min[0] ?? -Infinity), down(cell.min[2] ?? -Infinity)];
    const [width, height] = [across(cell.max[0] ?? Infinity) - left, down(cell.max[2] ?? Infinity) - top];
    const colour = colourOfCell(cell).map(Math.round).join(' ');
    pen.fillStyle = `rgb(${colour} / 0.18)`;
    pen.fillRect(left, top, width, height);
    pen.fillStyle = pen.strokeStyle = `rgb(${colour})`;
    pen.strokeRect(left, top, width, height);
    if (width > 44 && height > 34) pen.fillText(String(cell.id), left + 16, top + 14);
  }

  let left = DOTS_MAX;
  for (const { kind, position } of client.entities.values()) {
    if (left-- === 0) break;
    pen.fillStyle = kind === 'player' ? '#e6ebf2' : '#97a3b488';
    pen.fillRect(across(position[0]) - 1.5, down(position[2]) - 1.5, 3, 3);
  }

  pen.translate(middleX, middleY);
  pen.rotate(-yaw);
  pen.fillStyle = '#f2c14e';
  pen.fill(new Path2D('M0 -14 L9 10 L0 5 L-9 10 Z'));
}
