"""Requests to listed hosts, over `wasi:http`. Needs the `http` grant.

The host follows redirects, and adds the operator's token, which the hook never sees.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from json import loads
from typing import Any

from . import _host
from ._error import HookError, NotGranted, OverLimit

_types = _host.interface("wasi_http_types")
_handler = _host.interface("outgoing_handler")
_streams = _host.interface("streams")

_URL = re.compile(r"([A-Za-z]+)://([^/?#]*)([^#]*)")
_INVALID = "the URL, the method or a header is not valid"
_WRITE_LIMIT = 4096


@dataclass
class Response:
    """A whole response, of any status."""

    status: int
    headers: list[tuple[str, str]]
    """Names are in lower case."""
    body: bytes
    """At most 8 MiB."""

    @property
    def success(self) -> bool:
        """Whether the status is from 200 to 299."""
        return 200 <= self.status < 300

    def header(self, name: str) -> str | None:
        """The first header of this name, in any letter case."""
        return next((value for own, value in self.headers if own == name.lower()), None)

    def text(self) -> str:
        """The body as text."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body as JSON. Raises `HookError` if it is none."""
        try:
            return loads(self.text())
        except ValueError as error:
            raise HookError(f"the response is no JSON: {error}") from None


def get(url: str, *, headers: Mapping[str, str] | None = None) -> Response:
    """Sends a `GET`."""
    return request("GET", url, headers=headers)


def post(
    url: str, *, headers: Mapping[str, str] | None = None, body: str | bytes = b"", json: object = None
) -> Response:
    """Sends a `POST`."""
    return request("POST", url, headers=headers, body=body, json=json)


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    body: str | bytes = b"",
    json: object = None,
) -> Response:
    """Sends a request and waits for the whole response. `json` sets the body and its content type."""
    fields = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        fields.setdefault("content-type", "application/json")
        body = _host.to_json(json)
    content = _host.well_formed(body).encode() if isinstance(body, str) else bytes(body)
    head = _head(_host.well_formed(method), _host.well_formed(url), fields)
    outgoing = head.body()
    try:
        pending = _handler.handle(head, None)
    except _host.results.Err as refusal:
        raise _refusal(refusal.value) from None
    with pending:
        _write(outgoing, content)
        with pending.subscribe() as ready:
            ready.block()
        outcome = pending.get().value
    if isinstance(outcome, _host.results.Err):
        raise _refusal(outcome.value)
    with outcome.value as incoming:
        return _read(incoming)


def _head(method: str, url: str, headers: Mapping[str, str]) -> Any:
    parts = _URL.match(url)
    if not parts:
        raise HookError(_INVALID)
    scheme, authority, path = parts.groups()
    fields = [(_host.well_formed(name), _host.well_formed(value).encode()) for name, value in headers.items()]
    try:
        head = _types.OutgoingRequest(_types.Fields.from_list(fields))
        head.set_method(_types.Method_Other(method))
        head.set_scheme(_types.Scheme_Other(scheme.lower()))
        head.set_authority(authority)
        head.set_path_with_query(path if path.startswith("/") else f"/{path}")
    except _host.results.Err:
        raise HookError(_INVALID) from None
    return head


def _write(outgoing: Any, content: bytes) -> None:
    # If the host stops reading, it has refused the request, and the response says why.
    with outgoing.write() as stream, suppress(_host.results.Err):
        for start in range(0, len(content), _WRITE_LIMIT):
            stream.blocking_write_and_flush(content[start : start + _WRITE_LIMIT])
    with suppress(_host.results.Err):
        _types.OutgoingBody.finish(outgoing, None)


def _read(incoming: Any) -> Response:
    with incoming.headers() as fields:
        headers = [(name, value.decode(errors="replace")) for name, value in fields.entries()]
    chunks = []
    with incoming.consume() as content, content.stream() as stream:
        try:
            while True:
                chunks.append(stream.blocking_read(1 << 20))
        except _host.results.Err as end:
            if not isinstance(end.value, _streams.StreamError_Closed):
                raise HookError("the request broke off") from None
    return Response(incoming.status(), headers, b"".join(chunks))


def _refusal(code: Any) -> HookError:
    if isinstance(code, _types.ErrorCode_HttpRequestDenied):
        return NotGranted(
            "not granted: the host, its address or a redirect's target is not listed in `grant.http`"
        )
    if isinstance(code, _types.ErrorCode_ConnectionLimitReached):
        return OverLimit("too many requests, or too large a one")
    if isinstance(code, _types.ErrorCode_InternalError) and code.value:
        return HookError(code.value)
    return HookError("the request is not valid HTTP")
