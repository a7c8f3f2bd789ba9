// Explains to an author that code needs something that a hook cannot have, and how that code got in.

/** @import { Lack, Shape, SourceFile } from "../types.d.ts" */

import { callerFile, framesOf, importChain, isLibrary } from "./sources.js";

const MESSAGE_LIMIT = 2000;

/** The SDK cuts a long message, and the advice is at its end. */
const CHAIN_LIMIT = 8;

const SCRIPT = "or write a script hook, which can run Node.js";
const PLAIN = `Use a package of plain JavaScript, ${SCRIPT}`;

/** @type {Record<Lack, [string, string]>} */
const REASONS = {
  node: [
    "a hook does not run on Node.js",
    `Use the SDK's \`workspace\`, \`commands\` and \`http\` with a package that only computes, ${SCRIPT}`,
  ],
  native: ["a hook cannot load native code", PLAIN],
  wasm: ["a hook's JavaScript cannot run WebAssembly", PLAIN],
  module: [
    "the build found no such module to bundle",
    "Install it, and name it in an `import` or in a plain `require` of a literal",
  ],
  timer: ["nothing in a hook is asynchronous", "Use the synchronous functions, and `time.sleep` to wait"],
  global: ["a hook's engine does not have it", `Use a package that does without it, ${SCRIPT}`],
};

class UnsupportedError extends Error {}

/** @param {string} file */
function packageOf(file) {
  return /^node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file)?.[1];
}

/** @param {SourceFile[]} chain */
function describeChain(chain) {
  const names = chain.map((file) => file.name);
  if (names.length > CHAIN_LIMIT) names.splice(CHAIN_LIMIT - 3, names.length - CHAIN_LIMIT + 1, "…");
  return `Import chain: ${names.join(" → ")}.`;
}

/**
 * @param {string} what
 * @param {Lack} lack
 * @param {string} [user]
 * @returns {never}
 */
export function refuse(what, lack, user = callerFile()) {
  const chain = importChain(user);
  // The first package on the chain is the one that the author chose, and can replace.
  const chosen = chain.map((file) => packageOf(file.name)).find(Boolean);
  const subject = chosen ? `the package ${chosen}` : (user ?? "the hook");
  const [reason, advice] = REASONS[lack];
  const route = chain.length > 1 ? ` ${describeChain(chain)}` : "";
  const error = new UnsupportedError(`${subject} needs ${what}, but ${reason}.${route} ${advice}`);
  // A library that tries an optional part looks for this code.
  throw lack === "module" || lack === "native" ? Object.assign(error, { code: "MODULE_NOT_FOUND" }) : error;
}

/**
 * @param {string} what
 * @returns {never}
 */
export function refuseAtLoad(what) {
  throw new Error(`${what} comes from the event, so use it only inside the hook's methods`);
}

/**
 * @param {string} name
 * @param {Shape | null} shape
 * @param {Lack} lack
 * @param {string} [user]
 * @returns {any}
 */
export function standIn(name, shape, lack, user) {
  // This is no arrow function, so that a class can extend it. The member "()" marks what can be called.
  const callable = function () {
    refuse(`\`${name}\``, lack, user);
  };
  if (shape === null) return callable;
  const made = "()" in shape ? callable : {};
  for (const [key, member] of Object.entries(shape)) {
    const value = typeof member === "object" ? standIn(`${name}.${key}`, member, lack, user) : member;
    if (key !== "()") Reflect.set(made, key, value);
  }
  return made;
}

/**
 * Describes an exception of top-level code, in the form in which the SDK describes that of a call.
 * @param {unknown} error
 */
export function describeLoadFailure(error) {
  const isError = error instanceof Error;
  const type = !isError ? "Uncaught" : error.name === "Error" ? error.constructor.name : error.name;
  const frames = framesOf(error);
  const lines = [
    `${type}: ${String(isError ? error.message : error).slice(0, MESSAGE_LIMIT)}`,
    ...frames.map(({ name, file, line }) => `  at ${name} (${file}:${line})`),
  ];
  const thrower = frames.at(0)?.file;
  if (isLibrary(thrower) && !(error instanceof UnsupportedError)) {
    const chain = importChain(thrower);
    const native = chain.find((file) => file.isNative);
    lines.push(describeChain(chain));
    if (native)
      lines.push(`The package ${packageOf(native.name)} has an addon, but ${REASONS.native.join(". ")}`);
  }
  return lines.join("\n");
}
