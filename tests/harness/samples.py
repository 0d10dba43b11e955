"""Events, catalogues and requests for tests that need no server."""

import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import yaml

from tocsin.channels.provider import Request, Undeliverable
from tocsin.domain.deliveries import Addressee, Lane
from tocsin.domain.messages import Content, Message
from tocsin.domain.templating import as_value
from tocsin.operations.configuration import check_config
from tocsin.schema.events import Envelope, read_event

NOW = datetime(2027, 1, 1, 3, tzinfo=UTC)


def envelope(body, subject="tocsin.events.acme.disk.full", headers=None, sequence=7):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Envelope(subject, body, headers or {}, "EVENTS", "router", sequence, NOW)


def event(kind="disk.full", sequence=7, **fields):
    return read_event(envelope({"id": "evt-1", **fields}, f"tocsin.events.acme.{kind}", sequence=sequence))


def checked(config):
    """The configuration and its warnings, from YAML text, bytes or plain data."""
    content = yaml.safe_dump(config, sort_keys=False) if isinstance(config, dict) else config
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "tocsin.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return check_config(path)


def request(address, subject="Subject", body="Body", html=None, *, trusted=True, lane=Lane.NORMAL, about=None, **more):
    message = Message(Content(as_value(subject), as_value(body), html), about or event(), **more)
    return Request("0123456789abcdef" * 2, Addressee(address, trusted=trusted), message, lane, datetime.now(UTC))


async def attempt(provider, request):
    try:
        return await provider.send(request, provider.format(request))
    except Undeliverable as undeliverable:
        return undeliverable.outcome
