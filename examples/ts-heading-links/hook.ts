// Finds links such as `[see](#setup)` that lead to no heading of their file. The library is an ES module.

import { type Token, marked } from "marked";

import { HookError, advise, allow, defineHook, workspace } from "./hookcage/index.js";

/** Parsing burns fuel for each character, so a longer file is left alone. */
const LENGTH_LIMIT = 20_000;

export default defineHook({
  postToolCall(event) {
    for (const path of event.failed ? [] : event.writtenPaths()) {
      const broken = path.endsWith(".md") ? brokenLinks(read(path)) : [];
      if (broken.length > 0)
        return advise(`${path} has no heading for ${broken.join(", ")}. Fix those links.`);
    }
    return allow();
  },
});

function read(path: string): string {
  try {
    return workspace.readText(path) ?? "";
  } catch (error) {
    // The file is outside the workspace.
    if (error instanceof HookError && error.kind === "not-granted") return "";
    throw error;
  }
}

function brokenLinks(markdown: string): string[] {
  if (markdown.length > LENGTH_LIMIT || !markdown.includes("#")) return [];
  const anchors = new Set(["#", "#top"]);
  const links = new Set<string>();
  marked.walkTokens(marked.lexer(markdown), (token) => {
    if (token.type === "link" && token.href.startsWith("#")) links.add(token.href);
    if (token.type === "heading") anchors.add(freeAnchor(textOf(token), anchors));
  });
  return [...links].filter((link) => !anchors.has(link.toLowerCase()));
}

function textOf(token: Token): string {
  if ("tokens" in token && token.tokens) return token.tokens.map(textOf).join("");
  return "text" in token ? token.text : "";
}

/** Makes an anchor as GitHub does, which numbers the headings that repeat. */
function freeAnchor(heading: string, taken: Set<string>): string {
  const first = `#${heading
    .toLowerCase()
    .replace(/[^\p{L}\p{N}_ -]/gu, "")
    .replaceAll(" ", "-")}`;
  let anchor = first;
  for (let count = 1; taken.has(anchor); count++) anchor = `${first}-${count}`;
  return anchor;
}
