// `structuredClone`, for the values that exist in a hook.

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const UNCLONABLE = [Promise, WeakMap, WeakSet, WeakRef, Symbol];
const HIDDEN = { writable: true, configurable: true };

/**
 * @template T
 * @param {T} value
 * @param {{ transfer?: Iterable<ArrayBuffer> }} [options]
 * @returns {T}
 */
export function structuredClone(value, options) {
  const copy = clone(value, new Map());
  for (const buffer of options?.transfer ?? []) buffer.transfer(0);
  return copy;
}

/**
 * @param {any} value
 * @param {Map<unknown, unknown>} copies Keeps cycles and shared parts as they are.
 * @returns {any}
 */
function clone(value, copies) {
  if (typeof value === "function" || typeof value === "symbol") throw unclonable(typeof value);
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  const isPlain = Object.getPrototypeOf(value) === Object.prototype;
  const builtIn = isPlain || Array.isArray(value) ? undefined : cloneBuiltIn(value, copies);
  const copy = builtIn ?? (Array.isArray(value) ? new Array(value.length) : {});
  copies.set(value, copy);
  if (!builtIn) {
    for (const key of Object.keys(value)) {
      // An assignment to this key would set the prototype.
      if (key === "__proto__") Object.defineProperty(copy, key, { ...HIDDEN, enumerable: true });
      copy[key] = clone(value[key], copies);
    }
  } else if (value instanceof Map) {
    for (const [key, member] of value) copy.set(clone(key, copies), clone(member, copies));
  } else if (value instanceof Set) {
    for (const member of value) copy.add(clone(member, copies));
  } else if (value instanceof Error && Object.hasOwn(value, "cause")) {
    Object.defineProperty(copy, "cause", { ...HIDDEN, value: clone(value.cause, copies) });
  }
  return copy;
}

/**
 * Copies an object of a built-in kind, without the members that may refer back to it.
 * @param {any} value
 * @param {Map<unknown, unknown>} copies
 * @returns {any}
 */
function cloneBuiltIn(value, copies) {
  if (value instanceof Map) return new Map();
  if (value instanceof Set) return new Set();
  if (value instanceof Date) return new Date(value.getTime());
  if (value instanceof RegExp) return new RegExp(value.source, value.flags);
  if (value instanceof ArrayBuffer) return value.slice(0);
  if (ArrayBuffer.isView(value)) {
    const Kind = Reflect.get(globalThis, Reflect.get(value, Symbol.toStringTag));
    const length = value.byteLength / (Kind.BYTES_PER_ELEMENT ?? 1);
    return new Kind(clone(value.buffer, copies), value.byteOffset, length);
  }
  if (value instanceof Error) {
    const Kind = ERRORS.find((kind) => kind.name === value.name) ?? Error;
    return Object.defineProperty(new Kind(value.message), "stack", { ...HIDDEN, value: value.stack });
  }
  if ([Boolean, Number, String, BigInt].some((kind) => value instanceof kind)) return Object(value.valueOf());
  const refused = UNCLONABLE.find((kind) => value instanceof kind);
  if (refused) throw unclonable(refused.name);
}

/** @param {string} kind */
function unclonable(kind) {
  return new DOMException(`a ${kind} cannot be cloned`, "DataCloneError");
}

Object.assign(globalThis, { structuredClone });
