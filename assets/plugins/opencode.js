import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread } from "node:worker_threads";
import { NOT_MADE, SCOPE, WITHHELD, adapt, isRedundant } from "./adapter.js";
import { paragraphs, replaceArguments, resultBlocks, textOf } from "./adapter.js";

/**
 * @import { Hooks, PluginInput } from "@opencode-ai/plugin"
 * @typedef {object} Session
 * @property {string} id
 * @property {string} root The session that the person started. It is another one for a subagent.
 * @property {Map<string, import("./adapter.js").Reply>} calls The reply to each call that has no result yet.
 * @property {Map<string, string>} failures The text that the model may read of each call that failed.
 * @property {{ agent: string, model: { providerID: string, modelID: string }, variant?: string }} [setting]
 * @property {boolean} [isResumed]
 * @property {boolean} [hasStarted]
 * @property {boolean} [hasAnswered] Whether the model has ended its turn, and no stop hook has seen that.
 * @property {string} [answer]
 * @property {string} [objection] The objection that is on its way to the model, as a prompt.
 * @property {{ reply: ReturnType<typeof adapt>, messageID?: string }} [compaction]
 */

/** The key under which the copies of this plugin find each other, on the client that they share. */
const SCOPES = Symbol.for("hookcage.scopes");

/**
 * `opencode run` closes the project as soon as the model stops, but it waits for `dispose`. An objection
 * that is sent from there opens the project once more, and the plugin goes on with these hooks.
 * @type {Hooks | undefined}
 */
let closingHooks;
const IS_RUN = isMainThread && process.argv.includes("run");

/** After this many milliseconds, a `run` that has not begun to close is taken for an interactive one. */
const CLOSING_WAIT = 10000;

/**
 * @param {PluginInput} input
 * @returns {Promise<Hooks>}
 */
