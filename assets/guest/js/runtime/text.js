// TextEncoder and TextDecoder. A loop over each character would burn far more fuel than these detours through
// the engine's own functions.

import { fromUtf16, toUtf8 } from "hookcage-sdk/encoding.js";

const TAIL = "[\\x80-\\xbf]";
const TWO_OF_THREE = `\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef]${TAIL}`;
const TWO_OF_FOUR = `\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3]${TAIL}`;
const WHOLE = `[\\xc2-\\xdf]${TAIL}|(?:${TWO_OF_THREE})${TAIL}|(?:${TWO_OF_FOUR})${TAIL}{2}`;
const BEGUN = `(?:${TWO_OF_FOUR})${TAIL}?|${TWO_OF_THREE}|[\\xc2-\\xf4]`;

/** Each character that was begun and not finished becomes one U+FFFD, as does each stray byte. */
const NOT_ASCII = new RegExp(`((?:${WHOLE})+)|${BEGUN}|[\\x80-\\xff]`, "g");
const UNFINISHED = new RegExp(`(?:${BEGUN})$`);

/** The characters of the bytes 0x80 to 0x9f in windows-1252. */
const WINDOWS = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";

const LABELS = {
  "utf-8": ["utf8", "unicode-1-1-utf-8"],
  "utf-16le": ["utf-16", "ucs-2", "unicode"],
  "utf-16be": [],
  "windows-1252": ["latin1", "l1", "iso-8859-1", "iso8859-1", "ascii", "us-ascii", "cp1252"],
};

export class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return toUtf8(`${text}`);
  }

  /**
   * @param {string} text
   * @param {Uint8Array} target
   */
  encodeInto(text, target) {
    const bytes = this.encode(text);
    let written = Math.min(bytes.length, target.length);
    while ((bytes[written] & 0xc0) === 0x80) written--;
    const fitting = bytes.subarray(0, written);
    target.set(fitting);
    return { read: decodeUtf8(fitting, true).length, written };
  }
}

export class TextDecoder {
  /** The start of a character that the next piece of a stream finishes. */
  #held = new Uint8Array();
  #isAtStart = true;

  /** @param {{ fatal?: boolean, ignoreBOM?: boolean }} [options] */
  constructor(label = "utf-8", options) {
    const wanted = `${label}`.trim().toLowerCase();
    const found = Object.entries(LABELS).find(([name, others]) => [name, ...others].includes(wanted));
    if (!found) throw new RangeError(`TextDecoder has ${Object.keys(LABELS).join(", ")}, but not ${label}`);
    this.encoding = found[0];
    this.fatal = Boolean(options?.fatal);
    this.ignoreBOM = Boolean(options?.ignoreBOM);
  }

  /**
   * @param {ArrayBufferLike | ArrayBufferView} [input]
   * @param {{ stream?: boolean }} [options]
   */
  decode(input = new Uint8Array(), options) {
    const bytes = joined(this.#held, bytesOf(input));
    const end = bytes.length - (options?.stream ? this.#unfinishedLength(bytes) : 0);
    const wasAtStart = this.#isAtStart;
    this.#held = bytes.slice(end);
    this.#isAtStart = !options?.stream || (wasAtStart && end === 0);
    const text = this.#decodeWhole(bytes.subarray(0, end));
    return wasAtStart && !this.ignoreBOM && text[0] === "\ufeff" ? text.slice(1) : text;
  }

  /** @param {Uint8Array} bytes */
  #unfinishedLength(bytes) {
    if (this.encoding === "windows-1252") return 0;
    if (this.encoding === "utf-8") return UNFINISHED.exec(latin1(bytes.subarray(-3)))?.[0].length ?? 0;
    const odd = bytes.length % 2;
    const highByte = bytes[bytes.length - odd - (this.encoding === "utf-16be" ? 2 : 1)];
    return odd + ((highByte & 0xfc) === 0xd8 ? 2 : 0);
  }

  /** @param {Uint8Array} bytes */
  #decodeWhole(bytes) {
    if (this.encoding === "utf-8") return decodeUtf8(bytes, this.fatal);
    if (this.encoding === "windows-1252") {
      return latin1(bytes).replace(/[\x80-\x9f]/g, (byte) => WINDOWS[byte.charCodeAt(0) - 0x80]);
    }
    const isBigEndian = this.encoding === "utf-16be";
    const end = bytes.length - this.#unfinishedLength(bytes);
    const text = fromUtf16(bytes.subarray(0, end), isBigEndian);
    if (this.fatal) {
      const units = new DataView(bytes.buffer, bytes.byteOffset);
      const replaced = Array.from(text.matchAll(/\ufffd/g), ({ index }) => index * 2);
      const isInvalid = replaced.some((at) => units.getUint16(at, !isBigEndian) !== 0xfffd);
      if (isInvalid || end < bytes.length) throw invalid(this.encoding);
    }
    return end < bytes.length ? `${text}\ufffd` : text;
  }
}

/** @param {string} encoding */
function invalid(encoding) {
  return new TypeError(`the data is not valid ${encoding}`);
}

/** @param {unknown} input */
function bytesOf(input) {
  if (ArrayBuffer.isView(input)) return new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
  if (input instanceof ArrayBuffer || input instanceof SharedArrayBuffer) return new Uint8Array(input);
  throw new TypeError("TextDecoder takes an ArrayBuffer or a view of one");
}

/**
 * @param {Uint8Array} first
 * @param {Uint8Array} second
 */
function joined(first, second) {
  if (first.length === 0) return second;
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}

/** @param {Uint8Array} bytes */
function latin1(bytes) {
  return atob(bytes.toBase64());
}

/**
 * @param {Uint8Array} bytes
 * @param {boolean} isFatal
 */
function decodeUtf8(bytes, isFatal) {
  const raw = latin1(bytes);
  try {
    return decodeURIComponent(escape(raw));
  } catch {
    if (isFatal) throw invalid("utf-8");
    return raw.replace(NOT_ASCII, (_, whole) => (whole ? decodeURIComponent(escape(whole)) : "\ufffd"));
  }
}

Object.assign(globalThis, { TextEncoder, TextDecoder });
