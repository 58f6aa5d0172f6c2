// What a client needs to know of the papers that it carries between clusters. docs/protocol.md specifies them.

import { Malformed } from './errors.js';
import { Reader } from './wire.js';

const SIGNATURE_BYTES = 64;
/** Protobuf's: a field's number times eight, plus its wire type. */
const [PLAYER_TAG, HOMEWARD_TAG] = [3 * 8 + 2, 4 * 8];

/**
 * The player whom these papers bring back to a cluster that the avatar has left. The signature is not checked.
 * @param {Uint8Array} papers
 * @returns {string | undefined}
 */
export function homewardPlayer(papers) {
  const from = new Reader(papers.subarray(SIGNATURE_BYTES));
  let [player, isHomeward] = ['', false];
  try {
    while (from.left > 0) {
      const tag = from.unsigned();
      if (tag === PLAYER_TAG) player = from.text();
      else if (tag === HOMEWARD_TAG) isHomeward = from.unsigned() !== 0;
      else if (tag % 8 === 0) from.unsigned();
      else if (tag % 8 === 1) from.skip(8);
      else if (tag % 8 === 2) from.bytes();
      else if (tag % 8 === 5) from.skip(4);
      else return undefined;
    }
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
  return isHomeward ? player : undefined;
}