async function server({ client, directory }) {
  const shared = /** @type {{ [SCOPES]?: Set<string> }} */ (client);
  const scopes = (shared[SCOPES] ??= new Set()).add(SCOPE);
  // The first instance still gets the events.
  if (closingHooks) return { ...closingHooks, event: undefined, dispose: undefined };
  /** @type {PromiseWithResolvers<void>} */
  const closing = Promise.withResolvers();
  let isClosing = false;
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** @type {Set<string>} The sessions that are new, and not resumed. */
  const created = new Set();
  /** @type {Set<Promise<unknown>>} The work on events, which OpenCode does not wait for. */
  const running = new Set();
  /** @type {string[]} */
  let mcpServers = [];

  /** @param {string} message */
  function tell(message) {
    // Only the terminal interface runs plugins in a worker, and printing would draw over it.
    if (isMainThread) console.error(message);
    client.tui.showToast({ body: { message, variant: "warning", duration: 15000 } }).catch(() => {});
  }

  /**
   * @param {string} id
   * @returns {Promise<Session>}
   */
  async function find(id) {
    if (!sessions.has(id)) {
      const { data } = await client.session.get({ path: { id } });
      const root = data?.parentID ? (await find(data.parentID)).root : id;
      const isResumed = !created.delete(id);
      if (!sessions.has(id)) sessions.set(id, { id, root, isResumed, calls: new Map(), failures: new Map() });
    }
    return /** @type {Session} */ (sessions.get(id));
  }

  /**
   * @param {string} event
   * @param {Session} session
   * @param {object} fields
   * @param {string} [hold]
   * @returns {ReturnType<typeof adapt>}
   */
  async function send(event, { id, root, setting }, fields, hold) {
    if (isRedundant(scopes)) return {};
    const payload = {
      session_id: root,
      cwd: directory,
      model: setting?.model.modelID,
      permission_mode: sessions.get(root)?.setting?.agent === "plan" ? "plan" : "default",
      ...(id === root ? {} : { agent_id: id, agent_type: setting?.agent }),
      ...fields,
    };
    return adapt(event, payload, tell, { hold });
  }

  /**
   * Describes a call. OpenCode names an MCP tool `SERVER_TOOL`, and either part may hold a `_`.
   * @param {string} tool
   * @param {string} tool_use_id
   * @param {unknown} tool_input
   */
  function describe(tool, tool_use_id, tool_input) {
    const names = mcpServers.filter((name) => tool.startsWith(`${name.replace(/[^\w-]/g, "_")}_`));
    return { tool_name: tool, tool_use_id, tool_input, mcp_servers: names };
  }

  /**
   * Runs the hooks on a result, and returns their reply with all the advice on the call.
   * @param {Session} session
   * @param {ReturnType<typeof describe>} call
   * @param {string} tool_response
   * @param {boolean} is_error
   * @returns {ReturnType<typeof adapt>}
   */
  async function judgeResult(session, call, tool_response, is_error) {
    const before = session.calls.get(call.tool_use_id);
    session.calls.delete(call.tool_use_id);
    // The error of a denied call is the denial.
    if (is_error && before?.deny !== undefined) return {};
    const reply = await send("tool.execute.after", session, { ...call, tool_response, is_error }, WITHHELD);
    return { ...reply, context: paragraphs(before?.context, reply.context) };
  }

  /**
   * Runs the stop hooks, and sends their objection as a prompt. Returns whether the model has answered it.
   * @param {string} event
   * @param {Session} session
   */
  async function stop(event, session) {
    if (!session.hasAnswered) return false;
    const { id, setting, answer } = session;
    session.hasAnswered = false;
    const { deny } = await send(event, session, { last_assistant_message: answer });
    if (deny === undefined) return false;
    if (IS_RUN && id === session.root) await Promise.race([closing.promise, sleep(CLOSING_WAIT)]);
    // After a new prompt, the stop that ends it counts instead.
    if (session.setting !== setting) return false;
    if (isClosing && !IS_RUN) {
      tell(`hookcage: The session was closed, so the model did not get this objection: ${deny}`);
      return false;
    }
    if (isClosing) tell(`hookcage: The model was sent back: ${deny}`);
    session.objection = deny;
    const body = { ...setting, parts: [{ type: /** @type {const} */ ("text"), text: deny }] };
    await client.session.prompt({ path: { id }, body, throwOnError: true });
    return true;
  }

  /** @param {{ type: string, properties: any }} event */
  async function observe({ type, properties }) {
    if (type === "session.created") created.add(properties.info.id);
    const session = sessions.get(properties.sessionID ?? properties.info?.sessionID);
    if (!session || isRedundant(scopes)) return;
    if (type === "message.updated" && properties.info.role === "assistant") {
      const { error, finish, summary, time } = properties.info;
      if (!summary && time.completed) session.hasAnswered = !error && !!finish && finish !== "tool-calls";
    } else if (type === "session.idle" && session.id === session.root) {
      // `run` has stopped printing by now.
      if (closingHooks && session.hasAnswered) console.error(session.answer ?? "");
      await stop(type, session);
    } else if (type === "session.compacted" && session.id === session.root) {
      session.compaction = { reply: send("session.created", session, { source: "compact" }) };
    } else if (type === "permission.asked") {
      const isPermitted = session.calls.get(properties.tool?.callID)?.permit;
      const message = `${properties.permission}: ${properties.patterns.join(", ")}`;
      if (isPermitted || isClosing) {
        if (!isPermitted) tell(`hookcage: Nobody can be asked, so this was refused: ${message}`);
        const path = { id: session.id, permissionID: properties.id };
        const response = isPermitted ? "once" : "reject";
        await client.postSessionIdPermissionsPermissionId({ path, body: { response } });
      } else {
        await send(type, session, { notification_type: "permission_prompt", message });
      }
    }
  }

  /** @type {Hooks} */
  const hooks = {
    async config(config) {
      mcpServers = Object.keys(config.mcp ?? {});
    },

    async event({ event }) {
      const work = observe(event).catch(() => tell(`hookcage: OpenCode took no answer to ${event.type}.`));
      running.add(work);
      await work;
      running.delete(work);
    },

    async "chat.message"({ sessionID, variant }, { message, parts }) {
      const session = await find(sessionID);
      const texts = parts.filter((part) => part.type === "text");
      const typed = texts.filter((part) => !part.synthetic);
      const shown = typed.length > 0 ? typed : texts;
      const prompt = textOf(shown);
      const isObjection = prompt === session.objection;
      session.setting = { agent: message.agent, model: message.model, variant };
      session.objection = session.answer = undefined;
      if (isObjection) return;
      let context;
      if (session.id !== session.root) {
        context = (await send("subagent.start", session, {})).context;
      } else {
        if (!session.hasStarted) {
          const source = session.isResumed ? "resume" : "startup";
          context = (await send("session.created", session, { source })).context;
        }
        const reply = await send("chat.message", session, { prompt, is_automatic: typed.length === 0 });
        if (reply.deny !== undefined) {
          tell(reply.deny);
          throw new Error(reply.deny);
        }
        session.hasStarted = true;
        if (reply.value !== undefined) shown.forEach((part, index) => (part.text = index ? "" : reply.value));
        context = paragraphs(context, reply.context);
      }
      if (context) addText(message, parts, context);
    },

    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const session = await find(sessionID);
      const reply = await send("tool.execute.before", session, describe(tool, callID, args), NOT_MADE);
      session.calls.set(callID, reply);
      const denial = reply.deny ?? reply.ask;
      if (denial !== undefined) throw new Error(paragraphs(denial, reply.context));
      if (reply.value !== undefined) replaceArguments(args, reply.value);
    },

    async "tool.execute.after"({ tool, sessionID, callID, args }, /** @type {any} */ result) {
      if (!result) return;
      const subagent =
        tool === "task" && !result.metadata?.background && sessions.get(result.metadata?.sessionId);
      while (subagent && (await stop("subagent.stop", subagent))) {
        result.output = paragraphs(result.output, "The subagent went on, and then said:", subagent.answer);
      }
      // An MCP tool's result is still as its server sent it.
      const isMcp = Array.isArray(result.content);
      const hasFailed = tool === "bash" && result.metadata?.exit !== 0;
      const text = isMcp ? textOf(result.content) : result.output;
      const reply = await judgeResult(await find(sessionID), describe(tool, callID, args), text, hasFailed);
      const replacement = reply.deny ?? reply.value;
      if (isMcp) result.content = resultBlocks(result.content, reply, reply.context ?? "");
      else result.output = paragraphs(replacement ?? text, reply.context);
      if (reply.deny !== undefined) delete result.attachments;
      if (replacement !== undefined) delete result.structuredContent;
      if (replacement !== undefined && result.metadata?.output) result.metadata.output = replacement;
    },

    // This comes before each request to the model, and is the only place where a tool's error can be changed.
    async "experimental.chat.messages.transform"(_input, { messages }) {
      const last = messages.findLast(({ info }) => info.role === "user");
      if (!last) return;
      const session = await find(last.info.sessionID);
      for (const part of messages.flatMap(({ parts }) => parts)) {
        if (part.type !== "tool" || part.state.status !== "error") continue;
        const { input, error, metadata } = part.state;
        // Of an interrupted command, the model reads the output so far.
        const output =
          metadata?.interrupted && typeof metadata.output === "string" ? metadata.output : undefined;
        if (!session.failures.has(part.id)) {
          const reply = await judgeResult(
            session,
            describe(part.tool, part.callID, input),
            output ?? error,
            true,
          );
          session.failures.set(
            part.id,
            paragraphs(reply.deny ?? reply.value ?? output ?? error, reply.context),
          );
        }
        const text = session.failures.get(part.id) ?? "";
        part.state = { ...part.state, error: text, metadata: { ...metadata, output: text } };
      }
      const { compaction } = session;
      const context = (await compaction?.reply)?.context;
      if (!compaction || !context) return;
      compaction.messageID ??= last.info.id;
      const target = messages.find(({ info }) => info.id === compaction.messageID);
      if (target) addText(target.info, target.parts, context);
    },

    async "experimental.text.complete"({ sessionID }, { text }) {
      (await find(sessionID)).answer = text;
    },

    async "experimental.session.compacting"({ sessionID }) {
      await send("experimental.session.compacting", await find(sessionID), {});
    },

    async dispose() {
      isClosing = true;
      if (IS_RUN && running.size > 0) closingHooks = hooks;
      closing.resolve();
      while (running.size > 0) await Promise.all(running);
      const started = [...sessions.values()].filter((session) => session.hasStarted);
      await Promise.all(started.map((session) => send("dispose", session, {})));
    },
  };
  return hooks;
}

/**
 * Adds text for the model to the end of a message. OpenCode sorts a message's parts by their ids.
 * @param {{ id: string, sessionID: string }} message
 * @param {import("@opencode-ai/sdk").Part[]} parts
 * @param {string} text
 */
function addText({ id: messageID, sessionID }, parts, text) {
  const id = `${parts.at(-1)?.id ?? `prt_${messageID}`}h`;
  parts.push({ id, messageID, sessionID, type: "text", text, synthetic: true });
}

export default { id: `hookcage-${SCOPE}`, server };
