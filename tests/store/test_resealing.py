"""Rotations, a step at a time, on databases that nothing else is changing."""

import asyncio
from contextlib import asynccontextmanager
from datetime import timedelta

import asyncpg
import pytest

from tests.api import samples as sample_files
from tests.api.test_access import modules_of
from tocsin.consumers.context import Context
from tocsin.consumers.jobs.tasks import advance_tasks
from tocsin.domain.access import Caller
from tocsin.domain.episodes import OwedEvent
from tocsin.domain.heartbeats import Miss
from tocsin.domain.keys import KeyState
from tocsin.operations.admission import person_token
from tocsin.operations.calls import Call, Services
from tocsin.operations.keys import id_of_key, new_key
from tocsin.operations.rotation import rotate_keys, show_keys
from tocsin.operations.tasks import show_task
from tocsin.schema.tasks import TaskStatus
from tocsin.store import audit, broadcasts, heartbeats, notices, outbox, resealing
from tocsin.store.catalogue import Latest
from tocsin.store.database import Store
from tocsin.store.sealed_columns import BY_NAME
from tocsin.store.vault import Keyring
from tocsin.testing.samples import checked

# Ids, keyed hashes and counts. Any other bytea column needs a line in store/sealed_columns.py.
NOT_SEALED = {
    "alert_keys": "key",
    "approvals": "fingerprint waits_for",
    "arriving_receipts": "delivery_id",
    "attempts": "delivery_id",
    "broadcasts": "fingerprint run",
    "calendar_feeds": "hash",
    "catalogue_items": "key",
    "circuits": "target",
    "deliveries": "id digest owner endpoint destination message_id link follows trace_id",
    "dead_letters": "id",
    "doubted_keys": "key",
    "episode_origins": "origin",
    "episodes": "key",
    "erasures": "person inbox addresses",
    "event_identities": "fingerprint",
    "events": "key",
    "former_preferences": "subject",
    "former_suppressions": "endpoint",
    "gathered": "digest delivery_id",
    "inbox_counted": "key",
    "inbox_items": "id owner group_key delivery_id",
    "inbox_shelves": "owner",
    "inboxes": "owner",
    "incidents": "record",
    "journal": "people change",
    "keys": "key",
    "let_through": "delivery_id",
    "lingering": "id",
    "links": "id deliveries",
    "members": "key",
    "messages": "id",
    "nonces": "nonce",
    "pulse": "beat",
    "repair_rounds": "place found",
    "notices": "key",
    "preferences": "subject",
    "provider_usage": "usage",
    "raisings": "key fingerprint",
    "receipts": "delivery_id",
    "reported_contacts": "id",
    "sign_ins": "hash",
    "suppressions": "endpoint delivery_id",
    "tallies": "id",
    "tasks": "report",
    "threads": "line delivery_id",
    "timers": "ids tally",
    "tokens": "hash",
    "turns": "delivery_id line",
    "unentered_events": "key",
    "verifications": "person",
    "workers": "profile",
    "work": "destination deliveries",
}


class Rotator:
    """A scheduler that does nothing but the steps that it is told to."""

    def __init__(self, stack, store):
        self.store, self._clock = store, stack.clock
        self.call = Call(Services(stack.clock, store=store), Caller("cli:test", None), None)
        config = checked({"public_url": "https://tocsin.example"})[0]
        self._context = Context(config, stack.clock, store, store, store, *[None] * 5, asyncio.Event(), None, store)

    async def until(self, check):
        task = await rotate_keys(self.call)
        for _ in range(1000):
            if check(task := await show_task(self.call, task.id)):
                return task
            if not await advance_tasks(self._context, 1):
                self._clock.move_to(self._clock.now() + timedelta(seconds=1))
        pytest.fail(f"it came to {task}")

    async def finish(self):
        return await self.until(lambda task: task.status is not TaskStatus.RUNNING)

    async def states(self):
        return {key.id: key.state for key in (await show_keys(self.call)).keys}


@asynccontextmanager
async def rotator(stack, *keys):
    async with Store.open(stack.database_url, ",".join(keys), size=4, upgrade=True) as store:
        yield Rotator(stack, store)


async def opened(stack, key):
    """Every value of every sealed column. It raises if one is under another key."""
    keyring, found = Keyring(key), {}
    for name, c in BY_NAME.items():
        rows = await stack.sql(f"SELECT {', '.join((c.column, *c.reads))} FROM {c.table} WHERE {c.column} IS NOT NULL")
        found[name] = {keyring.open(value, c.bound_to(*rest)) for value, *rest in rows}
    return found


