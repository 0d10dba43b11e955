"""Inhibitions that change while alerts are firing, on a database with no process running."""

from datetime import timedelta
from itertools import count

from msgspec import structs

from tests.harness.by_hand import load, scheduler_context
from tocsin.consumers.jobs.registry import JOBS
from tocsin.domain.events import Position
from tocsin.operations.own_events import route_own
from tocsin.testing.samples import NOW, event

PASSES = [job.run for name in ("wake_outdated", "fire_timers", "find_firing") * 2 for job in JOBS if name in job.name]
SITE = {"source": {"kind": "site.*"}, "target": {"kind": "link.*"}, "equal": "site"}


def config(**inhibitions):
    rule = {"name": "r", "match": {"kind": "link.*"}, "notify": {"channel": "email", "address": "ada@example.com"}}
    acme = {"rules": rule, "inhibitions": inhibitions}
    return {"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}}


async def test_an_inhibition_follows_the_sources_that_are_firing_whenever_they_began(stack, monkeypatch):
    monkeypatch.setattr("tocsin.consumers.jobs.inhibitions._EVENTS_AT_ONCE", 4)
    numbers = count(1)

    async def route(*events):
        now = stack.clock.now()
        placed = [structs.replace(each, position=Position(NOW, next(numbers))) for each in events]
        async with context.store.transaction() as db:
            await route_own(db, await context.catalogue.get(db), placed, now)

    def at(site, kind, id, **fields):
        return event(kind, id=id, key=f"{kind} {site}", labels={"site": site, "town": site}, **fields)

    async def held():
        for run in PASSES:
            while await run(context, 3):
                pass
        return "".join(
            sorted(id for (id,) in await stack.sql("SELECT event_id FROM deliveries WHERE status = 'scheduled'"))
        )

    stack.clock.move_to(NOW - timedelta(hours=25))
    async with scheduler_context(stack, config()) as context:
        await route(at("a", "site.down", "too old"))
        stack.clock.move_to(NOW - timedelta(hours=2))
        await route(at("b", "site.down", "old"))
        stack.clock.move_to(NOW)
        await route(*(at(site, "site.down", f"down {site}") for site in "cdefg"), at("h", "site.slow", "slow"))
        await route(at("c", "site.down", "up", status="resolved"), event("site.oops", id="1", cancels="down d"))

        await load(context, config(i=SITE))
        await held()
        await route(*(at(site, "link.down", site) for site in "abcdefghi"))
        assert await held() == "befgh"
        await route(event("site.oops", id="2", cancels="down e"), event("other.oops", id="3", cancels="down f"))
        assert await held() == "bfgh"
        await load(context, config(i=SITE | {"equal": "town"}))
        assert await held() == "bfgh"
        await load(context, config(i=SITE | {"equal": "town", "at_most": "1h", "source": {"kind": "site.down"}}))
        assert await held() == "fg"
        await route(at("f", "site.down", "up f", status="resolved"))
        assert await held() == "g"
        await load(context, config())
        assert await held() == ""
