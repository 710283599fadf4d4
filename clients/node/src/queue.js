import { EventEmitter, once } from "node:events";

import { ACCOUNTS_PER_MESSAGE, accountsOf, entryFor, MAX_IN_FLIGHT, resultsFor } from "./messages.js";

const BYTES_PER_MESSAGE = 2 ** 20; // A larger account is sent alone.

/** The accounts of one call that have been read and have no result yet. */
export class Queue {
  #waiting = [];
  #waitingBytes = 0;
  #unanswered = []; // The entries of each message that has been sent.
  #ended = false;
  #failure;
  #changes = new EventEmitter();

  /** Reads the source until it ends or `signal` aborts. */
  constructor(source, signal) {
    this.#read(source, signal);
  }

  get isEmpty() {
    return !this.#unanswered.length && !this.#waiting.length;
  }

  /** Waits for an account to send. False if all are answered; then it throws what the source did. */
  async hasWork(signal) {
    await this.#until(() => !this.isEmpty || this.#ended, signal);
    if (!this.isEmpty) return true;
    if (this.#failure) throw this.#failure.error;
    return false;
  }

  /**
   * The accounts of each message of a new stream: first the unanswered, then whatever is waiting,
   * so a slow source is not delayed and a fast one fills messages.
   */
  async *messages(signal) {
    yield* this.#unanswered.map(accountsOf);
    const canSend = () => (this.#waiting.length ? this.#unanswered.length < MAX_IN_FLIGHT : this.#ended);
    for (;;) {
      await this.#until(canSend, signal);
      if (signal.aborted || !this.#waiting.length) return; // A lost stream must take no more.
      const entries = this.#waiting.splice(0);
      this.#waitingBytes = 0;
      this.#unanswered.push(entries);
      this.#changes.emit("change");
      yield accountsOf(entries);
    }
  }

  /** The caller's results, from the response to the oldest unanswered message. */
  answer(response) {
    const results = resultsFor(this.#unanswered[0] ?? [], response);
    this.#unanswered.shift();
    this.#changes.emit("change");
    return results;
  }

  async #read(source, signal) {
    try {
      for await (const given of source) {
        const entry = entryFor(given);
        await this.#until(() => this.#fits(entry), signal);
        this.#waiting.push(entry);
        this.#waitingBytes += entry.size;
        if (this.#waiting.length === 1) this.#changes.emit("change");
      }
    } catch (error) {
      this.#failure = { error };
    }
    this.#ended = true;
    this.#changes.emit("change");
  }

  #fits({ size }) {
    const count = this.#waiting.length;
    return !count || (count < ACCOUNTS_PER_MESSAGE && this.#waitingBytes + size <= BYTES_PER_MESSAGE);
  }

  async #until(condition, signal) {
    signal.throwIfAborted();
    while (!condition()) await once(this.#changes, "change", { signal });
  }
}
