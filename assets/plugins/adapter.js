import { spawn } from "node:child_process";
import { clearTimeout, setTimeout } from "node:timers";

/**
 * @typedef {{ command: string, timeout: number }} Entry
 * @typedef {object} Reply What `hookcage adapt` answers.
 * @property {string} [deny] Why the call, result, prompt or stop does not go on.
 * @property {string} [ask] The question that the person must say yes to.
 * @property {boolean} [permit] Whether to skip the agent's own permission prompt.
 * @property {any} [value] The new arguments, result or prompt.
 * @property {string} [context] Text for the model.
 * @property {string} [systemMessage] Text for the person.
 */

/** @type {{ hooks: Record<string, Entry[]> }} */
// prettier-ignore
const SETTINGS = { "hooks": {} };

/** What the model reads in place of a call or a result that hookcage could not check. */
export const NOT_MADE = "The call was not made";
export const WITHHELD = "The result was withheld";

/** @type {Record<string, string>} */
const REPLY_TYPES = {
  deny: "string",
  ask: "string",
  permit: "boolean",
  context: "string",
  systemMessage: "string",
};

const COMMAND = Object.values(SETTINGS.hooks ?? {})[0]?.[0]?.command ?? "";

/** Whose settings this copy of the plugin is in: `project`, `user` or `managed`. */
export const SCOPE = / --scope (\w+)/.exec(COMMAND)?.[1] ?? "";

/**
 * Checks whether another copy of the plugin runs all the hooks that this one would.
 * @param {Set<string>} scopes The scopes of the copies that the agent has loaded.
 */
export function isRedundant(scopes) {
  if (SCOPE === "project") return scopes.has("user") || scopes.has("managed");
  return SCOPE === "user" && scopes.has("managed") && !COMMAND.includes(" --home ");
}

/**
 * Runs the hooks on an event. It never throws, because an agent may take an error for permission to go on.
 * @param {string} event
 * @param {object} payload
 * @param {(notice: string) => void} tell Shows a notice to the person.
 * @param {{ hold?: string, signal?: AbortSignal }} [options] With `hold`, a failure denies the event.
 * @returns {Promise<Reply>}
 */
export async function adapt(event, payload, tell, { hold, signal } = {}) {
  /** @type {Reply} */
  let reply = {};
  try {
    const entry = SETTINGS.hooks[event]?.[0];
    const input = JSON.stringify({ hook_event_name: event, ...payload });
    if (entry) reply = parse(await run(entry, input, signal));
  } catch (error) {
    const why = error instanceof Error ? error.message : String(error);
    if (hold) reply.deny = `${hold}, since hookcage could not check it: ${why}.`;
    if (!signal?.aborted) {
      reply.systemMessage = `hookcage: No hook was run: ${why}. \`hookcage doctor\` may show more.`;
    }
  }
  try {
    if (reply.systemMessage) tell(reply.systemMessage);
  } catch {
    // The session has closed, and the reply still counts.
  }
  return reply;
}

/**
 * @param {Entry} entry
 * @param {string} input
 * @param {AbortSignal} [signal]
 * @returns {Promise<string>}
 */
function run({ command, timeout }, input, signal) {
  return new Promise((resolve, reject) => {
    const child = spawn("/bin/sh", ["-c", command], { stdio: ["pipe", "pipe", "ignore"], signal });
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      child.stdout.destroy();
      reject(new Error(`it did not answer within ${timeout} s`));
    }, timeout * 1000);
    let output = "";
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.on("error", (error) => {
      clearTimeout(timer);
      reject(error);
    });
    child.on("close", (status, killedBy) => {
      clearTimeout(timer);
      if (status === 0) resolve(output);
      else reject(new Error(killedBy ? `it was killed by ${killedBy}` : `it exited with ${status}`));
    });
    // Without hookcage, the command answers and exits before it has read anything.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  });
}

/**
 * @param {string} output
 * @returns {Reply}
 */
function parse(output) {
  try {
    const reply = JSON.parse(output);
    const fits = (/** @type {string} */ key) => key === "value" || typeof reply[key] === REPLY_TYPES[key];
    if (isObject(reply) && Object.keys(reply).every(fits)) return reply;
  } catch {
    // The parser's message would quote the output.
  }
  throw new Error("its answer cannot be read");
}

/** @param {unknown} value */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Gives a call its new arguments. The agent keeps using the same object.
 * @param {Record<string, unknown>} current
 * @param {any} wanted
 */
export function replaceArguments(current, wanted) {
  if (!isObject(wanted)) throw new Error(`${NOT_MADE}: a hook's new arguments are not an object.`);
  for (const key of Object.keys(current)) delete current[key];
  // An assignment to `__proto__` would give the call arguments that later hooks did not see.
  Object.defineProperties(current, Object.getOwnPropertyDescriptors(wanted));
}

/**
 * Joins the texts that are there into paragraphs.
 * @param {(string | undefined)[]} texts
 */
export function paragraphs(...texts) {
  return texts.filter(Boolean).join("\n\n");
}

/**
 * Returns the text in the blocks of a message or of a tool's result.
 * @param {{ type: string, text?: string, resource?: { text?: string } }[]} blocks
 */
export function textOf(blocks) {
  return paragraphs(...blocks.map((block) => block.text ?? block.resource?.text));
}

/**
 * Returns the blocks of a tool's result as a reply leaves them. Changed text keeps the images beside it.
 * @template {{ type: string }} Block
 * @param {Block[]} blocks
 * @param {Reply} reply
 * @param {string} advice
 * @returns {(Block | { type: "text", text: string })[]}
 */
export function resultBlocks(blocks, reply, advice) {
  const block = (/** @type {string} */ text) => ({ type: /** @type {const} */ ("text"), text });
  const added = advice ? [block(advice)] : [];
  if (reply.deny !== undefined) return [block(reply.deny), ...added];
  if (reply.value === undefined) return [...blocks, ...added];
  return [block(reply.value), ...blocks.filter((old) => !textOf([old])), ...added];
}
