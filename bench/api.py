"""Trials of the HTTP API."""

import asyncio
import time
from statistics import median

from pyreqwest.client import ClientBuilder

from tests.harness.waiting import eventually

from .trials import markers

BATCH = 500
_READINGS = 40


async def ingest(system, events, *, over_http):
    """Events a second, until JetStream has confirmed the last. The service routes and sends meanwhile."""
    prepared = system.prepare(markers("m", events))
    if not over_http:
        started = time.monotonic()
        await system.publish(prepared)
        return events / (time.monotonic() - started)

    lines = [b'{"kind": "disk.full", ' + item.message.body[1:] for item in prepared]
    bodies = iter([b"[%s]" % b",".join(lines[start : start + BATCH]) for start in range(0, events, BATCH)])
    url, token = f"{await system.service.url()}/v1/events", await system.stack.token("publish")
    async with ClientBuilder().no_proxy().build() as client:

        async def post():
            for body in bodies:
                assert (await client.post(url).bearer_auth(token).body_bytes(body).build().send()).status == 202

        started = time.monotonic()
        await asyncio.gather(*(post() for _ in range(4)))
        return events / (time.monotonic() - started)


async def fill_ledger(system, start, events, fan_out):
    """Through the pipeline, by the rule for the kind `fill`."""
    await system.publish(system.prepare(markers("f", events - start, start), "fill"))

    async def is_full():
        await asyncio.sleep(1)
        return await system.service.metric("tocsin_attempts_total", provider="filler") >= events * fan_out

    await eventually(is_full, "the ledger to fill", 1800)


async def page_times(client, paths, count=_READINGS):
    """The median milliseconds for each. A path that ends in `cursor=` is given that of its second page."""
    times = {}
    for label, path in paths.items():
        if path.endswith("cursor="):
            path += (await client.get(path)).json()["next"]
        readings = []
        for _ in range(count):
            started = time.monotonic()
            (await client.get(path)).raise_for_status()
            readings.append((time.monotonic() - started) * 1000)
        times[label] = median(readings)
    return times
