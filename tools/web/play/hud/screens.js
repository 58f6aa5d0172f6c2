// What stands between the player and the world: the name screen, waiting, and failure.

import { byId } from '../../shared/dom.js';
import { faultInName } from '../options.js';
import { sentence, setText } from './text.js';

/** @import { Status } from '../visit.js' */

const NAME_KEY = 'pvw.name';

/** @param {'name-form' | 'notice' | undefined} card */
function showCard(card) {
  byId('screen', HTMLElement).hidden = !card;
  byId('hud', HTMLElement).hidden = Boolean(card);
  for (const id of ['name-form', 'notice']) byId(id, HTMLElement).hidden = id !== card;
}

/**
 * @param {string} title
 * @param {string} text
 * @param {'waiting' | 'failed'} kind
 */
export function showNotice(title, text, kind) {
  setText(byId('notice-title', HTMLElement), title);
  setText(byId('notice-text', HTMLElement), text);
  byId('notice', HTMLElement).className = `card ${kind}`;
  byId('again', HTMLButtonElement).onclick = () => location.reload();
  showCard('notice');
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
  if (document.pointerLockElement) document.exitPointerLock();
}

/**
 * A name from the address is taken at once, if it will do.
 * @param {string | undefined} given
 * @returns {Promise<string>}
 */
export function askName(given) {
  if (given && !faultInName(given)) return Promise.resolve(given);
  const [input, fault] = [byId('name', HTMLInputElement), byId('name-fault', HTMLElement)];
  input.value = given ?? withStorage((storage) => storage.getItem(NAME_KEY)) ?? '';
  setText(fault, (given && faultInName(given)) ?? '');
  showCard('name-form');
  input.focus();
  return new Promise((resolve) => {
    byId('name-form', HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      const name = input.value.trim();
      setText(fault, faultInName(name) ?? '');
      if (faultInName(name)) return;
      withStorage((storage) => storage.setItem(NAME_KEY, name));
      input.blur();
      resolve(name);
    };
  });
}

/**
 * A browser may forbid storage, and the page then just forgets.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/**
 * Once there is a world to look at, a passing trouble is only a banner over it.
 * @param {Status} status
 * @param {{hasWorld: boolean, hasGraphics: boolean}} page
 */
export function showStatus(status, { hasWorld, hasGraphics }) {
  if (status.kind === 'over') return showNotice('Disconnected', sentence(status.reason), 'failed');
  const [title, text] = describe(status);
  if (!hasWorld) return showNotice(title, text, 'waiting');
  showCard(undefined);
  const trouble =
    status.kind !== 'playing' ? `${title} ${text}` : hasGraphics ? '' : 'Waiting for the graphics to come back…';
  setText(byId('banner', HTMLElement), trouble);
}

/** @param {Status} status */
function describe(status) {
  switch (status.kind) {
    case 'queued':
      return ['Waiting for a seat…', `You are number ${status.place} in line.`];
    case 'interrupted':
      return ['Reconnecting…', 'The connection was lost.'];
    case 'retrying':
      return ['Reconnecting…', sentence(status.reason)];
    case 'playing':
      return ['Loading the land…', ''];
    default:
      return ['Joining…', ''];
  }
}
