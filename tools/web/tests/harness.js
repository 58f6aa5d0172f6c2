// Opens pages in a real browser for the tests.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { after } from 'node:test';
import { chromium } from 'playwright-core';

export { settings, startWorld, until } from '../../../sdk/js/tests/world.js';

const FLAGS = ['--enable-unsafe-swiftshader', '--disable-quic', '--disable-background-networking'];
let browser;

function launch() {
  const places = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? places.find(existsSync);
  assert.ok(executablePath, 'install chromium, or set CHROMIUM to its path');
  return chromium.launch({ executablePath, args: FLAGS });
}

after(async () => (await browser)?.close());

/** The test fails on any console error that `expected` does not match. `prepare` is given the page before it loads. */
export async function openPage(t, url, { width = 960, height = 540, expected, prepare, context } = {}) {
  const page = await (await (browser ??= launch())).newPage({ viewport: { width, height }, ...context });
  const errors = [];
  page.setDefaultTimeout(90_000);
  page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  page.on('pageerror', (error) => errors.push(error.stack));
  // Otherwise the browser would complain that the world has gone.
  (t.beforeWorldsStop ??= []).push(() => page.close());
  t.after(async () => {
    await page.close();
    assert.deepEqual(
      errors.filter((error) => !expected?.test(error)),
      [],
    );
  });
  await prepare?.(page);
  await page.goto(url);
  return page;
}
