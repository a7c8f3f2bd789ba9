"""A server with a stop hook and a tool, on the official MCP SDK."""

from mcp.server import MCPServer

server = MCPServer("tasks")
tasks = ["write the changelog"]


@server.tool(name="_Stop")
def stop() -> str:
    return "".join(f"Still open: {task}." for task in tasks)


@server.tool()
def finish() -> str:
    """Finishes the open task."""
    return f"Finished: {tasks.pop()}."


server.run()
