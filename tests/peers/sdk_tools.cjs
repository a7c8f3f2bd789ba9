// A server on the official TypeScript SDK. With the argument `reject` it speaks only MCP 2026-07-28.

const process = require("node:process");
const { McpServer, fromJsonSchema, inputRequired } = require("@modelcontextprotocol/server");
const { InMemoryTaskStore, TasksExtension } = require("@modelcontextprotocol/server/ext/tasks");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");

const anything = { inputSchema: fromJsonSchema({ type: "object" }) };
const text = (said) => ({ content: [{ type: "text", text: said }] });
const echo = ({ message }) => text(`Echo: ${message}`);

function build() {
  const store = new InMemoryTaskStore();
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 10 });
  const server = new McpServer({ name: "sdk", version: "1" }, { extensions: [tasks] });
  server.registerTool("echo", anything, echo);
  server.registerTool("confirm", anything, (_, context) => {
    const answer = context.mcpReq.inputResponses?.sure;
    const requestedSchema = { type: "object", properties: {} };
    const sure = inputRequired.elicit({ message: "Sure?", requestedSchema });
    return answer ? text(`Got: ${answer.action}`) : inputRequired({ inputRequests: { sure } });
  });
  server.registerTool("job", anything, async (input, context) => {
    const task = await tasks.create(context);
    await store.handle(task.taskId).complete(echo(input));
    return task;
  });
  server.registerTool("grow", anything, () => {
    server.registerTool("grown", anything, echo);
    return text("grown");
  });
  server.registerTool("_PreToolUse", anything, ({ event }) => {
    const decision = event.arguments.message === "forbidden" ? "deny" : "allow";
    return text(JSON.stringify({ decision, reason: "not that" }));
  });
  return server;
}

serveStdio(build, { legacy: process.argv[2] });
