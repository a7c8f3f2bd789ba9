/**
 * A hook's answer to a tool call, a prompt or an answer.
 * @typedef {{ kind: "allow" }
 *   | { kind: "advise", text: string }
 *   | { kind: "deny", reason: string }
 *   | { kind: "modify", value: unknown, reason: string }
 *   | { kind: "escalate", reason: string, value?: unknown }} Decision
 */

/**
 * No opinion. It skips none of the agent's own rules.
 * @returns {Decision}
 */
export function allow() {
  return { kind: "allow" };
}

/**
 * Go on, and tell the model this.
 * @param {string} text
 * @returns {Decision}
 */
export function advise(text) {
  return { kind: "advise", text };
}

/**
 * Do not go on.
 * @param {string} reason
 * @returns {Decision}
 */
export function deny(reason) {
  return { kind: "deny", reason };
}

/**
 * Go on with another value of the same JSON type. Needs the `modify` grant.
 * @param {unknown} value The new arguments, result, input or output.
 * @param {string} reason Why, for the audit log.
 * @returns {Decision}
 */
export function modify(value, reason) {
  return { kind: "modify", value, reason };
}

/**
 * A person decides.
 * @param {string} reason What the person reads.
 * @param {unknown} [value] The value that a yes goes on with. Needs the `modify` grant.
 * @returns {Decision}
 */
export function escalate(reason, value) {
  return { kind: "escalate", reason, value };
}
