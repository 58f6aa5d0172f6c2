// Runs real worlds for the tests.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client } from '../src/index.js';

const PATIENCE_MS = 90_000;
export const ROOT = join(import.meta.dirname, '../../..');
/** Where the programs are. */
export const BUILD = process.env.BUILD ?? join(ROOT, 'target/debug');
export const exec = promisify(execFile);

/** Waits for the condition to give something, and returns that. */
export async function until(what, condition) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(25)) {
    const result = await condition();
    if (result) return result;
  }
  throw new Error(`waited in vain until ${what}`);
}

export const settings = (...all) => all.flatMap((setting) => ['--set', setting]);

/** A client that is ready, and leaves before the test's worlds stop. */
export async function visit(t, address, name, options) {
  const client = new Client(address, { name, ...options });
  (t.beforeWorldsStop ??= []).push(() => client.leave());
  await client.ready;
  return client;
}

export function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), 'pvw-'));
  t.after(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** `pvw dev`, or the same of another game's program, until the test ends. */
export async function startWorld(t, args = [], program = 'pvw', { port, prepare } = {}) {
  const [path, folder] = [join(BUILD, program), mkdtempSync(join(tmpdir(), 'pvw-'))];
  const file = join(folder, 'ready.json');
  let child;
  const hasEnded = () => child.exitCode !== null || child.signalCode !== null;
  const world = {
    async start(port = world.proxy.split(':')[1]) {
      rmSync(file, { force: true });
      const own = ['--port', port, '--data', join(folder, 'data'), '--ready-file', file, '--tethered', '--log', 'warn'];
      child = spawn(path, ['dev', ...own, ...args], { stdio: ['pipe', 'ignore', 'inherit'] });
      await until('the world is up', () => existsSync(file) || hasEnded());
      return existsSync(file) && Object.assign(world, JSON.parse(readFileSync(file, 'utf8')));
    },
    async stop() {
      child.stdin.end();
      if (!hasEnded()) await once(child, 'exit');
    },
    async restart() {
      await world.stop();
      if (!(await world.start())) throw new Error('the world did not start again');
    },
    /** Gives the command's output. */
    async run(command, ...rest) {
      const address = { admin: world.admin, client: world.proxy }[command];
      return (await exec(path, [command, ...(address ? ['--addr', address] : []), ...rest])).stdout;
    },
  };
  t.after(async () => {
    await Promise.all((t.beforeWorldsStop ?? []).map((close) => close()));
    await world.stop();
    rmSync(folder, { recursive: true, force: true });
  });
  await prepare?.(join(folder, 'data'));
  // Three ports in a row, so that a restart has the same. The system gives out none of these by itself.
  for (let tries = 0; tries < 3; tries++) {
    if (await world.start(String(port ?? 20_000 + Math.floor(Math.random() * 10_000)))) return world;
  }
  throw new Error('the world did not start');
}
