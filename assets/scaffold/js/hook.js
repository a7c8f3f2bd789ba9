// HOOK_NAME: a method for each event that hook.toml lists.
//
// Each call gets a fresh instance, so keep what must last in `state`.
// You can import the packages that package.json lists in "dependencies". There is no Node.js, and nothing is
// `async`.

import { allow, defineHook, deny } from "./hookcage/index.js";

export default defineHook({
  /** A tool is about to be called. Also: `advise`, `modify` and `escalate`. */
  preToolCall(event) {
    const forbidden = event.setting("forbidden", []);
    for (const command of event.shellCommands()) {
      const program = /\S+/.exec(command)?.[0];
      if (program && forbidden.includes(program)) {
        return deny(`\`${program}\` is not used in this project`);
      }
    }
    return allow();
  },

  /** The model wants to end its turn. Text sends it back to work. */
  stop(event) {
    if (event.output.includes("TODO")) {
      return "Your answer says TODO. Finish that first.";
    }
  },
});
