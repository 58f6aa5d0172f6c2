// Measures latency, bandwidth and the frame rate, over about a second.

/** @import { Sandbox } from '../visit.js' */

const EVERY_MS = 1000;

export class Meters {
  /** @type {{appliedMs?: number, storedMs?: number, bytesPerSecond?: number, framesPerSecond?: number}} */
  readings = {};
  /** @type {{at: number, bytes: number, frames: number} | undefined} */
  #last;
  #frames = 0;
  #isPinging = false;
  #client;

  /** @param {Sandbox} client */
  constructor(client) {
    this.#client = client;
  }

  /** Call it for each frame that is drawn while someone looks at the readings. */
  countFrame() {
    const [now, last] = [
      { at: performance.now(), bytes: this.#client.traffic.bytes, frames: ++this.#frames },
      this.#last,
    ];
    if (last && now.at - last.at < EVERY_MS) return;
    this.#last = now;
    // After a longer gap nobody was looking, and frames were not counted.
    if (last && now.at - last.at < 3 * EVERY_MS) {
      const seconds = (now.at - last.at) / 1000;
      this.readings.bytesPerSecond = (now.bytes - last.bytes) / seconds;
      this.readings.framesPerSecond = (now.frames - last.frames) / seconds;
    }
    if (!this.#isPinging) this.#ping();
  }

  async #ping() {
    const [sent, outcome] = [performance.now(), this.#client.send('ping')];
    const stop = this.#client.on('applied', (number) => {
      if (number < (outcome.number ?? Infinity)) return;
      this.readings.appliedMs = performance.now() - sent;
      stop();
    });
    this.#isPinging = true;
    this.readings.storedMs = await outcome.then(
      () => performance.now() - sent,
      () => undefined,
    );
    this.#isPinging = false;
    stop();
  }
}
