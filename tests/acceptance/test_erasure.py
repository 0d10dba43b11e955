"""Everything of hers has `zqxjv` in it, or is her phone number."""

import asyncio
import json
import re
from datetime import timedelta

from tests.harness.plaintext import every_row, tables_with
from tests.harness.stack import run_command
from tests.harness.waiting import eventually
from tocsin.cli.wiring.postgres_server import _programs
from tocsin.operations.keys import new_key
from tocsin.store import broadcasts, suppressions
from tocsin.store.erasure import holders
from tocsin.store.pages import Sight
from tocsin.store.sending import Ref

HER, MAIL, FORMER, PHONE = "zqxjvada", "zqxjv.ada@example.com", "zqxjv.former@example.com", "+447700900123"
TRACES = ("zqxjv", "7700900123", "7700 900123")
COUNTED = ("events", "deliveries", "attempts", "dead_letters", "incidents", "approvals", "episodes", "suppressions")


async def put(api, path, **fields):
    return (await api.put(f"/v1/{path}", json=fields)).raise_for_status().json()


async def post(api, path, **fields):
    response = await api.post(f"/v1/{path}", json=fields)
    assert response.is_success, response.text
    return response.json()


def to(*people, channel="email"):
    return [{"channel": channel, "address" if "@" in each else "person": each} for each in people]


def subjects(mail, address):
    return sorted(m.message["subject"] for m in mail.mails if m.recipients == [address])


async def fate(stack, event_id):
    found = await stack.deliveries(event_id=event_id, reveal=True, tenant="acme")
    return sorted((d.address, d.status, d.reason) for d in found)


async def a_life(stack):
    """Gets her into as many tables as it can."""
    api = await stack.api("admin", "content")
    await put(api, "people/bo", email="bo@example.com", devices=["shared-tablet"])
    await put(api, f"people/{HER}", name="Zqxjv Lovelace", email=FORMER)
    await stack.publish("note", id="former", to=to(HER), subject="zqxjv at her old address")
    await stack.settled()
    await put(
        api,
        f"people/{HER}",
        name="Zqxjv Lovelace",
        email=MAIL,
        phone="07700 900123",
        devices=["zqxjv-device", "shared-tablet"],
    )
    await put(api, "groups/team", people=[HER, "bo"])
    await put(api, "schedules/rota", layers={"people": [[HER, "bo"]]})
    await put(api, "policies/chase", steps=[{"notify": to(HER), "wait": "1d"}, {"notify": to("bo"), "wait": "1d"}])
    await put(api, "storm-breakers/each", match={"kind": "signup"}, limit=9, per="1h", key="{{ data.who }}")
    for name, rule in {
        "down": {"escalate": "chase", "group_by": "kind"},
        "news": {"notify": {"channel": "email", "group": "team", "digest": {"window": "1h"}}},
        "chain": {"notify": {"channel": "email", "address": MAIL, "fallback": to("bo")}},
        "signup": {"notify": to("bo", channel="inbox") + to("bo")},
    }.items():
        await put(api, f"rules/{name}", match={"kind": name}, **rule)
    await post(api, "on-call/feeds", person=HER)
    for enabled, category in ((True, "offers"), (False, "tips"), (False, "offers")):
        await post(api, "preferences/set", person=HER, choices=[{"enabled": enabled, "category": category}])
    await post(api, "contacts/send-code", person=HER, channel="sms")
    await post(api, "approvals", id="r1", form="Release", reference="1", stage="prod", approvers=[HER])
    await post(api, "approvals/r1/approve", comment="zqxjv says yes", **{"as": HER})
    await post(api, "broadcasts", id="b1", group="team", channels="email", subject="To all", body=f"Write to {MAIL}")
    (await api.post("/api/v2/alerts", json=[{"labels": {"alertname": "Abuse", "user": MAIL}}])).raise_for_status()

    later = (stack.clock.now() + timedelta(minutes=30)).isoformat()
    own = {
        "subject": "zqxjv results",
        "body": "zqxjv is well",
        "data": {"chart": "zqxjv chart", "doctor": "dr@example.com"},
    }
    own_at = await stack.publish("note", id="own", key="her-key", to=to(HER) + to(HER, channel="inbox"), **own)
    await stack.publish("note", id="text", to=[{"channel": "sms", "address": "07700900123"}], body="zqxjv by text")
    await stack.publish("note", id="shared", to=to("Ada <ZQXJV.Ada@Example.com>", "bo"), subject="Both", send_at=later)
    await stack.publish("chain", id="chain", send_at=later)
    await stack.publish("news", id="news")
    await stack.publish("down", id="down", key="db", severity="critical", labels={"owner": MAIL})
    await stack.publish("signup", id="mention", data={"who": MAIL, "call": "at 10 on 07700 900123"})
    await stack.publish("note", b'{"to": [{"person": "zqxjvada"}], "body": "zqxjv unread"')
    await stack.publish("note", tenant="globex", id="other", to=to("cy@example.com"), subject="Elsewhere")
    await stack.routed()
    await stack.reaches(1, "broadcasts WHERE status = 'completed'")
    await stack.reaches(2, "deliveries WHERE event_id = 'own' AND status = 'sent'")
    copies = {"from_sequence": own_at.seq, "to_sequence": own_at.seq, "redirect": {"email": "qa@example.com"}}
    replay = await stack.finished((await post(api, "replays", resend=True, **copies))["id"])
    assert replay.counts["email"] == {"queued": 1}

    async def only_the_held_wait():
        return not await stack.count("deliveries WHERE status IN ('queued', 'sending', 'retrying')")

    await eventually(only_the_held_wait)
    [former] = await stack.deliveries(event_id="former")
    async with (await stack.store()).session() as db:
        bounced = Ref("acme", former.received_at, bytes.fromhex(former.id))
        await suppressions.add(db, [(bounced, "bounced")], stack.clock.now())
        await suppressions.lift(db, "acme", [db.hasher.endpoint(FORMER)], stack.clock.now())
        await suppressions.add(db, [(bounced, "bounced")], stack.clock.now())
        [(run, _)] = await broadcasts.called(db, Sight("acme"), "b1")
        await broadcasts.freeze(db, run, [[(HER,), ("bo",)]])  # as if it were still fanning out
    await stack.reaches(1, "handoffs WHERE sealed IS NOT NULL")
    return api


