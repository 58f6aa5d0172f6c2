// The three.js example, served as its instructions say.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { test } from 'node:test';
import { ROOT } from '../../../sdk/js/tests/world.js';
import { openPage, startWorld } from './harness.js';

test('the three.js example shows the bots', async (t) => {
  const world = await startWorld(t, ['--sims', '1', '--bots', '5', '--set', 'sandbox.terrain=flat']);
  const flags = ['-u', '-m', 'http.server', '--bind', '127.0.0.1', '0'];
  const server = spawn('python3', flags, { cwd: ROOT, stdio: ['ignore', 'pipe', 'ignore'] });
  t.after(() => server.kill());
  const [, port] = /port (\d+)/.exec(await once(server.stdout, 'data'));
  const url = `http://127.0.0.1:${port}/examples/three/?proxy=${world.proxy}`;
  await (await openPage(t, url, { width: 320, height: 240 })).getByText('5 in view').waitFor();
});
