// The inspector, in a browser and against real worlds.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { test } from 'node:test';
import { Client } from '../../../sdk/js/src/index.js';
import { openPage, settings, startWorld, until } from './harness.js';

const FLAT = settings('sandbox.terrain=flat', 'sandbox.creative=true');
const BY_HAND = [...FLAT, ...settings('partition.auto=false')];
const MARKUP = '<img src=x onerror=alert(1)>';

const inspect = (t, world, options) => openPage(t, `http://${world.http}/`, { width: 1200, height: 700, ...options });
const press = (page, name) => page.getByRole('button', { name, exact: true }).click();
const choose = (page, list, name) =>
  page.locator(`${list} .row > span:first-of-type`).getByText(name, { exact: true }).click();
const shows = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const admin = async (world, ...command) => JSON.parse(await world.run('admin', ...command, '--json'));

/** Until the map's labels are those of these leaves. */
function mapShows(page, ...cells) {
  const labelled = () => page.locator('#labels .label').evaluateAll((all) => all.map((it) => it.dataset.cell).sort());
  return until(`the map shows cells ${cells}`, async () => `${await labelled()}` === `${cells}`);
}

test('an operator reshapes a world', async (t) => {
  const world = await startWorld(t, ['--sims', '3', ...BY_HAND]);
  const page = await inspect(t, world);
  const state = async () => (await fetch(`http://${world.http}/api/state`)).json();
  let children;

  await t.test('the page shows the processes, the charts and its keys', async () => {
    await shows(page, '#processes .row', 'Raft leader');
    await shows(page, '#processes .row', 'sim-3');
    await shows(page, 'figcaption', /cell [\d.]+ ms/);
    await shows(page, 'figcaption', /ISR \d/);
    await shows(page, 'figcaption', /out [\d.]+ K?B\/s/);
    await page.keyboard.press('?');
    await shows(page, 'dialog[open]', 'Split the selected cell');
    await press(page, 'Close');
  });

  await t.test('a split appears on the map, in the tree and in the timeline', async () => {
    await mapShows(page, 1);
    await page.locator('#map').click();
    await press(page, 'At x…');
    await page.locator('#map').click();
    await shows(page, '#tree-note', '2 leaves');
    const [root, ...leaves] = (await state()).cells;
    children = leaves.map(({ id }) => String(id)).sort();
    assert.equal(root.split.axis, 'x');
    await mapShows(page, ...children);
    await shows(page, '#timeline li', /^Split.*split cell 1 at x = .*operator/);
  });

  await t.test('a merge removes it', async () => {
    await choose(page, '#tree', `cell ${children[0]}`);
    await press(page, 'Merge');
    await mapShows(page, 1);
    await shows(page, '#timeline li', /^Merge/);
  });

  await t.test('the policy changes', async () => {
    const { known, name } = (await state()).policy;
    const other = known.find((policy) => policy !== name);
    await page.getByLabel('Policy').selectOption(other);
    await shows(page, '#timeline li', `the policy is now ${other}`);
    assert.equal((await admin(world, 'policy')).policy, other);
  });

  await t.test('a drained sim gives up its cell', async () => {
    const { sim } = (await state()).cells[0];
    await choose(page, '#processes', sim);
    await press(page, 'Drain');
    await page.locator('#question-yes').click();
    await shows(page, '#processes .row', `${sim}drained`);
    assert.notEqual((await state()).cells[0].sim, sim);
  });

  await t.test('a killed sim shows in the timeline, and its cell runs elsewhere', async () => {
    const { sim } = (await state()).cells[0];
    await choose(page, '#processes', sim);
    await press(page, 'Kill');
    await shows(page, '#timeline li', new RegExp(`^Failover.*${sim} has `));
    await until('cell 1 runs again', async () => (await state()).cells.some((it) => it.running && it.sim !== sim));
  });
});

