"""Denies a change that breaks a YAML file, and tells the model the line and the reason."""

import yaml

import hookcage
from hookcage import Decision, Event, workspace

# A parser in pure Python would need too much fuel for a longer text.
LENGTH_LIMIT = 20_000


class Hook(hookcage.Hook):
    def pre_tool_call(self, event: Event) -> Decision | None:
        for path in event.written_paths():
            if path.lower().endswith((".yaml", ".yml")):
                problem = first_problem(workspace.preview(path))
                # A file that was no valid YAML before, such as a template, may stay so.
                if problem and not first_problem(workspace.read_text(path)):
                    return hookcage.Deny(f"{path} would not be valid YAML: {problem}")
        return hookcage.Allow()


def first_problem(text: str | None) -> str | None:
    if text is None or len(text) > LENGTH_LIMIT:
        return None
    try:
        # Composing builds no objects, so a tag that only another program knows is fine.
        return repeated_key(list(yaml.compose_all(text, yaml.SafeLoader)))
    except yaml.MarkedYAMLError as error:
        return f"line {error.problem_mark.line + 1}: {error.problem}" if error.problem_mark else str(error)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        return str(error)
    except RecursionError:
        return "it is nested too deeply"


def repeated_key(pending: list[yaml.Node]) -> str | None:
    """Most parsers keep only the last value of a repeated key, and say nothing."""
    # An alias can lead back to the node that holds it.
    seen = set()
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            keys = set()
            for key, value in node.value:
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if (key.tag, key.value) in keys:
                        return f"line {key.start_mark.line + 1}: the key `{key.value}` is there twice"
                    keys.add((key.tag, key.value))
                pending.append(value)
    return None
