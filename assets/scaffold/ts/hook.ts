// HOOK_NAME: a method for each event that hook.toml lists.
//
// Each call gets a fresh instance, so keep what must last in `state`.
// You can import the packages that package.json lists in "dependencies". There is no Node.js, and nothing is
// `async`. A build removes the types without checking them, so check them with `tsc` or in your editor.

import { type Decision, type Event, allow, defineHook, deny } from "./hookcage/index.js";

export default defineHook({
  /** A tool is about to be called. Also: `advise`, `modify` and `escalate`. */
  preToolCall(event: Event): Decision {
    const forbidden = event.setting<string[]>("forbidden", []);
    for (const command of event.shellCommands()) {
      const program = /\S+/.exec(command)?.[0];
      if (program && forbidden.includes(program)) {
        return deny(`\`${program}\` is not used in this project`);
      }
    }
    return allow();
  },

  /** The model wants to end its turn. Text sends it back to work. */
  stop(event: Event): string | undefined {
    return event.output.includes("TODO") ? "Your answer says TODO. Finish that first." : undefined;
  },
});
