// Opens one connection: TCP in Node, and WebSocket in a browser or for a URL.

/**
 * @typedef {object} Socket
 * @property {(bytes: Uint8Array) => void} send
 * @property {() => number} backlog How many bytes have not left yet.
 * @property {() => void} close
 */
/** @typedef {{opened: () => void, received: (bytes: Uint8Array) => void, closed: (cause: string) => void}} Listener */

/** @param {string} address */
export const isUrl = (address) => /^wss?:\/\//i.test(address);

/**
 * @param {string} address `host:port`, or a URL.
 * @param {Listener} listener
 * @returns {Socket}
 */
export function openSocket(address, listener) {
  // Not an import, which bundlers would try to follow.
  const net = globalThis.process?.getBuiltinModule?.('node:net');
  if (net && !isUrl(address)) return openTcp(net, address, listener);
  const scheme = globalThis.location?.protocol === 'https:' ? 'wss' : 'ws';
  return openWebSocket(isUrl(address) ? address : `${scheme}://${address}`, listener);
}

/**
 * @param {typeof import('node:net')} net
 * @param {string} address
 * @param {Listener} listener
 * @returns {Socket}
 */
function openTcp(net, address, { opened, received, closed }) {
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
  if (!host) throw new Error('an address is HOST:PORT, or a ws:// or wss:// URL');
  const socket = net.connect({ host, port: Number(port), noDelay: true }, opened);
  // A Buffer's slice is no copy, as that of a plain array is.
  socket.on('data', (data) => received(new Uint8Array(data.buffer, data.byteOffset, data.length)));
  socket.on('error', (error) => closed(error.message || 'nothing answers'));
  socket.on('close', () => closed('the server closed the connection'));
  return { send: (bytes) => socket.write(bytes), backlog: () => socket.writableLength, close: () => socket.destroy() };
}

/**
 * @param {string} url
 * @param {Listener} listener
 * @returns {Socket}
 */
function openWebSocket(url, { opened, received, closed }) {
  if (!globalThis.WebSocket) throw new Error('there is no WebSocket here; use Node 22, or give HOST:PORT');
  const socket = Object.assign(new WebSocket(url), { binaryType: 'arraybuffer' });
  let cause = 'nothing answers';
  socket.onopen = () => {
    cause = 'the server closed the connection';
    opened();
  };
  socket.onmessage = ({ data }) =>
    typeof data === 'string' ? closed('it sends text') : received(new Uint8Array(data));
  socket.onclose = socket.onerror = () => closed(cause);
  return {
    send: (bytes) => socket.readyState === WebSocket.OPEN && socket.send(bytes),
    backlog: () => socket.bufferedAmount,
    close: () => socket.close(),
  };
}
