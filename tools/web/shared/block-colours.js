// The colour of a block from above, for any name.

/** @type {Map<string, number>} */
const EXACT = new Map(
  Object.entries({
    air: 0x0e1218,
    stone: 0x85878c,
    dirt: 0x86613f,
    grass_block: 0x6aa444,
    sand: 0xdfd19c,
    red_sand: 0xbd6a30,
    water: 0x3672c4,
    lava: 0xf0761c,
    fire: 0xf5a02a,
    bedrock: 0x3d3d42,
    obsidian: 0x231a38,
    glass: 0xc5e3ea,
    tnt: 0xcf3d2e,
    wheat: 0xcdb04c,
    chest: 0xa5762f,
    poppy: 0xd8352c,
    dandelion: 0xf5d63a,
    dead_bush: 0x8a6533,
    arrow: 0xb59b6c,
    redstone_lamp: 0x8f5c34,
    spawner: 0x27384a,
    oscillator: 0x7c62ad,
    drill: 0x5b7385,
  }),
);

/** @type {Map<string, number>} */
const DYES = new Map(
  Object.entries({
    white: 0xe9ecec,
    light_gray: 0x9a9a94,
    gray: 0x4a4f53,
    black: 0x1f1f24,
    brown: 0x74492b,
    red: 0xb0302a,
    orange: 0xec7a1c,
    yellow: 0xf5c830,
    lime: 0x74bb24,
    green: 0x566f20,
    cyan: 0x1a8b92,
    light_blue: 0x42b0d9,
    blue: 0x383ca0,
    purple: 0x7b2dab,
    magenta: 0xbd48b4,
    pink: 0xec8fae,
  }),
);

/**
 * The first that matches counts, so a form such as `leaves` comes before a material such as `oak`.
 * @type {[RegExp, number][]}
 */
const FAMILIES = [
  [/cherry_leaves/, 0xe8aec6],
  [/spruce_leaves/, 0x3a6140],
  [/leaves|sapling|vine|cactus|azalea|lily_pad/, 0x468434],
  [/grass|fern|moss_|kelp|sugar_cane|bamboo|carrots|potatoes|melon|slime/, 0x6aa444],
  [/redstone/, 0xb81f18],
  [/torch|lantern|glowstone|shroomlight|froglight/, 0xf7cf72],
  [/birch_(log|wood)/, 0xd6d3c8],
  [/_log|_wood|_stem/, 0x6b5033],
  [/birch/, 0xc9b87f],
  [/spruce|dark_oak/, 0x5f4327],
  [/acacia|mangrove|cherry|crimson/, 0xa5573a],
  [/oak|jungle|planks|table|bookshelf|barrel|ladder|chest|piston|lever/, 0xb08c55],
  [/snow|quartz|calcite|diorite|bone|cobweb|wool/, 0xecf0f2],
  [/(^|_)ice$|glass/, 0xa5c8f0],
  [/red_sand|copper|pumpkin/, 0xbd6a30],
  [/soul_|mud|podzol|farmland|dirt|mycelium/, 0x6f5238],
  [/sand|end_stone|sponge|hay/, 0xdacb98],
  [/deepslate|basalt|blackstone|coal_block|sculk/, 0x46464d],
  [/nether|magma/, 0x6e2f2f],
  [/prismarine|warped|diamond_block/, 0x56ada0],
  [/amethyst|purpur/, 0x9470bd],
  [/gold_block/, 0xf2cf45],
  [/emerald_block/, 0x35c25f],
  [/lapis_block/, 0x274a9c],
  [/iron_(block|bars|door)|clay/, 0xbcc0c8],
  [/stone|_ore|andesite|gravel|tuff|furnace|rail|repeater|inverter/, 0x7d7e82],
  [/brick|granite|terracotta/, 0x9a5f4a],
];

/**
 * A name that nothing here knows gets a muted colour of its own.
 * @param {string} block With or without its state, as in `piston[facing=up]`.
 * @returns {[number, number, number]} Red, green and blue, from 0 to 255.
 */
export function blockColour(block) {
  const name = block.replace(/^minecraft:|\[.*$/g, '');
  const dye = /^(?:light_)?[a-z]+(?=_(?!sand|nether|ice))/.exec(name)?.[0] ?? '';
  const colour = EXACT.get(name) ?? DYES.get(dye) ?? FAMILIES.find(([family]) => family.test(name))?.[1] ?? muted(name);
  return [colour >> 16, (colour >> 8) & 255, colour & 255];
}

/** @param {string} name */
function muted(name) {
  let hash = 0;
  for (let at = 0; at < name.length; at++) hash = Math.imul(hash ^ name.charCodeAt(at), 0x9e3779b1);
  return 0x606060 + ((hash >>> 8) & 0x3f3f3f);
}
