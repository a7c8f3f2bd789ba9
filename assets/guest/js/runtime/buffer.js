// `Buffer` and `node:buffer`. The package lacks the encoding base64url, though it reads that alphabet.

import buffer from "buffer/index.js";

export const { Buffer } = buffer;

const { from, isEncoding, byteLength } = Buffer;
const { toString } = Buffer.prototype;

/** @param {unknown} encoding */
const known = (encoding) => (encoding === "base64url" ? "base64" : encoding);

/** @type {(value: unknown, encoding?: unknown, length?: number) => unknown} */
Buffer.from = (value, encoding, length) => from(value, known(encoding), length);

/** @type {(value: unknown, encoding?: unknown) => number} */
Buffer.byteLength = (value, encoding) => byteLength(value, known(encoding));

/** @type {(encoding: unknown) => boolean} */
Buffer.isEncoding = (encoding) => isEncoding(known(encoding));

/** @param {...any} parameters */
Buffer.prototype.toString = function (...parameters) {
  if (parameters[0] !== "base64url") return toString.apply(this, parameters);
  return this.subarray(parameters[1], parameters[2]).toBase64({ alphabet: "base64url", omitPadding: true });
};

Object.assign(globalThis, { Buffer });

export default { ...buffer, atob, btoa, constants: { MAX_LENGTH: buffer.kMaxLength } };
