"""A hook on the official MCP SDK that asks the gateway through the providers' own SDKs."""

import anthropic
import openai
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("judge")


@server.tool()
def check(event: dict, context: Context) -> dict:
    model = context.request_context.meta["oz0/model"]
    messages = [{"role": "user", "content": event["input"]}]
    claude = anthropic.Anthropic(api_key=model["token"], base_url=model["anthropic_base_url"])
    gpt = openai.OpenAI(api_key=model["token"], base_url=model["openai_base_url"])
    said = [
        claude.messages.create(model="any", max_tokens=50, messages=messages).content[0].text,
        gpt.chat.completions.create(model="any", messages=messages).choices[0].message.content,
        gpt.responses.create(model="any", input=event["input"]).output_text,
    ]
    try:
        gpt.models.list()
    except openai.PermissionDeniedError as error:
        said.append(str(error.status_code))
    return {"decision": "advise", "reason": " ".join(said)}


server.run()
