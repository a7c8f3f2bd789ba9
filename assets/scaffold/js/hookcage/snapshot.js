// Each call starts from a snapshot that the build took, which would freeze the seed of `Math.random` and the
// origin of `performance.now`. This replaces both, and adds `crypto`.

import host from "wasi:random/random@0.2.12";

import * as time from "./time.js";

const buildTimeRandom = Math.random;

let isInCall = false;

/** @type {Uint32Array | undefined} */
let state;

/** Says that the build is over, so that the host can be called. */
export function beginCall() {
  isInCall = true;
}

/**
 * The next 32 bits of the SFC32 generator.
 * @param {Uint32Array} words
 */
function next(words) {
  const [a, b, c, count] = words;
  const sum = (a + b + count) >>> 0;
  words.set([b ^ (b >>> 9), c + (c << 3), ((c << 21) | (c >>> 11)) + sum, count + 1]);
  return sum;
}

// This is replaced before the hook's modules load, since they may keep a reference to it.
Math.random = function random() {
  if (!isInCall) return buildTimeRandom();
  state ??= getRandomValues(new Uint32Array(4));
  return ((next(state) >>> 5) * 2 ** 26 + (next(state) >>> 6)) / 2 ** 53;
};

/**
 * @template {ArrayBufferView} T
 * @param {T} array
 */
function getRandomValues(array) {
  const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
  bytes.set(host.getRandomBytes(BigInt(bytes.length)));
  return array;
}

function randomUUID() {
  const bytes = getRandomValues(new Uint8Array(16));
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  const digits = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

globalThis.crypto = { getRandomValues, randomUUID };

globalThis.performance = {
  now: () => (isInCall ? time.elapsed() : 0),
  get timeOrigin() {
    return isInCall ? time.now() - time.elapsed() : Date.now();
  },
};
