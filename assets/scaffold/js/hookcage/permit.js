// Skipping the agent's permission prompt. Needs the `permit` grant, from the user's own config.

import host from "hookcage:hook/permit@1.1.0";

import { call } from "./host.js";

/**
 * Asks that the event's tool call runs without a prompt. Call it from `preToolCall` or `permissionRequest`.
 * It counts only if the hook then allows or advises, and if no other hook objects, changes the call or fails.
 */
export function request() {
  call(host.request);
}
