"""Lets the agent fetch the documentation that the team uses, and asks about other pages."""

from urllib.parse import urlsplit

import hookcage
from hookcage import Decision, Deny, Escalate, Event, Fetch

SITES = ("docs.python.org", "developer.mozilla.org", "readthedocs.io")
LONGEST_URL = 2000


def judge(url: str) -> Decision | None:
    if len(url) > LONGEST_URL or not url.isascii():
        return Deny("That is not a plain URL.")
    try:
        parts = urlsplit(url)
    except ValueError:
        return Deny("That URL does not parse.")
    if parts.scheme != "https":
        return Deny("Fetch pages over HTTPS.")
    host = parts.hostname or ""
    if not any(host == site or host.endswith(f".{site}") for site in SITES):
        return Escalate(f"The agent wants a page from {host}.")
    if parts.port not in (None, 443):
        return Escalate(f"The agent wants an unusual port of {host}.")
    return None


class Hook(hookcage.Hook):
    def pre_tool_call(self, event: Event) -> Decision | None:
        urls = [action.url for action in event.actions if isinstance(action, Fetch)]
        if len(urls) > 20:
            return Deny("Fetch fewer pages at once.")
        for url in urls:
            if decision := judge(url):
                return decision
        return None
