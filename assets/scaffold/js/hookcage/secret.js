import { count, list, object, text } from "./fields.js";

/**
 * Where a known secret stands: at `string.slice(start, end)` of the string that `path` leads to.
 * @typedef {object} Secret
 * @property {string} path A JSON pointer into the result or output; empty for the value itself.
 * @property {number} start
 * @property {number} end
 * @property {string} name The variable's name.
 * @property {string} form `plain`, `base64`, `hex` or `url`.
 */

/**
 * The host counts code points and JavaScript counts UTF-16 units, so the positions are converted.
 * @param {unknown} spans
 * @param {unknown} value What they point into.
 * @returns {Secret[]}
 */
export function readSecrets(spans, value) {
  /** @type {Map<string, number[]>} */
  const wideByPath = new Map();
  return list(spans).map(object).map((span) => {
    const path = text(span.path);
    const wide = wideByPath.get(path) ?? widePositions(text(follow(path, value)));
    wideByPath.set(path, wide);
    const [start, end] = [span.start, span.end].map((position) => inUnits(count(position), wide));
    return { path, start, end, name: text(span.name), form: text(span.form) };
  });
}

/**
 * @param {string} pointer
 * @param {any} value
 * @returns {unknown}
 */
function follow(pointer, value) {
  const keys = pointer.split("/").slice(1);
  return keys.reduce((inner, key) => inner?.[key.replaceAll("~1", "/").replaceAll("~0", "~")], value);
}

/**
 * The positions, in code points, of the characters that take two units.
 * @param {string} string
 */
function widePositions(string) {
  return Array.from(string.matchAll(/[\ud800-\udbff]/g), (match, before) => match.index - before);
}

/**
 * @param {number} position In code points.
 * @param {number[]} wide
 */
function inUnits(position, wide) {
  let [low, high] = [0, wide.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (wide[middle] < position) low = middle + 1;
    else high = middle;
  }
  return position + low;
}
