"""What `hookcage new --lang python` makes, as a plain command hook for Claude Code."""

import json
import sys

words = json.load(sys.stdin)["tool_input"]["command"].split(maxsplit=1)
answer = {}
if words and words[0] in ["sudo"]:
    reason = f"`{words[0]}` is not used in this project"
    decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
    answer["hookSpecificOutput"] = {"hookEventName": "PreToolUse", **decision}
print(json.dumps(answer))
