// Runs the client for tests/test_client_scenarios.py. tests/client_drivers.py has the protocol.
import { createInterface } from "node:readline";

import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { ConnectError } from "@connectrpc/connect";
import { classify, connect } from "fieldmark-client";
import {
  AccountSchema,
  ClassifyRequestSchema,
  ResultSchema,
} from "fieldmark-client/gen/fieldmark/v1/classifier_pb.js";

const { ADDRESS, CA, CERT, KEY, TOKEN, INSECURE, REQUEST, RETRY_MS } = process.env;
const decode = (schema, text) => fromBinary(schema, Buffer.from(text, "base64"));

async function* accounts() {
  for await (const line of createInterface({ input: process.stdin })) yield decode(AccountSchema, line);
}

try {
  const credentials = { caFile: CA, certFile: CERT, keyFile: KEY, token: TOKEN, insecure: INSECURE };
  const client = connect(`${CA ? "https" : "http"}://${ADDRESS}`, credentials);
  const { models, modelVersions, omitBranches } = decode(ClassifyRequestSchema, REQUEST);
  const options = { modelVersions, omitBranches, retryMs: Number(RETRY_MS) };
  for await (const result of classify(client, accounts(), models, options)) {
    console.log(Buffer.from(toBinary(ResultSchema, result)).toString("base64"));
  }
} catch (error) {
  if (!(error instanceof ConnectError)) throw error;
  console.log(`error ${error.code}`);
  console.error(error.message);
}
process.stdin.destroy();
