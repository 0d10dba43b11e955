"""The pipeline with its noise controls in play, and with its timers all due at once."""

import time
from datetime import timedelta

from tocsin.domain.preferences import NO_CHOICES, Choice
from tocsin.store import journal, preferences

from . import trials
from .systems import Tocsin
from .trials import markers

_SITES = 100
_OTHERS_WITH_CHOICES = 10_000


def _silence(n):
    """None of them fits, though most have the events' kind or one of their labels."""
    matches = (
        {"kind": f"service{n}.*"},
        {"kind": "disk.*", "labels": {"site": f"closed-{n}"}},
        {"labels": {"env": "production", "team": f"team-{n}"}},
        {"matchers": [f"site=~lab-{n}-.*"]},
        {"kind": "disk.full", "scope": f"ward-{n}"},
    )
    return {"match": matches[n % len(matches)]} | ({"during": "sat-sun"} if n % 3 else {"ends_at": "2999-01-01"})


def _labels(marker):
    return {"labels": {"site": f"site-{int(marker[1:]) % _SITES}", "env": "production"}}


async def screened(receivers, options, notify, events):
    """Every event meets the address's own choices, a throttle for its site and 1,000 silences, and passes them."""
    tenant = {"silences": {f"s{n}": _silence(n) for n in range(1000)}}
    action = {"category": "disks", "throttle": {"limit": events, "per": "1m", "key": "{{ labels.site }}"}}
    async with Tocsin.running(receivers, options, notify, tenant=tenant, action=action) as system:
        choices = NO_CHOICES.choosing([Choice(False), Choice(True, category="disks")], system.stack.clock.now())
        addresses = [*map(receivers.url, notify), *(f"p{n}@example.com" for n in range(_OTHERS_WITH_CHOICES))]
        async with (await system.stack.store()).transaction() as db:
            await journal.stop_noting(db)  # or they would be copied during the trial
            records = {preferences.Key("acme", db.hasher.endpoint(address)): choices for address in addresses}
            await preferences.save(db, records, system.stack.clock.now() - timedelta(days=1))
        system.more_fields = _labels
        await trials.warm_up(system, receivers)
        result = await trials.throughput(system, receivers, events)
        assert await system.stack.count("tallies") == _SITES
        return result


async def drained(receivers, options, notify, events):
    """Each event has a timer of its own. Time runs from when the clock is moved to them."""
    async with Tocsin.running(receivers, options, notify, movable_clock=True) as system:
        await trials.warm_up(system, receivers)
        due_at = system.stack.clock.now() + timedelta(hours=1)
        system.more_fields = lambda _: {"send_at": due_at.isoformat()}
        await system.publish(system.prepare(markers("m", events)))
        await system.stack.routed()
        assert await system.stack.count("timers") == events
        before, started = trials.cpu_seconds(system.processes), time.monotonic()
        system.stack.clock.move_to(due_at)
        return await trials.finish(system.processes, receivers, events, before, started)
