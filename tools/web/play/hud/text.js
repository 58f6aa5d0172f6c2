// Puts values into words, and words into elements.

/**
 * Leaves the element alone if it says that already, which spares the browser a layout.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/**
 * The block that a point is in.
 * @param {readonly number[]} point
 */
export const placeText = (point) => point.map((part) => Math.floor(part) + 0).join(', ');

/** @param {number} count */
export const countText = (count) => Math.round(count).toLocaleString('en');

/**
 * The server's reasons are clauses.
 * @param {string} clause
 */
export const sentence = (clause) => clause.replace(/^./, (first) => first.toUpperCase()).replace(/[^.]$/, '$&.');
