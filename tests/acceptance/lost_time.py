"""What people do in the tenant `initech` between a backup and its restore, and what must hold afterwards."""

import json
from datetime import timedelta
from functools import partial
from types import SimpleNamespace

import msgspec
import pytest

from tests.harness.waiting import eventually
from tocsin.bus import ranges
from tocsin.bus.connection import connect
from tocsin.bus.streams import JOURNAL, Streams
from tocsin.consumers.jobs.journal import trim_journal
from tocsin.domain.preferences import Keyword
from tocsin.domain.sections import Section
from tocsin.operations import (
    approvals,
    broadcasts,
    catalogue,
    dead_letters,
    failures,
    incidents,
    interventions,
    ledger,
    preferences,
    replays,
    waiting,
)
from tocsin.schema.approvals import Answer, NewApproval
from tocsin.schema.broadcasts import NewBroadcast
from tocsin.schema.catalogue import Precondition
from tocsin.schema.config import StreamSettings
from tocsin.schema.dead_letters import Letters
from tocsin.schema.errors import Conflict
from tocsin.schema.failures import Retries
from tocsin.schema.incidents import Reassignment, Remark
from tocsin.schema.journal import Entry
from tocsin.schema.preferences import Setting, Whose
from tocsin.schema.replays import NewReplay
from tocsin.schema.requests import Search
from tocsin.schema.waiting import Cancellation
from tocsin.store import journal, suppressions
from tocsin.store import preferences as records
from tocsin.store.erasure.tombstones import person_hash
from tocsin.store.sending import Ref
from tocsin.testing.waiting import Log

TENANT, PHONE = "initech", "+447700900123"
OWN = f"deliveries WHERE tenant IN ('{TENANT}', 'hooli')"
SCHEDULED = ("cancelled", "swept", "hastened", "out", "back", "bounced", "mended", "erased")


def body(shape, **fields):
    return msgspec.convert(fields, shape)


def to(name):
    return {"channel": "email", "address": f"{name}@initech.example"}


def is_ours(mail):
    return mail.recipients[0].endswith("@initech.example")


