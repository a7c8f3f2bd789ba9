import { NOT_MADE, SCOPE, WITHHELD, adapt, isRedundant } from "./adapter.js";
import { paragraphs, replaceArguments, resultBlocks, textOf } from "./adapter.js";

/** @import { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent" */

/** The channel on which the copies of this extension find each other. */
const CHANNEL = "hookcage:scopes";

/**
 * @param {ExtensionContext} ctx
 * @param {string} notice
 */
function tell(ctx, notice) {
  if (ctx.hasUI) ctx.ui.notify(notice, "warning");
  else console.error(notice);
}

/** @param {string} content */
function message(content) {
  return { customType: "hookcage", content, display: true };
}

/** @param {ExtensionAPI} pi */
export default function hookcage(pi) {
  /** @type {Map<string, string>} The advice on each running call, which the model gets with the result. */
  const advice = new Map();
  let isAsking = false;

  pi.events.on(CHANNEL, (scopes) => /** @type {Set<string>} */ (scopes).add(SCOPE));

  /**
   * @param {string} event
   * @param {ExtensionContext} ctx
   * @param {object} fields
   * @param {{ hold?: string, signal?: AbortSignal }} [options]
   * @returns {ReturnType<typeof adapt>}
   */
  async function send(event, ctx, fields, options) {
    const scopes = new Set();
    pi.events.emit(CHANNEL, scopes);
    if (isRedundant(scopes)) return {};
    const payload = {
      session_id: ctx.sessionManager.getSessionId(),
      transcript_path: ctx.sessionManager.getSessionFile(),
      cwd: ctx.cwd,
      model: ctx.model?.id,
      can_ask: ctx.hasUI,
      ...fields,
    };
    return adapt(event, payload, (notice) => tell(ctx, notice), options);
  }

  pi.on("session_start", async ({ reason }, ctx) => {
    const isResumed = ctx.sessionManager.getBranch().some((entry) => entry.type === "message");
    const source = isResumed ? "resume" : reason === "new" ? "clear" : "startup";
    const { context } = await send("session_start", ctx, { source });
    if (context) pi.sendMessage(message(context));
  });

  pi.on("input", async ({ text, source, streamingBehavior }, ctx) => {
    const reply = await send("input", ctx, { prompt: text, is_automatic: source === "extension" });
    if (reply.deny !== undefined) {
      tell(ctx, reply.deny);
      return { action: "handled" };
    }
    if (reply.context) pi.sendMessage(message(reply.context), { deliverAs: streamingBehavior ?? "nextTurn" });
    return reply.value === undefined ? { action: "continue" } : { action: "transform", text: reply.value };
  });

  pi.on("tool_call", async ({ toolName, toolCallId, input }, ctx) => {
    const call = { tool_name: toolName, tool_use_id: toolCallId, tool_input: input };
    const reply = await send("tool_call", ctx, call, { hold: NOT_MADE });
    if (reply.deny !== undefined) return { block: true, reason: paragraphs(reply.deny, reply.context) };
    if (reply.value !== undefined) replaceArguments(input, reply.value);
    if (reply.ask !== undefined) {
      isAsking = true;
      const asked = ctx.ui.confirm("hookcage: run this call?", reply.ask, { signal: ctx.signal });
      if (!(await asked.finally(() => (isAsking = false)))) {
        return { block: true, reason: `${NOT_MADE}: the user said no. ${reply.ask}` };
      }
    }
    if (reply.context) advice.set(toolCallId, reply.context);
    return undefined;
  });

  pi.on("tool_result", async ({ toolName, toolCallId, input, content, structuredContent, isError }, ctx) => {
    const call = { tool_name: toolName, tool_use_id: toolCallId, tool_input: input };
    const result = { ...call, tool_response: textOf(content), is_error: isError };
    const reply = await send("tool_result", ctx, result, { hold: WITHHELD });
    const added = paragraphs(advice.get(toolCallId), reply.context);
    advice.delete(toolCallId);
    if (reply.deny !== undefined || reply.value !== undefined) {
      // Pi drops `structuredContent`, which is another copy of the result, unless it is returned.
      return { content: resultBlocks(content, reply, added) };
    }
    return added ? { content: resultBlocks(content, reply, added), structuredContent } : undefined;
  });

  pi.on("agent_before_settle", async ({ context, entries, outcome }, ctx) => {
    advice.clear();
    const last = context.contextMessages.findLast((sent) => sent.role === "assistant");
    const stop = { status: outcome, last_assistant_message: textOf(last?.content ?? []) };
    const { deny } = await send("agent_before_settle", ctx, stop, { signal: ctx.signal });
    if (deny === undefined) return undefined;
    return { continue: true, entries: [...entries, { type: "custom_message", ...message(deny) }] };
  });

  pi.on("session_before_compact", async ({ reason, customInstructions }, ctx) => {
    await send("session_before_compact", ctx, { trigger: reason, custom_instructions: customInstructions });
  });

  pi.on("session_compact", async (_event, ctx) => {
    const { context } = await send("session_start", ctx, { source: "compact" });
    const last = ctx.sessionManager.getBranch().findLast((entry) => entry.type === "message")?.message;
    // A message that steers would make a model that has finished take another turn.
    const hasFinished = last?.role === "assistant" && last.stopReason === "stop";
    if (context) pi.sendMessage(message(context), hasFinished ? { triggerTurn: false } : {});
  });

  pi.on("ui_prompt_start", async ({ title }, ctx) => {
    const notification_type = isAsking ? "permission_prompt" : "ui_prompt";
    await send("ui_prompt_start", ctx, { notification_type, message: title });
  });

  pi.on("session_shutdown", async (_event, ctx) => {
    await send("session_shutdown", ctx, {});
  });
}
