// Reads JSON values. One that is missing, or of another type, is empty.

/** @typedef {Record<string, any>} Fields */

/** @param {unknown} value */
export function text(value) {
  return typeof value === "string" ? value : "";
}

/** @param {unknown} value */
export function count(value) {
  return typeof value === "number" && Number.isInteger(value) && value > 0 ? value : 0;
}

/**
 * @param {unknown} value
 * @returns {any[]}
 */
export function list(value) {
  return Array.isArray(value) ? value : [];
}

/**
 * @param {unknown} value
 * @returns {Fields}
 */
export function object(value) {
  return typeOf(value) === "object" ? /** @type {Fields} */ (value) : {};
}

/**
 * `typeof`, with words of their own for `null` and arrays.
 * @param {unknown} value
 */
export function typeOf(value) {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/**
 * The type of a value that stands in for a fallback of type `T`.
 * @template T
 * @typedef {T extends never[] ? any[] : T extends string ? string : T extends number ? number
 *   : T extends boolean ? boolean : keyof T extends never ? any : T} Like
 */