class LostTime:
    def __init__(self, stack, config, mail):
        self.stack, self.config, self.mail, self.replies = stack, config, mail, Log()
        self.later = stack.clock.now() + timedelta(hours=1)
        config["tenants"][TENANT] = {
            "people": {name: {"email": to(name)["address"]} for name in ("first", "second", "third", "out", "back")},
            "policies": {
                "chase": {"steps": [{"notify": "first", "wait": "30m"}, {"notify": "second"}]},
                "nag": {"steps": {"notify": "third"}, "ack_timeout": "1s"},
            },
            "rules": [
                {"name": "pages", "match": {"kind": "down"}, "escalate": "chase"},
                {"name": "nags", "match": {"kind": "slow"}, "escalate": "nag"},
                {"name": "sweep", "match": {"kind": "sweep"}, "notify": to("swept")},
            ],
        }

    async def publish(self, kind, id, **fields):
        await self.stack.publish(kind, id=id, tenant=TENANT, **fields)
        await self.stack.routed()

    async def delivery(self, event_id):
        [found] = await self.stack.deliveries(event_id=event_id)
        return found

    async def incident(self, event_id):
        return (await self.stack.sql("SELECT incident FROM deliveries WHERE event_id = $1", event_id))[0][0]

    async def acknowledge(self, event_id, person):
        call, remark = await self.stack.call(TENANT), body(Remark, **{"as": person})
        await incidents.acknowledge_incident(call, await self.incident(event_id), remark)

    async def choose(self, enabled, **whose):
        choices = [{"enabled": enabled, "channel": "email"}]
        await preferences.set_preferences(await self.stack.call(TENANT), body(Setting, choices=choices, **whose))

    async def quiet(self):
        async def nothing_is_due():
            return not await self.stack.count(f"{OWN} AND status IN ('queued', 'sending', 'retrying')")

        await eventually(nothing_is_due, "the tenant's deliveries")

    async def before_the_backup(self):
        """While only a router runs."""
        stack, call = self.stack, await self.stack.call(TENANT)
        await self.choose(False, person="back")
        await catalogue.put_item(call, Section.PEOPLE, "leaver", {"email": to("leaver")["address"]}, Precondition())
        later = {"to": {"channel": "email", "person": "leaver"}, "send_at": self.later.isoformat()}
        await self.publish("note", "leaver", **later)
        for name in SCHEDULED:
            how = {"kind": "sweep"} if name == "swept" else {"kind": "note", "to": to(name)}
            await self.publish(id=name, send_at=self.later.isoformat(), **how)
        await self.publish("note", "failed", to=to("failed"))
        await stack.sql(
            "UPDATE deliveries SET (status, mishap, reason) = ('failed', 'failed', 'retries_exhausted')"
            " WHERE event_id = 'failed'"
        )
        await self.publish("unruled", "replayed")
        await stack.publish("note", id="redriven", tenant="hooli", to=to("redriven"))
        await self.publish("down", "old", key="old")
        asked = {"id": "go", "form": "Release", "reference": "1", "stage": "live", "approvers": "third"}
        await approvals.ask_for_approval(
            call, body(NewApproval, **asked, reply={"subject": f"tocsin.approvals.{TENANT}.ci"})
        )
        news = {"id": "news", "everyone": True, "channels": "email", "subject": "News", "body": "Some"}
        await broadcasts.create_broadcast(call, body(NewBroadcast, **news, send_at=self.later.isoformat()))
        self.config["tenants"]["hooli"] = {}
        self.config["tenants"][TENANT]["rules"].append(
            {"name": "new", "match": {"kind": "unruled"}, "notify": to("new")}
        )

    async def after_the_backup(self):
        stack, call = self.stack, await self.stack.call(TENANT)

        async def keep(message):
            self.replies.append(json.loads(message.data))

        await stack.client.subscribe(f"tocsin.approvals.{TENANT}.ci", cb=keep)
        await self.publish("note", "bounces", to=[to("bounced"), to("mended")])
        await self.quiet()
        bounced = await stack.sql("SELECT tenant, received_at, id FROM deliveries WHERE event_id = 'bounces'")
        async with call.store.session() as db:
            await suppressions.add(db, [(Ref(*row), "bounced") for row in bounced], call.now)
        await interventions.lift_suppression(call, to("mended")["address"])
        await self.choose(False, person="out")
        await self.choose(False, address=to("back")["address"])
        await self.choose(True, address=to("back")["address"])
        await self.choose(True, person="back")
        async with call.store.transaction() as db:
            await records.hear(db, [TENANT], PHONE, Keyword("texts", True, call.now), call.now)

        await catalogue.delete_item(call, Section.PEOPLE, "leaver", Precondition())

        await self.acknowledge("old", "first")
        await self.publish("slow", "twice", key="twice")
        await self.acknowledge("twice", "third")
        for key in ("resolved", "reopened", "reassigned"):
            await self.publish("down", key, key=key)
        await self.quiet()
        for key in ("resolved", "reopened"):
            await incidents.resolve_incident(call, await self.incident(key), Remark(note="zqxjv"))
        await self.publish("down", "again", key="reopened")
        await self.acknowledge("reassigned", "first")
        await incidents.reassign_incident(
            call, await self.incident("reassigned"), body(Reassignment, to=[{"person": "third"}])
        )
        await approvals.answer_approval(call, "go", body(Answer, **{"as": "third", "comment": "zqxjv"}), approves=True)
        await self.replies.reaches(1)

        await interventions.cancel(call, Search(event_id="cancelled"))
        await interventions.send_now(call, Search(event_id="hastened"))
        await broadcasts.cancel_broadcast(call, "news")
        await stack.finished((await waiting.cancel_waiting(call, Cancellation(rule="sweep"))).id)
        self.failure = (await self.delivery("failed")).id
        assert (await self.send_again())[:2] == (None, {"queued": 1})
        await stack.reaches(1, f"{OWN} AND event_id = 'hastened' AND status = 'sent'")
        await self.quiet()
        await stack.reaches(1, "timelines WHERE what = 'ack_expired'")
        await self.acknowledge("twice", "third")
        await incidents.resolve_incident(call, await self.incident("twice"), Remark())
        await self.erase_somebody(call)
        await self.copied()

    async def erase_somebody(self, call):
        """They come and go after the backup, and their opt-out stays with their address."""
        stack, api = self.stack, await self.stack.api("admin", tenant=TENANT)
        (await api.put("/v1/people/zqxjv", json={"email": to("erased")["address"]})).raise_for_status()
        await self.choose(False, person="zqxjv")
        await self.publish("down", "theirs", key="theirs")
        await self.acknowledge("theirs", "zqxjv")
        await self.copied()
        assert await self.entries_of("zqxjv") == 2
        erased = await api.post("/v1/erasures", json={"person": "zqxjv", "confirm": True})
        await stack.finished(erased.raise_for_status().json()["id"])
        await self.copied()
        assert await self.entries_of("zqxjv") == 0

    async def copied(self, left="sequence IS NULL"):
        async def all_are():
            return not await self.stack.count(f"journal WHERE {left}")

        await eventually(all_are, "the journal to be copied")

    async def streams(self):
        connection = await connect(self.stack.nats.url)
        self.stack._cleanup.push_async_callback(connection.finish)
        return Streams(connection, StreamSettings(), timedelta(minutes=1))

    async def entries_of(self, person):
        """How many in NATS have their keyed hash. None has a name, an address or content."""
        hasher, count = (await self.stack.store()).hasher, 0
        for message in await ranges.read(await self.streams(), JOURNAL, 1, 1000):
            if json.loads(message.body)["type"] == "Entry":
                entry = msgspec.json.decode(message.body, type=Entry)
                opened = entry.change and msgspec.msgpack.encode(journal.change_in(hasher, entry))
                assert not any(word in message.body + opened for word in (b"zqxjv", b".example", b"7700900123"))
                count += person_hash(hasher, TENANT, person) in b"".join([opened, *entry.people])
        return count

    async def send_again(self):
        """Why a retry is refused, and the counts of a replay and of a redrive."""
        stack, call = self.stack, await self.stack.call(TENANT)
        [retried] = await failures.retry(call, Retries(ids=[self.failure]))
        replay = await replays.start_replay(call, NewReplay(from_sequence=1, match={"kind": "unruled"}))
        redrive = await dead_letters.redrive(await stack.call("hooli"), Letters(all=True))
        replayed, redriven = [(await stack.finished(task.id)).counts for task in (replay, redrive)]
        return retried.why_not, replayed["email"], redriven.get("in doubt")

    async def after_the_restore(self, report, mails_before):
        stack, call = self.stack, await self.stack.call(TENANT)
        assert report.counts["done again"] == {"answers": 9, "approvals": 1, "cancellations": 2}
        assert report.counts["lost"] == {"catalogue revisions": 4}  # a file, a removal, a person and their erasure
        assert (await preferences.show_preferences(call, Whose(address=PHONE))).stopped
        kept = await preferences.show_preferences(call, Whose(address=to("erased")["address"]))
        assert [choice.enabled for choice in kept.choices] == [False]
        assert [each.address for each in await stack._listed(ledger.list_suppressions, reveal=True)] == [
            to("bounced")["address"]
        ]

        approval = await approvals.show_approval(call, "go", reveal=False)
        assert approval.status == "approved"
        with pytest.raises(Conflict, match="already approved"):
            await approvals.answer_approval(
                call, "go", body(Answer, **{"as": "third", "comment": "No"}), approves=False
            )
        first, again = await self.replies.reaches(2)
        assert again == first | {"comment": None}

        [letter] = await stack.dead_letters(tenant="hooli")
        assert "may have been sent" in letter.detail
        assert await self.send_again() == ("already_retried", {"unknown": 1}, {"unknown": 1})
        for id in ("failed", "replayed", "redriven", "hastened"):
            assert ("unknown", "restored") in [(d.status, d.reason) for d in await stack.deliveries(event_id=id)]

        statuses = dict(map(tuple, await stack.sql("SELECT id, status FROM incidents")))
        expected = {"old": "acknowledged", "theirs": "acknowledged", "resolved": "resolved", "twice": "resolved"}
        expected |= {"reopened": "open", "reassigned": "open"}
        assert {key: statuses[await self.incident(key)] for key in expected} == expected
        await self.quiet()
        await stack.recorded()
        stack.clock.move_to(self.later + timedelta(minutes=1))

        async def all_are_final():
            steps = await stack.count("timelines WHERE what = 'paged' AND at > now() + interval '30 minutes'")
            return steps >= 2 and not await stack.count(f"{OWN} AND status < 'sent'")

        await eventually(all_are_final, "what was scheduled, and the steps of the two open incidents")
        told = [mail.recipients[0].partition("@")[0] for mail in self.mail.mails[mails_before:] if is_ours(mail)]
        assert sorted(name for name in told if name not in ("first", "third")) == ["back", "mended", "second"]
        assert (await broadcasts.show_broadcast(call, "news")).status == "cancelled"

    async def space_runs_short(self):
        """The records of sends go first, and erasures and revocations never."""
        stack, streams, store = self.stack, await self.streams(), await self.stack.store()
        await self.copied("sequence > (SELECT read_up_to FROM journal_place) OR sequence IS NULL")
        context, kept = SimpleNamespace(streams=streams, store=store, clock=stack.clock), await self.on_shelves()
        assert await trim_journal(context, 100) == 0

        async def full_of(shelf, _stream):
            return (await self.on_shelves())[shelf]

        streams.fill = partial(full_of, "sends")
        await trim_journal(context, 100)
        assert await self.on_shelves() == kept | {"sends": 0}
        streams.fill = partial(full_of, "words")
        await trim_journal(context, 100)
        await self.copied()
        assert await self.on_shelves() == kept | {"words": 0, "sends": 0}
        assert await stack.count("journal WHERE shelf <> 'kept'") == 0

    async def on_shelves(self):
        info = await self.stack.jetstream.stream_info(JOURNAL, subjects_filter=">")
        shelves = [subject.split(".")[2] for subject in info.state.subjects if not subject.endswith(".trimmed")]
        return {shelf: shelves.count(shelf) for shelf in ("kept", "words", "sends")}
