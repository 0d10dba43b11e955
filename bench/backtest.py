"""`tocsin backtest` on a full ledger. Time runs from the command's start to its end."""

import json
import subprocess
import time
from datetime import timedelta
from select import select

import psutil
import yaml

from tests.harness.stack import TOCSIN
from tocsin.domain.events import Event, Position, Severity
from tocsin.store import partitions, sealed

from .systems import Tocsin
from .trials import Throughput, cpu_seconds, peak_memory

_SPAN = timedelta(days=7)
_AT_ONCE = 10_000


def _another_rule(rules):
    rules.append(rules[0] | {"name": "new", "match": {"kind": "link.*"}})


def _another_address(rules):
    rules[0]["notify"][0]["address"] += "/moved"


# In the second, each event is decided twice, and each message is a difference.
CHANGES = {"a change that no event meets": (_another_rule, 0), "a change that all meet": (_another_address, 2)}


async def fill_ledger(store, count, end):
    """With events alone, as the router would have stored them, since a backtest reads no delivery."""
    async with store.transaction() as db:
        await partitions.create_missing(db, end - _SPAN)
    for start in range(0, count, _AT_ONCE):
        rows = []
        for n in range(start, min(start + _AT_ONCE, count)):
            at, id, data = end - _SPAN * (count - n) / count, f"m{n}", b'{"host": "db-%d", "percent": "97"}' % n
            event = Event("acme", "disk.full", id, at, Position(at, n), Severity.WARNING, data=data)
            record, row = sealed.EventRecord(event, ["rule disks matched"]), sealed.event_row(event.kind, id)
            content = sealed.EVENT.seal(store.keyring, record, "acme", row)
            place = at, n, at, 1, "TOCSIN_EVENTS"
            rows.append((*place, "acme", event.kind, id, None, "warning", "routed", content, None))
        async with store.session() as db:
            await db.connection.copy_records_to_table("events", records=rows)


def _run(stack, file, since, differences_each):
    command = [*TOCSIN, "backtest", "--config", file, "--since", since.isoformat(), "--warm-up", "0", "--json"]
    started, cpu, memory = time.monotonic(), 0, 0
    with psutil.Popen(command, env=stack.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while not select([process.stdout], [], [], 0.05)[0]:
            cpu = cpu_seconds({"backtest": [process]})["backtest"]
            memory = max(memory, peak_memory({"backtest": [process]})["backtest"])
        report = json.loads(process.stdout.read())
    count = report["events"]["decided"]
    assert report["messages"] == {"current": count, "proposed": count}
    assert report["differences"] == count * differences_each
    return count, Throughput(
        count / (time.monotonic() - started), {"backtest": cpu / count * 1e6}, {"backtest": memory}
    )


async def measure(receivers, options, notify):
    """For each change: its runs, and the peak memory of a run on a tenth of the events."""
    async with Tocsin.running(receivers, options, notify) as system:
        stack, end, found = system.stack, system.stack.clock.now(), {}
        await system.service.stop()
        await fill_ledger(await stack.store(), options.past_events, end)
        for label, (change, differences) in CHANGES.items():
            config, file = yaml.safe_load(stack.config.read_text()), stack.folder / "new.yaml"
            change(config["tenants"]["acme"]["rules"])
            file.write_text(yaml.safe_dump(config, sort_keys=False))
            _, small = _run(stack, file, end - _SPAN / 10, differences)
            counts, runs = zip(*(_run(stack, file, end - _SPAN, differences) for _ in range(options.runs)), strict=True)
            assert set(counts) == {options.past_events}
            found[label] = runs, small.memory["backtest"]
        return found
