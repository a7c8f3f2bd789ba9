"""Makes calls with the official Python SDK, and prints the version, the questions and the results' text.

Usage: sdk_caller.py MODE CALLS SERVER... MODE is `legacy` or a version.
CALLS lists tools with their arguments.
"""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult


async def main(mode, calls, command, *args):
    asked, texts = [], []

    async def accept(_context, params):
        asked.append(params.message)
        return ElicitResult(action="accept", content={"name": "Ada"})

    server = StdioServerParameters(command=command, args=list(args), env=dict(os.environ))
    async with Client(server, mode=mode, elicitation_callback=accept) as client:
        await client.list_tools()
        for name, arguments in json.loads(calls):
            texts.append("".join(block.text for block in (await client.call_tool(name, arguments)).content))
        print(json.dumps({"version": client.protocol_version, "asked": asked, "texts": texts}))


asyncio.run(main(*sys.argv[1:]))