async def add_entries(stack, store, count, **detail):
    async with store.transaction() as db:
        for number in range(count):
            await audit.add(db, stack.clock.now(), "acme", "someone", "test", {"number": number, **detail})


async def fill(stack, config):
    """Has Tocsin's own code write to every sealed column. Returns the API's samples."""
    acme, ada = config["tenants"]["acme"], {"channel": "email", "person": "ada"}
    acme["rules"].append(
        {"name": "chain", "match": {"kind": "chain"}, "notify": ada | {"fallback": {"channel": "inbox"}}}
    )
    acme["rules"].append({"name": "group", "match": {"kind": "chain"}, "group_by": "kind", "notify": ada})
    acme["schedules"] = {"duty": {"layers": {"people": "ada"}}}
    service, samples = await stack.start(config | {"public_url": "https://tocsin.example"}), {}
    for module in modules_of(sample_files):
        samples |= await module.samples(stack)
    await stack.publish("chain", key="k")
    for choice in ("--on", "--off"):
        assert (await stack.cli("preferences", "set", "--person", "ada", "--channel", "sms", choice)).status == 0
    for table in ("links", "handoffs WHERE sealed IS NOT NULL", "incident_changes", "heartbeats"):
        await stack.reaches(1, table)
    await service.stop()

    store, now = await stack.store(), stack.clock.now()
    async with store.transaction() as db:  # what a running service would soon take away
        await notices.add(db, [OwedEvent("n-1", "acme", "k", "hook.x", b"{}")], now)
        await outbox.add(db, "acme", "replies.x", "o-1", b"{}")
        await broadcasts.freeze(db, await broadcasts.lock(db, 3), [[["ada"]]])
        name, heartbeat = next(iter((await Latest().get(db)).catalogue.tenants["acme"].heartbeats.items()))
        watch = (await heartbeats.named(db, "acme", [name]))[name]
        watch.miss = Miss(heartbeat, None, now, now)
        await heartbeats.save(db, [watch])
    return samples


async def read_everything(stack, samples, key):
    """By route, the status and the body of each GET."""
    stack.env["TOCSIN_KEYS"], stack._store = key, None
    service, answers = await stack.start(), {}
    person = person_token(Keyring(key), Caller("p", "acme", person="ada"))
    clients = {tenant: await stack.api("admin", "inbox", "content", tenant=tenant) for tenant in ("acme", "system")}
    clients["person"] = await stack.api(token=person)
    for name, sample in samples.items():
        method, path = name.split()
        if method == "GET":
            client = clients["person" if sample.roles == "person" else sample.tenant]
            params = sample.options.get("params", {}) | {"reveal": True}
            async with client.stream(method, sample.url or path, params=params) as response:
                is_endless = response.headers.get("content-type", "").startswith("text/event-stream")
                answers[name] = response.status_code, "" if is_endless else (await response.aread()).decode()
    await service.stop()
    assert service.logged("a job failed") == []
    return answers


async def test_every_column_is_rotated_and_nothing_else_changes_and_a_missing_key_fails_no_listing(stack, config):
    old, new, newest = stack.env["TOCSIN_KEYS"], new_key(), new_key()
    samples = await fill(stack, config)
    binary = await stack.sql(
        "SELECT relname || '.' || attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid "
        "WHERE atttypid IN ('bytea'::regtype, 'bytea[]'::regtype) AND relkind IN ('r', 'p') AND NOT relispartition "
        "AND relnamespace = 'public'::regnamespace"
    )
    plain = [f"{table}.{column}" for table, columns in NOT_SEALED.items() for column in columns.split()]
    assert sorted(name for (name,) in binary) == sorted([*BY_NAME, *plain])

    before = await opened(stack, old)
    assert [name for name, values in before.items() if not values] == []  # `fill` must write to each
    of_triggers = ("timers", "broadcast_news", "fresh_entries", "outcomes")
    counts = [await stack.count(table) for table in of_triggers]
    async with rotator(stack, new, old) as rotating:
        task = await rotating.finish()
        assert (task.status, task.counts["encrypted again"].keys()) == ("done", BY_NAME.keys())
        async with rotating.store.session() as db:
            with pytest.raises(asyncpg.RaiseError, match="append-only"):
                await db.connection.execute("DELETE FROM audit")
    after = await opened(stack, new)
    assert [name for name in BY_NAME if not before[name] <= after[name]] == []
    assert counts == [await stack.count(table) for table in of_triggers]
    answers = await read_everything(stack, samples, new)
    assert {name: got for name, got in answers.items() if got[0] != 200 or '"unreadable"' in got[1]} == {}

    async with rotator(stack, newest, new) as rotating, rotating.store.session() as db:
        for name in ("secrets.sealed", "catalogue_items.sealed"):  # without which nothing starts
            await resealing.reseal(db, BY_NAME[name], None)
    answers, cause = await read_everything(stack, samples, newest), f"the key {id_of_key(new)} is not in TOCSIN_KEYS"
    failed = {name: got for name, got in answers.items() if got[0] != 200}
    assert {name: got for name, got in failed.items() if got[0] != 503 or cause not in got[1]} == {}
    assert {name for name in failed if "{" not in name} == {"GET /v1/inbox/preferences", "GET /v1/timelines"}
    for path in (
        "deliveries",
        "events/{event_id:path}",
        "dead-letters",
        "audit",
        "incidents",
        "approvals",
        "inbox/messages",
    ):
        assert cause in answers[f"GET /v1/{path}"][1]


