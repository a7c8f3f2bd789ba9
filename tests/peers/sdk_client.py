"""Runs one prompt through the official ACP SDK, and prints what came of it as JSON.

Usage: sdk_client.py HOOKCAGE SERVER.py
"""

import asyncio
import json
import os
import sys

import acp
from acp.schema import AllowedOutcome, McpServerStdio, RequestPermissionResponse, TextContentBlock


class Editor:
    def __init__(self):
        self.asked = []
        self.updates = []

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append(tool_call.title)
        yes = next(option for option in options if option.kind == "allow_once")
        return RequestPermissionResponse(outcome=AllowedOutcome(outcome="selected", option_id=yes.option_id))

    async def session_update(self, session_id, update, **_):
        self.updates.append(update.session_update)


async def main(hookcage, script):
    editor = Editor()
    async with acp.spawn_agent_process(editor, hookcage, "agent", env=os.environ) as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        server = McpServerStdio(name="dev", command=sys.executable, args=[script], env=[])
        session = await agent.new_session(cwd=os.getcwd(), mcp_servers=[server])
        ended = await agent.prompt(
            session_id=session.session_id, prompt=[TextContentBlock(type="text", text="Go.")]
        )
    print(json.dumps({"stop": ended.stop_reason, "asked": editor.asked, "updates": editor.updates}))


asyncio.run(main(*sys.argv[1:]))
