// Numbers and sentences, as people read them.

const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

/** @param {number} number */
export const whole = (number) => WHOLE.format(Math.round(number) + 0);

/**
 * @param {number} count
 * @param {string} one
 */
export const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;

/** @param {number} count */
export const entities = (count) => counted(count, 'entity', 'entities');

/** @param {number} ms */
export const millis = (ms) => `${ms.toFixed(ms < 1 ? 2 : ms < 100 ? 1 : 0)} ms`;

/** @param {number} length In metres. */
export const metres = (length) => (length < 1000 ? `${SHORT.format(length)} m` : `${SHORT.format(length / 1000)} km`);

/** @param {number} bytes In a second. */
export function rate(bytes) {
  const power = Math.min(3, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${SHORT.format(bytes / 1000 ** power)} ${['B', 'KB', 'MB', 'GB'][power]}/s`;
}

/** @param {number} ms */
export function ago(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 60) return `${seconds} s ago`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min ago` : `${Math.floor(seconds / 3600)} h ago`;
}

/** @param {string} text As the server words it. */
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

/**
 * The least of 1, 2 or 5 times a power of ten that is not below it.
 * @param {number} number
 */
export function roundedUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * ([1, 2, 5].find((step) => step * power >= number) ?? 10);
}
