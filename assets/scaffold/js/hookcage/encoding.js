// Text as the host takes and gives it. The engine has no TextEncoder, and a loop over each
// character would burn far more fuel than these detours through its built-in functions.

import { typeOf } from "./fields.js";

const TAIL = "[\\x80-\\xbf]";
const CHARACTER = [
  `[\\xc2-\\xdf]${TAIL}`,
  `(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef]${TAIL})${TAIL}`,
  `(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3]${TAIL})${TAIL}${TAIL}`,
].join("|");
const NOT_ASCII = new RegExp(`(${CHARACTER})|[\\x80-\\xff]`, "g");

/**
 * The text with U+FFFD for each lone surrogate.
 * @param {unknown} text
 */
export function wellFormed(text) {
  if (typeof text !== "string") throw new TypeError(`expected a string, not ${typeOf(text)}`);
  return text.toWellFormed();
}

/** @param {unknown} value */
export function toJson(value) {
  const json = JSON.stringify(value);
  if (json === undefined) throw new TypeError(`expected a JSON value, not ${typeOf(value)}`);
  if (!json.includes("\\ud")) return json;
  // Only lone surrogates are escaped like this. Escaped backslashes are matched to step over them.
  return json.replace(/\\\\|\\ud[89a-f]../g, (escaped) => (escaped.length > 2 ? "\ufffd" : escaped));
}

/** @param {string} text */
export function toUtf8(text) {
  return Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(wellFormed(text)))));
}

/**
 * Bytes that are no UTF-8 become U+FFFD.
 * @param {Uint8Array} bytes
 */
export function fromUtf8(bytes) {
  const raw = atob(bytes.toBase64());
  try {
    return decodeURIComponent(escape(raw));
  } catch {
    return raw.replace(NOT_ASCII, (_, whole) => (whole ? decodeURIComponent(escape(whole)) : "\ufffd"));
  }
}

/**
 * @param {Uint8Array} bytes
 * @param {boolean} bigEndian
 */
export function fromUtf16(bytes, bigEndian) {
  const units = new Uint16Array(bytes.slice(0, bytes.length & ~1).buffer);
  // Turning the bytes round, and then the units, swaps the bytes of each unit.
  if (bigEndian) [new Uint8Array(units.buffer), units].forEach((view) => view.reverse());
  const parts = [];
  for (let start = 0; start < units.length; start += 4096) {
    parts.push(Reflect.apply(String.fromCharCode, null, units.subarray(start, start + 4096)));
  }
  return parts.join("").toWellFormed();
}
