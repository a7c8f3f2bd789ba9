"""A stdio MCP server whose results are not plain text. Each holds the word `hunter` or the number 424242."""

import json
import sys

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
TEXT = {"type": "text", "text": "hunter"}
RESULTS = {
    "image": {"content": [TEXT, {"type": "image", "data": PNG, "mimeType": "image/png"}]},
    "rows": {"content": [TEXT], "structuredContent": {"hunter": 424242}, "_meta": {"hunter": 424242}},
}

for line in sys.stdin:
    request = json.loads(line)
    method, params = request.get("method"), request.get("params")
    result: object = {}
    if method == "initialize":
        info = {"name": "media", "version": "1"}
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": info,
        }
    elif method == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in RESULTS]}
    elif method == "tools/call":
        result = RESULTS[params["name"]]
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
