// The keyboard, and the help that lists it.

import { byId, el } from '../shared/dom.js';

/** @import { Actions } from './actions.js' */
/** @import { Controls } from './controls.js' */
/** @import { WorldMap } from './map.js' */
/** @import { Model } from './model.js' */

const PAN_PIXELS = 80;
/** @type {Record<string, string>} How the help writes a key, and which other keys count as it. */
const ALIASES = { ArrowLeft: '←', ArrowUp: '↑', ArrowDown: '↓', ArrowRight: '→', Escape: 'Esc', '=': '+', _: '-' };

/** @param {{model: Model, actions: Actions, map: WorldMap, controls: Controls}} page */
export function listenForKeys({ model, actions, map, controls }) {
  /** @type {[string, Record<string, () => unknown>][]} */
  const bindings = [
    [
      'Pan',
      {
        '←': () => map.pan(PAN_PIXELS, 0),
        '↑': () => map.pan(0, PAN_PIXELS),
        '↓': () => map.pan(0, -PAN_PIXELS),
        '→': () => map.pan(-PAN_PIXELS, 0),
      },
    ],
    ['Zoom', { '+': () => controls.zoom(1), '-': () => controls.zoom(-1) }],
    ['Fit everything on the map', { F: () => controls.fit() }],
    ['Find a player or an entity', { '/': () => controls.focusSearch() }],
    ['Go along with the selected entity', { G: () => model.toggleFollowing() }],
    ['Split the selected cell', { S: () => model.selectedCell && actions.split(model.selectedCell.id) }],
    ['Merge the selected cell', { M: () => model.selectedCell && actions.merge(model.selectedCell.id) }],
    ['Drop a crowd, in pvw dev', { C: () => controls.callCrowd() }],
    [
      'Put the tool down, or select nothing',
      { Esc: () => (model.tool ? model.toggleTool(undefined) : model.select(undefined)) },
    ],
    ['This help', { '?': () => controls.showHelp() }],
  ];
  for (const [what, keys] of bindings) {
    const caps = Object.keys(keys).map((key) => el('kbd', null, key));
    byId('keys', HTMLElement).append(el('dt', null, ...caps), el('dd', null, what));
  }
  addEventListener('keydown', (event) => {
    const isTyping = event.target instanceof Element && event.target.matches('input[type=search], select');
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
    const key = ALIASES[event.key] ?? event.key.toUpperCase();
    const act = bindings.find(([, keys]) => Object.hasOwn(keys, key))?.[1][key];
    // Holding a key must not split a cell twice.
    if (!act || (event.repeat && /^[A-Z]$/.test(key))) return;
    event.preventDefault();
    act();
  });
}
