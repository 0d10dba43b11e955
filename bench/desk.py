"""What people ask of Tocsin by HTTP, console and command, in a usual deployment and in one ten times its size."""

import json
import resource
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from tests.harness.console import signed_in
from tests.harness.stack import TOCSIN, Stack, run_command, start_postgres
from tests.harness.waiting import eventually

from .api import page_times

USUAL, LARGE = 1000, 10_000  # of each thing in one tenant; with a tenth as many tenants, and readers of one event

_READINGS = 9
_API = (
    *("people", "rules", "templates", "contacts", "silences", "overrides", "check-ins", "incidents", "failures"),
    *("failures/summary", "dead-letters", "waiting", "status", "stats"),
)
_CONSOLE = ("", "/queue", "/failures", "/incidents", "/silences", "/studio/rules", "/studio/people")
_EDITS = {
    "people": lambda n: {"email": f"new{n}@example.com"},
    "templates": lambda n: {"body": f"Version {n}"},
    "rules": lambda n: {"match": {"kind": f"new{n}"}, "notify": {"channel": "email", "person": "p1"}},
}
_COMMANDS = ("deliveries", "explain wide", "waiting", "people list", "people show p1")
_STARTS = ("--help", "check", "deliveries", "publish --kind news --id 1")


def _rule(n):
    notify = {"channel": "email", "person": f"p{n}", "template": f"t{n}"}
    return {"name": f"r{n}", "match": {"kind": f"service{n}.*"}, "notify": notify}


def tenant_of(size):
    return {
        "people": {f"p{n}": {"name": f"Person {n}", "email": f"p{n}@example.com"} for n in range(size)},
        "templates": {f"t{n}": {"subject": f"Check {n}", "body": "{{ data.host }} is down"} for n in range(size)},
        "rules": [_rule(n) for n in range(size)],
    }


def config_of(size):
    acme, now = tenant_of(size), datetime.now(UTC)
    span = {"starts_at": now.isoformat(), "ends_at": (now + timedelta(days=1)).isoformat()}
    acme["rules"] += [
        {"name": "wide", "match": {"kind": "wide"}, "notify": {"channel": "email", "group": "tenth"}},
        {"name": "down", "match": {"kind": "down"}, "escalate": "night"},
    ]
    acme |= {
        "groups": {"tenth": {"people": [f"p{n}" for n in range(size // 10 or 1)]}},
        "policies": {"night": {"steps": [{"notify": {"person": "p0"}, "wait": "1d"}]}},
        "heartbeats": {f"h{n}": {"every": "1d"} for n in range(size)},
        "silences": {f"s{n}": span | {"match": {"kind": f"quiet{n}"}} for n in range(size)},
        "overrides": {f"o{n}": span | {"match": {"kind": f"loud{n}"}, "bypass": "throttles"} for n in range(size)},
    }
    providers = {"mail": {"type": "simulated", "channels": "email"}}
    return {"providers": providers, "tenants": {"acme": acme, **{f"t{n}": tenant_of(2) for n in range(size // 10)}}}


async def fill(stack, size):
    """All but the oldest hundred failures are dismissed."""
    api, later = await stack.api("admin"), (stack.clock.now() + timedelta(days=1)).isoformat()
    (await api.post("/v1/pauses", json={"rule": "r1"})).raise_for_status()
    await stack.publish("wide", data := {"data": {"host": "db-1"}}, id="wide")
    for kind, fields in (
        ("failed", {"to": {"channel": "email", "person": "nobody"}}),
        ("dead", {"severity": "huge"}),
        ("service0.later", data | {"send_at": later}),
        ("service1.paused", data),
        ("down", {}),
    ):
        await stack.publish_all(kind, (fields | {"id": f"{kind}-{n}"} for n in range(size)))
    await stack.routed()
    await stack.reaches(size + size // 10, "deliveries WHERE status = 'sent'", timeout=300)
    assert await stack.count("incidents") == await stack.count("dead_letters") == size
    assert await stack.count("deliveries WHERE status < 'sent'") == 2 * size
    await stack.sql("UPDATE deliveries SET dismissed_at = now() WHERE kind = 'failed' AND event_id !~ '-..?$'")
    await counted(stack)
    await stack.sql("ANALYZE")


async def counted(stack):
    """Waits until the statistics have caught up with the ledger."""
    await stack.reaches(1, "(SELECT WHERE NOT EXISTS (SELECT FROM changed_slices)) counted", timeout=300)


async def measure():
    """Milliseconds at the usual size and at the large one; and those of commands that have next to nothing to do."""
    with tempfile.TemporaryDirectory(prefix="tocsin-bench-") as name:
        postgres, found = start_postgres(Path(name)), []
        try:
            for size, trial in ((2, _starts), (USUAL, _operations), (LARGE, _operations)):
                (folder := Path(name, str(size))).mkdir()
                async with Stack.create(folder, postgres) as stack:
                    stack.config.write_text(json.dumps(config_of(size), indent=1))
                    found.append(await trial(stack, size))
        finally:
            postgres.stop()
    starts, usual, large = found
    return usual, large, starts


async def _starts(stack, _size):
    await (await stack.start()).stop()
    bare = min([await _cpu(stack, sys.executable, "-c", "pass") for _ in range(3)])
    return {"python": bare} | {words: min([await _command(stack, words) for _ in range(3)]) for words in _STARTS}


async def _operations(stack, size):
    times = {"tocsin check": await _command(stack, "check")}
    service = stack.launch()
    await eventually(lambda: service.logged("started") or service.process.poll(), "the service to start", 120)
    times["tocsin run, until it listens"] = sum(service.processes[0].cpu_times()[:2]) * 1000
    await fill(stack, size)
    api = await stack.api("admin")
    times |= await page_times(api, {f"GET {path}": f"/v1/{path}" for path in _API}, _READINGS)
    pages = {f"console {path or '/'}": f"/console{path}" for path in _CONSOLE}
    times |= await page_times(await signed_in(stack, "admin"), pages, _READINGS)
    for section, body in _EDITS.items():
        times[f"PUT one of the {section}"] = median([await _put(api, section, body(n)) for n in range(_READINGS)])
    return times | {f"tocsin {words}": await _command(stack, words) for words in _COMMANDS}


async def _put(api, section, body):
    started = time.monotonic()
    (await api.put(f"/v1/{section}/new", json=body)).raise_for_status()
    return (time.monotonic() - started) * 1000


async def _command(stack, words):
    tenant = () if words in ("--help", "check") else ("--tenant", "acme")
    return await _cpu(stack, *TOCSIN, *words.split(), *tenant)


async def _cpu(stack, *command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = await run_command(*command, env=stack.env, cwd=stack.folder)
    assert done.status == 0, done.err
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000
