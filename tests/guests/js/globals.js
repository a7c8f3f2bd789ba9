// Uses the globals and Node's modules that a build provides. The test compares each result with Node's own.

import assert from "assert";
import { createHash } from "node:crypto";
import EventEmitter from "node:events";
import path from "node:path";
import querystring from "querystring";
import { StringDecoder } from "string_decoder";
import url from "node:url";
import util from "util";

/** Each of these begins, continues or breaks a character in one of the encodings. */
const BYTES = [0x00, 0x41, 0x80, 0xa0, 0xbf, 0xc2, 0xd8, 0xdc, 0xe0, 0xed, 0xf0, 0xf4];

function outcome(attempt) {
  try {
    return attempt();
  } catch (error) {
    return error.name;
  }
}

/** Decodes the same arbitrary bytes whole, strictly, and as a stream. */
function decodings(encoding) {
  let seed = 1;
  const draw = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  return Array.from({ length: 200 }, () => {
    const bytes = Uint8Array.from({ length: draw(7) }, () => BYTES[draw(BYTES.length)]);
    const stream = new TextDecoder(encoding);
    const pieces = Array.from(bytes, (byte) => stream.decode(Uint8Array.of(byte), { stream: true }));
    const strictly = outcome(() => new TextDecoder(encoding, { fatal: true }).decode(bytes));
    return [new TextDecoder(encoding).decode(bytes), strictly, pieces.join("") + stream.decode()];
  });
}

export default {
  utf8: () => decodings("UTF8"),
  utf16: () => [decodings("utf-16le"), decodings("utf-16be")],
  marks() {
    const marked = new globalThis.TextEncoder().encode("\ufeffé😀\ud800");
    const kept = new TextDecoder("utf-8", { ignoreBOM: true }).decode(marked.buffer);
    const latin = new TextDecoder("latin1").decode(Uint8Array.of(0xe9));
    return [[...marked], new TextDecoder().decode(marked), kept, latin, outcome(() => new TextDecoder("x"))];
  },
  encodeInto: () => [0, 2, 6, 7, 9].map((size) => new TextEncoder().encodeInto("aé😀", new Uint8Array(size))),
  url() {
    const address = new URL("../x?a=1 2#h", "https://me@Bücher.example:443/a/b/");
    address.searchParams.append("é", "&");
    const pairs = [...new URLSearchParams("a=%ff+b&a")];
    return [address, new URL("http://0x7f.1").host, pairs, outcome(() => new URL("x")), url.URL === URL];
  },
  clone() {
    const bytes = Uint8Array.of(1, 2, 3);
    const value = { bytes, part: bytes.subarray(1), error: new RangeError("r", { cause: 1 }), at: /a/g };
    Object.assign(value, {
      map: new Map([[1, value]]),
      own: JSON.parse('{"__proto__":1}'),
      day: new Date(0),
    });
    const { map, error, at, ...copy } = structuredClone(value);
    copy.bytes[1] = 9;
    const refused = [() => {}, new WeakMap()].map((odd) => outcome(() => structuredClone({ odd })));
    return [copy, [...bytes], map.get(1).map === map, String(error), error.cause, String(at), refused];
  },
  buffer: () => [
    Buffer.from("é?>>").toString("base64url"),
    Buffer.from("w6k_", "base64url"),
    btoa(atob("aGk")),
  ],
  path: () => [
    path.join("a", "../../b"),
    path.relative("/a/b", "/a/c\\d"),
    path.resolve("x"),
    path.parse("a.b"),
  ],
  fileUrl: () => [url.fileURLToPath("file:///a%20b"), url.pathToFileURL("/a b").href],
  util: () => [util.format("%s %j", "a", [1]), util.inspect(new Set([{ a: 1 }])), util.types.isDate({})],
  events() {
    function Old() {
      EventEmitter.call(this);
    }
    util.inherits(Old, EventEmitter);
    return [new Old().once("x", () => {}).emit("x"), new Old().emit("x")];
  },
  others: () => [
    querystring.parse("a=1&a=%C3%A9"),
    outcome(() => assert.deepStrictEqual([1], ["1"])),
    createHash("sha256").update("é").digest("hex"),
    new StringDecoder().write(Buffer.of(0x61, 0xc3)),
  ],
};
