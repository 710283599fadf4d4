// Puts accounts and options into requests, and matches a response's results to the accounts.
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { Code, ConnectError } from "@connectrpc/connect";

import { AccountSchema, ResultSchema } from "../gen/fieldmark/v1/classifier_pb.js";
import { checkedFields } from "./fields.js";

export const ACCOUNTS_PER_MESSAGE = 128;
export const MAX_IN_FLIGHT = 8; // Messages that are sent and unanswered.
const MAX_ACCOUNT_BYTES = 32 * 2 ** 20 - 2 ** 16; // Leaves room for the rest of the request.

/**
 * A copy of the account, since the caller may change its own. One that cannot be sent goes empty,
 * so that the response has a result for its refusal to replace.
 */
export function entryFor(given) {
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

export function accountsOf(entries) {
  return entries.map((entry) => entry.account);
}

/** A copy of a request's fields other than its accounts. Equal options give equal JSON. */
export function requestFields(models, { omitBranches, explain, modelVersions }) {
  const pins = modelVersions instanceof Map ? [...modelVersions] : Object.entries(modelVersions ?? {});
  return {
    models: [models ?? []].flat().map(String),
    omitBranches: Boolean(omitBranches),
    explain: Boolean(explain),
    modelVersions: Object.fromEntries(pins.map((pin) => pin.map(String)).sort()),
  };
}

/** One result for each entry of a request, from its response. */
export function resultsFor(entries, { error, results }) {
  if (error) throw new ConnectError(error.message, error.code);
  if (!entries.length || entries.length !== results.length) {
    throw new ConnectError("the server sent the wrong number of results", Code.DataLoss);
  }
  return results.map((result, index) => entries[index].refusal ?? result);
}

/** A longer one counts as none: gRPC's header has eight digits, and a timer would fire at once. */
export const isTimeout = (ms) => ms > 0 && ms < 1e8 - 1;
