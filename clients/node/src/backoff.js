import { setTimeout } from "node:timers/promises";

import { Code } from "@connectrpc/connect";

// A lost connection, or a proxy that loses its server, is reported as any of these.
export const CONNECTION_LOST = [Code.Unavailable, Code.Internal, Code.Canceled, Code.Unknown, Code.Aborted];

const FIRST_CONTACT_MS = 2000; // A server that has never answered is more likely a wrong address.
const MIN_DELAY_MS = 50;
const MAX_DELAY_MS = 2000;

/** Exponential backoff with jitter, within a time limit for each outage. */
export class Backoff {
  #retryMs;
  #limit;
  #delay = MIN_DELAY_MS;
  #outageStart;

  constructor(retryMs) {
    this.#retryMs = retryMs;
    this.#limit = Math.min(retryMs, FIRST_CONTACT_MS);
  }

  /** Records an answer, which ends any outage. */
  reset() {
    this.#limit = this.#retryMs;
    this.#delay = MIN_DELAY_MS;
    this.#outageStart = undefined;
  }

  /** Sleeps until the next attempt. False if there is to be none. */
  async sleep(signal) {
    this.#outageStart ??= performance.now();
    if (performance.now() - this.#outageStart >= this.#limit) return false;
    await setTimeout((this.#delay * (1 + Math.random())) / 2, undefined, { signal });
    this.#delay = Math.min(2 * this.#delay, MAX_DELAY_MS);
    return true;
  }
}