test('a player is found by name and by a click, and markup stays text', async (t) => {
  const world = await startWorld(t, ['--sims', '1', ...BY_HAND]);
  const player = new Client(world.proxy, { name: MARKUP, join: { at: [3000, 64, -2000] } });
  (t.beforeWorldsStop ??= []).push(() => player.leave());
  await player.ready;
  await player.send('wave');
  await player.send({ offer: { gives: { item: MARKUP, count: 1 }, takes: { item: 'tnt', count: 1 } } });
  const page = await inspect(t, world);
  const search = async (text) => {
    await page.getByLabel('Find a player').fill(text);
    await page.keyboard.press('Enter');
  };

  await search('<b>nobody</b>');
  await shows(page, '#toasts', 'There is no thing or player “<b>nobody</b>”');
  await search(MARKUP);
  await shows(page, '#details h3', MARKUP);
  await shows(page, '#details', '3000.0, 64.0, -2000.0');
  await shows(page, '.component', /^waves.*1$/);
  await shows(page, '.component pre', MARKUP);
  assert.equal(await page.locator('aside img, main img, #toasts b').count(), 0);

  // The search has put the player in the middle of the map.
  await shows(page, '#map-status', 'Live: 1 entity');
  await page.keyboard.press('Escape');
  await shows(page, '#details h3', 'The world');
  await page.locator('#map').click();
  await shows(page, '#details h3', MARKUP);

  await page.mouse.wheel(0, 1500);
  await shows(page, '#map-status', /^Summary in/);
});

test('a dropped crowd splits the tree', async (t) => {
  const world = await startWorld(t, ['--sims', '2', ...FLAT, ...settings('partition.max_entities=35')]);
  const page = await inspect(t, world);
  await page.getByLabel('Size of the crowd').selectOption('50');
  await press(page, 'Drop a crowd');
  await page.locator('#map').click();
  await shows(page, '#tree-note', 'leaves');
  await shows(page, '#timeline li', /^Split.*entities/);
  await shows(page, '#totals', '50 entities');
  await press(page, 'Take 50 bots away');
  await shows(page, '#totals', /^0 entities/);
});

test('it shows a game that takes no observers, and outlasts a restart', async (t) => {
  const world = await startWorld(t, ['--sims', '1', '--bots', '4'], 'battle');
  const page = await inspect(t, world, { expected: /ERR_CONNECTION|ERR_EMPTY|WebSocket|status of 50[34]/ });
  await shows(page, '#details', 'battle');
  await shows(page, '#map-status', /^Live: [1-9]/);
  assert.equal(await page.getByRole('link', { name: 'Play' }).count(), 0);

  await world.stop();
  await shows(page, '#alerts', 'The coordinator does not answer');
  assert.ok(await world.start());
  await page.locator('#alerts > *').first().waitFor({ state: 'detached' });
  await shows(page, '#map-status', /^Live: [1-9]/);
});

test('other origins and unknown host names are refused', async (t) => {
  const world = await startWorld(t, ['--sims', '1', ...BY_HAND, ...settings('inspector.hosts=ops.example')]);
  const statusWith = async (headers) => {
    const options = { method: 'POST', headers: { 'content-type': 'application/json', ...headers } };
    const [response] = await once(
      request(`http://${world.http}/api/policy`, options).end('{"policy": ""}'),
      'response',
    );
    return response.resume().statusCode;
  };
  assert.equal(await statusWith({ origin: 'http://other.example' }), 403);
  assert.equal(await statusWith({ 'sec-fetch-site': 'cross-site' }), 403);
  assert.equal(await statusWith({ host: 'other.example', origin: 'http://other.example' }), 403);
  assert.equal(await statusWith({ host: 'ops.example', origin: 'https://ops.example' }), 200);
  assert.equal(await statusWith({ origin: `http://${world.http}` }), 200);
});

test('an operator looks into a space and splits it, until it is deleted', async (t) => {
  const world = await startWorld(t, ['--sims', '3', ...BY_HAND]);
  const { root } = await admin(world, 'space', 'create', 'attic', '--when-empty', 'stay');
  const page = await inspect(t, world);
  await mapShows(page, 1);
  await page.getByLabel('Space').selectOption('attic');
  await mapShows(page, root);
  await admin(world, 'split', String(root), '--axis', 'x', '--at', '0');
  await mapShows(page, root + 1, root + 2);
  await admin(world, 'space', 'delete', 'attic');
  await mapShows(page, 1);
});

test('a thing is suggested and found, and its rows stay text', async (t) => {
  const world = await startWorld(t, ['--sims', '1'], 'market');
  await admin(world, 'run', 'stock', JSON.stringify([['ann', MARKUP, 7]]), '--to', 'house/', '--create');
  const page = await inspect(t, world);
  const box = page.getByLabel('Find a player, a thing or an id');
  await box.fill('hou');
  await page.locator('#things option[value="house/"]').waitFor({ state: 'attached' });
  await box.fill('house/');
  await box.press('Enter');
  await shows(page, '.component', /listings.*table of 1 row/);
  await shows(page, '.component pre', MARKUP);
});