async def test_a_person_is_exported_and_then_erased_everywhere_and_nobody_else_loses_anything(stack, config, mail):
    config["providers"]["texts"] = {"type": "simulated", "channels": ["sms"]}
    config["tenants"] = {"acme": {"region": "GB", "people": {"di": {"email": "di@example.com"}}}, "globex": {}}
    service = await stack.start(config | {"public_url": "https://tocsin.example"})
    api = await a_life(stack)
    assert await tables_with(stack, *TRACES) >= {
        *("events", "messages", "deliveries", "links", "keys", "tallies", "dead_letters", "suppressions", "audit"),
        *("verifications", "inbox_items", "incidents", "timelines", "incident_changes", "approvals", "broadcasts"),
        *("episodes", "handoffs", "calendar_feeds", "catalogue_items", "broadcast_audiences", "members"),
    }
    sealed = await stack.sql(
        "SELECT table_name, column_name FROM information_schema.columns JOIN pg_class ON relname = table_name"
        " WHERE table_schema = 'public' AND relkind IN ('r', 'p') AND NOT relispartition AND column_name LIKE 'sealed%'"
    )
    swept = {(holder.table, holder.field) for holder in (holders.SOURCES | holders.RECORDS).values()}
    by_hash = {("deliveries", "sealed"), ("preferences", "sealed"), ("former_preferences", "sealed")}
    of_nobody = {("secrets", "sealed"), ("tasks", "sealed"), ("episodes", "sealed_firings")}
    assert set(map(tuple, sealed)) - swept == by_hash | of_nobody

    exported = await stack.cli("people", "export", HER, "--tenant", "acme")
    held = {type: [row["record"] for row in exported.rows if row["type"] == type] for type in ("person", "delivery")}
    assert [version["email"] for version in held["person"]] == [FORMER, MAIL]
    [own] = [d for d in held["delivery"] if (d["event_id"], d["channel"]) == ("own", "email")]
    assert (own["address"], own["body"], own["attempts"][0]["result"]) == (MAIL, "zqxjv is well", "accepted")
    assert own["data"] == {"chart": "zqxjv chart", "doctor": "[withheld]"}
    assert {"former", "text", "shared"} < {d["event_id"] for d in held["delivery"]}
    assert {"named_in", "choice", "suppression", "inbox_message", "mention"} < {row["type"] for row in exported.rows}
    choices, blocks = ([r["record"] for r in exported.rows if r["type"] == type] for type in ("choice", "suppression"))
    made = [(choice["category"], choice["enabled"], "until" in choice) for choice in choices]
    assert made == [("tips", False, False), ("offers", False, False), ("offers", True, True)]
    assert ["until" in block for block in blocks] == [False, True]
    assert "zqxjv says yes" in exported.out
    assert set(re.findall(r"[\w.]+@example\.com", exported.out.lower())) == {MAIL, FORMER}
    by_pages, cursor = [], {}
    while cursor is not None:
        page = (await api.post("/v1/exports", json={"person": HER}, params={"limit": 2} | cursor)).json()
        by_pages, cursor = by_pages + page["items"], page["next"] and {"cursor": page["next"]}
    assert [row["record"] for row in by_pages if row["type"] == "delivery"] == held["delivery"]
    assert [row["record"] for row in by_pages if row["type"] == "choice"] == choices

    # Nothing happens on a dry run, without confirmation, or to somebody whom the file would bring back.
    command = ("people", "erase", HER, "--tenant", "acme")
    [plan] = (await stack.cli(*command, "--dry-run", "--json")).rows
    assert (plan["addresses"], plan["deliveries"], plan["waiting"]) == (4, len(held["delivery"]), 2)
    assert plan["shared_addresses"] == 1
    assert plan["items"] == ["a person's entry", "groups.team", "policies.chase", "rules.chain", "schedules.rota"]
    assert (unconfirmed := await stack.cli(*command)).status == 2
    assert "--yes" in unconfirmed.err
    assert (await api.post("/v1/erasures", json={"person": HER})).status_code == 422
    declared = await api.post("/v1/erasures", json={"person": "di", "confirm": True})
    assert (declared.status_code, "out of the file" in declared.text) == (409, True)
    assert await stack.count("erasures") == 0

    async def of_others():
        rows = await every_row(stack)
        bos = [(d.id, d.subject) for d in await stack.deliveries(address="bo@example.com", reveal=True)]
        return set(bos), {
            row for table in ("events", "messages", "deliveries") for row in rows[table] if b"globex" in row
        }

    counts, (bos, globex) = {table: await stack.count(table) for table in COUNTED}, await of_others()
    sent, hers = await stack.count("deliveries WHERE status = 'sent'"), subjects(mail, MAIL)
    assert "[CRITICAL] down" in set(hers) - set(subjects(mail, "bo@example.com"))
    [task] = (await stack.cli(*command, "--yes", "--json")).rows
    assert (task["status"], task["can_cancel"]) == ("done", False)
    assert task["counts"]["erased"]["deliveries"] == plan["deliveries"]

    # The page that waited for her goes to the next step at once, and that is all that is new.
    await eventually(lambda: "[CRITICAL] down" in subjects(mail, "bo@example.com"))
    assert await tables_with(stack, *TRACES) == set()
    bos_now, globex_now = await of_others()
    assert (bos < bos_now, globex_now) == (True, globex)
    assert [await stack.count(t) - counts[t] for t in COUNTED if t not in ("deliveries", "attempts")] == [0] * 6
    assert await stack.count(f"deliveries WHERE status = 'sent' AND changed_at < '{task['created_at']}'") == sent
    assert await fate(stack, "shared") == [("", "cancelled", "erased"), ("bo@example.com", "scheduled", None)]
    assert (await api.get("/v1/people/bo")).json()["value"]["devices"] == ["shared-tablet"]
    assert await stack.count("audit WHERE action = 'people.erase'") == 1
    assert not any(trace in service.log for trace in TRACES)

    # What others were waiting for goes, a resolve does not go to her, and a rollback does not bring her back.
    await stack.publish("down", key="db", status="resolved")
    await stack.routed()
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=61))
    waited = {"Both", "[INFO] chain", "[INFO] news", "[RESOLVED] down"}
    await eventually(lambda: waited <= set(subjects(mail, "bo@example.com")))
    await stack.settled()
    revisions = (await api.get("/v1/revisions")).json()["items"]
    await api.post(f"/v1/revisions/{revisions[1]['revision']}/rollback")
    await post(api, f"revisions/{revisions[-3]['revision']}/rollback")
    assert {item["name"] for item in (await api.get("/v1/people")).json()["items"]} == {"bo", "di"}
    assert (subjects(mail, MAIL), await tables_with(stack, *TRACES)) == (hers, set())

    # A new event is new information. Her opt-out and her bounce still hold.
    await stack.publish("note", id="new", to=to(MAIL, FORMER), subject="Again")
    await stack.publish("note", id="offer", to=to(MAIL), subject="Buy", category="offers")
    await stack.settled()
    assert await fate(stack, "new") == [(MAIL, "sent", None), (FORMER, "suppressed", "address_suppressed")]
    assert await fate(stack, "offer") == [(MAIL, "suppressed", "opted_out")]


