// The globals that every bundle gets, because they cost next to nothing. The SDK has made `console` already.

const log = { ...console };

/**
 * There is no log at build time. The author's own line then fails the build, but a library's is dropped.
 * @param {(...parts: unknown[]) => void} write
 * @returns {(...parts: unknown[]) => void}
 */
function unlessLibraryLoads(write) {
  return (...parts) => {
    if (!__hookcage.isLibraryLoading()) write(...parts);
  };
}

const [debug, info, warn, error] = [log.debug, log.info, log.warn, log.error].map(unlessLibraryLoads);

Object.assign(console, { debug, log: info, info, warn, error, trace: debug, dir: info, table: info });
Object.assign(console, { group: info, groupCollapsed: info, groupEnd() {} });
Object.assign(console, {
  /** @type {(holds: unknown, ...parts: unknown[]) => void} */
  assert: (holds, ...parts) => void (holds || error("Assertion failed:", ...parts)),
});

/** @param {() => void} task */
function queueMicrotask(task) {
  if (typeof task !== "function") throw new TypeError("queueMicrotask takes a function");
  __hookcage.tasks.push(task);
}

/** @param {(...parts: unknown[]) => void} write */
function outputTo(write) {
  return {
    isTTY: false,
    /** @param {unknown} text */
    write(text) {
      write(String(text).replace(/\n$/, ""));
      return true;
    },
  };
}

// `versions` has no `node`, so a library that looks for Node.js takes its other path.
const process = {
  env: { NODE_ENV: "production" },
  argv: [],
  execArgv: [],
  platform: "linux",
  arch: "wasm32",
  version: "",
  versions: {},
  stdout: outputTo(info),
  stderr: outputTo(warn),
  emitWarning: warn,
  cwd: () => __hookcage.eventField("cwd", "`process.cwd()`"),
  /** @type {(task: Function, ...parameters: unknown[]) => void} */
  nextTick: (task, ...parameters) => queueMicrotask(() => task(...parameters)),
  // A process has events, none of which ever happens here.
  on: () => process,
  once: () => process,
  off: () => process,
  removeListener: () => process,
  ...__hookcage.standIn("process", { exit: null, kill: null, chdir: null, binding: null }, "node"),
  dlopen: () => __hookcage.refuse("an addon", "native"),
};

Object.assign(globalThis, { global: globalThis, self: globalThis, process, queueMicrotask });
