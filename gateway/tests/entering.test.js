// The list of servers, who gets in, and bad input.

import assert from 'node:assert/strict';
import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { deflateSync } from 'node:zlib';
import protocol from 'minecraft-protocol';
import { BUILD, exec, settings, temporaryFolder, until } from '../../sdk/js/tests/world.js';
import { CREATIVE, joinAs, startGateway } from './bots.js';

const number = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...number(value >>> 7)]);
const sized = (...parts) => {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from(number(bytes.length)), bytes]);
};

/** Gives 'in' once it has a place, or else why it was sent away. */
function tryToJoin(world, options, prepare) {
  const client = protocol.createClient({ ...world.where, username: 'bob', ...options });
  prepare?.(client);
  return new Promise((resolve) => {
    client.on('position', () => resolve({ client, outcome: 'in' })).on('error', () => {});
    ['disconnect', 'kick_disconnect'].forEach((type) =>
      client.on(type, ({ reason }) => resolve({ outcome: reason.value ?? reason })),
    );
  });
}

test('bad input closes its own connection, with the reason', async (t) => {
  const world = await startGateway(t, ['--sims', '1', ...CREATIVE, ...settings('minecraft.title=Ann\'s "world"')]);
  const ann = await joinAs(t, world, 'ann');
  const { version, players, description } = await protocol.ping(world.where);
  assert.deepEqual(
    [version, players.online, description.text],
    [{ name: '1.21.4', protocol: 769 }, 1, 'Ann\'s "world"'],
  );

  assert.match((await tryToJoin(world, { version: '1.20.4' })).outcome, /needs Minecraft: Java Edition 1\.21\.4/);
  assert.match((await tryToJoin(world, { username: 'b b' })).outcome, /1 to 16 ASCII/);
  await world.run('admin', 'ban', 'eve', '--reason', 'griefing');
  assert.match((await tryToJoin(world, { username: 'eve' })).outcome, /banned.*griefing/);

  const zeros = (count) => deflateSync(Buffer.alloc(count));
  const notANumber = Buffer.alloc(25, 0xff);
  for (const [bytes, reason] of [
    [Buffer.from(number(2_000_000)), /at most 65536 bytes/],
    [sized(number(50_000_000), zeros(50_000_000)), /inflates to at most/],
    [sized(number(300), zeros(5_000_000)), /size that it states/],
    [Buffer.concat(Array(9).fill(sized(number(60_000), zeros(60_000)))), /one tick's packets/],
    [Buffer.concat(Array(99).fill(sized([1], deflateSync(Buffer.of(0x7f))))), /one tick's packets/],
    [sized([0, 0x1c, 1, 2]), /malformed/],
    [sized([0, 0x00, 1]).toString('hex') + sized([0, 0x1c], notANumber).toString('hex'), /position|finite/],
  ]) {
    const { client } = await tryToJoin(world);
    client.socket.write(Buffer.from(bytes, 'hex'));
    assert.match((await once(client, 'kick_disconnect'))[0].reason.value, reason);
  }
  for (const bytes of [randomBytes(3000), [0xfe, 0x01, 0xfa, ...Array(300).fill(0)], 'GET / HTTP/1.1\r\n'.repeat(9)]) {
    const socket = connect(world.where).on('error', () => {});
    socket.resume().write(Buffer.from(bytes));
    await once(socket, 'close');
  }

  const { client } = await tryToJoin(world);
  client.socket.write(
    Buffer.concat([sized([0, 0x7f, 1, 2, 3]), sized([0, 0x39]), sized([0, 0x07], sized('still here'))]),
  );
  await until('ann has heard bob', () => ann.lines.includes('<bob> still here'));
  client.end();
  await until('bob is gone', () => !ann.players.bob);
});

test('behind Velocity, only those whom it has signed for get in, and they need no token', async (t) => {
  const folder = temporaryFolder(t);
  const [secret, key] = [join(folder, 'forwarding.secret'), join(folder, 'key')];
  writeFileSync(secret, '\ufeffnot-a-secret\r\n');
  writeFileSync(key, randomBytes(32).toString('hex'));
  const world = await startGateway(t, [
    '--sims',
    '1',
    ...CREATIVE,
    ...settings(`minecraft.velocity_secret=${secret}`, `auth.key=${key}`),
  ]);
  const forwarded = Buffer.concat([
    Buffer.of(1),
    sized('203.0.113.7'),
    Buffer.alloc(16, 7),
    sized('Notann'),
    Buffer.of(0),
  ]);
  const signedWith = (secret) => (client) =>
    client.removeAllListeners('login_plugin_request').on('login_plugin_request', ({ messageId, channel }) => {
      assert.equal(channel, 'velocity:player_info');
      const data = Buffer.concat([createHmac('sha256', secret).update(forwarded).digest(), forwarded]);
      client.write('login_plugin_response', { messageId, data });
    });

  assert.match((await tryToJoin(world)).outcome, /only through its Velocity proxy/);
  assert.match((await tryToJoin(world, {}, signedWith('a guess'))).outcome, /forwarding secret is not/);
  const { client } = await tryToJoin(world, {}, signedWith('not-a-secret'));
  assert.deepEqual([client.username, client.uuid], ['Notann', '07070707-0707-0707-0707-070707070707']);
  client.end();

  const open = exec(join(BUILD, 'pvw'), [
    'proxy',
    '--clients=127.0.0.1:0',
    '--minecraft=0.0.0.0:0',
    `--coordinator=${world.processes[0].address}`,
  ]);
  await assert.rejects(open, /would be let in; set minecraft\.velocity_secret/);
});
