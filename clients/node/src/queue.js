import { EventEmitter, once } from "node:events";

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";

import { AccountSchema, ResultSchema } from "../gen/fieldmark/v1/classifier_pb.js";
import { checkedFields } from "./fields.js";

const ACCOUNTS_PER_MESSAGE = 128;
const BYTES_PER_MESSAGE = 2 ** 20; // A larger account is sent alone.
const MAX_ACCOUNT_BYTES = 32 * 2 ** 20 - 2 ** 16; // Leaves room for the rest of the request.
const MAX_IN_FLIGHT = 8; // Messages that are sent and unanswered.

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
    const accountsOf = (entries) => entries.map((entry) => entry.account);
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

  /** The caller's results, from the server's for the oldest unanswered message. */
  answer(results) {
    const entries = this.#unanswered.shift();
    if (entries?.length !== results.length) {
      throw new ConnectError("the server sent the wrong number of results", Code.DataLoss);
    }
    this.#changes.emit("change");
    return results.map((result, index) => entries[index].refusal ?? result);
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

/**
 * A copy of the account, since the caller may change its own. One that cannot be sent goes empty,
 * so that the response has a result for its refusal to replace.
 */
function entryFor(given) {
  try {
    const data = toBinary(AccountSchema, create(AccountSchema, checkedFields(AccountSchema, given)));
    if (data.length > MAX_ACCOUNT_BYTES) {
      throw new RangeError(`${data.length} bytes; the most is ${MAX_ACCOUNT_BYTES}`);
    }
    return { account: fromBinary(AccountSchema, data), size: data.length };
  } catch ({ message }) {
    const error = { code: Code.InvalidArgument, message };
    return { account: {}, size: 0, refusal: create(ResultSchema, { id: `${given?.id ?? ""}`, error }) };
  }
}