async def test_an_address_alone_a_send_in_flight_and_events_that_are_still_unrouted(stack, config, mail):
    config["tenants"]["globex"] = {}
    config["tenants"]["acme"]["rules"] = {
        "name": "welcome",
        "match": {"kind": "welcome"},
        "notify": [{"channel": "email", "address": "{{ data.email }}"}, *to("ada")],
    }
    service = await stack.start(config)
    api, answered = await stack.api("admin"), asyncio.Event()
    await put(api, "people/cy", email=MAIL, phone="+447700900999")
    await stack.publish_all("note", ({"to": to(MAIL), "subject": f"zqxjv {number}"} for number in range(320)))
    await stack.publish("note", tenant="globex", id="other", to=to(MAIL), subject="Elsewhere")
    await stack.settled()
    assert len((await stack.cli("people", "export", "--address", MAIL.upper(), "--tenant", "acme")).rows) > 320

    async def slowly(_mail):
        await answered.wait()

    await service.stop()
    await stack.start(None, "--role", "router")
    await stack.publish("note", id="flying", to=to(MAIL), subject="zqxjv in flight")
    await stack.routed()
    await stack.services[-1].stop()
    mail.on_data = slowly
    await stack.start(None, "--role", "api,dispatcher", "--role", "scheduler")
    await mail.mails.reaches(322)
    future = (stack.clock.now() + timedelta(days=1)).isoformat()
    await stack.publish("note", id="before", time=future, to=to(MAIL), subject="zqxjv unrouted", data={"a": "zqxjv"})
    await stack.publish("welcome", id="mixed", data={"email": MAIL})
    await stack.publish("note", id="broken", to=to(MAIL), severity="zqxjv")

    api = await stack.api("admin")
    task = await post(api, "erasures", address=f"Someone <{MAIL}>", confirm=True)
    await stack.reaches(320, "deliveries WHERE endpoint = ''")
    assert (await api.post(f"/v1/tasks/{task['id']}/cancel")).status_code == 409
    assert await fate(stack, "flying") == [(MAIL, "sending", "erased")]
    answered.set()
    assert (await stack.finished(task["id"])).counts["erased"]["deliveries"] == 321
    assert (await api.get("/v1/people/cy")).json()["value"] == {"phone": "+447700900999"}

    await stack.start(None, "--role", "router")
    await stack.settled()
    assert await fate(stack, "flying") == [("", "sent", None)]
    assert await fate(stack, "before") == [("", "suppressed", "erased")]
    assert await fate(stack, "mixed") == [("", "suppressed", "erased"), ("ada@example.com", "sent", None)]
    assert "email: [erased]" in mail.mails[-1].text()
    left = [row for rows in (await every_row(stack)).values() for row in rows if b"zqxjv" in row and b"acme" in row]
    assert (left, await stack.count("dead_letters"), len(subjects(mail, MAIL))) == ([], 1, 322)
    assert [d.address for d in await stack.deliveries(tenant="globex", reveal=True)] == [MAIL]


