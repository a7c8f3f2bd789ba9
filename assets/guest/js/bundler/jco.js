// Finds the packages that come with jco, so that a build needs no others.

import fs from "node:fs";
import { createRequire } from "node:module";
import process from "node:process";
import { pathToFileURL } from "node:url";

const JCO = fs.realpathSync(process.argv[1]);

export const STD = "@bytecodealliance/jco-std/wasi/0.2.x/node/24.x.x";

/**
 * The package that depends on each of these. A folder may have another version of it nearer to jco.
 * @type {Record<string, string>}
 */
const DEPENDANTS = {
  "whatwg-url": `${STD}/path`,
  "readable-stream": `${STD}/path`,
  tr46: "whatwg-url",
  buffer: "readable-stream",
  events: "readable-stream",
};

/**
 * @param {string} specifier
 * @returns {string}
 */
export function resolveFromJco(specifier) {
  const dependant = DEPENDANTS[specifier.split("/")[0]];
  return createRequire(dependant ? resolveFromJco(dependant) : JCO).resolve(specifier);
}

/**
 * @param {string} specifier
 * @returns {Promise<any>}
 */
export function importFromJco(specifier) {
  return import(pathToFileURL(resolveFromJco(specifier)).href);
}
