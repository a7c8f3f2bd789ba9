"""Tries the Python SDK. Each of a tool call's `steps` is a name and its arguments, as in probe.js."""

import json
import random
import secrets
import time as clock
import uuid
from dataclasses import asdict

import hookcage
from hookcage import commands, http, log, model, notify, permit, state, status, time, transcript, workspace

KINDS = {"NotGranted": "not-granted", "NotFound": "not-found", "OverLimit": "over-limit"}
GENERATOR = random.Random()


def explode(message):
    raise TypeError(message)


def descend(depth):
    return descend(depth + 1) + 1


def ended(output):
    return [output.status, output.success, output.stdout, output.stderr]


def finished(name):
    while isinstance(progress := commands.poll(name), commands.Running):
        time.sleep(0.02)
    return ended(progress.output) if isinstance(progress, commands.Finished) else "not-started"


def slept(milliseconds):
    before = time.elapsed()
    time.sleep(milliseconds / 1000)
    return (time.elapsed() - before) * 1000 >= milliseconds - 1


def fetched(method, url, options):
    response = http.request(method, url, **options)
    return [response.status, response.success, response.header("X-Reply"), response.json()]


def described(found: status.Status) -> list[object]:
    lists = [found.unstaged, found.staged, found.untracked, found.ignored, found.repositories]
    return [found.kind, found.has_work, found.is_ignored, found.committed, *(paths.first for paths in lists)]


STEPS = {
    "log": lambda: log.info("lone \ud800"),
    "lone": lambda: "a\ud800 \\ud800",
    "year": lambda: time.now() > 1.7e9,
    "sleep": slept,
    "random": lambda: [random.random(), GENERATOR.random(), str(uuid.uuid4()), secrets.token_hex(8)],
    "clocks": lambda: [abs(clock.time() - time.now()) < 1, abs(clock.monotonic() - time.elapsed()) < 1],
    "get": lambda scope, *arguments: getattr(state, scope).get(*arguments),
    "set": lambda scope, key, value: getattr(state, scope).set(key, value),
    "delete": lambda scope, key: getattr(state, scope).delete(key),
    "read": lambda path: list(workspace.read(path)),
    "text": workspace.read_text,
    "preview": workspace.preview,
    "find": workspace.find,
    "revision": lambda: bool(workspace.revision()),
    "kind": status.kind_of,
    "status": lambda path: described(status.of(path)),
    "matching": lambda glob: described(status.matching(glob)),
    "run": lambda name, paths: ended(commands.run(name, *paths)),
    "start": commands.start,
    "wait": finished,
    "notify": notify.send,
    "permit": permit.request,
    "http": fetched,
    "identify": lambda: asdict(model.identify()),
    "ask": model.ask,
    "after": lambda offset: asdict(transcript.read_after(offset)),
    "before": lambda *offset: asdict(transcript.read_before(*offset)),
    "newest": lambda: list(transcript.newest_first()),
    "explode": explode,
    "descend": lambda: descend(0),
    "hoard": lambda: [bytes(1 << 24) for _ in range(64)],
}


def attempt(name, *arguments):
    try:
        return STEPS[name](*arguments)
    except hookcage.HookError as error:
        return {"error": KINDS.get(type(error).__name__, "failed")}


class Hook(hookcage.Hook):
    def pre_tool_call(self, event):
        return hookcage.Modify({"replies": [attempt(*step) for step in event.arguments["steps"]]}, "tried")

    def post_tool_call(self, event):
        found = [[secret.name, event.result["a/b"][0][secret.start : secret.end]] for secret in event.secrets]
        actions = [{"kind": type(action).__name__.lower(), **asdict(action)} for action in event.actions]
        seen = {"secrets": found, "actions": actions, "written": event.written_paths(), "input": event.input}
        seen |= {"base": event.base, "aliases": [asdict(alias) for alias in event.aliases]}
        return hookcage.Modify(seen, "seen")

    def job_start(self, event):
        answers = {"advise": hookcage.Advise("lone \ud800"), "escalate": hookcage.Escalate("Sure?", "other")}
        return answers.get(event.input, event.input)

    def post_compact(self, event):
        return workspace.read("missing.txt").decode()

    def subagent_stop(self, event):
        seen = [event.subagent.id, event.subagent.type, event.background, event.usage, event.branch]
        return json.dumps(seen, separators=(",", ":"))

    def pre_compact(self, event):
        return hookcage.Advise(
            f"{event.trigger} {event.instructions} {event.source} {event.subagent is None}".lower()
        )

    def notification(self, event):
        return hookcage.Advise(f"{event.kind} {event.title} {event.message}")

    def permission_request(self, event):
        return hookcage.Deny(f"{event.call_id} {event.permission_mode} {event.shell_commands()[0]}")
