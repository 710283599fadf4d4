import { setTimeout } from "node:timers/promises";

import { Code } from "@connectrpc/connect";

import { CONNECTION_LOST } from "./backoff.js";

const RETRYABLE = [...CONNECTION_LOST, Code.ResourceExhausted];
const DELAYS_MS = [100, 200, 400, 800];
// A failed attempt costs a token, a success earns a share of one, and retries stop at half of the
// most. So they do not add to an overload.
const MAX_TOKENS = 100;
const TOKENS_PER_SUCCESS = 0.2;

/** Retries one client's unary calls as gRPC's own libraries do, which Connect does not. */
export class Retries {
  #tokens = MAX_TOKENS;

  async run(attempt, signal) {
    for (let retries = 0; ; retries++) {
      try {
        const response = await attempt();
        this.#tokens = Math.min(this.#tokens + TOKENS_PER_SUCCESS, MAX_TOKENS);
        return response;
      } catch (error) {
        if (signal.aborted || !RETRYABLE.includes(error.code)) throw error;
        this.#tokens = Math.max(this.#tokens - 1, 0);
        if (retries === DELAYS_MS.length || this.#tokens <= MAX_TOKENS / 2) throw error;
      }
      await setTimeout(DELAYS_MS[retries] * (0.8 + 0.4 * Math.random()), undefined, { signal });
    }
  }
}
