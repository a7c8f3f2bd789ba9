"""A server on the official Python SDK, which speaks the era in which its client opens."""

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ElicitRequest, ElicitRequestFormParams, InputRequiredResult

server = MCPServer("sdk")
EMPTY = {"type": "object", "properties": {}}


@server.tool()
def echo(message: str) -> str:
    return f"Echo: {message}"


@server.tool()
async def confirm(context: Context) -> str | InputRequiredResult:
    if context.protocol_version != "2026-07-28":
        return f"Got: {(await context.session.elicit_form('Sure?', EMPTY)).action}"
    if context.input_responses:
        return f"Got: {context.input_responses['sure'].action}"
    sure = ElicitRequest(params=ElicitRequestFormParams(message="Sure?", requested_schema=EMPTY))
    return InputRequiredResult(input_requests={"sure": sure}, request_state="asked")


server.run()
