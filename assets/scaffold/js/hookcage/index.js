// Write a hookcage hook: in hook.js, `export default defineHook({ … })`.
//
// Every module but `log` and `time` needs a grant, which hook.toml asks for and the operator gives.

export { advise, allow, deny, escalate, modify } from "./decision.js";
export { HookError } from "./error.js";
export { Event } from "./event.js";
export { defineHook } from "./hook.js";

export * as commands from "./commands.js";
export * as http from "./http.js";
export * as log from "./log.js";
export * as model from "./model.js";
export * as notify from "./notify.js";
export * as permit from "./permit.js";
export * as state from "./state.js";
export * as status from "./status.js";
export * as time from "./time.js";
export * as transcript from "./transcript.js";
export * as workspace from "./workspace.js";

/** @typedef {import("./action.js").Action} Action */
/** @typedef {import("./decision.js").Decision} Decision */
/** @typedef {import("./event.js").Alias} Alias */
/** @typedef {import("./event.js").Model} Model */
/** @typedef {import("./event.js").Subagent} Subagent */
/** @typedef {import("./hook.js").Hook} Hook */
/** @typedef {import("./secret.js").Secret} Secret */
