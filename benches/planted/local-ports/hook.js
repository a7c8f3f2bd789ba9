// Sends the model back if compose.yaml publishes a port to the whole network.

import { defineHook, HookError, workspace } from "./hookcage/index.js";

const FILE = "compose.yaml";
const LARGEST_FILE = 20_000;

/** @param {string} text */
function scalar(text) {
  if (/^(".*"|'.*')$/.test(text)) return text.slice(1, -1);
  return /^\d+$/.test(text) ? Number(text) : text;
}

/**
 * Reads the part of YAML that our files use: mappings, and lists of scalars.
 * @param {string} text
 */
function parse(text) {
  const root = { indent: -1, fields: new Map(), items: [] };
  const open = [root];
  for (const line of text.split("\n", 1000)) {
    const content = line.trim();
    if (content === "" || content.startsWith("#")) continue;
    const indent = line.length - line.trimStart().length;
    const isItem = content.startsWith("- ");
    while (open.at(-1).indent >= indent + (isItem ? 1 : 0)) open.pop();
    if (isItem) {
      open.at(-1).items.push(scalar(content.slice(2).trim()));
    } else if (content.endsWith(":")) {
      const node = { indent, fields: new Map(), items: [] };
      open.at(-1).fields.set(content.slice(0, -1), node);
      open.push(node);
    }
  }
  return root;
}

export default defineHook({
  stop() {
    if (workspace.find(FILE).length === 0) return;
    if (workspace.read(FILE).length > LARGEST_FILE) throw new HookError(`${FILE} is too large to check`);
    const services = parse(workspace.readText(FILE) ?? "").fields.get("services");
    for (const [name, service] of services?.fields ?? []) {
      const ports = service.fields.get("ports")?.items ?? [];
      const exposed = ports.filter((port) => !port.startsWith("127.0.0.1:"));
      if (exposed.length > 0) return `The service ${name} publishes ${exposed[0]}. Bind it to 127.0.0.1.`;
    }
  },
});
