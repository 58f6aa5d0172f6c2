// Draws who is there: clusters from afar, and single entities near by.

import { clamp } from './camera.js';
import { whole } from './format.js';

/** @import { Cluster, Sight } from '../../../sdk/js/src/index.js' */
/** @import { Camera } from './camera.js' */
/** @import { Lookout } from './lookout.js' */

const PLAYER_COLOUR = '#ffffff';
const KIND_COLOURS = ['#ffb86b', '#ff8fc7', '#8be9fd', '#c3f584', '#c9a7ff', '#ffe873'];
/** With more dots than the first on the map they are squares, and with more names than the second they have none. */
const [ROUND_MAX, NAMED_MAX] = [1500, 40];
const KINDS_NAMED_MAX = 6;
const FONT = '11px system-ui, sans-serif';

/** @param {string} kind */
function colourOf(kind) {
  const hash = [...kind].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
  return kind === 'player' ? PLAYER_COLOUR : KIND_COLOURS[hash % KIND_COLOURS.length];
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} left
 * @param {number} top
 */
function caption(pen, text, left, top) {
  Object.assign(pen, { font: FONT, textAlign: 'center', lineJoin: 'round', lineWidth: 3 });
  Object.assign(pen, { strokeStyle: '#0e1218', fillStyle: '#e6ebf2' }).strokeText(text, left, top);
  pen.fillText(text, left, top);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} left
 * @param {number} top
 * @param {number} radius
 */
function disc(pen, left, top, radius) {
  pen.beginPath();
  pen.arc(left, top, radius, 0, 2 * Math.PI);
  pen.fill();
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Cluster[]} clusters
 * @param {number} side Of their squares, in metres.
 */
export function drawClusters(pen, camera, clusters, side) {
  const placed = clusters.map(({ count, centre }) => ({
    count,
    left: camera.left(centre[0]),
    top: camera.top(centre[2]),
  }));
  const room = clamp(side * camera.scale * 0.48, 4, 26);
  const shown = placed.filter(({ left, top }) => {
    return left > -room && top > -room && left < camera.width + room && top < camera.height + room;
  });
  const most = shown.reduce((found, { count }) => Math.max(found, count), 1);
  const radiusOfOne = Math.min(2.5, room / Math.sqrt(most));
  Object.assign(pen, { fillStyle: '#dfe9f7b8', font: FONT, textAlign: 'center' });
  for (const { count, left, top } of shown) {
    const radius = Math.max(shown.length > ROUND_MAX ? 0.8 : 1.6, radiusOfOne * Math.sqrt(count));
    if (shown.length > ROUND_MAX) pen.fillRect(left - radius * 0.85, top - radius * 0.85, radius * 1.7, radius * 1.7);
    else disc(pen, left, top, radius);
  }
  pen.fillStyle = '#0e1218';
  for (const { count, left, top } of shown) {
    if (radiusOfOne * Math.sqrt(count) > 5 + 3.5 * String(count).length) pen.fillText(whole(count), left, top + 4);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Sight[]} landmarks The highest rank first.
 */
export function drawLandmarks(pen, camera, landmarks) {
  landmarks.forEach(({ kind, name, position }, rank) => {
    const [left, top] = [camera.left(position[0]), camera.top(position[2])];
    Object.assign(pen, { strokeStyle: colourOf(kind), lineWidth: 1.5 }).strokeRect(left - 4, top - 4, 8, 8);
    if (rank < NAMED_MAX) caption(pen, name || kind, left, top - 9);
  });
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {Lookout} lookout
 * @param {number} now
 */
export function drawDots(pen, camera, lookout, now) {
  /** @type {Map<string, number[]>} Left and top in turn. A change of colour costs more than a dot. */
  const byKind = new Map();
  const named = [];
  let count = 0;
  for (const dot of lookout.dots()) {
    const [x, , z] = lookout.positionOf(dot, now);
    const [left, top, { kind, name }] = [camera.left(x), camera.top(z), dot];
    if (left < -8 || top < -8 || left > camera.width + 8 || top > camera.height + 8) continue;
    if (!byKind.has(kind)) byKind.set(kind, []);
    byKind.get(kind)?.push(left, top);
    if (name && named.length <= NAMED_MAX) named.push({ name, left, top });
    count++;
  }
  const radius = clamp(camera.scale * 0.4, count > ROUND_MAX ? 1 : 2.2, count > ROUND_MAX ? 2.5 : 6);
  for (const [kind, places] of byKind) {
    pen.fillStyle = colourOf(kind);
    for (let at = 0; at < places.length; at += 2) {
      if (count > ROUND_MAX) pen.fillRect(places[at] - radius, places[at + 1] - radius, 2 * radius, 2 * radius);
      else disc(pen, places[at], places[at + 1], radius);
    }
  }
  if (named.length <= NAMED_MAX) named.forEach(({ name, left, top }) => caption(pen, name, left, top - radius - 4));
  drawKinds(pen, camera, [...byKind.keys()].sort().slice(0, KINDS_NAMED_MAX));
}

/**
 * The key to the dots' colours, from the lower right corner.
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {string[]} kinds
 */
function drawKinds(pen, { width, height }, kinds) {
  pen.font = FONT;
  let right = width - 6;
  for (const kind of kinds.reverse()) {
    const left = right - pen.measureText(kind).width - 24;
    Object.assign(pen, { fillStyle: '#0e1218d9', textAlign: 'left' }).fillRect(left, height - 24, right - left, 18);
    pen.fillStyle = colourOf(kind);
    disc(pen, left + 10, height - 15, 3);
    pen.fillText(kind, left + 18, height - 11);
    right = left;
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Camera} camera
 * @param {readonly number[]} position
 * @param {string} text
 */
export function drawMarker(pen, camera, [x, , z], text) {
  const [left, top] = [camera.left(x), camera.top(z)];
  pen.beginPath();
  pen.arc(left, top, 9, 0, 2 * Math.PI);
  Object.assign(pen, { strokeStyle: '#0e1218', lineWidth: 5 }).stroke();
  Object.assign(pen, { strokeStyle: '#5cb3ff', lineWidth: 2 }).stroke();
  caption(pen, text, left, top + 24);
}