async def test_it_waits_for_no_lock_and_neither_loses_a_write_nor_misses_one_that_brings_the_old_key_back(stack):
    old, new = new_key(), new_key()
    async with rotator(stack, old) as first:
        await add_entries(stack, first.store, 2 * resealing.ROWS_AT_ONCE + 1)
        await add_entries(stack, first.store, 3, padding="x" * 1_500_000)
    was = dict(map(tuple, await stack.sql("SELECT id, sealed FROM audit")))
    await stack.sql("DROP TRIGGER append_only ON audit")  # so that it can stand for any table
    async with rotator(stack, new, old) as rotating, rotating.store.session() as other:
        await rotating.until(lambda task: task.total is not None)
        await rotating.until(lambda task: task.counts)
        [(at,)] = await stack.sql("SELECT at FROM audit WHERE id = 700")
        written = Keyring(new).seal(b"written meanwhile", BY_NAME["audit.sealed"].bound_to("acme", at, "test"))
        async with other.connection.transaction():
            await other.connection.execute("UPDATE audit SET sealed = $1 WHERE id = 700", written)
            task = await rotating.until(lambda task: task.problem)
            assert task.problem == "it waits for rows of audit.sealed that are locked"
            assert task.counts["encrypted again"] == {"audit.sealed": 2 * resealing.ROWS_AT_ONCE - 1}
        async with other.connection.transaction():
            task = await rotating.until(lambda task: "older than its pass" in (task.problem or ""))
            await other.connection.execute("UPDATE audit SET sealed = $1 WHERE id = 1", was[1])
        assert (await rotating.finish()).status == "done"
    values = (await opened(stack, new))["audit.sealed"]
    assert (b"written meanwhile" in values, len(values)) == (True, len(was) + 1)


async def test_it_says_what_it_cannot_open_and_no_key_is_droppable_before_its_time(stack):
    oldest, old, new = keys = new_key(), new_key(), new_key()
    ids = [id_of_key(key) for key in keys]
    for ring in ((old,), (oldest, old), (old,)):
        async with rotator(stack, *ring) as earlier:
            await add_entries(stack, earlier.store, 2)
    async with rotator(stack, new, old) as rotating:
        assert await rotating.states() == dict(zip(ids, ("missing", "needed", "sealing"), strict=True))
        task = await rotating.finish()
        assert (task.status, task.counts["key missing"]) == ("failed", {"audit.sealed": 2})
        assert f"2 under the key {ids[0]}, which is not in TOCSIN_KEYS" in task.problem
        assert await rotating.states() == dict(zip(ids, ("missing", "links_only", "sealing"), strict=True))

    async with rotator(stack, new, old, oldest) as rotating:
        await rotating.until(lambda task: task.done > 6)
        async with rotator(stack, old, new) as careless:  # behind the pass, and after the key was cleared
            await add_entries(stack, careless.store, 1)
        assert (await rotating.states())[ids[1]] is KeyState.NEEDED
        assert (await rotating.finish()).counts == {"encrypted again": {"audit.sealed": 3}}
        stack.clock.move_to(stack.clock.now() + timedelta(days=6))
        assert (await rotating.states())[ids[1]] is KeyState.LINKS_ONLY
        stack.clock.move_to(stack.clock.now() + timedelta(days=1))
        assert await rotating.states() == dict(zip(ids, ("droppable", "droppable", "sealing"), strict=True))
        await opened(stack, new)

    await stack.sql("INSERT INTO keys SELECT 'k', 'acme', now(), $1", Keyring(old).seal(b"", b"another row"))
    async with rotator(stack, new, old) as rotating:
        task = await rotating.finish()
        assert (task.status, task.counts) == ("failed", {"damaged": {"keys.sealed": 1}})
