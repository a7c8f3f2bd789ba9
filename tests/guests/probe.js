// Tries the JavaScript SDK. Each of a tool call's `steps` is a name and its arguments, as in probe.py.

import * as sdk from "./hookcage/index.js";

const { commands, http, model, notify, permit, state, status, time, transcript, workspace } = sdk;

const { random } = Math;

function explode(message) {
  throw new TypeError(message);
}

function descend(depth) {
  return descend(depth + 1) + 1;
}

function ended({ status, success, stdout, stderr }) {
  return [status, success, stdout, stderr];
}

function finished(name) {
  while (commands.poll(name).kind === "running") time.sleep(20);
  const progress = commands.poll(name);
  return progress.kind === "finished" ? ended(progress.output) : progress.kind;
}

function slept(milliseconds) {
  const before = time.elapsed();
  time.sleep(milliseconds);
  return time.elapsed() - before >= milliseconds - 1;
}

function fetched(method, url, options) {
  const response = http.request(method, url, options);
  return [response.status, response.success, response.header("X-Reply"), response.json()];
}

/** @param {ReturnType<typeof status.of>} found */
function described(found) {
  const lists = [found.unstaged, found.staged, found.untracked, found.ignored, found.repositories];
  return [found.kind, found.hasWork, found.isIgnored, found.committed, ...lists.map((paths) => paths.first)];
}

const STEPS = {
  log: () => console.log("lone \ud800"),
  lone: () => "a\ud800 \\ud800",
  year: () => time.now() > 1.7e12,
  sleep: slept,
  random: () => [Math.random(), random(), crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(1))[0]],
  clocks: () => [Date.now() - time.now(), performance.now() - time.elapsed()].map((gap) => gap ** 2 < 1e6),
  get: (scope, key, fallback) => state[scope].get(key, fallback),
  set: (scope, key, value) => state[scope].set(key, value),
  delete: (scope, key) => state[scope].delete(key),
  read: (path) => [...workspace.read(path)],
  text: workspace.readText,
  preview: workspace.preview,
  find: workspace.find,
  revision: () => Boolean(workspace.revision()),
  kind: status.kindOf,
  status: (path) => described(status.of(path)),
  matching: (glob) => described(status.matching(glob)),
  run: (name, paths) => ended(commands.run(name, paths)),
  start: commands.start,
  wait: finished,
  notify: notify.send,
  permit: permit.request,
  http: fetched,
  identify: model.identify,
  ask: model.ask,
  after: transcript.readAfter,
  before: transcript.readBefore,
  newest: () => [...transcript.newestFirst()],
  explode,
  descend: () => descend(0),
  hoard: () => Array.from({ length: 64 }, () => new ArrayBuffer(1 << 24)),
};

function attempt([name, ...parameters]) {
  try {
    return STEPS[name](...parameters);
  } catch (error) {
    if (error instanceof sdk.HookError) return { error: error.kind };
    throw error;
  }
}

export default sdk.defineHook({
  preToolCall: (event) => sdk.modify({ replies: event.arguments.steps.map(attempt) }, "tried"),

  postToolCall(event) {
    const { actions, aliases, base, input, result } = event;
    const secrets = event.secrets.map(({ name, start, end }) => [name, result["a/b"][0].slice(start, end)]);
    return sdk.modify({ secrets, actions, written: event.writtenPaths(), input, base, aliases }, "seen");
  },

  jobStart({ input }) {
    return { advise: sdk.advise("lone \ud800"), escalate: sdk.escalate("Sure?", "other") }[input] ?? input;
  },

  postCompact: () => String(workspace.read("missing.txt")),

  subagentStop: ({ subagent, background, usage, branch }) =>
    JSON.stringify([subagent.id, subagent.type, background, usage, branch]),

  preCompact: ({ trigger, instructions, source, subagent }) =>
    sdk.advise(`${trigger} ${instructions} ${source} ${subagent === null}`),

  notification: ({ kind, title, message }) => sdk.advise(`${kind} ${title} ${message}`),

  permissionRequest: (event) =>
    sdk.deny(`${event.callId} ${event.permissionMode} ${event.shellCommands()[0]}`),
});
