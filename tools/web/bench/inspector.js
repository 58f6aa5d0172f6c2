// Measures the inspector on 100,000 entities: `BUILD=target/release node tools/web/bench/inspector.js`.
//
// It counts the CPU time of the page's main thread, from Chromium's trace, so that a busy machine changes little.

import { test } from 'node:test';
import { Client } from '../../../sdk/js/src/index.js';
import { openPage, startWorld } from '../tests/harness.js';

const [WIDTH, HEIGHT] = [1440, 860];
const STEPS = 120;
const RELEASE_MAX = 1000;
/** Critters around a player, in a square of so many metres: everywhere, a crowd, and one too dense for a live view. */
const HERDS = [
  { name: 'plain', x: 0, count: 75_000, side: 2000 },
  { name: 'crowd', x: 500, count: 5000, side: 120 },
  { name: 'throng', x: -500, count: 20_000, side: 150 },
];

async function release(world, { name, x, count, side }) {
  const player = new Client(world.proxy, { name, join: { at: [x, 64, 0] } });
  await player.ready;
  for (let done = 0; done < count; done += RELEASE_MAX) {
    await player.send({ release: { count: RELEASE_MAX, size: [side, side] } });
  }
  await player.leave();
}

/** All that the main thread does while `act` runs: drawing, decoding the view, polling, layout and collecting garbage. */
async function measure(page, scene, act) {
  const browser = page.context().browser();
  await browser.startTracing(page, { categories: ['devtools.timeline', 'disabled-by-default-devtools.timeline'] });
  await act();
  const events = JSON.parse(await browser.stopTracing()).traceEvents;
  const frames = events.filter(({ name }) => name === 'FireAnimationFrame');
  const tasks = events.filter(
    ({ name, pid, tid }) => name === 'RunTask' && pid === frames[0].pid && tid === frames[0].tid,
  );
  const costs = tasks.map(({ tdur = 0 }) => tdur / 1000);
  const rounded = (ms) => Number(ms.toFixed(1));
  return {
    scene,
    'at the end': await page.locator('#map-status').textContent(),
    frames: frames.length,
    'CPU ms a frame': rounded(costs.reduce((sum, ms) => sum + ms) / frames.length),
    'longest task': rounded(costs.reduce((most, ms) => Math.max(most, ms))),
  };
}

test('the inspector on 100,000 entities', async (t) => {
  const settings = ['sandbox.terrain=flat', 'sandbox.creative=true', 'partition.max_entities=20000'];
  const world = await startWorld(t, ['--sims', '8', ...settings.flatMap((setting) => ['--set', setting])]);
  for (const herd of HERDS) await release(world, herd);
  const page = await openPage(t, `http://${world.http}/`, { width: WIDTH, height: HEIGHT });
  const shows = (selector, hasText) => page.locator(selector, { hasText }).waitFor();
  const map = await page.locator('#map').boundingBox();
  const [left, top] = [map.x + map.width / 2, map.y + map.height / 2];

  const pan = async () => {
    await page.mouse.move(left, top);
    await page.mouse.down();
    for (let step = 1; step <= STEPS; step++) {
      const angle = (2 * Math.PI * step) / STEPS;
      await page.mouse.move(left + 100 * Math.sin(angle), top + 100 * (1 - Math.cos(angle)));
    }
    await page.mouse.up();
  };
  const zoom = async (doublings) => {
    for (let step = 0; step < STEPS; step++) await page.mouse.wheel(0, (-300 * doublings) / STEPS);
  };
  /** Drags the ground at this x to the middle, by what the page says is under the pointer. */
  const goTo = async (x) => {
    const xAt = async (pixel) => {
      await page.mouse.move(pixel, top);
      await page.evaluate(() => new Promise(requestAnimationFrame));
      return Number(/x (\S+), /.exec(await page.locator('#pointer').textContent())[1].replaceAll(',', ''));
    };
    const [far, near] = [await xAt(left + 300), await xAt(left)];
    await page.mouse.down();
    await page.mouse.move(left - (300 * (x - near)) / (far - near), top);
    await page.mouse.up();
    await page.mouse.move(left, top);
  };

  await shows('#totals', /^100,0\d\d entities/);
  const rows = [];
  const fit = async () => {
    await page.keyboard.press('f');
    await shows('#map-status', /^Summary in [\d.]+ m squares$/);
  };
  await fit();
  rows.push(await measure(page, 'pan the whole world', pan));
  for (const [{ name, x }, doublings, status] of [
    [HERDS[0], 3.5, /^Live: [1-9]/],
    [HERDS[1], 3.5, /^Live: [3-9],/],
    [HERDS[2], 5.5, /^Listed: [1-9]/],
  ]) {
    await fit();
    await goTo(x);
    const arrive = () => zoom(doublings).then(() => shows('#map-status', status));
    rows.push(await measure(page, `zoom in on the ${name}`, arrive));
    rows.push(await measure(page, `pan the ${name}`, pan));
  }
  console.table(rows);
});