async def test_a_restore_does_not_undo_an_erasure(stack, config, mail):
    async def tool(name, *arguments):
        done = await run_command(_programs(None) / name, *arguments, "-d", stack.database_url, env=stack.env)
        assert done.status == 0, done.err

    service = await stack.start(config)
    api, dump = await stack.api("admin"), stack.folder / "dump"
    await put(api, f"people/{HER}", email=MAIL)
    later = stack.clock.now() + timedelta(hours=1)
    await stack.publish("note", id="sent", to=to(HER, "ada"), subject="Both")
    await stack.publish("note", id="later", to=to(HER), subject="zqxjv later", send_at=later.isoformat())
    await stack.reaches(2, "deliveries WHERE status = 'sent'")
    await stack.routed()
    await tool("pg_dump", "-Fc", "-f", dump)
    task = await post(api, "erasures", person=HER, confirm=True)
    await stack.finished(task["id"])

    # The journal names nobody, is written again if NATS loses it, and takes nobody else's word.
    entry = (await stack.jetstream.get_msg("TOCSIN_JOURNAL", 1)).data
    assert b"zqxjv" not in entry
    await service.stop()
    await stack.jetstream.delete_stream("TOCSIN_JOURNAL")
    await (await stack.start()).stop()
    await stack.jetstream.publish("tocsin.journal.kept.x", json.dumps(json.loads(entry) | {"id": "made up"}).encode())
    await stack.jetstream.publish("tocsin.journal.kept.y", b"no entry")

    await stack.sql("DROP SCHEMA public CASCADE")
    await stack.sql("CREATE SCHEMA public")
    await tool("pg_restore", dump)
    assert await tables_with(stack, "zqxjv") >= {"catalogue_items", "deliveries", "events", "messages"}
    stack.clock.move_to(later + timedelta(minutes=1))
    await stack.start()
    assert (await stack.finished(task["id"])).status == "done"
    assert (await tables_with(stack, "zqxjv"), await stack.count("erasures")) == (set(), 1)
    assert await fate(stack, "later") == [("", "cancelled", "erased")]
    assert await fate(stack, "sent") == [("", "sent", None), ("ada@example.com", "sent", None)]
    assert subjects(mail, MAIL) == ["Both"]

    await stack.sql(
        "WITH a AS (DELETE FROM erasures), b AS (DELETE FROM tasks) UPDATE journal_place SET read_up_to = 0"
    )
    await stack.reaches(1, "erasures")  # with no restart


async def test_it_erases_what_it_can_and_then_waits_for_a_missing_key(stack, config):
    both = f"{new_key()},{stack.env['TOCSIN_KEYS']}"
    await (await stack.start(config)).stop()
    service = await stack.start(None, TOCSIN_KEYS=both)
    await stack.publish("mail.x", id="locked", data={"user": MAIL})
    await stack.reaches(1, "deliveries WHERE status = 'sent'")
    await service.stop()

    service = await stack.start()
    await stack.publish("mail.x", id="open", data={"user": MAIL})
    await stack.reaches(2, "deliveries WHERE status = 'sent'")
    api = await stack.api("admin")
    task = await post(api, "erasures", address=MAIL, confirm=True)
    await stack.reaches(1, "tasks WHERE failures > 0")
    waiting = (await api.get(f"/v1/tasks/{task['id']}")).json()
    assert (waiting["status"], "is not in TOCSIN_KEYS" in waiting["problem"]) == ("running", True)
    assert waiting["counts"]["mentions"] == {"events": 1, "messages": 1}
    await service.stop()
    await stack.start(None, TOCSIN_KEYS=both)
    assert (await stack.finished(task["id"])).counts["mentions"] == {"events": 2, "messages": 2}
