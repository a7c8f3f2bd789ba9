// Replaces the globals that the engine lacks, wherever a file refers to them.

import { URL, fileURLToPath } from "node:url";

/** @type {string} */
export const RUNTIME = fileURLToPath(new URL("../runtime", import.meta.url));

/** The file of the runtime that has each. It is bundled only if code that is kept refers to it. */
const PROVIDED = {
  TextEncoder: "text.js",
  TextDecoder: "text.js",
  URL: "url.js",
  URLSearchParams: "url.js",
  structuredClone: "clone.js",
  Buffer: "buffer.js",
};

/** @param {string} names */
const functions = (names) => Object.fromEntries(names.split(" ").map((name) => [name, null]));

/** The shape of each global that a hook cannot have, and why it cannot. */
const REFUSED = {
  WebAssembly: [functions("Module Instance Memory Table Global compile instantiate validate"), "wasm"],
  Intl: [functions("Collator DateTimeFormat ListFormat NumberFormat PluralRules Segmenter"), "global"],
  fetch: [null, "node"],
  setTimeout: [null, "timer"],
  setInterval: [null, "timer"],
  setImmediate: [null, "timer"],
};

/** @type {Record<string, [string, string]>} */
const inject = {};
for (const [name, file] of Object.entries(PROVIDED)) {
  for (const owner of ["", "globalThis.", "global.", "self."])
    inject[owner + name] = [`${RUNTIME}/${file}`, name];
}

/** @type {Record<string, string>} */
const define = {
  "process.env.NODE_ENV": '"production"',
  "import.meta": '({ url: "file:///hook.js", dirname: "/", filename: "/hook.js" })',
  __dirname: '"/"',
  __filename: '"/hook.js"',
};
for (const [name, [shape, lack]] of Object.entries(REFUSED)) {
  // A library that checks first sees that there is none, and an author may still bring one.
  const parameters = JSON.stringify([name, shape, lack]).slice(1, -1);
  define[`typeof ${name}`] = `typeof globalThis.${name}`;
  define[name] = `globalThis.${name} ?? __hookcage.standIn(${parameters})`;
}

export const GLOBALS = { inject, define };
