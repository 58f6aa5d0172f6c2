// Measures what a tick of a crowd costs this client: `node sdk/js/bench/decode.js PROXY [TICKS]`, beside a running crowd.
//
// It records the bytes that an observer is sent, and then decodes them alone, so that no waiting is counted.

import { once } from 'node:events';
import { connect } from 'node:net';
import { Splitter, readMessage } from '../src/messages.js';
import { OBSERVES, hello, ping } from '../src/requests.js';
import { View } from '../src/view.js';
import { NO_BYTES, Writer, joined } from '../src/wire.js';

/** @type {(address: string, ticks: number) => Promise<Uint8Array[]>} */
async function record(address, ticks) {
  const [host, port] = address.split(':');
  const socket = connect({ host, port: Number(port) });
  await once(socket, 'connect');
  const options = new Writer().position([0, 64, 0]).finish();
  socket.write(hello({ capabilities: OBSERVES, name: 'meter', options, connection: 0, ticket: NO_BYTES }));
  const splitter = new Splitter();
  /** @type {Uint8Array[]} */
  const pieces = [];
  for await (const data of socket) {
    pieces.push(Uint8Array.from(data));
    socket.write(ping());
    ticks -= splitter.take(Uint8Array.from(data)).filter((bytes) => readMessage(bytes)?.kind === 'frame').length;
    if (ticks <= 0) return pieces;
  }
  throw new Error('the proxy closed the connection');
}

/** @param {Uint8Array[]} pieces */
function decode(pieces) {
  const [splitter, view, began] = [new Splitter(), new View(), process.cpuUsage()];
  /** @type {{part: Uint8Array[], asides: Uint8Array[]}} */
  const held = { part: [], asides: [] };
  let [ticks, policy] = [0, ''];
  for (const message of pieces.flatMap((piece) => splitter.take(piece)).map(readMessage)) {
    if (message?.kind === 'bounds') policy = message.bounds.policy;
    if (message?.kind === 'view') view.recentre(message.centre, message.isFresh);
    if (message?.kind === 'part' || message?.kind === 'asides') held[message.kind].push(message.piece);
    if (message?.kind !== 'frame') continue;
    const [batches, asides] = [joined([...held.part.splice(0), message.piece]), joined(held.asides.splice(0))];
    view.apply({ tick: message.tick, batches, asides });
    ticks++;
  }
  const { user, system } = process.cpuUsage(began);
  return { policy, entities: view.entities.size, ticks, cpu_ms_per_tick: (user + system) / 1000 / ticks };
}

const [address = '127.0.0.1:7400', ticks = '400'] = process.argv.slice(2);
const pieces = await record(address, Number(ticks));
console.log(JSON.stringify({ ...decode(pieces), bytes: joined(pieces).length }));
