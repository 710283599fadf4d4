// tests/test_languages.py starts a server, and writes the accounts and Python's results for them.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { fromJsonString } from "@bufbuild/protobuf";
import { Code } from "@connectrpc/connect";
import { classify, connect } from "fieldmark-client";
import {
  ClassifyRequestSchema,
  ClassifyResponseSchema,
} from "fieldmark-client/gen/fieldmark/v1/classifier_pb.js";

const client = connect(`http://${process.env.FIELDMARK_SERVER}`);
const load = (schema, variable) => fromJsonString(schema, readFileSync(process.env[variable], "utf8"));

test("results are those that Python gets", async () => {
  const found = [];
  const { accounts } = load(ClassifyRequestSchema, "TEST_REQUEST");
  for await (const result of classify(client, accounts)) found.push(result);
  assert.ok(found.length);
  assert.deepEqual(found, load(ClassifyResponseSchema, "TEST_RESPONSE").results);
});

test("an unknown model is an error", async () => {
  await assert.rejects(classify(client, [{}], ["nope"]).next(), { code: Code.NotFound });
});

test("branches can be left out", async () => {
  for await (const result of classify(client, [{ name: "Ann" }], [], { omitBranches: true })) {
    assert.ok(result.predictions.role.label);
    assert.deepEqual(result.predictions.role.branches, {});
  }
});
