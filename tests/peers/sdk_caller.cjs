// Makes calls with the official TypeScript SDK, and prints the version, the questions and the results' text.
//
// Usage: sdk_caller.cjs MODE CALLS SERVER... MODE is `legacy`, a version, or `v1` for the SDK's first major
// version, which has the tasks of 2025-11-25. CALLS lists tools with their arguments.

const process = require("node:process");

const [mode, calls, command, ...args] = process.argv.slice(2);
const launch = { command, args, env: process.env };
const info = { name: "caller", version: "1" };
const seen = { asked: [], tasks: 0, texts: [] };

async function connectV1() {
  const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
  const client = new Client(info);
  await client.connect(new StdioClientTransport(launch));
  const call = async (params) => {
    for await (const message of client.experimental.tasks.callToolStream(params)) {
      if (message.type === "taskCreated") seen.tasks += 1;
      if (message.type === "error") throw message.error;
      if (message.type === "result") return message.result;
    }
  };
  return { client, call };
}

async function connect() {
  const { Client } = require("@modelcontextprotocol/client");
  const { TasksClientExtension } = require("@modelcontextprotocol/client/ext/tasks");
  const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");
  const tasks = new TasksClientExtension();
  const pinned = { versionNegotiation: { mode: { pin: mode } }, extensions: [tasks] };
  const options = mode === "legacy" ? {} : pinned;
  const client = new Client(info, { capabilities: { elicitation: { form: {} } }, ...options });
  client.setRequestHandler("elicitation/create", ({ params }) => {
    seen.asked.push(params.message);
    return { action: "accept", content: { name: "Ada" } };
  });
  await client.connect(new StdioClientTransport(launch));
  seen.version = client.getNegotiatedProtocolVersion();
  const call = async (params) => {
    if (mode === "legacy") return client.callTool(params);
    const outcome = await tasks.callTool(params);
    if (outcome.kind === "result") return outcome.result;
    seen.tasks += 1;
    return (await tasks.waitFor(outcome.task.taskId)).result;
  };
  return { client, call };
}

async function main() {
  const { client, call } = await (mode === "v1" ? connectV1() : connect());
  await client.listTools();
  for (const [name, input] of JSON.parse(calls)) {
    const result = await call({ name, arguments: input });
    seen.texts.push(result.content.map((block) => block.text).join(""));
  }
  console.log(JSON.stringify(seen));
  await client.close();
}

main();
