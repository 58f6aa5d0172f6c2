// What a client knows of its game.

/**
 * A game's types. `pvw schema --typescript` prints them for yours, and without them any value is taken.
 * @typedef {object} Game
 * @property {any} join
 * @property {any} input
 * @property {any} reply
 * @property {any} event
 * @property {Record<string, any>} components
 * @property {Record<string, {argument: any, row: any}>} [queries]
 */

export {};
