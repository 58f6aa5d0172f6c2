// What the sandbox's rules say of a block. It follows sandbox/src/blocks.rs and light.rs.

/** @typedef {{block(x: number, y: number, z: number): string | undefined}} Blocks */

export const BOTTOM_Y = -64;
export const TOP_Y = 320;

const FLIMSY = new Set(
  `air water lava fire snow wheat carrots potatoes sugar_cane vine grass short_grass tall_grass fern large_fern
   dead_bush dandelion poppy seagrass tall_seagrass kelp kelp_plant ladder cobweb glow_lichen redstone_wire repeater
   inverter lever`.split(/\s+/),
);
const FLIMSY_ENDING = /(_sapling|torch|rail|_tulip|_mushroom|_carpet|_sign|_button|_pressure_plate)$/;

/** A block's sides. Halved, an index is the axis, and an odd one faces up that axis. */
export const SIDES = ['west', 'east', 'down', 'up', 'north', 'south'];

/** @param {string} block */
export function nameOf(block) {
  const end = block.indexOf('[');
  return end < 0 ? block : block.slice(0, end);
}

/**
 * @param {string} block
 * @param {string} key
 */
export function stateOf(block, key) {
  const pairs = block.slice(nameOf(block).length + 1, -1).split(',');
  return pairs.find((pair) => pair.startsWith(`${key}=`))?.slice(key.length + 1);
}

/** @param {string} block */
export function titleOf(block) {
  return block === 'tnt' ? 'TNT' : nameOf(block).replaceAll('_', ' ');
}

/** @param {string} block */
export function isSolid(block) {
  const name = nameOf(block);
  return !FLIMSY.has(name) && !FLIMSY_ENDING.test(name);
}

/** @param {string} block */
export function isOpaque(block) {
  return isSolid(block) && !/glass|_leaves$/.test(nameOf(block));
}

/**
 * From 0 to 15.
 * @param {string} block
 */
export function glowOf(block) {
  const name = nameOf(block);
  if (/^(glowstone|lantern|sea_lantern|jack_o_lantern|lava|fire)$/.test(name)) return 15;
  if (name === 'redstone_lamp' && stateOf(block, 'lit') === 'true') return 15;
  return name === 'torch' || name === 'wall_torch' ? 14 : 0;
}
