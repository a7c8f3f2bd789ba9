// Acts as an editor on the official ACP SDK, whose user twice interrupts a turn with a new prompt.
// Usage: node acp_editor.mjs HOOKCAGE. Prints what came of it as JSON.

import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import process from "node:process";
import { Readable, Writable } from "node:stream";

// Only `require` looks in NODE_PATH, where the SDK is.
const acp = await import(createRequire(import.meta.url).resolve("@agentclientprotocol/sdk"));

const text = (words) => [{ type: "text", text: words }];
const child = spawn(process.argv[2], ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
const stream = acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout));

let said = "";
const editor = acp.client({ name: "editor" }).onNotification("session/update", ({ params }) => {
  said += params.update.content.text;
});

await editor.connectWith(stream, async (agent) => {
  await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
  const { sessionId } = await agent.request("session/new", {
    cwd: process.cwd(),
    mcpServers: [],
    systemPrompt: { mode: "append", content: text("Be brief.") },
  });
  const prompt = (words, _meta) => agent.request("session/prompt", { sessionId, prompt: text(words), _meta });
  const cancel = () => agent.notify("session/cancel", { sessionId });
  const answers = await Promise.all([prompt("Slow."), cancel(), prompt("Slow."), cancel(), prompt("Quick.")]);
  const deep = { a: JSON.parse("[".repeat(130) + "]".repeat(130)) };
  const refusal = await prompt("Deep.", deep).catch((error) => error);
  const stops = answers.filter(Boolean).map((answer) => answer.stopReason);
  console.log(JSON.stringify({ stops, said, too_deep: refusal.code }));
});
child.stdin.end();
