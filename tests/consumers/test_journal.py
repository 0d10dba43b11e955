"""The journal, with no process running. A transaction that is copied to NATS and then undone stands for a restore."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest
from msgspec import convert, msgpack, structs

from tests.harness.by_hand import scheduler_context
from tests.harness.waiting import eventually
from tocsin.bus import journal as stream
from tocsin.bus import ranges
from tocsin.bus.connection import connect
from tocsin.bus.streams import JOURNAL, Streams
from tocsin.consumers.jobs.incidents import escalate_incidents
from tocsin.consumers.jobs.journal import copy_to_journal, trim_journal
from tocsin.consumers.journal import catch_up
from tocsin.consumers.redo.timed import Redo
from tocsin.consumers.sentry import Sentry
from tocsin.consumers.tasks.recovery import recover
from tocsin.consumers.tasks.waiting import expire
from tocsin.domain.access import Caller
from tocsin.domain.catalogue import Person
from tocsin.domain.causes import Command, Verb
from tocsin.domain.events import Actor, Position
from tocsin.domain.items import Item
from tocsin.domain.preferences import NO_CHOICES
from tocsin.domain.restores import Recovery
from tocsin.domain.sections import Section
from tocsin.operations import catalogue, erasures, silences, waiting
from tocsin.operations.calls import Call, Services
from tocsin.operations.edits import editing_tenant, save_item
from tocsin.operations.incident_changes import obey
from tocsin.operations.own_events import route_own
from tocsin.schema.catalogue import Precondition
from tocsin.schema.config import StreamSettings
from tocsin.schema.erasures import NewErasure
from tocsin.schema.journal import Chosen, Entry, Lifted, Redriven, Resend, Resent, Suppressed
from tocsin.schema.silences import NewSilence
from tocsin.schema.tasks import TaskType
from tocsin.schema.waiting import BulkChange, Selection, Sweep
from tocsin.store import feeds, inbox, journal, journal_items, outcomes, tasks
from tocsin.store.catalogue import Latest
from tocsin.store.database import Session, savepoint
from tocsin.store.erasure.tombstones import person_hash
from tocsin.store.gate import Gate
from tocsin.testing.samples import NOW, event

ACME = {
    "people": {name: {"email": f"{name}@example.com"} for name in ("ada", "bob")},
    "policies": {"night": {"steps": [{"notify": "ada", "wait": "30m"}, {"notify": "bob", "wait": "30m"}]}},
    "rules": [
        {"name": "pages", "match": {"kind": "down"}, "escalate": "night"},
        {"name": "notes", "match": {"kind": "note"}, "notify": {"channel": "email", "person": "ada"}},
    ],
}


def minute(number):
    return NOW + timedelta(minutes=number)


@pytest.fixture
async def context(stack):
    stack.clock.move_to(NOW)
    connection = await connect(stack.nats.url)
    await (streams := Streams(connection, StreamSettings(), timedelta(minutes=1))).ensure_streams()
    config = {"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": ACME}}
    async with scheduler_context(stack, config) as context:
        await catch_up(context := replace(context, streams=streams, gate=Gate()))
        yield context
    await connection.finish()


@asynccontextmanager
async def lost(context):
    async with context.store.transaction() as db, savepoint(db, keep=False):
        yield db
        for entry in await journal.to_copy(db, 1000):
            await stream.copy(context.streams, entry)


@asynccontextmanager
async def lost_calls(context):
    """A call whose operations are all lost."""
    async with lost(context) as db:

        @asynccontextmanager
        async def same():
            yield db

        store = SimpleNamespace(session=same, transaction=same, hasher=db.hasher, keyring=db.keyring)
        yield call_on(replace(context, store=store, catalogue=Latest())), db


def call_on(context):
    return Call(
        Services(context.clock, context.config, context.store, context.catalogue, None, context.streams),
        Caller("test", None),
        "acme",
    )


async def put(call, section, **values):
    for name, value in values.items():
        if value is None:
            await catalogue.delete_item(call, section, name, Precondition())
        else:
            await catalogue.put_item(call, section, name, value, Precondition())


async def silence(call, name, **labels):
    terms = {"name": name, "match": {"labels": labels}, "for": "1h", "comment": "zqxjv"}
    await silences.add_control(call, Section.SILENCES, convert(terms, NewSilence))


async def note(context, *changes):
    async with context.store.transaction() as db:
        await journal.note(db, [("acme", change) for change in changes], NOW - timedelta(seconds=1))


async def route(context, db, kind, key, number=1):
    read = structs.replace(event(kind, id=f"{key}{number}", key=key), position=Position(NOW, number))
    batch = await route_own(db, await context.catalogue.get(db), [read], NOW)
    return batch.incidents and batch.incidents[0].id


async def answer(context, db, incident, verb, at, **terms):
    await obey(db, await context.catalogue.get(db), "acme", Command(incident, verb, Actor("api", "ada"), **terms), at)


async def do_the_rest(context):
    await catch_up(context)
    redo = Redo(context, minute(5), NOW)
    for _, name in await redo.owed():
        await redo.do(name, is_last_try=True)
    return +redo.counts


async def test_snoozes_stops_escalations_and_expiries_are_done_again_in_order(stack, context):
    async with context.store.transaction() as db:
        ids = {key: await route(context, db, "down", key) for key in ("snoozed", "stopped", "escalated", "roused")}
        await route(context, db, "note", "stale")
    async with lost(context) as db:
        await route(context, db, "down", "roused", 2)
        await answer(context, db, ids["roused"], Verb.ACKNOWLEDGE, minute(1))
        await answer(context, db, ids["roused"], Verb.ESCALATE, minute(2))
        await answer(context, db, ids["snoozed"], Verb.SNOOZE, minute(3), until=minute(60))
        await answer(context, db, ids["stopped"], Verb.STOP, minute(3))
        await answer(context, db, ids["escalated"], Verb.ESCALATE, minute(3))
        stack.clock.move_to(minute(4))
        report = tasks.new_report(TaskType.EXPIRE_WAITING, "acme", "test", minute(4))
        await expire(context, db, report, Sweep(BulkChange(rule="notes"), minute(4)))

    # By a worker whose clock is behind NATS's, the ack was given before the repeat that it saw.
    await catch_up(context)
    redo = Redo(context, minute(5), NOW)
    (_, ack), (_, escalation), *_ = await redo.owed()
    await redo.do(ack, is_last_try=False)
    async with context.store.transaction() as db:
        await route(context, db, "down", "roused", 2)
    await redo.do(escalation, is_last_try=False)
    await do_the_rest(context)

    async def unsent():
        rows = await stack.sql("SELECT incident, count(*) FROM deliveries WHERE status < 'sent' GROUP BY 1")
        return {key: dict(map(tuple, rows)).get(id, 0) for key, id in ids.items()}

    assert await stack.count("incidents WHERE status = 'open'") == 4
    assert await unsent() == {"snoozed": 0, "stopped": 0, "escalated": 2, "roused": 1}
    assert await stack.count("deliveries WHERE status = 'expired' AND reason = 'expired_by_operator'") == 1
    for at, pages in ((59, 0), (61, 1)):
        stack.clock.move_to(minute(at))
        await escalate_incidents(context, 100)
        assert [(await unsent())[key] for key in ("snoozed", "stopped")] == [pages, 0]


async def test_an_answer_is_not_done_twice_and_a_resend_with_no_event_is_reported(context):
    async with context.store.transaction() as db:
        await answer(context, db, await route(context, db, "down", "db"), Verb.ESCALATE, minute(1))
    async with lost(context) as db:  # in a stream that was made anew, the entry can come before the erasure
        await journal.erase(db, "acme", person_hash(db.hasher, "acme", "ada"))
        resend = Resend(b"i" * 16, "note", "unknown", None, "email", "normal", "sim", *[None] * 4, "replay", NOW)
        await journal.note(db, [("acme", Resent([resend]))], minute(2))
    assert await do_the_rest(context) == {("in doubt", "not in the ledger"): 1}


async def test_a_worker_that_another_overtakes_does_not_copy_the_journal_anew(stack, context, monkeypatch):
    async def overtaken(*arguments):
        monkeypatch.undo()
        extent = await ranges.extent(*arguments)
        await note(context, Lifted(b"b", "email"))
        await copy_to_journal(context, 10)
        await catch_up(context)
        assert await journal_size() == 2
        await stream.trim(context.streams, "words", 1)  # so that reading it all again would not hide the fault
        return extent

    async def journal_size():
        return await stack.count("journal WHERE sequence IS NOT NULL")

    await note(context, Lifted(b"a", "email"))
    await copy_to_journal(context, 10)
    monkeypatch.setattr(ranges, "extent", overtaken)
    await catch_up(context, is_routine=True)
    assert await journal_size() == 2


async def test_a_stopping_worker_copies_all_and_a_trickle_of_sends_does_not_keep_the_journal_full(stack, context):
    await note(context, Redriven(b"letter"), *(Lifted(b"%d" % n, "email") for n in range(210)))
    await Sentry(context, []).last_beat()
    assert (await ranges.extent(context.streams, JOURNAL)).last == 211

    async def full(_stream):
        return 1

    await catch_up(context)
    context.streams.fill = full
    assert await trim_journal(context, 10) == 10
    assert await stack.count("journal WHERE shelf <> 'kept'") == 201


async def test_a_mass_bounce_is_taken_up_in_batches(stack, context, monkeypatch):
    def bounce(number):
        return Suppressed(b"%d" % number, "email", "bounced", "e", b"d" * 16)

    async with lost(context) as db:
        changes = [*map(bounce, range(30)), *(Chosen(b"%d" % n, NO_CHOICES) for n in range(30))]
        await journal.note(db, [("acme", change) for change in (*changes, Lifted(b"old", "email"))], NOW)
    for channel in ("email", "sms"):
        await stack.sql("INSERT INTO suppressions VALUES ('old', 'acme', $1, 'bounced', now(), '', '', '')", channel)
    statements, run = [], Session.run
    monkeypatch.setattr(
        Session, "run", lambda db, name, /, **values: statements.append(name) or run(db, name, **values)
    )
    await catch_up(context)
    assert (await stack.count("suppressions"), await stack.count("preferences")) == (31, 30)
    assert len(statements) < 15


async def test_no_position_or_message_id_is_given_out_twice(stack, context):
    async def told(db, verb, at):
        """The changes, the ids of the outcomes, and where an inbox stands."""
        start = (await feeds.read(db, "acme", None, 100)).position
        await answer(context, db, await route(context, db, "down", "db"), verb, at)
        await feeds.add_fresh(db, at, 100)
        ids = {each.id for each in await outcomes.take(db, 100)}
        [version] = (each.version for each in (await inbox.lock(db, [inbox.Owner(b"ada", "acme")])).values())
        return (await feeds.read(db, "acme", start, 100)).changes, ids, version

    last, version, ids = 0, -1, set()
    for number, verb in enumerate((Verb.ACKNOWLEDGE, Verb.RESOLVE, Verb.STOP)):  # one backup, restored twice
        await stack.sql("ALTER TABLE outcomes ALTER number RESTART")
        async with context.store.transaction() as db, savepoint(db, keep=False):
            if number:
                stack.clock.move_to(now := minute(number))
                report = tasks.new_report(TaskType.RECOVERY, "system", "test", now)
                await recover(context, db, report, Recovery(NOW, now, {}, NOW))
            changes, outcome_ids, new_version = await told(db, verb, minute(number))
            assert (await feeds.read(db, "acme", last, 100)).missed == bool(number)
        new_ids = outcome_ids | {change.id for change in changes}
        assert last < changes[0].position < 2**53
        assert version < new_version
        assert len(new_ids) > len(changes)
        assert ids.isdisjoint(new_ids)
        last, version, ids = changes[-1].position, new_version + 1000, ids | new_ids


async def test_what_was_taken_out_of_the_catalogue_stays_out_and_what_was_held_back_stays_so(stack, context):
    def mail(name):
        return {"email": f"{name}@zqxjv.example"}

    def hook(path):
        return {"channel": "webhook", "address": f"https://zqxjv.example/{path}"}

    def rule(template):
        return {"match": {"kind": "x"}, "notify": {"channel": "email", "person": "ada", "template": template}}

    call, phone, body = call_on(context), {"phone": "+447700900123"}, {"subject": "Hello", "body": "Hello"}
    await put(call, Section.PEOPLE, left=mail("left"), moved=mail("old") | phone, back=mail("back"), undone=mail("a"))
    await put(call, Section.GROUPS, team={"people": ["ada", "bob", "left"]})
    await put(call, Section.DESTINATIONS, moved=hook("old"), same=hook("same"))
    await put(call, Section.TEMPLATES, needed=body, spare=body)
    await put(call, Section.RULES, reworded=rule("needed"), dropped=rule("needed"), back=rule(None))
    await silence(call, "ended", host="db-1")
    resumed = await waiting.pause(call, Selection(provider="sim"))
    stack.clock.move_to(minute(1))
    async with lost_calls(context) as (call, db):
        await put(call, Section.GROUPS, team={"people": ["ada"]})
        await put(call, Section.PEOPLE, left=None, moved=mail("new") | phone, back=None, undone=mail("b"))
        await put(call, Section.PEOPLE, back=mail("back"), undone=mail("A"), new=mail("new"))
        await put(call, Section.DESTINATIONS, moved=hook("new"))
        await put(call, Section.RULES, reworded=rule(None), dropped=None, back=None)
        await put(call, Section.RULES, back=rule(None))
        await put(call, Section.TEMPLATES, needed=None, spare=None)
        await silences.end_control(call, Section.SILENCES, "ended")
        await silence(call, "new", host="zqxjv")
        await waiting.resume(call, resumed.id)
        await waiting.pause(call, Selection(rule="notes"))
        await waiting.pause(call, Selection(revision=(await call.revision()).number))
        said = [journal.change_in(db.hasher, entry) for entry in await journal.to_copy(db, 100)]
        assert not any(word in msgpack.encode(said) for word in (b"zqxjv", b"7700900123", b"left", b"bob"))

    stack.clock.move_to(minute(2))
    await catch_up(context)
    acme = (await call_on(context).catalogue()).tenants["acme"]
    assert {id: (p.email, p.phone) for id, p in acme.people.items() if id not in ACME["people"]} == {
        "moved": (None, phone["phone"]),
        "back": ("back@zqxjv.example", None),
        "undone": ("a@zqxjv.example", None),
    }
    assert (acme.members("team"), list(acme.destinations), list(acme.templates)) == (("ada",), ["same"], ["needed"])
    assert [each.name for each in acme.rules] == ["pages", "notes", "back", "dropped", "reworded"]
    assert {name: s.ends_at < minute(2) for name, s in acme.silences.items()} == {"ended": True, "new": False}
    assert [tuple(row) for row in await stack.sql("SELECT provider, rule FROM pauses")] == [(None, "notes")]
    async with context.store.transaction() as db:
        held = structs.replace(event("note", labels={"host": "zqxjv"}), position=Position(minute(2), 1))
        await route_own(db, await context.catalogue.get(db), [held], minute(2))
    assert await stack.count("deliveries WHERE reason = 'silenced'") == 1


async def test_a_restore_keeps_the_rules_that_page_and_names_the_policies_that_it_leaves_short(stack, context):
    def pager(key):
        return {"channel": "pager", "address": key * 32}

    call, rule = call_on(context), {"match": {"kind": "fire"}, "escalate": "fire"}
    await put(call, Section.PEOPLE, zqxjv={"phone": "+447700900123"}, left={"phone": "+447700900124"})
    await put(call, Section.DESTINATIONS, desk=pager("a"))
    steps = [{"notify": ["zqxjv", "left"], "wait": "5m"}, {"notify": {"destination": "desk"}, "wait": "5m"}]
    await put(call, Section.POLICIES, fire={"steps": steps})
    await put(call, Section.RULES, old=rule)
    stack.clock.move_to(minute(1))
    async with lost_calls(context) as (call, _):
        await put(call, Section.POLICIES, fire={"steps": [{"notify": "zqxjv", "wait": "5m"}]})
        await put(call, Section.PEOPLE, zqxjv={"phone": "+447700900125"}, left=None)
        await put(call, Section.DESTINATIONS, desk=pager("b"))
        await put(call, Section.RULES, renamed=rule, old=None)

    report = tasks.new_report(TaskType.RECOVERY, "system", "test", minute(1))
    async with context.store.transaction() as db:
        await recover(context, db, report, Recovery(NOW, minute(1), {}, NOW))
        assert await route(context, db, "fire", "db")
    assert report.counts == {"unreachable": {"policies": 1}}
    assert report.notes == ["tenant acme: the policy fire has somebody whom it cannot page, or a step with nobody"]


async def test_an_edit_that_meets_the_journals_entry_for_its_item_does_not_deadlock(stack, context):
    await put(call_on(context), Section.PEOPLE, cy={"email": "a@example.com"})
    async with lost_calls(context) as (call, _):
        await put(call, Section.PEOPLE, cy=None)
    stack.clock.move_to(minute(1))
    async with editing_tenant(call := call_on(context)) as (db, _, stock):
        catching_up = asyncio.create_task(catch_up(context))
        waits = "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"
        await eventually(lambda: stack.count(waits), "its wait for the catalogue")
        await save_item(call, db, stock, Item("acme", Section.PEOPLE, "cy", Person(email="b@example.com")), "put")
    await catching_up
    assert (await call.catalogue()).tenants["acme"].people["cy"].email == "b@example.com"


@pytest.mark.parametrize("is_done_again", [False, True])
async def test_an_erasure_reaches_what_the_journal_has_of_the_catalogue(context, is_done_again):
    call, address, hasher = call_on(context), "cy@example.com", context.store.hasher
    await put(call, Section.PEOPLE, cy={"email": address})
    await put(call, Section.PEOPLE, cy=None)
    await silence(call, "theirs", customer=address)

    async def mentions():
        await copy_to_journal(context, 10)
        copies = (await stream.read(context.streams, 0, 100)).values()
        said = [journal.change_in(hasher, each) for each in copies if isinstance(each, Entry) and each.change]
        async with context.store.session() as db:
            known = [journal_items.as_it_became(db, "acme", change, None) for change in said if hasattr(change, "key")]
        return person_hash(hasher, "acme", "cy") in msgpack.encode(said), address in repr(known)

    assert await mentions() == (True, True)
    if is_done_again:  # and what it noted never reached NATS
        async with lost_calls(context) as (call, db):
            await erasures.erase(call, NewErasure(person="cy", confirm=True))
            await db.connection.execute("DELETE FROM journal")
        await catch_up(context)
    else:
        await erasures.erase(call, NewErasure(person="cy", confirm=True))
    assert await mentions() == (False, False)
