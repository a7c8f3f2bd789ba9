// Evaluates a bundle, and makes stack traces name the files and lines that it was made from.

/** @import { Bundle, Engine, SourceFile } from "../types.d.ts" */

/** The engine names all evaluated code `<input>`. Its high line numbers tell the bundle from the rest. */
const LINES_BEFORE = 20_000;

const LOADER_FILES = ["/loader.js", "/sources.js", "/refusal.js"];

/** The most that the engine records. A library's recursion would otherwise push out the author's frames. */
const FRAMES_LIMIT = 64;
const LIBRARY_FRAMES_LIMIT = 12;

/** @type {SourceFile[]} */
let files = [];

/** @type {string[]} */
let lines = [];

const engineStack = /** @type {PropertyDescriptor} */ (
  Object.getOwnPropertyDescriptor(Error.prototype, "stack")
);

/**
 * @param {Bundle} bundle
 * @returns {(engine: Engine) => unknown}
 */
export function evaluate(bundle) {
  ({ files, lines } = bundle);
  translateStacks();
  try {
    return (0, eval)("\n".repeat(LINES_BEFORE) + bundle.code);
  } catch (error) {
    bundle.expressions.forEach(checkExpression);
    throw error;
  }
}

/** @param {Bundle["expressions"][number]} expression */
function checkExpression({ pattern, flags, place }) {
  try {
    RegExp(pattern, flags);
  } catch (error) {
    const stack = { value: `    at <anonymous> (/${place}:1)` };
    throw Object.defineProperty(error, "stack", stack);
  }
}

/** A trace is translated only when it is read, so an exception that is caught costs no more fuel. */
function translateStacks() {
  Object.defineProperty(Error.prototype, "stack", {
    ...engineStack,
    get() {
      return translated(engineStack.get?.call(this));
    },
  });
  const capture = Reflect.get(Error, "captureStackTrace");
  /**
   * Its callers expect the form of Node.js, in which the first line is the message. This ignores the function
   * at which to start, so that no frame of the author is lost.
   * @param {object} target
   */
  function captureStackTrace(target) {
    const captured = { stack: "" };
    capture(captured);
    /** @type {unknown} */
    let assigned;
    Object.defineProperty(target, "stack", {
      configurable: true,
      get() {
        const frames = translated(captured.stack);
        if (typeof frames !== "string") return assigned ?? frames;
        return assigned ?? `${Error.prototype.toString.call(target)}\n${frames}`;
      },
      set(stack) {
        assigned = stack;
      },
    });
  }
  Object.assign(Error, { captureStackTrace });
  keepDeepStacks();
}

/** The SDK lowers the limit as it loads. */
export function keepDeepStacks() {
  Object.assign(Error, { stackTraceLimit: FRAMES_LIMIT });
}

/**
 * Keeps the engine's form, which the SDK reads. The frames of glue are left out, and so are the outer frames
 * of libraries. A regular expression for this would burn several times the fuel.
 * @param {unknown} stack
 */
function translated(stack) {
  if (typeof stack !== "string") return stack;
  const kept = [];
  let libraryFrames = 0;
  for (const entry of stack.split("\n")) {
    // The place of a syntax error has no function's name.
    const text = entry.startsWith("    at <input>:") ? `    at <anonymous> (${entry.slice(7)})` : entry;
    const opening = text.startsWith("    at ") ? text.lastIndexOf("(") : -1;
    const [script, line, column] = opening < 0 ? [] : text.slice(opening + 1, -1).split(":");
    if (script === "<input>" && Number(line) > LINES_BEFORE) {
      const origin = originOf(Number(line) - LINES_BEFORE - 1, Number(column) - 1);
      const isShown = origin && (!isLibrary(origin) || ++libraryFrames <= LIBRARY_FRAMES_LIMIT);
      if (isShown) kept.push(`${text.slice(0, opening)}(/${origin}:1)`);
    } else if (!LOADER_FILES.includes(script)) {
      kept.push(text);
    }
  }
  return kept.join("\n");
}

/**
 * @param {number} line
 * @param {number} column
 * @returns {string | undefined} `file:line`
 */
function originOf(line, column) {
  if (!lines[line]) return undefined;
  const runs = lines[line].split(",");
  const [, index, sourceLine] = (runs.findLast((run) => parseInt(run) <= column) ?? runs[0]).split(" ");
  const file = files[Number(index)];
  return file && `${file.name}:${sourceLine}`;
}

/**
 * The frames of an exception, innermost first.
 * @param {unknown} error
 */
export function framesOf(error) {
  const stack = error instanceof Error ? String(error.stack) : "";
  const found = stack.matchAll(/^ +at (.+) \(\/(.+):(\d+):\d+\)$/gm);
  const frames = Array.from(found, ([, name, file, line]) => ({ name, file, line }));
  return frames.filter(({ file }) => file !== "hookcage/exports.js");
}

/** The innermost file on the stack that is not glue. */
export function callerFile() {
  return framesOf(new Error()).at(0)?.file;
}

/** @param {string | undefined} file */
export function isLibrary(file) {
  return file?.startsWith("node_modules/") ?? false;
}

/**
 * The files through which the hook's main file imports this one, and then the file itself.
 * @param {string | undefined} name
 */
export function importChain(name) {
  const chain = [];
  for (let file = files.find((one) => one.name === name); file; file = files[file.importer ?? -1]) {
    chain.unshift(file);
  }
  return chain;
}
