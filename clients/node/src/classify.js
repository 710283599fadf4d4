import { Code, ConnectError } from "@connectrpc/connect";

import { Backoff, CONNECTION_LOST } from "./backoff.js";
import { isTimeout, requestFields } from "./messages.js";
import { Queue } from "./queue.js";

/**
 * Yields one result per account, in order. No models means all of them. If the stream is lost,
 * what it left unanswered is sent again on a new one.
 *
 * `options` are the call's, and: `omitBranches`; `explain`; `modelVersions`, by name, which a server that has
 * others refuses; and `retryMs`, the longest outage to wait out.
 */
export async function* classify(client, accounts, models = [], options = {}) {
  const { omitBranches, explain, modelVersions, retryMs = 60_000, timeoutMs, ...callOptions } = options;
  const fields = requestFields(models, { omitBranches, explain, modelVersions });
  const call = linkedController(options.signal);
  // The deadline is the whole call's, so no one stream is given it.
  const expire = () => call.abort(new ConnectError("the call timed out", Code.DeadlineExceeded));
  const timer = isTimeout(timeoutMs) ? setTimeout(expire, timeoutMs) : undefined;
  const queue = new Queue(accounts, call.signal);
  const backoff = new Backoff(retryMs);

  /** Yields results until the stream ends, and returns why it did. */
  async function* runStream() {
    const stream = linkedController(call.signal);
    const requests = requestsFor(queue.messages(stream.signal), fields);
    try {
      const responses = client.classifyStream(requests, { ...callOptions, signal: stream.signal });
      for await (const response of responses) {
        const results = queue.answer(response);
        backoff.reset();
        yield* results;
      }
      return new ConnectError("the server ended the stream early", Code.Unavailable);
    } catch (error) {
      return error;
    } finally {
      stream.abort();
    }
  }

  try {
    do {
      const end = yield* runStream();
      if (!CONNECTION_LOST.includes(end.code)) throw end;
      if (!queue.isEmpty && !(await backoff.sleep(call.signal))) throw end;
    } while (await queue.hasWork(call.signal)); // Waiting for an account is not an outage.
  } catch (error) {
    throw call.signal.aborted ? ConnectError.from(call.signal.reason, Code.Canceled) : error;
  } finally {
    clearTimeout(timer);
    call.abort();
  }
}

async function* requestsFor(messages, fields) {
  for await (const accounts of messages) yield { accounts, ...fields };
}

/** A controller that also aborts when `parent` does. */
function linkedController(parent) {
  const controller = new AbortController();
  const follow = () => controller.abort(parent.reason);
  if (parent?.aborted) follow();
  parent?.addEventListener("abort", follow, { signal: controller.signal });
  return controller;
}
