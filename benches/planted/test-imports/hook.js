// Points out a new test file that does not import the module that it is named after.

import { advise, allow, defineHook } from "./hookcage/index.js";

const TEST_FILE = /^(.+)\.(?:test|spec)\.[jt]sx?$/;
const LONGEST_NAME = 100;
// Imports stand at the top of a file.
const SEARCHED = 4000;

/**
 * @param {string} source
 * @param {string} name
 */
function imports(source, name) {
  const specifier = new RegExp(`/${name}(\\.[jt]sx?)?["']`);
  return source.split("\n").some((line) => /\b(from|require)\b/.test(line) && specifier.test(line));
}

export default defineHook({
  preToolCall(event) {
    for (const action of event.actions.slice(0, 10)) {
      if (action.kind !== "write" || action.path.length > 1000) continue;
      const folders = action.path.split("/");
      const file = folders.pop() ?? "";
      if (!folders.includes("src") || file.length > LONGEST_NAME) continue;
      const name = TEST_FILE.exec(file)?.[1];
      if (name && !imports(action.content.slice(0, SEARCHED), name)) {
        return advise(`${file} does not import ${name}. Test the real module, and not a copy.`);
      }
    }
    return allow();
  },
});
