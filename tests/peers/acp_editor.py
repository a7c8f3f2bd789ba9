"""Acts as an editor on the official ACP SDK, whose user twice interrupts a turn with a new prompt.

Usage: acp_editor.py HOOKCAGE. Prints what came of it as JSON.
"""

import asyncio
import json
import os
import sys

import acp
from acp.schema import SystemPrompt, TextContentBlock


class Editor:
    said = ""

    async def session_update(self, session_id, update, **_):
        self.said += update.content.text


def text(words):
    return [TextContentBlock(type="text", text=words)]


async def main(hookcage):
    editor = Editor()
    async with acp.spawn_agent_process(editor, hookcage, "acp", env=os.environ) as (agent, _):
        await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        brief = SystemPrompt(mode="append", content=text("Be brief."))
        session = (await agent.new_session(cwd=os.getcwd(), mcp_servers=[], system_prompt=brief)).session_id
        answers = await asyncio.gather(
            agent.prompt(session_id=session, prompt=text("Slow.")),
            agent.cancel(session_id=session),
            agent.prompt(session_id=session, prompt=text("Slow.")),
            agent.cancel(session_id=session),
            agent.prompt(session_id=session, prompt=text("Quick.")),
        )
        too_deep = None
        try:
            await agent.prompt(session_id=session, prompt=text("Deep."), a=json.loads("[" * 130 + "]" * 130))
        except acp.RequestError as error:
            too_deep = error.code
    stops = [answer.stop_reason for answer in answers if answer]
    print(json.dumps({"stops": stops, "said": editor.said, "too_deep": too_deep}))


asyncio.run(main(sys.argv[1]))
