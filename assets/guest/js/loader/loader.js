// The only code of the base component. It evaluates a hook's bundle once, before the snapshot is taken, and
// passes each call on to it.

/** @import { Bundle, Engine, Exports } from "../types.d.ts" */

import { earlyBundle, imports } from "./generated.js";
import { describeLoadFailure, refuse, refuseAtLoad, standIn } from "./refusal.js";
import { callerFile, evaluate, isLibrary, keepDeepStacks } from "./sources.js";

/** @type {Exports} */
let hook;

/** @type {string | undefined} */
let eventJson;

/** @type {() => Uint8ClampedArray} */
let startTracing;

let hits = new Uint8Array();

/** @type {(() => void)[]} */
const tasks = [];

/** @type {Engine} */
const engine = {
  imports,
  tasks,
  refuse,
  standIn,
  onTrace: (start) => void (startTracing = start),
  onLoad: (exports) => void (hook = exports),
  isLibraryLoading: () => eventJson === undefined && isLibrary(callerFile()),
  eventField: (name, asker) => (eventJson === undefined ? refuseAtLoad(asker) : JSON.parse(eventJson)[name]),
};

/** The engine runs no jobs after a call, so `queueMicrotask` has a queue of its own. */
function runTasks() {
  for (const task of tasks) task();
  tasks.length = 0;
}

/**
 * @param {(json: string) => unknown} method
 * @param {string} json
 */
function answer(method, json) {
  eventJson = json;
  const result = method(json);
  if (tasks.length > 0) runTasks();
  return result;
}

/** @param {Bundle} bundle */
function load(bundle) {
  return evaluate(bundle)(engine);
}

// Only a module can wait for a promise. So a bundle with a top-level `await` comes with its own base.
/** @type {{ error: unknown } | undefined} */
let earlyFailure;
try {
  if (earlyBundle) await load(earlyBundle);
} catch (error) {
  earlyFailure = { error };
}

/** @param {string} input The bundle as JSON, or nothing if it came with the base. */
export function hookcageLoad(input) {
  try {
    if (earlyFailure) throw earlyFailure.error;
    if (!earlyBundle) load(JSON.parse(input));
    runTasks();
    keepDeepStacks();
    return "";
  } catch (error) {
    // A string that an export throws is its `err` result.
    throw describeLoadFailure(error).toWellFormed();
  }
}

export function hookcageTrace() {
  hits = new Uint8Array(/** @type {ArrayBuffer} */ (startTracing().buffer));
}

export function hookcageEdgesM0() {
  return hits;
}

/** @type {Exports["lifecycle"]} */
export const lifecycle = {
  stop: (json) => answer(hook.lifecycle.stop, json),
  postCompact: (json) => answer(hook.lifecycle.postCompact, json),
};

/** @type {Exports["policy"]} */
export const policy = { decide: (json) => answer(hook.policy.decide, json) };
