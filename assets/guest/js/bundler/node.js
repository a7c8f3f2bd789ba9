// The source that takes the place of each of Node's modules. Those that only compute work. The others can be
// imported, and refuse when one of their functions is called.

/** @import { Shape } from "../types.d.ts" */

import { createRequire } from "node:module";

import { RUNTIME } from "./globals.js";
import { STD } from "./jco.js";

const require = createRequire(import.meta.url);

/** `fs.promises.constants.R_OK` is as deep as libraries look. */
const SHAPE_DEPTH = 3;

/** @param {string} specifier */
const defaultOf = (specifier) => `require(${JSON.stringify(specifier)}).default`;

const PATH = defaultOf(`${RUNTIME}/path.js`);

/** @type {Record<string, string>} */
const WORKING = {
  assert: defaultOf(`${STD}/assert`),
  "assert/strict": `${defaultOf(`${STD}/assert`)}.strict`,
  buffer: defaultOf(`${RUNTIME}/buffer.js`),
  console: "console",
  crypto: defaultOf(`${STD}/crypto`),
  events: 'require("events/events.js")',
  path: PATH,
  "path/posix": `${PATH}.posix`,
  "path/win32": `${PATH}.win32`,
  process: "process",
  punycode: defaultOf("unenv/node/punycode"),
  querystring: defaultOf("unenv/node/querystring"),
  string_decoder: defaultOf(`${STD}/string-decoder`),
  url: `{ ...${defaultOf("unenv/node/url")}, URL, URLSearchParams }`,
  util: `{ ...${defaultOf(`${STD}/util`)}, deprecate: (old) => old, debuglog: () => () => {} }`,
  "util/types": defaultOf(`${STD}/util/types`),
};

/**
 * The members that work in a module that otherwise refuses.
 * @type {Record<string, string>}
 */
const WORKING_MEMBERS = {
  module: "createRequire: () => (id) => __hookcage.refuse(`\\`${id}\\``, 'module')",
  os: `EOL: "\\n", platform: () => process.platform, arch: () => process.arch, endianness: () => "LE",
    homedir: () => __hookcage.eventField("home", "\`os.homedir()\`")`,
  perf_hooks: "performance",
  tty: "isatty: () => false",
};

/** @param {string} name */
export function isWorking(name) {
  return Object.hasOwn(WORKING, name);
}

/**
 * @param {string} name Without `node:`.
 * @param {string} [user] The name of the importing file.
 */
export function sourceOf(name, user) {
  if (isWorking(name)) return `module.exports = ${WORKING[name]};`;
  const parameters = JSON.stringify([name, moduleShape(name), "node", user]).slice(1, -1);
  const members = Object.hasOwn(WORKING_MEMBERS, name) ? WORKING_MEMBERS[name] : "";
  return `module.exports = Object.assign(__hookcage.standIn(${parameters}), { ${members} });`;
}

/** @param {string} name */
function moduleShape(name) {
  try {
    return shapeOf(require(`node:${name}`), SHAPE_DEPTH);
  } catch {
    // The builder's Node.js is older than this module.
    return null;
  }
}

/**
 * Takes the names from the builder's own Node.js. It takes no strings, which could be about the builder.
 * @param {any} value
 * @param {number} depth
 * @returns {Shape | null}
 */
function shapeOf(value, depth) {
  /** @type {Shape} */
  const shape = {};
  for (const key of depth > 0 ? Object.keys(value).filter((key) => !key.startsWith("_")) : []) {
    const member = value[key];
    if (typeof member === "number" || typeof member === "boolean") shape[key] = member;
    if (Object(member) === member && !Array.isArray(member)) shape[key] = shapeOf(member, depth - 1);
  }
  if (typeof value !== "function") return shape;
  return Object.keys(shape).length > 0 ? { "()": null, ...shape } : null;
}
