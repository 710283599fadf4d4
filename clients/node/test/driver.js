// Runs the client for the tests and benchmarks. benchmarks/client_programs.py has the protocol.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";

import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { ConnectError } from "@connectrpc/connect";
import { classify, classifyOne, connect } from "fieldmark-client";
import {
  AccountSchema,
  ClassifyRequestSchema,
  ResultSchema,
} from "fieldmark-client/gen/fieldmark/v1/classifier_pb.js";

const { ADDRESS, CA, CALLERS, CERT, KEY, TOKEN, INSECURE, MODE, REQUEST, RETRY_MS } = process.env;
const decode = (schema, text) => fromBinary(schema, Buffer.from(text, "base64"));
const write = (result) => console.log(Buffer.from(toBinary(ResultSchema, result)).toString("base64"));

async function* inputs(schema) {
  for await (const line of createInterface({ input: process.stdin })) yield decode(schema, line);
}

const modes = {
  async stream(client) {
    const { models, modelVersions, omitBranches } = decode(ClassifyRequestSchema, REQUEST);
    const options = { modelVersions, omitBranches, retryMs: Number(RETRY_MS) };
    for await (const result of classify(client, inputs(AccountSchema), models, options)) write(result);
  },

  async calls(client) {
    const controllers = {};
    for await (const request of inputs(ClassifyRequestSchema)) {
      const { accounts: [account], models, modelVersions, omitBranches, requestId } = request;
      if (!account) {
        controllers[requestId].abort();
        continue;
      }
      const { signal } = (controllers[account.id] = new AbortController());
      const timeoutMs = requestId ? Number(requestId) : undefined;
      classifyOne(client, account, models, { modelVersions, omitBranches, signal, timeoutMs })
        .catch(({ code }) => create(ResultSchema, { id: account.id, error: { code, message: "failed" } }))
        .then(write);
    }
  },

  async load(client) {
    const count = Number(CALLERS);
    for await (const { accounts } of inputs(ClassifyRequestSchema)) {
      const caller = async (_, first) => {
        for (let i = first; i < accounts.length; i += count) {
          const { id, error } = await classifyOne(client, accounts[i]);
          assert(id === accounts[i].id && !error);
        }
      };
      await Promise.all(Array.from({ length: count }, caller));
      console.log("done");
    }
  },
};

try {
  const credentials = { caFile: CA, certFile: CERT, keyFile: KEY, token: TOKEN, insecure: INSECURE };
  await modes[MODE](connect(`${CA ? "https" : "http"}://${ADDRESS}`, credentials));
} catch (error) {
  if (!(error instanceof ConnectError)) throw error;
  console.log(`error ${error.code}`);
  console.error(error.message);
}
process.stdin.destroy();
