"""Changes to many things at once, and the console's forms, at one size and at ten times that. All in CPU time."""

import asyncio
import json
import resource
import tempfile
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path

import psutil

from tests.harness.console import signed_in
from tests.harness.stack import Stack, start_postgres
from tests.harness.waiting import eventually
from tocsin.operations.keys import new_key
from tocsin.schema.failures import MAX_RETRIES
from tocsin.web.console.studio_text import REST

from .catalogue import sheet
from .desk import config_of, counted, fill, tenant_of
from .trials import cpu_seconds, peak_memory

_PATIENCE = 600
_POSTS = 20
_FAIL = """
    UPDATE deliveries SET status = 'failed', mishap = 'failed', reason = 'retries_exhausted' WHERE status = 'sent'
    RETURNING id"""


def _config(acme, **others):
    providers = {"mail": {"type": "simulated", "channels": "email"}}
    return json.dumps({"providers": providers, "tenants": {"acme": acme | {"region": "GB"}, **others}}, indent=1)


class Meter:
    """The milliseconds that the workers, PostgreSQL, NATS and any command spend on each piece of work."""

    def __init__(self, stack, postgres):
        self._stack, self._postgres, self.times = stack, postgres, {}
        self.peak = 0  # the workers' megabytes

    def _spent(self):
        postgres, commands = psutil.Process(self._postgres.process.pid), resource.getrusage(resource.RUSAGE_CHILDREN)
        groups = {
            "workers": self._stack.services[-1].processes,
            "PostgreSQL": [postgres, *postgres.children()],
            "NATS": [psutil.Process(self._stack.nats.process.pid)],
        }
        self.peak = max(self.peak, peak_memory(groups)["workers"])
        return sum(cpu_seconds(groups).values()) + commands.ru_utime + commands.ru_stime

    @asynccontextmanager
    async def timing(self, label, repeats=1):
        before = self._spent()
        yield
        self.times[label] = (self._spent() - before) * 1000 / repeats


async def _post(client, path, **request):
    response = await client.post(f"/v1/{path}", timeout=_PATIENCE, **request)
    assert response.is_success, response.text
    return response.json()


async def catalogue(stack, meter, size):
    """A file has so many each of people, rules and templates, and a sheet five times the people.

    Each change is timed until a worker has loaded it, and NATS has its entries of the journal.
    """
    await stack.start(_config({}))
    system, api = await stack.api("admin", tenant="system"), await stack.api("admin")

    async def is_copied():
        await asyncio.sleep(0.2)
        return not await stack.count("(SELECT FROM journal WHERE sequence IS NULL LIMIT 1) uncopied")

    async def change(label, count, work):
        async with meter.timing(label):
            edit = await work
            (await api.get("/v1/rules/r0")).raise_for_status()
            await eventually(is_copied, "the journal to be copied", _PATIENCE)
        assert len(edit["changes"]) == count, label
        return edit["revision"]

    async def command(*words):
        [edit] = (await stack.cli(*words, "--json")).rows
        return edit

    first, people = _config(tenant_of(size)), 5 * size
    second = first.replace("example.com", "example.org").replace("is down", "is out").replace("service", "app")
    (stack.folder / "second.yaml").write_text(second)
    (stack.folder / "people.csv").write_text(sheet(size, people).replace("example.com", "example.org"))
    await change("apply, by HTTP", 3 * size + 1, _post(system, "apply", content=first))
    await change("apply, by command", 3 * size, command("apply", "--config", "second.yaml"))
    one = await change("import people, by HTTP", people, _post(api, "people/import", content=sheet(size, people)))
    two = await change("import people, by command", people, command("people", "import", "people.csv"))
    await change("roll back, by HTTP", people, _post(api, f"revisions/{one}/rollback"))
    await change("roll back, by command", people, command("revisions", "rollback", str(two)))


