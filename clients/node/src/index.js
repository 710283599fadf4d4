import { create, toBinary } from "@bufbuild/protobuf";
import { ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport } from "@connectrpc/connect-node";

import { AccountSchema, ClassifierService } from "../gen/fieldmark/v1/classifier_pb.js";

// A message costs the server more than a profile does, so each carries many.
const ACCOUNTS_PER_MESSAGE = 64;
const BYTES_PER_MESSAGE = 2 ** 20;

/** A client for a URL such as "http://127.0.0.1:50051". `options` are the transport's. */
export function connect(baseUrl, options = {}) {
  return createClient(ClassifierService, createGrpcTransport({ baseUrl, ...options }));
}

/**
 * Yields one result per account, in order. No models means all of them.
 * `options` are the call's, and `omitBranches`.
 */
export async function* classify(client, accounts, models = [], options = {}) {
  const { omitBranches, ...callOptions } = options;
  const messages = requests(accounts, { models, omitBranches });
  for await (const response of client.classifyStream(messages, callOptions)) {
    if (response.error) throw new ConnectError(response.error.message, response.error.code);
    yield* response.results;
  }
}

async function* requests(source, fields) {
  let accounts = [];
  let size = 0;
  for await (const given of source) {
    const account = create(AccountSchema, given);
    accounts.push(account);
    size += toBinary(AccountSchema, account).length;
    if (accounts.length === ACCOUNTS_PER_MESSAGE || size >= BYTES_PER_MESSAGE) {
      yield { accounts, ...fields };
      accounts = [];
      size = 0;
    }
  }
  if (accounts.length) yield { accounts, ...fields };
}
