// Portals, windows and other clusters, against real worlds.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { startRelay } from './relay.js';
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

test('a client follows its avatar to another cluster and back, and shows its token only at home', async (t) => {
  const [folder, port] = [temporaryFolder(t), 30_010 + Math.floor(Math.random() * 2000)];
  const pvw = async (...args) => (await exec(join(BUILD, 'pvw'), args)).stdout.trim();
  const start = async (own, other, address, at, more = []) => {
    const peers = `federation.peers=${other}=${address}=${await pvw('key', join(folder, other))}`;
    await pvw('key', join(folder, own));
    const federation = settings(`cluster.name=${own}`, `federation.key=${join(folder, own)}`, peers);
    return startWorld(t, [...CREATIVE, ...federation, ...more], 'pvw', { port: at });
  };
  await pvw('key', join(folder, 'tokens'));
  const withKey = settings(`auth.key=${join(folder, 'tokens')}`);
  const toWest = await startRelay(t, `127.0.0.1:${port}`);
  const east = await start('east', 'west', toWest.address, undefined, withKey);
  // West names an address of its own choosing as east's, where it could read whatever a client shows.
  const toEast = await startRelay(t, east.proxy);
  const west = await start('west', 'east', toEast.address, port);
  await until('east has heard of west', async () =>
    /reached: west/.test(await east.run('admin', 'space', 'list', ...withKey)),
  );
  await until('west has heard of east', async () => /reached: east/.test(await west.run('admin', 'space', 'list')));
  const portal = (cluster) => JSON.stringify({ at: [6, 64, 0], cluster, space: 'harbour' });
  await east.run('admin', 'run', 'portal', portal('west'), ...withKey);
  const token = await pvw('token', '--name', 'ann', ...withKey);
  const [ann, bob] = [await visit(t, east.proxy, 'ann', { token }), await visit(t, `ws://${west.proxy}`, 'bob')];
  const heard = [];
  ['redirected', 'ready'].forEach((type) => ann.on(type, (address) => heard.push(address ?? type)));

  await walkIn(ann, 'ann has left', () => heard.length > 0);
  await until('she is there', () => heard.length === 2 && ann.entities.has(bob.id));
  assert.equal((await until('bob sees her', () => bob.entities.get(ann.id))).name, 'ann@east');
  assert.deepEqual(await ann.send('wave'), { waved: 1 });

  await west.run('admin', 'run', 'portal', portal('east'));
  await walkIn(ann, 'ann has left again', () => heard.length > 2);
  await until('she is home', () => heard.length === 4);
  assert.deepEqual(heard, [toWest.address, 'ready', east.proxy, 'ready']);
  assert.equal(ann.entities.get(ann.id).name, 'ann');
  assert.ok(toWest.uploaded.includes('ann') && !(toWest.uploaded + toEast.uploaded).includes(token));
});
