// What is said over the map: standing alerts, the hint of a tool, passing news, and questions.

import { byId, el } from '../shared/dom.js';
import { counted, sentence } from './format.js';
import { morph } from './morph.js';

/** @import { Lookout } from './lookout.js' */
/** @import { Model } from './model.js' */

/** The oldest gives way, and of alerts the least grave. */
const [TOASTS_MAX, ALERTS_MAX] = [3, 3];
const TOAST_MS = { dim: 5000, good: 3500, bad: 8000 };

/**
 * @param {keyof typeof TOAST_MS} tone
 * @param {string} text
 */
export function toast(tone, text, lastsMs = TOAST_MS[tone]) {
  const [all, one] = [byId('toasts', HTMLElement), el('div', { className: tone }, text)];
  all.append(one);
  if (all.children.length > TOASTS_MAX) all.firstChild?.remove();
  if (lastsMs < Infinity) setTimeout(() => one.remove(), lastsMs);
  return one;
}

/**
 * @param {string} text
 * @param {string} yes
 * @returns {Promise<boolean>}
 */
export function ask(text, yes) {
  const dialog = byId('question', HTMLDialogElement);
  byId('question-text', HTMLElement).textContent = text;
  byId('question-yes', HTMLElement).textContent = yes;
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === 'yes')));
}

/**
 * The gravest first.
 * @param {Model} model
 * @param {Lookout} lookout
 * @returns {Generator<['bad' | 'warn', string]>}
 */
function* alerts({ state, trouble }, lookout) {
  if (trouble?.isGone) yield ['bad', 'The coordinator does not answer. The page carries on when it is back.'];
  else if (trouble) yield ['warn', sentence(trouble.reason)];
  if (trouble || !state) return;
  const { nodes, cells, homes } = state;
  if (!nodes.some(({ leader }) => leader)) {
    yield ['bad', 'No coordinator leads, so nothing can be changed or failed over. Start enough of them for a quorum.'];
  }
  if (!nodes.some(({ role }) => role === 'sim')) yield ['bad', 'No sim is running, so the world stands still.'];
  for (const { id, fault } of [...cells, ...homes]) if (fault) yield ['bad', sentence(`cell ${id}: ${fault}`)];
  if (!nodes.some(({ role }) => role === 'proxy')) {
    yield ['warn', 'No proxy is running, so nobody can play, and the map shows cells but no entities.'];
  } else if (lookout.trouble) {
    yield ['warn', sentence(`the map shows no entities: ${lookout.trouble}`)];
  }
  const sims = nodes.filter(({ role, reserve, draining }) => role === 'sim' && !reserve && !draining).length;
  if (sims > 0 && state.limits.auto && state.sims_wanted > sims && !nodes.some(isInPool)) {
    yield ['warn', `The load calls for ${state.sims_wanted} sims, and the tree has ${counted(sims, 'sim')}.`];
  }
}

/** @param {import('./api.js').Process} process */
function isInPool({ role, reserve, draining, leaves }) {
  return role === 'sim' && !reserve && !draining && leaves === 0;
}

/**
 * @param {Model} model
 * @param {Lookout} lookout
 */
export function showNotices(model, lookout) {
  const shown = [...alerts(model, lookout)].slice(0, ALERTS_MAX);
  morph(
    byId('alerts', HTMLElement),
    shown.map(([tone, text]) => el('div', { className: tone }, text)),
  );
  document.body.classList.toggle('stale', Boolean(model.trouble && model.state));
  const [{ tool }, hint] = [model, byId('hint', HTMLElement)];
  const aim = tool?.kind === 'cut' ? `Click where to split cell ${tool.cell}` : 'Click where the crowd should gather';
  Object.assign(hint, { hidden: !tool, textContent: `${aim}, or press Esc.` });
}
