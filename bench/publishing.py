"""The Python Publisher beside nats-py alone, in the CPU time of the process that publishes."""

import asyncio
import json
import secrets
import tempfile
import time
from pathlib import Path

import nats

from tests.harness.stack import new_nats
from tocsin import Published, Publisher

from .large import LATIN, OTHER, fields_of, repeated

_AT_ONCE = 200
_SMALL = {"host": "db-1", "percent": 97}
# How many, their data, and how they are handed over.
_LOADS = {
    "small, one by one": (1000, _SMALL, 1),
    "small, from 200 tasks": (4000, _SMALL, _AT_ONCE),
    "4,000 small in one call": (4000, _SMALL, None),
    "40,000 small in one call": (40_000, _SMALL, None),
    "20 KB of text": (1000, repeated(LATIN, 20), None),
    "200 KB of text": (200, repeated(LATIN, 200), None),
    "200 KB, not Latin": (200, repeated(OTHER, 200), None),
    "20 KB of fields": (500, fields_of(20), None),
    "200 KB of fields": (100, fields_of(200), None),
}


async def _in_groups(publish, events, at_once):
    for start in range(0, len(events), at_once):
        await asyncio.gather(*map(publish, events[start : start + at_once]))


async def _ours(publisher, events, at_once):
    if at_once:
        await _in_groups(lambda event: publisher.publish("acme", "disk.full", **event), events, at_once)
    else:
        assert all(isinstance(each, Published) for each in await publisher.publish_many("acme", "disk.full", events))


async def _bare(jetstream, events, at_once):
    def publish(event):
        body = json.dumps(event, ensure_ascii=False).encode()
        return jetstream.publish("tocsin.events.acme.disk.full", body, 60, headers={"Nats-Msg-Id": event["id"]})

    await _in_groups(publish, events, at_once or _AT_ONCE)


async def measure():
    """Microseconds for each event: the Publisher's, and those of `json.dumps` and a bare publish."""
    with tempfile.TemporaryDirectory(prefix="tocsin-bench-") as folder:
        server, found = new_nats(Path(folder)), {}
        del server.options["jetstream"]["sync_interval"]  # which only makes both wait
        server.start()
        try:
            async with Publisher(server.url, timeout=60) as publisher, await nats.connect(server.url) as client:
                jetstream = client.jetstream()
                await jetstream.add_stream(name="EVENTS", subjects=["tocsin.events.>"])
                for label, (count, data, at_once) in _LOADS.items():
                    found[label] = []
                    for way, through in ((_ours, publisher), (_bare, jetstream)):
                        events = [{"id": secrets.token_hex(8), "data": data} for _ in range(count)]
                        started = time.process_time()
                        await way(through, events, at_once)
                        found[label].append((time.process_time() - started) / len(events) * 1e6)
                        assert (await jetstream.stream_info("EVENTS")).state.messages == len(events)
                        await jetstream.purge_stream("EVENTS")
        finally:
            server.stop()
    return found
