// Requests to listed hosts, over `wasi:http`. Needs the `http` grant.
//
// The host follows redirects, and adds the operator's token, which the hook never sees.

import handler from "wasi:http/outgoing-handler@0.2.12";
import types from "wasi:http/types@0.2.12";

import { fromUtf8, toJson, toUtf8, wellFormed } from "./encoding.js";
import { HookError } from "./error.js";
import { refusalIn } from "./host.js";

const INVALID = "the URL, the method or a header is not valid";
const WRITE_LIMIT = 4096;

/**
 * @typedef {object} Options
 * @property {Record<string, string>} [headers]
 * @property {string | Uint8Array} [body]
 * @property {unknown} [json] Sets the body and its content type.
 */

/** A whole response, of any status. */
export class Response {
  /**
   * @param {number} status
   * @param {[string, string][]} headers
   * @param {Uint8Array} body
   */
  constructor(status, headers, body) {
    this.status = status;
    /** Whether the status is from 200 to 299. */
    this.success = status >= 200 && status < 300;
    /** Names are in lower case. */
    this.headers = headers;
    /** At most 8 MiB. */
    this.body = body;
  }

  /**
   * The first header of this name, in any letter case.
   * @param {string} name
   */
  header(name) {
    return this.headers.find(([own]) => own === name.toLowerCase())?.[1] ?? null;
  }

  /** The body as text. */
  text() {
    return fromUtf8(this.body);
  }

  /** The body as JSON. Throws a `HookError` if it is none. */
  json() {
    try {
      return JSON.parse(this.text());
    } catch (error) {
      throw error instanceof SyntaxError ? new HookError(`the response is no JSON: ${error.message}`) : error;
    }
  }
}

/**
 * Sends a `GET`.
 * @param {string} url
 * @param {Pick<Options, "headers">} [options]
 */
export function get(url, options) {
  return request("GET", url, options);
}

/**
 * Sends a `POST`.
 * @param {string} url
 * @param {Options} [options]
 */
export function post(url, options) {
  return request("POST", url, options);
}

/**
 * Sends a request and waits for the whole response.
 * @param {string} method
 * @param {string} url
 * @param {Options} [options]
 */
export function request(method, url, { headers = {}, body = "", json } = {}) {
  const fields = new Map(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  if (json !== undefined) {
    if (!fields.has("content-type")) fields.set("content-type", "application/json");
    body = toJson(json);
  }
  const content = body instanceof Uint8Array ? body : toUtf8(body);
  const head = makeHead(wellFormed(method), wellFormed(url), fields);
  const outgoing = head.body();
  let pending;
  try {
    pending = handler.handle(head, null);
  } catch (error) {
    throw refusal(refusalIn(error));
  }
  write(outgoing, content);
  const ready = pending.subscribe();
  ready.block();
  const outcome = pending.get().val;
  dispose(ready, pending);
  if (outcome.tag === "err") throw refusal(outcome.val);
  return read(outcome.val);
}

/**
 * @param {string} method
 * @param {string} url
 * @param {Map<string, string>} headers
 */
function makeHead(method, url, headers) {
  const parts = /^([a-z]+):\/\/([^/?#]*)([^#]*)/i.exec(url);
  if (!parts) throw new HookError(INVALID);
  const [, scheme, authority, path] = parts;
  const fields = Array.from(headers, ([name, value]) => [wellFormed(name), toUtf8(value)]);
  try {
    const head = new types.OutgoingRequest(types.Fields.fromList(fields));
    head.setMethod({ tag: "other", val: method });
    head.setScheme({ tag: "other", val: scheme.toLowerCase() });
    head.setAuthority(authority);
    head.setPathWithQuery(path.startsWith("/") ? path : `/${path}`);
    return head;
  } catch (error) {
    refusalIn(error);
    throw new HookError(INVALID);
  }
}

/**
 * @param {any} outgoing
 * @param {Uint8Array} content
 */
function write(outgoing, content) {
  const stream = outgoing.write();
  try {
    for (let start = 0; start < content.length; start += WRITE_LIMIT) {
      stream.blockingWriteAndFlush(content.slice(start, start + WRITE_LIMIT));
    }
    dispose(stream);
    types.OutgoingBody.finish(outgoing, null);
  } catch (error) {
    // If the host stops reading, it has refused the request, and the response says why.
    refusalIn(error);
    dispose(stream, outgoing);
  }
}

/** @param {any} incoming */
function read(incoming) {
  const [status, fields, content] = [incoming.status(), incoming.headers(), incoming.consume()];
  /** @type {[string, Uint8Array][]} */
  const headers = fields.entries();
  const stream = content.stream();
  /** @type {Uint8Array[]} */
  const chunks = [];
  try {
    for (;;) chunks.push(stream.blockingRead(1n << 20n));
  } catch (error) {
    if (refusalIn(error).tag !== "closed") throw new HookError("the request broke off");
  } finally {
    dispose(stream, content, fields, incoming);
  }
  const body = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
  let filled = 0;
  for (const chunk of chunks) {
    body.set(chunk, filled);
    filled += chunk.length;
  }
  return new Response(status, headers.map(([name, value]) => [name, fromUtf8(value)]), body);
}

/**
 * The host traps if a handle goes before one that was made from it, so give those first.
 * @param {...Disposable} handles
 */
function dispose(...handles) {
  handles.forEach((handle) => handle[Symbol.dispose]());
}

/** @param {{ tag: string, val?: string }} code */
function refusal({ tag, val }) {
  switch (tag.toLowerCase()) {
    case "http-request-denied":
      return new HookError(
        "not granted: the host, its address or a redirect's target is not listed in `grant.http`",
        "not-granted",
      );
    case "connection-limit-reached":
      return new HookError("too many requests, or too large a one", "over-limit");
    default:
      return new HookError((tag === "internal-error" && val) || "the request is not valid HTTP");
  }
}
