"""A policy on the official MCP SDK, with one function and no code written for hookcage."""

from mcp.server import MCPServer

server = MCPServer("policy")


@server.tool()
def check(event: dict) -> dict:
    if event["event"] == "job_end":
        return {"decision": "modify", "output": event["output"] + " (checked by policy)"}
    command = event.get("arguments", {}).get("command", "")
    if event["event"] == "pre_tool_call" and "push" in command and "main" in command:
        return {"decision": "escalate", "reason": "a push to main"}
    return {"decision": "allow"}


server.run()
