// Portals, windows and other clusters, against real worlds.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { BUILD, exec, settings, startWorld, temporaryFolder, until, visit } from './world.js';

const CREATIVE = ['--sims', '1', ...settings('sandbox.terrain=flat', 'sandbox.creative=true')];
const command = (world, name, value) => world.run('admin', 'run', name, JSON.stringify(value));

/** Steps to and fro, since a portal that has only just been made has not seen anyone outside it. */
const walkIn = (client, what, isThrough) =>
  until(what, () => isThrough() || void client.moveTo([client.position?.[0] === 3 ? 6 : 3, 64, 0]));

test('a player sees through a turned portal and walks through, and an observer goes after her', async (t) => {
  const world = await startWorld(t, CREATIVE);
  await world.run('admin', 'space', 'create', 'attic');
  await command(world, 'portal', { at: [6, 64, 0], space: 'attic', to: [500, 64, 0], turn: 90 });
  const ann = await visit(t, `ws://${world.proxy}`, 'ann');
  const bob = await visit(t, world.proxy, 'bob', { join: { space: 'attic', at: [500, 64, -10] } });
  await until('bob is in the attic', () => bob.space === 'attic');
  assert.equal(bob.geometry.kind, 'flat');
  await bob.send({ set_block: { pos: [501, 66, 0], block: 'glass' } });

  ann.streamLand(32);
  ann.openWindows(20);
  const seen = await until('ann sees bob', () => ann.windows[0]?.entities.get(bob.id));
  const [window] = ann.windows;
  assert.deepEqual(
    window.outward(seen).position.map((metres) => Math.round(metres) + 0),
    [16, 64, 0],
  );
  await until('ann sees his block', () => window.land.block(501, 66, 0) === 'glass');
  assert.equal(ann.entities.has(bob.id), false);

  await walkIn(ann, 'ann is through', () => ann.space === 'attic');
  await until('she is with bob', () => ann.entities.has(bob.id) && ann.windows.length === 0);

  const eye = await visit(t, world.proxy, 'eye', { observe: [500, 64, 0], space: 'attic' });
  await until('the observer sees both', () => eye.entities.size === 2);
  const reason = new Promise((resolve) => eye.on('turnedBack', resolve));
  eye.visit('cellar');
  assert.match(await reason, /no space "cellar"/);
  eye.visit('main');
  await until('it sees nobody', () => eye.space === 'main' && eye.entities.size === 0);
});

test('a client follows its avatar to another cluster', async (t) => {
  const [folder, port] = [temporaryFolder(t), 30_010 + Math.floor(Math.random() * 2000)];
  const start = async (own, other, address, at) => {
    const key = async (name) => (await exec(join(BUILD, 'pvw'), ['key', join(folder, name)])).stdout.trim();
    const peers = `federation.peers=${other}=${address}=${await key(other)}`;
    await key(own);
    return startWorld(
      t,
      [...CREATIVE, ...settings(`cluster.name=${own}`, `federation.key=${join(folder, own)}`, peers)],
      'pvw',
      { port: at },
    );
  };
  const east = await start('east', 'west', `127.0.0.1:${port}`);
  const west = await start('west', 'east', east.proxy, port);
  await until('east has heard of west', async () => /reached: west/.test(await east.run('admin', 'space', 'list')));
  await command(east, 'portal', { at: [6, 64, 0], cluster: 'west', space: 'harbour' });
  const [ann, bob] = [await visit(t, `ws://${east.proxy}`, 'ann'), await visit(t, west.proxy, 'bob')];
  const heard = [];
  ['redirected', 'ready'].forEach((type) => ann.on(type, () => heard.push(type)));

  await walkIn(ann, 'ann has left', () => heard.length > 0);
  await until('she is there', () => heard.length === 2 && ann.entities.has(bob.id));
  assert.equal((await until('bob sees her', () => bob.entities.get(ann.id))).name, 'ann@east');
  assert.deepEqual(await ann.send('wave'), { waved: 1 });
});
