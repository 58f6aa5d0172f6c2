// The queries that a client watches.

import { Malformed, Refused } from './errors.js';
import { checkPath } from './extras.js';
import { decode, encode } from './msgpack.js';
import { forgetQuery, watchQuery } from './requests.js';
import { Reader, areEqual } from './wire.js';

const [QUERIES_MAX, ARGUMENT_BYTES_MAX, ROWS_MAX, NAME_BYTES_MAX] = [32, 1 << 10, 1000, 64];

/**
 * A query whose answer is kept current.
 * @template [Row=any]
 * @typedef {object} Watch
 * @property {Row[] | undefined} rows Undefined until they have come, and while there is a refusal. A row that has not
 *   changed stays the same object.
 * @property {Error | undefined} refusal Why there is no answer for this client just now.
 * @property {() => void} stop
 */

/** @typedef {{bytes: Uint8Array, value: unknown}} HeldRow */
/** @typedef {{request: Uint8Array, held: HeldRow[], watch: Watch, onChange?: (watch: Watch) => void}} Asked */

/**
 * @param {HeldRow[]} old
 * @param {Reader} from
 */
function changedBy(old, from) {
  /** @type {HeldRow[]} */
  const rows = [];
  while (from.left > 0) {
    const count = from.unsigned();
    if (count === 0) {
      const bytes = from.bytes().slice();
      rows.push({ bytes, value: decode(bytes) });
    } else {
      const first = from.unsigned();
      if (first + count > old.length) throw new Malformed('a change names rows that the client does not have');
      rows.push(...old.slice(first, first + count));
    }
    if (rows.length > ROWS_MAX) throw new Malformed('an answer has too many rows');
  }
  return rows;
}

export class Queries {
  /** @type {Map<number, Asked>} */
  #asked = new Map();
  #lastNumber = 0;
  #ask;

  /** @param {(message: Uint8Array) => void} ask */
  constructor(ask) {
    this.#ask = ask;
  }

  /**
   * @param {string} path
   * @param {string} name
   * @param {unknown} argument
   * @param {(watch: Watch) => void} [onChange]
   */
  watch(path, name, argument, onChange) {
    checkPath(path);
    if (new TextEncoder().encode(name).length > NAME_BYTES_MAX) throw new RangeError("that query's name is too long");
    if (this.#asked.size >= QUERIES_MAX) throw new RangeError(`${QUERIES_MAX} queries are watched; stop one`);
    const number = ++this.#lastNumber;
    const request = watchQuery({ number, path, name, argument: encode('the query', argument, ARGUMENT_BYTES_MAX) });
    const stop = () => void (this.#asked.delete(number) && this.#ask(forgetQuery(number)));
    /** @type {Watch} */
    const watch = { rows: undefined, refusal: undefined, stop };
    this.#asked.set(number, { request, held: [], watch, onChange });
    this.#ask(request);
    return watch;
  }

  /**
   * One may still come for a query that was stopped since.
   * @param {{number: number, change: Uint8Array} | {number: number, reason: string}} message
   */
  take(message) {
    const asked = this.#asked.get(message.number);
    if (!asked) return;
    if ('reason' in message) return refuse(asked, new Refused(message.reason));
    const [old, rows] = [asked.held, changedBy(asked.held, new Reader(message.change))];
    const isSame = rows.length === old.length && rows.every(({ bytes }, at) => areEqual(bytes, old[at].bytes));
    if (isSame && asked.watch.rows) return;
    asked.held = rows;
    Object.assign(asked.watch, { rows: rows.map(({ value }) => value), refusal: undefined });
    tell(asked);
  }

  /** Of a new connection. */
  askAgain() {
    this.#asked.forEach(({ request }) => this.#ask(request));
  }

  /** @param {Error} error */
  abandon(error) {
    this.#asked.forEach((asked) => refuse(asked, error));
    this.#asked.clear();
  }
}

/**
 * @param {Asked} asked
 * @param {Error} refusal
 */
function refuse(asked, refusal) {
  if (asked.watch.refusal?.message === refusal.message) return;
  asked.held = [];
  Object.assign(asked.watch, { rows: undefined, refusal });
  tell(asked);
}

/**
 * In a turn of its own, so that an error in it does not end the visit.
 * @param {Asked} asked
 */
function tell({ watch, onChange }) {
  if (onChange) queueMicrotask(() => onChange(watch));
}
