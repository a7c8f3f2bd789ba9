"""The benchmark's peer: a stop hook on the official Python MCP SDK."""

from mcp.server import MCPServer

server = MCPServer("stop", log_level="WARNING")


# A plain function would be sent to a thread, which is slower.
@server.tool(name="_Stop", structured_output=False)
async def stop() -> str:
    return "Not yet."


server.run()