async def tasks(stack, meter, size):
    """Each has so many to change. Erasure and rotation also go through all that the others have left."""
    await stack.start(_config(tenant_of(3)))
    api, later = await stack.api("admin"), (stack.clock.now() + timedelta(days=1)).isoformat()

    async def task(label, done, path, client=api, **body):
        """`done` is the group of its report that must count them all."""
        async with meter.timing(label):
            report = await stack.finished((await _post(client, path, json=body))["id"], _PATIENCE)
        assert report.status == "done", report
        assert sum(report.counts.get(done, {}).values()) >= size, report

    for tenant, kind, fields in (
        ("acme", "service0.later", {"send_at": later}),
        ("acme", "direct", {"to": {"channel": "email", "address": "ada@example.com"}, "template": "t1"}),
        ("acme", "dead", {"severity": "huge"}),
        ("late", "service0.now", {}),
    ):
        await stack.publish_all(kind, ({"id": n, "data": {"host": "db-1"}, **fields} for n in range(size)), tenant)
    await stack.routed()
    await stack.reaches(size, "deliveries WHERE status = 'sent'", _PATIENCE)
    failed = await stack.sql(_FAIL)
    await counted(stack)

    system = await stack.api("admin", tenant="system")
    await _post(system, "apply", content=_config(tenant_of(3)).replace("is down", "is out"))
    await task("render waiting work", "rendered", "waiting/render", rule="r0")
    await task("cancel waiting work", "cancelled", "waiting/cancel", all=True)
    await task("discard dead letters", "discarded", "dead-letters/discard", all=True)
    await task("dismiss failures", "dismissed", "failures/dismiss", status="failed")
    async with meter.timing("retry failures, and send them"):
        for start in range(0, size, MAX_RETRIES):
            await _post(
                api, "failures/retry", json={"ids": [id.hex() for (id,) in failed[start : start + MAX_RETRIES]]}
            )
        await stack.reaches(size, "deliveries WHERE status = 'sent'", _PATIENCE)
    await task("erase an address", "erased", "erasures", address="ada@example.com", confirm=True)

    await stack.services[-1].stop()
    stack.env["TOCSIN_KEYS"] = f"{new_key()},{stack.env['TOCSIN_KEYS']}"
    await stack.start(_config(tenant_of(3), late=tenant_of(3)))
    late, system = await stack.api("admin", tenant="late"), await stack.api("admin", tenant="system")
    await task("rotate the keys", "encrypted again", "keys/rotate", system)
    await task("redrive dead letters", "redriven", "dead-letters/redrive", late, all=True)


async def forms(stack, meter, size):
    """In the tenant of the desk's trial."""
    config = config_of(size)
    for _ in range(_POSTS):  # room for the new ones, under the tenant's limit
        config["tenants"]["acme"]["silences"].popitem()
    await stack.start(json.dumps(config, indent=1))
    await fill(stack, size)
    browser = await signed_in(stack, "admin", "content")
    incidents = [id for (id,) in await stack.sql("SELECT id FROM incidents")]
    waiting = [id.hex() for (id,) in await stack.sql("SELECT id FROM deliveries WHERE status = 'scheduled'")]
    event = '{"kind": "service1.down", "data": {"host": "db-1"}}'
    rule = {"revision": "0", REST: "match: {kind: service1.*}\nnotify: {channel: email, person: p1, template: t1}"}
    posts = {
        "preview a template": lambda n: (
            "/studio/templates/preview",
            {"item": "t1", "subject": f"v{n}", "body": "Hi", "event": event},
        ),
        "preview a rule": lambda n: ("/studio/rules/preview", rule | {"item": "new", "event": event}),
        "simulate a rule": lambda n: ("/studio/rules/simulate", rule | {"item": "new", "event": event}),
        "save a rule": lambda n: ("/studio/rules/save", rule | {"item": f"new{n}"}),
        "save a template": lambda n: ("/studio/templates/save", {"item": f"new{n}", "revision": "0", "body": "Hi"}),
        "save a person": lambda n: ("/studio/people/save", {"item": f"new{n}", "revision": "0", "name": "New"}),
        "plan a rollback": lambda n: ("/studio/revisions/1/plan", {}),
        "add a silence": lambda n: ("/silences", {"match": f"new{n}.*", "for": "1h", "comment": "Works"}),
        "raise an incident": lambda n: ("/incidents/new", {"title": f"Down {n}", "policy": "night", "as": "p1"}),
        "acknowledge an incident": lambda n: (f"/incidents/{incidents[n]}/acknowledge", {"as": "p1"}),
        "find by an address": lambda n: ("/events/find", {"wanted": f"p{n}@example.com"}),
        "cancel a delivery": lambda n: (f"/queue/{waiting[n]}/cancel", {}),
        "pause a rule": lambda n: ("/pauses", {"rule": f"r{n + 2}"}),
    }
    for label, post in posts.items():
        async with meter.timing(label, _POSTS):
            for n in range(_POSTS):
                path, fields = post(n)
                response = await browser.act(path, **fields)
                assert response.is_success, response.text


async def measure(trial, size):
    """A meter for a tenth of the size, and one for all of it."""
    with tempfile.TemporaryDirectory(prefix="tocsin-bench-") as name:
        postgres, meters = start_postgres(Path(name)), []
        try:
            for each in (size // 10, size):
                (folder := Path(name, str(each))).mkdir()
                async with Stack.create(folder, postgres) as stack:
                    meters.append(Meter(stack, postgres))
                    await trial(stack, meters[-1], each)
        finally:
            postgres.stop()
    return meters
