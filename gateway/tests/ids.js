// The table of the protocol's numbers, from the package minecraft-data. Run it to write ../src/ids.txt again.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import minecraftData from 'minecraft-data';

export const FILE = join(import.meta.dirname, '../src/ids.txt');

export function table() {
  const { blocksArray, itemsArray, entitiesArray } = minecraftData('1.21.4');
  const inOrder = (all) => all.toSorted((one, other) => one.id - other.id);
  const property = ({ name, values = ['true', 'false'] }) => `${name}=${values}`;
  const block = ({ name, defaultState, minStateId, emitLight, filterLight, hardness, states }) =>
    [
      'block',
      name,
      defaultState - minStateId,
      emitLight,
      filterLight,
      Number(hardness === 0),
      ...states.map(property),
    ].join(' ');
  return [
    "# The protocol's numbers for 1.21.4, which count up from 0 in this order. From PrismarineJS's minecraft-data (MIT).",
    '# A block has its default state, its light, its opacity, whether it breaks at once, and its properties.',
    ...inOrder(blocksArray).map(block),
    ...inOrder(itemsArray).map(({ name }) => `item ${name}`),
    ...inOrder(entitiesArray).map(({ name }) => `entity ${name}`),
    '',
  ].join('\n');
}

if (process.argv[1] === import.meta.filename) writeFileSync(FILE, table());
