// Stands between a client and a proxy, to break their connection.

import { once } from 'node:events';
import { connect, createServer } from 'node:net';

export async function startRelay(t, address) {
  const [sockets, [host, port]] = [new Set(), address.split(':')];
  const relay = { cut: () => sockets.forEach((socket) => socket.destroy()), dropsAnswers: false, uploaded: '' };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ host, port, noDelay: true });
    near.pipe(far);
    near.on('data', (data) => (relay.uploaded += data.toString('latin1')));
    far.on('data', (data) => relay.dropsAnswers || near.write(data));
    for (const socket of [near, far]) {
      sockets.add(socket.on('error', () => {}).on('close', () => [near, far].forEach((one) => one.end())));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => (server.close(), relay.cut()));
  return Object.assign(relay, { address: `127.0.0.1:${server.address().port}` });
}
