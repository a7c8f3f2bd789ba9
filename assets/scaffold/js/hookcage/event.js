import { readAction } from "./action.js";
import { count, list, object, text, typeOf } from "./fields.js";
import { readSecrets } from "./secret.js";

/** @import { Action } from "./action.js" */
/** @import { Like } from "./fields.js" */
/** @import { Secret } from "./secret.js" */

/**
 * A provider, such as `anthropic` or `openai`, and its name for a model.
 * @typedef {{ provider: string, model: string }} Model
 */

/**
 * Two absolute names for one file or folder. `path` is a symbolic link, or the usual place of a folder that
 * a variable has moved, and `target` is where it really is.
 * @typedef {{ path: string, target: string }} Alias
 */

/**
 * An agent that the main agent has started. Its `type` is such as `Explore`.
 * @typedef {{ id: string, type: string }} Subagent
 */

/** What happened. A field that the event lacks, or that has another type, is empty. */
export class Event {
  #fields;
  /** @type {Action[] | undefined} */
  #actions;
  /** @type {Secret[] | undefined} */
  #secrets;

  /** @param {unknown} json An event as the host sends it, parsed. */
  constructor(json) {
    const fields = (this.#fields = object(json));
    /** Its name, such as `pre_tool_call`. */
    this.event = text(fields.event);
    /** The id of the prompt being worked on. */
    this.job = text(fields.job);
    /** The agent's name, such as `claude`. */
    this.agent = text(fields.agent);
    /** The conversation's id. */
    this.session = text(fields.session);
    /** The project's root. */
    this.workspace = text(fields.workspace);
    /** The folder at which `./` in the hook's config starts: that of a nested config, or else `workspace`. */
    this.base = text(fields.base) || this.workspace;
    /** The folder that the agent works in. */
    this.cwd = text(fields.cwd);
    /** The user's home folder. */
    this.home = text(fields.home);
    /** The folder of hookcage's own stores. */
    this.store = text(fields.store);
    /** The hook's own settings, with the defaults of its schema. See `setting`. */
    this.config = object(fields.config);
    /** How long this call may take in all. */
    this.timeoutMs = count(fields.timeout_ms);
    /** On tool calls, `<source>.<tool>`. Prefer `actions`, which is the same under every agent. */
    this.tool = text(fields.tool);
    /** On tool calls, the arguments in the tool's own shape. */
    this.arguments = fields.arguments ?? null;
    /** On `post_tool_call`, what the tool answered. */
    this.result = fields.result ?? null;
    /** On `post_tool_call`, whether the tool reported an error. */
    this.failed = fields.failed === true;
    /** On `job_start`, the prompt. */
    this.input = text(fields.input);
    /** On stops and `job_end`, the model's answer. */
    this.output = text(fields.output);
    /** On stops, how often the model has been sent back so far. */
    this.rejections = count(fields.rejections);
    /** For escalate-only hooks, the first 4 KiB of the job's prompt. */
    this.request = text(fields.request);
    /** On tool calls, the agent's id of the call, if it gives one. */
    this.callId = text(fields.call_id);
    /** Such as `default` or `plan`, if the agent says. */
    this.permissionMode = text(fields.permission_mode);
    /** The Git branch of the checkout, unless `HEAD` is detached. */
    this.branch = text(fields.branch);
    /** On `session_start`, such as `startup`. On `job_start`, `agent` if the agent wrote the prompt. */
    this.source = text(fields.source);
    /** On `pre_compact`, `auto` or `manual`. */
    this.trigger = text(fields.trigger);
    /** On `pre_compact`, what the person asked the summary to keep. */
    this.instructions = text(fields.instructions);
    /** On `notification`, what it is about, such as `permission_prompt` or `idle_prompt`. */
    this.kind = text(fields.kind);
    /** On `notification`, its title. */
    this.title = text(fields.title);
    /** On `notification`, its text. */
    this.message = text(fields.message);
    /** On stops, whether work is still running in the background. */
    this.background = fields.background === true;
    /** The tokens that the session has used so far, if the agent says. */
    this.usage = count(fields.usage);
    const known = fields.agent_model;
    /**
     * For escalate-only hooks, the agent's model, when it is known.
     * @type {Model | null}
     */
    this.agentModel =
      typeOf(known) === "object" ? { provider: text(known.provider), model: text(known.model) } : null;
  }

  /**
   * The subagent that the event happens in, or is about.
   * @returns {Subagent | null}
   */
  get subagent() {
    const known = this.#fields.subagent;
    return typeOf(known) === "object" ? { id: text(known.id), type: text(known.type) } : null;
  }

  /** On tool calls, what the call does. */
  get actions() {
    return (this.#actions ??= list(this.#fields.actions).map(readAction));
  }

  /**
   * On tool calls, other names of the files and folders that the call may touch.
   * @returns {Alias[]}
   */
  get aliases() {
    return list(this.#fields.aliases).map((one) => ({ path: text(one?.path), target: text(one?.target) }));
  }

  /** Before a tool call and on `job_start`, the absolute paths of the files that `[secrets]` lists. */
  get secretFiles() {
    return list(this.#fields.secret_files).map(text);
  }

  /** On tool calls, the files that each command with `paths` is made for, if hookcage knows its tool. */
  get fileTypes() {
    const listed = Object.entries(object(this.#fields.file_types));
    return Object.fromEntries(listed.map(([name, types]) => [name, list(types).map(text)]));
  }

  /** With the `secrets` grant, where known secrets stand in `input`, `result` or `output`. */
  get secrets() {
    const { secrets, result, output } = this.#fields;
    return (this.#secrets ??= readSecrets(secrets, this.event === "post_tool_call" ? result : output));
  }

  /**
   * One value of `config`, or `fallback` if it is missing or has another JSON type than that.
   * @template T
   * @param {string} name
   * @param {T} fallback
   * @returns {Like<T>}
   */
  setting(name, fallback) {
    const value = Object.hasOwn(this.config, name) ? this.config[name] : undefined;
    return typeOf(value) === typeOf(fallback) ? value : /** @type {any} */ (fallback);
  }

  /** The shell commands that the call runs. */
  shellCommands() {
    // Making `actions` first would burn more fuel.
    const shells = list(this.#fields.actions).filter((action) => action?.kind === "shell");
    return shells.map((action) => text(action.command));
  }

  /** The files that the call writes or edits. */
  writtenPaths() {
    return this.actions.flatMap((action) => ("content" in action ? [action.path] : []));
  }
}
