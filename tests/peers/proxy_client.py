"""Prints what the official MCP client sees of the reference server, straight and through `serve`."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters

SERVER = ["mcp-server-everything", "stdio"]


async def look(argv):
    progress = []

    async def note(done, total, _message):
        progress.append([done, total])

    server = StdioServerParameters(command=argv[0], args=argv[1:], env=dict(os.environ))
    async with Client(server, mode="legacy") as client:
        resources = (await client.list_resources()).resources
        long_run = {"duration": 0.2, "steps": 2}
        seen = {
            "results": [
                await client.call_tool("echo", {"message": "héllo"}),
                await client.call_tool("get-tiny-image", {}),
                await client.call_tool("get-structured-content", {"location": "Chicago"}),
                await client.call_tool("get-sum", {"a": "not a number"}),
                await client.call_tool("trigger-long-running-operation", long_run, progress_callback=note),
            ],
            "stopped": await client.call_tool("echo", {"message": "forbidden"}),
            "tools": (await client.list_tools()).tools,
            "resources": [resources, await client.read_resource(resources[0].uri)],
            "prompts": [await client.list_prompts(), await client.get_prompt("simple-prompt")],
        }
    return seen | {"progress": progress}


async def main():
    seen = {"direct": await look(SERVER), "proxied": await look([sys.argv[1], "serve", "--", *SERVER])}
    print(json.dumps(seen, default=lambda model: model.model_dump(mode="json")))


asyncio.run(main())
