import { readFileSync } from "node:fs";
import { isIPv4 } from "node:net";

import { Code, ConnectError, createClient } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";

import { ClassifierService } from "../gen/fieldmark/v1/classifier_pb.js";

const PING_INTERVAL_MS = 30_000; // Detects a dead connection that was never closed.
const CONNECT_TIMEOUT_MS = 20_000;

/**
 * A client for a URL such as "http://127.0.0.1:50051". "https:" turns TLS on.
 * `options` are the transport's, and: `caFile`, `certFile` and `keyFile`, which are paths of PEM
 * files; `token`; and `insecure`, which allows the token to go to another machine without TLS.
 */
export function connect(baseUrl, options = {}) {
  const { caFile, certFile, keyFile, token, insecure, ...transport } = options;
  if (!/^https?:\/\//i.test(baseUrl)) throw new TypeError('expected a URL such as "http://127.0.0.1:50051"');
  const url = new URL(baseUrl);
  const nodeOptions = { ...transport.nodeOptions, ...tlsOptions(url, caFile, certFile, keyFile) };
  const pings = { pingIntervalMs: PING_INTERVAL_MS, ...transport };
  const sessionManager = transport.sessionManager ?? new Http2SessionManager(url, pings, nodeOptions);
  const interceptors = [...(transport.interceptors ?? []), connectionErrors(sessionManager)];
  if (token != null) interceptors.push(bearer(url, token.trim(), insecure));
  return createClient(
    ClassifierService,
    createGrpcTransport({ baseUrl, ...transport, sessionManager, interceptors }),
  );
}

function tlsOptions(url, ca, cert, key) {
  if (!cert !== !key) throw badCredentials("a client certificate and its key go together");
  const files = Object.entries({ ca, cert, key }).filter(([, path]) => path);
  if (files.length && url.protocol !== "https:") throw badCredentials("TLS needs an https: URL");
  return Object.fromEntries(files.map(([name, path]) => [name, readFileSync(path)]));
}

function bearer(url, token, insecure) {
  if (!/^[!-~]+$/.test(token)) throw badCredentials("a token must be ASCII with no spaces");
  if (url.protocol !== "https:" && !insecure && !isLoopback(url.hostname)) {
    throw badCredentials(`the token would go to ${url.host} in clear; use TLS, or allow insecure`);
  }
  return (next) => (request) => {
    request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
}

// Makes every failure to connect Unavailable, as in gRPC's own libraries. Connect calls a failed
// TLS handshake Internal, and waits without limit for a frozen server to finish one.
function connectionErrors(sessions) {
  const giveUp = () => {
    if (sessions.state?.() !== "connecting") return;
    sessions.abort(new ConnectError("connecting timed out", Code.Unavailable));
  };
  return (next) => async (request) => {
    const timer = setTimeout(giveUp, CONNECT_TIMEOUT_MS).unref();
    try {
      return await next(request);
    } catch (error) {
      if (error !== sessions.error?.()) throw error;
      throw new ConnectError(error.rawMessage, Code.Unavailable, undefined, undefined, error);
    } finally {
      clearTimeout(timer);
    }
  };
}

function isLoopback(host) {
  return host === "localhost" || host === "[::1]" || (isIPv4(host) && host.startsWith("127."));
}

function badCredentials(reason) {
  return new ConnectError(reason, Code.Unauthenticated);
}
