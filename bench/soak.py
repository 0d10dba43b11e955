"""Steady, mixed traffic for a long time. Ids, keys and addresses never repeat, so whatever is kept for each shows."""

import asyncio
import itertools
import json
import time
from dataclasses import dataclass

from tests.harness.console import signed_in
from tocsin.bus.publisher import prepare

from . import trials
from .systems import Tocsin

_HOOKS, _MAILS, _OTHERS = 100, 20, 10  # events a second; the last for each of the other kinds
EVENTS_A_SECOND = _HOOKS + _MAILS + 6 * _OTHERS

_TEXT = {"channel": "sms", "address": "{{ data.phone }}", "template": "disk"}
_TO_ONE = _TEXT | {"address": "+447700900100"}
_TENANT = {
    "people": {"ada": {"phone": "+447700900999"}},
    "policies": {"night": {"steps": [{"notify": {"person": "ada"}, "wait": "2s"}] * 2}},
}
_READ = (
    *("/v1/deliveries", "/v1/incidents", "/v1/failures", "/v1/stats"),
    *("/console", "/console/queue", "/console/incidents", "/console/events"),
)


@dataclass
class Reading:
    megabytes: dict  # by kind of process
    open_files: int  # the workers'


def _rules(receivers):
    actions = {
        "hook": {"channel": "webhook", "address": receivers.url("/hook"), "template": "disk"},
        "mail": {"channel": "email", "address": "p{{ data.n }}@example.com", "template": "disk"},
        "digested": _TO_ONE | {"digest": {"window": "3s", "key": "{{ data.second }}"}},
        "throttled": _TO_ONE | {"throttle": {"limit": 3, "per": "10s", "key": "{{ data.second }}"}},
        "failing": {"channel": "push", "address": "fail", "fallback": _TEXT},
        "later": {"channel": "inbox", "person": "ada"},
    }
    rules = [{"name": kind, "match": {"kind": kind}, "notify": action} for kind, action in actions.items()]
    return [*rules, {"name": "down", "match": {"kind": "down"}, "escalate": "night"}]


def _events(second, numbers):
    def event(kind, **fields):
        n = next(numbers)
        data = {"host": f"db-#m{n}#", "percent": "97", "n": n, "second": second, "phone": f"+447700{n % 10**6:06}"}
        return prepare("acme", kind, json.dumps({"id": n, "labels": {"n": str(n)}, "data": data} | fields).encode())

    yield from (event("hook") for _ in range(_HOOKS))
    yield from (event("mail") for _ in range(_MAILS))
    for each in range(_OTHERS):
        yield from (event(kind) for kind in ("digested", "throttled", "failing"))
        yield event("later", send_at=time.time() + 3)
        yield event("down", key=f"{second}-{each}")
        yield event("down", key=f"{second - 3}-{each}", status="resolved")


async def _use_the_desk(system, api, browser, second):
    path = _READ[second % len(_READ)]
    (await (browser if path.startswith("/console") else api).get(path)).raise_for_status()
    if second % 10 == 0:
        await system.service.metrics()
        (await api.put("/v1/templates/edited", json={"body": f"As of {second}"})).raise_for_status()


async def soak(receivers, options):
    """A reading for each minute. It fails unless every webhook and email arrives, and all else comes to an end."""
    mail = {"type": "smtp", "host": "127.0.0.1", "port": receivers.mail_port, "sender": "alerts@example.com"}
    providers = {"mail": mail, "others": {"type": "simulated", "channels": ["sms", "push"]}}
    async with Tocsin.running(receivers, options, ["/hook"], _rules(receivers), providers, tenant=_TENANT) as system:
        await trials.warm_up(system, receivers)
        api, browser = await system.stack.api("admin"), await signed_in(system.stack, "admin")
        numbers, readings, started = itertools.count(), [], time.monotonic()
        for second in range(1, (seconds := options.soak_minutes * 60) + 1):
            await system.publish(list(_events(second, numbers)))
            await _use_the_desk(system, api, browser, second)
            await asyncio.sleep(started + second - time.monotonic())
            if second % 60 == 0:
                files = sum(worker.num_fds() for worker in system.service.processes)
                readings.append(Reading(trials.memory_now(system.processes), files))
        await receivers.reach(seconds * (_HOOKS + _MAILS))
        await system.stack.reaches(1, "(SELECT WHERE NOT EXISTS (SELECT FROM work)) idle", timeout=300)
        assert not await system.stack.count("dead_letters")
        return readings
