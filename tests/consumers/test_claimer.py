"""Workers that share a provider's `concurrency`, with the provider's row kept in memory."""

from collections import Counter, deque
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from tocsin.consumers.dispatcher.backlog import Backlog, Parcel, Ticket
from tocsin.consumers.dispatcher.claimer import Claimer
from tocsin.domain.deliveries import Lane
from tocsin.domain.limits import Limits, Usage
from tocsin.schema.work import Work
from tocsin.store import sending
from tocsin.testing.samples import NOW


@pytest.fixture(autouse=True)
def _row(monkeypatch):
    saved = [Usage(NOW)]

    async def lock_usage(*_):
        return saved[-1]

    async def save_usage(_db, _provider, usage):
        saved.append(usage)

    async def claim(_db, _provider, _claim, refs, *_, **__):
        return {ref.id: None for ref in refs}

    for stand_in in (lock_usage, save_usage, claim):
        monkeypatch.setattr(sending, stand_in.__name__, stand_in)


class Worker:
    def __init__(self, number, concurrency, many_hosts=True):
        settings = SimpleNamespace(limits=Limits(concurrency), threads=False)
        context = SimpleNamespace(
            config=SimpleNamespace(providers={"hooks": settings}),
            lease=SimpleNamespace(worker=number),
            clock=SimpleNamespace(now=lambda: NOW),
            store=SimpleNamespace(transaction=nullcontext),
        )
        self.backlog = Backlog(settings.limits.slots(Lane.NORMAL, 64), many_hosts=many_hosts)
        self.claimer = Claimer(context, "hooks", Lane.NORMAL, self.backlog, ())

    def given(self, host, count):
        parcel = Parcel(None, Work(1, "acme", host, NOW, [], 1), count)
        self.backlog.add([Ticket(parcel, sending.Ref("acme", NOW, b"%s %d" % (host, n))) for n in range(count)])
        return self

    async def claim(self):
        return (await self.claimer.claim(self.backlog.wanted)).tickets


@pytest.mark.parametrize("many_hosts", [True, False])
@pytest.mark.parametrize(("count", "concurrency"), [(2, 12), (3, 12), (6, 12), (2, 1), (3, 3), (5, 4)])
async def test_a_worker_that_refills_its_slots_at_once_starves_nobody(count, concurrency, many_hosts):
    workers = [Worker(number, concurrency, many_hosts).given(b"busy", 200) for number in range(count)]
    in_flight, sent = deque(), Counter()
    for _ in range(150):
        for worker in workers:  # each asks again
            in_flight += [(worker, ticket) for ticket in await worker.claim()]
        assert 0 < len(in_flight) <= concurrency
        worker, ticket = in_flight.popleft()
        worker.backlog.free(ticket)
        sent[worker] += 1
        in_flight += [(worker, ticket) for ticket in await worker.claim()]  # it is the first to know of the free slot
    assert min(sent[worker] for worker in workers) >= 150 / count / 2, sent.values()


async def test_waiting_for_one_host_takes_nothing_from_the_others():
    first, second = Worker(1, 12).given(b"hung", 50), Worker(2, 12).given(b"hung", 50)
    assert [len(await worker.claim()) for worker in (first, second)] == [8, 0]
    assert len(await first.given(b"quick", 50).claim()) == 2


async def test_a_worker_that_stops_waits_no_longer():
    first, second = Worker(1, 12).given(b"busy", 50), Worker(2, 12).given(b"busy", 50)
    held = await first.claim()
    await second.claim()
    await second.claimer.claim(0)
    for ticket in held:
        first.backlog.free(ticket)
    assert len(await first.claim()) == 8
