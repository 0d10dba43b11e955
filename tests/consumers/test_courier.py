import asyncio
from types import SimpleNamespace

import pytest

from tocsin.consumers.dispatcher import courier
from tocsin.domain.deliveries import Lane
from tocsin.testing.samples import NOW


@pytest.mark.parametrize(("seconds_each", "started"), [(0, 64), (0.002, 3), (0.1, 1)])
async def test_messages_that_are_slow_to_format_do_not_hold_the_event_loop(monkeypatch, seconds_each, started):
    formatted = []
    monkeypatch.setattr(courier, "time", SimpleNamespace(monotonic=lambda: len(formatted) * seconds_each))
    monkeypatch.setattr(courier.Courier, "_prepare", lambda _, ticket, *__: formatted.append(ticket))
    monkeypatch.setattr(courier.Courier, "_send", lambda *_: asyncio.sleep(0))
    context = SimpleNamespace(config=SimpleNamespace(public_url=None), clock=SimpleNamespace(now=lambda: NOW))
    provider = SimpleNamespace(settings=SimpleNamespace(channels=["chat"]))
    lane = courier.Courier(context, "chat", provider, Lane.NORMAL, asyncio.Event())

    assert lane.start([(n, SimpleNamespace(id=n)) for n in range(100)], None, 1) == started
    assert list(lane.sending) == formatted == list(range(started))
    await asyncio.gather(*lane.sending.values())
