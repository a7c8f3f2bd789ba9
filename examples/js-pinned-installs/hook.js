// Denies `npm install NAME` without an exact version. Both libraries are CommonJS.

import semver from "semver";
import { parse } from "shell-quote";

import { allow, defineHook, deny } from "./hookcage/index.js";

const INSTALLERS = ["npm", "pnpm", "yarn", "bun"];
const VERBS = ["install", "i", "add"];
const OPTIONS_WITH_VALUE = ["--prefix", "--registry", "--tag", "--omit", "--workspace", "--filter"];

/** A package of the registry, as opposed to a path or an address. */
const PACKAGE = /^((?:@[\w.-]+\/)?\w[\w.-]*)(?:@([^:/]*))?$/;

/** Parsing burns fuel for each character, and no command that adds packages is longer. */
const LINE_LIMIT = 4000;

export default defineHook({
  preToolCall(event) {
    const lines = event.shellCommands().flatMap((command) => command.split("\n"));
    const loose = lines.filter(mayInstall).flatMap(simpleCommands).flatMap(loosePackages);
    if (loose.length === 0) return allow();
    return deny(`Name an exact version of ${loose.join(", ")}, as in \`${loose[0]}@1.2.3\`.`);
  },
});

/** @param {string} line */
function mayInstall(line) {
  return line.length <= LINE_LIMIT && INSTALLERS.some((name) => line.includes(name));
}

/**
 * Splits a line at `&&`, `;`, `>` and the like.
 * @param {string} line
 * @returns {string[][]}
 */
function simpleCommands(line) {
  /** @type {string[][]} */
  const commands = [[]];
  for (const token of tokensOf(line)) {
    if (typeof token === "string") commands[commands.length - 1].push(token);
    else if (token.op === "glob") commands[commands.length - 1].push(token.pattern);
    else commands.push([]);
  }
  return commands;
}

/** @param {string} line */
function tokensOf(line) {
  try {
    // The number in `2>&1` would pass for a package. A variable stays as it is written.
    return parse(line.replace(/\s\d>/g, " >"), (name) => `$${name}`);
  } catch {
    return [];
  }
}

/** @param {string[]} words */
function loosePackages([program, verb, ...rest]) {
  if (!INSTALLERS.includes(program) || !VERBS.includes(verb)) return [];
  const operands = rest.filter((_, index) => !OPTIONS_WITH_VALUE.includes(rest[index - 1]));
  return operands.flatMap((operand) => {
    const [, name, version] = PACKAGE.exec(operand) ?? [];
    return name && !name.endsWith(".tgz") && !semver.valid(version) ? [name] : [];
  });
}
