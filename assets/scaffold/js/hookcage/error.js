/**
 * `not-granted`: the manifest did not ask for it, or the operator did not grant it.
 * `not-found`: there is no such file, or no model. `over-limit`: a size, rate or budget is spent.
 * @typedef {"not-granted" | "not-found" | "over-limit" | "failed"} ErrorKind
 */

/** Why something was not done. Uncaught, it fails the call as an `error`; other exceptions trap. */
export class HookError extends Error {
  /**
   * @param {string} message
   * @param {ErrorKind} [kind]
   */
  constructor(message, kind = "failed") {
    super(message);
    this.name = "HookError";
    this.kind = kind;
  }
}
