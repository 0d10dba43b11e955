"""Events, configurations, providers and requests for tests that need no server."""

import json
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from ..channels.callbacks import Callback
from ..channels.provider import Failure, Provider, Request
from ..channels.registry import build_provider
from ..domain.deliveries import Addressee, Lane
from ..domain.events import Event
from ..domain.messages import Content, Message
from ..domain.outcomes import Outcome
from ..domain.templating import Text, as_value
from ..operations.checking import load_file
from ..schema.config import Config
from ..schema.events import Envelope, read_event

NOW = datetime(2027, 1, 1, 3, tzinfo=UTC)


def envelope(
    body: Any, subject: str = "tocsin.events.acme.disk.full", headers: dict[str, str] | None = None, sequence: int = 7
) -> Envelope:
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Envelope(subject, body, headers or {}, "EVENTS", "router", sequence, NOW)


def event(kind: str = "disk.full", sequence: int = 7, **fields: Any) -> Event:
    return read_event(envelope({"id": "evt-1", **fields}, f"tocsin.events.acme.{kind}", sequence=sequence))


def checked(config: dict[str, Any] | str | bytes) -> tuple[Config, list[str]]:
    """The configuration and its warnings, from YAML text, bytes or plain data."""
    content = yaml.safe_dump(config, sort_keys=False) if isinstance(config, dict) else config
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tocsin.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        loaded = load_file(path)
    return loaded.config, loaded.warnings


@asynccontextmanager
async def providers(**shared: Any) -> AsyncIterator[Callable[..., Provider[Any, Any]]]:
    """Builds each as `p`, from its settings and any top-level keys, and closes them afterwards."""

    def build(settings: dict[str, Any], **others: Any) -> Provider[Any, Any]:
        config, _ = checked({"providers": {"p": settings}, **shared, **others})
        if config.plugins.problems:
            raise AssertionError(*config.plugins.problems)
        closing.push_async_callback((provider := build_provider(config, "p")).close)
        return provider

    async with AsyncExitStack() as closing:
        yield build


def request(
    address: str,
    subject: str | Text = "Subject",
    body: str | Text = "Body",
    html: str | None = None,
    *,
    trusted: bool = True,
    lane: Lane = Lane.NORMAL,
    about: Event | None = None,
    key: str | None = None,
    thread: str | None = None,
    ttl: float | None = None,
    sensitive: bool = False,
) -> Request:
    """A subject or body is one inserted value, or a tuple of the author's markup and values by turns."""
    subject, body = (text if isinstance(text, tuple) else as_value(text) for text in (subject, body))
    now = datetime.now(UTC)
    expires_at = now + timedelta(seconds=ttl) if ttl else None
    message = Message(Content(subject, body, html), about or event(), sensitive, expires_at)
    return Request("0123456789abcdef" * 2, Addressee(address, trusted=trusted), message, lane, now, NOW, key, thread)


def callback(body: Any, headers: dict[str, str] | None = None, query: str = "", now: datetime = NOW) -> Callback:
    body = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
    return Callback(query, {name.lower(): value for name, value in (headers or {}).items()}, body, now)


async def attempt(provider: Provider[Any, Any], request: Request) -> Outcome:
    try:
        return await provider.attempt(request, provider.format(request))
    except Failure as failure:
        return failure.outcome


async def preflight(provider: Provider[Any, Any]) -> Outcome | None:
    try:
        return await provider.preflight(datetime.now(UTC))
    except Failure as failure:
        return failure.outcome
