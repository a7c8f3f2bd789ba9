// Clocks, in milliseconds.

import monotonic from "wasi:clocks/monotonic-clock@0.2.12";
import wall from "wasi:clocks/wall-clock@0.2.12";

/** The time since 1970 began, in UTC. */
export function now() {
  const { seconds, nanoseconds } = wall.now();
  return Number(seconds) * 1000 + nanoseconds / 1e6;
}

/** The time since this call began. The call ends at `event.timeoutMs`. */
export function elapsed() {
  return Number(monotonic.now()) / 1e6;
}

/**
 * Waits. This burns no fuel, but counts against the timeout.
 * @param {number} milliseconds
 */
export function sleep(milliseconds) {
  const nanoseconds = Math.min(Math.max(milliseconds * 1e6, 0), 2 ** 62);
  const timer = monotonic.subscribeDuration(BigInt(Math.round(nanoseconds)));
  timer.block();
  timer[Symbol.dispose]();
}
