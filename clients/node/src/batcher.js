import { setMaxListeners } from "node:events";

import { Code, ConnectError } from "@connectrpc/connect";

import { ACCOUNTS_PER_MESSAGE, accountsOf, entryFor, isTimeout, MAX_IN_FLIGHT, requestFields, resultsFor } from "./messages.js";
import { Retries } from "./retries.js";

// A message is answered when its slowest account is, so only accounts of like cost share one.
const MAX_PROFILE_BYTES = 2 ** 11;
const MAX_TIMELINE_BYTES = 2 ** 16;
const TIMELINES_PER_MESSAGE = 16;
// A message has a large fixed cost at the server. So while this many messages or calls are in flight,
// new calls wait for those callers to get their results and call again, and all leave together.
const MANY_MESSAGES = 2;
const MANY_CALLS = 8;
const MAX_WAIT_MS = 50; // After this they leave anyway.

const batchers = new WeakMap(); // By client.

/**
 * Resolves to the account's result. No models means all of them. Calls made on one client at the
 * same time share messages, which costs the server far less.
 *
 * `options` are `omitBranches`, `explain` and `modelVersions`, as for `classify`, and a `signal` and
 * `timeoutMs`, which end this call alone.
 */
export async function classifyOne(client, account, models = [], options = {}) {
  const { omitBranches, explain, modelVersions, signal, timeoutMs, ...others } = options;
  const [unknown] = Object.keys(others); // Such as headers, which would go with other callers' accounts.
  if (unknown) throw new TypeError(`classifyOne has no option "${unknown}"`);
  if (signal?.aborted) throw ConnectError.from(signal.reason, Code.Canceled);

  const hasTimeout = isTimeout(timeoutMs);
  const call = new Call(entryFor(account), hasTimeout ? timeoutMs : Infinity);
  if (!batchers.has(client)) batchers.set(client, new Batcher(client));
  const group = batchers.get(client).groupFor(call, requestFields(models, { omitBranches, explain, modelVersions }));

  const abort = () => call.reject(ConnectError.from(signal.reason, Code.Canceled));
  const expire = () => call.reject(new ConnectError("the call timed out", Code.DeadlineExceeded));
  if (signal) setMaxListeners(0, signal); // Node would take many calls on one signal for a leak.
  signal?.addEventListener("abort", abort);
  const timer = hasTimeout ? setTimeout(expire, timeoutMs) : undefined;
  group.add(call);
  try {
    return await call.outcome;
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
    group.leave(call);
  }
}

/** One `classifyOne`. */
class Call {
  started = performance.now();
  message; // Set when it is sent.

  constructor(entry, timeoutMs) {
    this.entry = entry;
    this.deadline = this.started + timeoutMs;
    this.outcome = new Promise((resolve, reject) => Object.assign(this, { resolve, reject }));
  }
}

/** The calls of one client. */
class Batcher {
  #client;
  #retries = new Retries();
  #groups = new Map();

  constructor(client) {
    this.#client = client;
  }

  groupFor(call, fields) {
    const most = accountsPerMessage(call.entry);
    const key = most === 1 ? call : JSON.stringify([most, fields]);
    if (!this.#groups.has(key)) {
      const send = (calls, signal) => this.#exchange(calls, fields, signal);
      this.#groups.set(key, new Group(most, send, () => this.#groups.delete(key)));
    }
    return this.#groups.get(key);
  }

  /** Sends the calls in one request, and gives each its outcome. */
  async #exchange(calls, fields, signal) {
    const entries = calls.map((call) => call.entry);
    const request = { accounts: accountsOf(entries), ...fields };
    const deadline = Math.max(...calls.map((call) => call.deadline)); // Each caller keeps to its own.
    const attempt = () => {
      const left = Math.max(Math.ceil(deadline - performance.now()), 1);
      return this.#client.classify(request, { signal, timeoutMs: left < Infinity ? left : undefined });
    };
    try {
      const response = await this.#retries.run(attempt, signal);
      resultsFor(entries, response).forEach((result, index) => calls[index].resolve(result));
    } catch (thrown) {
      const { rawMessage, code, metadata, cause } = ConnectError.from(thrown);
      // An error each, since a caller may change its own.
      for (const call of calls) call.reject(new ConnectError(rawMessage, code, metadata, undefined, cause));
    }
  }
}

function accountsPerMessage({ account, size }) {
  if (account.avatar?.length || size > MAX_TIMELINE_BYTES) return 1; // A picture's size does not show its cost.
  return size > MAX_PROFILE_BYTES ? TIMELINES_PER_MESSAGE : ACCOUNTS_PER_MESSAGE;
}

/** Calls that may share a message. Those of other groups never wait for them. */
class Group {
  #accountsPerMessage;
  #send;
  #onIdle;
  #waiting = new Set();
  #messages = 0; // In flight, which a message is until its last caller has left.
  #calls = 0; // In those messages.
  #immediate;
  #timer;

  constructor(accountsPerMessage, send, onIdle) {
    this.#accountsPerMessage = accountsPerMessage;
    this.#send = send;
    this.#onIdle = onIdle;
  }

  add(call) {
    this.#waiting.add(call);
    this.#sendSoon();
  }

  /** Drops a call that is unsent, and cancels a message once all its callers have left. */
  leave(call) {
    const { message } = call;
    this.#waiting.delete(call);
    if (message && --message.callers === 0) {
      message.controller.abort();
      this.#messages--;
      this.#calls -= message.size;
    }
    this.#sendSoon();
  }

  /** After the callers that are ready now have run, so that they leave together. */
  #sendSoon() {
    this.#immediate ??= setImmediate(() => {
      this.#immediate = undefined;
      this.#sendReady();
    });
  }

  #sendReady() {
    clearTimeout(this.#timer);
    while (this.#waiting.size && this.#messages < MAX_IN_FLIGHT) {
      const [oldest] = this.#waiting;
      const isQuiet = this.#messages < MANY_MESSAGES && this.#calls < MANY_CALLS;
      const wait = oldest.started + MAX_WAIT_MS - performance.now();
      if (!isQuiet && this.#waiting.size < this.#accountsPerMessage && wait > 0) {
        this.#timer = setTimeout(() => this.#sendSoon(), wait);
        return;
      }
      this.#sendMessage();
    }
    if (!this.#messages) this.#onIdle();
  }

  #sendMessage() {
    const calls = [];
    for (const call of this.#waiting) {
      this.#waiting.delete(call);
      if (calls.push(call) === this.#accountsPerMessage) break;
    }
    const message = { size: calls.length, callers: calls.length, controller: new AbortController() };
    for (const call of calls) call.message = message;
    this.#messages++;
    this.#calls += calls.length;
    this.#send(calls, message.controller.signal);
  }
}
