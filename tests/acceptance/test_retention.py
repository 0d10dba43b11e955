"""What goes when, what never goes, and that the aggregates do not notice."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest
from nats.js.errors import NotFoundError

from tests.harness.plaintext import tables_with
from tests.harness.waiting import eventually
from tocsin.domain.retention import Period
from tocsin.operations.stats import show_stats
from tocsin.schema.stats import StatsSearch
from tocsin.store.partitions import month_of

DAY = timedelta(days=1)


def move_by(stack, time):
    stack.clock.move_to(stack.clock.now() + time)


async def none_left(stack, rows):
    async def is_empty():
        return not await stack.count(rows)

    await eventually(is_empty, f"no {rows}")


async def counted(stack, **search):
    await stack.routed()

    async def caught_up():
        if await stack.count(f"changed_slices WHERE end_of(starts_at) > '{stack.clock.now()}'"):
            move_by(stack, timedelta(seconds=5))
        return not await stack.count("changed_slices")

    await eventually(caught_up, "the ledger to be counted")
    return await show_stats(await stack.call(), StatsSearch(**search))


async def ids(stack, rows, column="event_id"):
    return {row[0] for row in await stack.sql(f"SELECT {column} FROM {rows}")}


async def run_retention(stack):
    [task] = (await stack.cli("retention", "run", "--json")).rows
    assert (task["status"], task["done"], task["problem"]) == ("done", task["total"], None)
    return task["counts"].get("deleted", {})


def with_incidents(config):
    acme = config["tenants"]["acme"]
    acme["policies"] = {"desk": {"steps": [{"notify": {"person": "ada", "channel": "email"}, "wait": "1h"}]}}
    acme["rules"].append({"name": "fires", "match": {"kind": "fire.*"}, "escalate": "desk"})
    config["retry"] |= {"ack_wait": "30s", "max_attempts": 1}
    return acme


async def test_fourteen_months_are_trimmed_exactly(stack, config, hooks, mail):
    acme = with_incidents(config)
    acme["rules"].append(
        {"name": "notes", "match": {"kind": "note.*"}, "notify": {"channel": "inbox", "person": "ada"}}
    )
    hooks.script = lambda hook: 400 if "bad" in hook.json["event_id"] else 200
    today = month_of(datetime.now(UTC)) + 14.5 * DAY
    times = {f"m{age}": month_of(today, -age) + 10 * DAY for age in (14, 8, 6, 0)}
    edges = {"ledger": month_of(today, -13) + 14.5 * DAY, "detail": today - 90 * DAY, "content": today - 30 * DAY}
    for period, edge in edges.items():
        times |= {f"past-{period}": edge - timedelta(hours=1), f"within-{period}": edge + timedelta(hours=1)}
    first = min(times.values())

    def since(period):
        return {name for name, time in times.items() if time > edges[period]}

    async def quiet():
        """The open incident pages again at each leap of the clock."""
        await stack.routed()
        due = f"SELECT FROM timers WHERE due_at <= '{stack.clock.now()}'"
        await none_left(stack, f"({due} UNION ALL SELECT FROM deliveries WHERE status IN ('queued', 'sending')) busy")

    stack.clock.move_to(first - DAY)
    service = await stack.start(config | {"retention": dict.fromkeys(map(str, Period), "forever")})
    admin = await stack.api(token=(token := await stack.token("admin", expires_in="never")))
    await stack.token("viewer", expires_in="1d")
    await admin.post("/v1/grants", json={"to": "oidc:guest", "roles": ["viewer"]})
    for person, name in (("cy", "cy"), ("bob", "one"), ("bob", "two"), ("bob", "three")):
        (await admin.put(f"/v1/people/{person}", json={"email": f"{name}@example.com"})).raise_for_status()
    broadcast = {"id": "news", "kind": "news.x", "channels": ["email"], "subject": "s", "body": "b", "everyone": True}
    (await admin.post("/v1/broadcasts", json=broadcast)).raise_for_status()
    await stack.reaches(1, "broadcasts WHERE status = 'completed' AND look_at IS NULL")
    await stack.publish("fire.x", id="closed", key="closed")
    await stack.publish("hook.x", id="bad")
    await stack.publish("hook.x", id="dead", severity="huge")
    await stack.publish("note.x", id="note", resource="r")
    await stack.settled()
    await stack.publish("fire.x", id="closing", key="closed", status="resolved")
    await stack.settled()

    for name, time in sorted(times.items(), key=lambda each: each[1]):
        stack.clock.move_to(time)
        await stack.publish("hook.x", id=name, data={"name": name})
        if name == "m14":  # beside an event that goes
            await stack.publish("fire.x", id="open", key="open", data={"name": "open"})
        elif name == "past-ledger":  # its key goes, though the open incident is older
            await stack.publish("hook.x", id="keyed", key="keyed")
        elif name == "m6":
            await stack.publish("hook.x", id="later", send_at=(today + 100 * DAY).isoformat(), data={"name": "later"})
            await stack.publish("hook.x", id="undead", severity="huge")
        await quiet()
    stack.clock.move_to(today)
    await quiet()
    whole_range = {"since": first - 2 * DAY, "until": today}
    before, incident = await counted(stack, **whole_range), await stack.story("open", reveal=True)
    assert before.total.deliveries == await stack.count("deliveries")
    assert before.total.attempts == await stack.count("attempts")
    timeline = await stack.count("timelines WHERE incident IN (SELECT id FROM incidents WHERE status = 'open')")
    await service.stop()
    stack.configure(config | {"retention": {"stats": "2y"}})
    shown = {row["name"]: row for row in (await stack.cli("retention", "show", "--json")).rows}
    assert (shown["events"]["rows"], shown["events"]["kept_for"]) == (await stack.count("events"), "13mo")
    assert (shown["inbox_items"]["due"], shown["dead_letters"]["due"], shown["dead_letters.sealed"]["due"]) == (1, 1, 2)

    # The ledger is trimmed at once. The other tables' turn is put off, and taken by hand.
    await stack.sql("UPDATE job_turns SET taken_at = $1 WHERE job = 'sweep_tables'", stack.clock.now())
    await stack.start()
    admin = await stack.api(token=token)
    await none_left(stack, "slices WHERE " + " OR ".join(f"{name}_since < '{edge}'" for name, edge in edges.items()))
    deleted = await run_retention(stack)
    spared = {"open", "later"}
    assert await ids(stack, "events") == await ids(stack, "event_identities") == since("ledger") | spared
    assert await ids(stack, "deliveries") == since("ledger") | spared
    assert await ids(stack, "attempts a JOIN deliveries d ON d.id = a.delivery_id") == since("detail") | {"open"}
    assert await stack.count("attempts") == len(since("detail")) + len(incident.deliveries)
    assert await ids(stack, "events WHERE sealed IS NOT NULL") == since("content") | spared
    assert await ids(stack, "messages m JOIN deliveries d ON d.message_id = m.id") == since("content") | spared
    assert await stack.count("messages") == len(since("content") | {"later"}) + len(incident.deliveries)
    once = ("broadcasts", "broadcast_pages", "incidents", "inbox_items", "inbox_counted", "tokens", "grants")
    assert {name: deleted.get(name) for name in once} == dict.fromkeys(once, 1)
    assert deleted["keys"] == 2
    assert await stack.count("keys WHERE incidents IS NOT NULL") == 1
    assert await ids(stack, "inbox_shelves", "unread") == {0}
    assert await ids(stack, "audit", "action") == {"content.read", "catalogue.load", "retention.run"}
    assert (deleted["catalogue_items"], await stack.count("tenant_revisions WHERE tenant = 'acme'")) == (1, 1)
    [revision] = await ids(stack, "tenant_revisions WHERE tenant = 'acme'", "revision")
    assert "two@example.com" in (await admin.get(f"/v1/revisions/{revision}/diff")).text
    assert "past its retention" in (await admin.get(f"/v1/revisions/{revision}/diff?since=1")).text
    unchanged = await admin.post("/v1/erasures/dry-run", json={"person": "cy"})  # whose revision is gone
    assert unchanged.json()["addresses"] == 1
    partitions = await ids(stack, "pg_inherits", "inhrelid::regclass::text")
    assert f"messages_{times['m8']:%Y_%m}" not in partitions
    assert f"messages_{first:%Y_%m}" in partitions

    await stack.sql("INSERT INTO changed_slices SELECT starts_at FROM slices")
    assert await counted(stack, **whole_range) == before
    assert await run_retention(stack) == {}
    with pytest.raises(asyncpg.RaiseError, match="append-only"):
        await stack.sql("DELETE FROM timelines")

    # What is left says what is gone.
    await stack.publish("hook.x", id="m8", data={"name": "m8"})
    await stack.routed()
    old = await stack.story("m8", reveal=True)
    [delivery] = old.deliveries
    assert ([each.outcome for each in old.arrivals], old.content_gone) == (["routed", "duplicate"], True)
    assert (delivery.attempts, delivery.history, delivery.content_gone, delivery.body) == (1, [], True, None)
    assert delivery.address == hooks.url()
    assert "no longer kept" in (await stack.cli("explain", "m8")).out
    assert "no longer kept" in (await stack.cli("dead-letters", "--reveal")).out

    # The incident is whole, and still ends as any other. The scheduled message still goes.
    assert await stack.story("open", reveal=True) == incident
    assert await stack.count("timelines") == timeline
    mails = len(mail.mails)
    await stack.publish("fire.x", id="end", key="open", status="resolved")
    await mail.mails.reaches(mails + 1)
    await none_left(stack, "incidents WHERE status = 'open' OR EXISTS (SELECT FROM turns)")
    stack.clock.move_to(today + 100 * DAY)
    await stack.settled()
    assert hooks.hooks[-1].json["data"] == {"name": "later"}
    after = await counted(stack, **whole_range)
    assert (after.total.statuses["sent"], after.total.attempts) == (
        before.total.statuses["sent"] + 2,
        before.total.attempts + 2,
    )
    await run_retention(stack)
    assert await ids(stack, "events WHERE sealed IS NOT NULL") == {"later"}  # its age runs from when it was sent


async def test_stats_follow_late_changes_and_keep_to_a_tokens_sight(stack, config, hooks):
    acme = with_incidents(config)
    acme["rules"].append(
        {"name": "notes", "match": {"kind": "note.*"}, "notify": {"channel": "inbox", "person": "ada"}}
    )
    hooks.script = lambda hook: {"bad": 400, "flaky": 500}.get(hook.json["event_id"], 200)
    day = month_of(datetime.now(UTC), 1) + 3 * DAY
    stack.clock.move_to(day + timedelta(hours=5))
    await stack.start(config | {"retention": {"stats": "40d"}})
    for id in ("a", "a", "bad", "flaky"):
        await stack.publish("hook.x", id=id, scope="north")
    await stack.publish_all("note.x", ({"id": f"n{n}", "scope": "south"} for n in range(4)))
    await stack.publish("nothing.x")
    await stack.settled()
    for id in ("waits", "forgotten"):
        await stack.publish("hook.x", id=id, send_at=(day + 300 * DAY).isoformat())
    assert (await counted(stack)).total.statuses == {"sent": 5, "failed": 2, "open": 2}

    move_by(stack, 2 * DAY)
    [note] = await stack.deliveries(event_id="n0")
    person = (await (await stack.api("inbox")).post("/v1/inbox-tokens", json={"person": "ada"})).json()["token"]
    (await (await stack.api(token=person)).post(f"/v1/inbox/deliveries/{note.id}/opened")).raise_for_status()
    assert (await counted(stack)).channels["inbox"].open_rate == 0.25
    await stack.cli("cancel", "--event", "waits")
    report = await counted(stack)
    total, hook = report.total, report.providers["hooks"]
    assert [(bucket.at, bucket.summary) for bucket in report.buckets if bucket.summary.events] == [(day, total)]
    assert total.outcomes == {"routed": 9, "duplicate": 1, "no_rule_matched": 1}
    assert total.statuses == {"sent": 5, "failed": 2, "cancelled": 1, "open": 1}
    assert total.reasons["failed"] == Counter(d.reason for d in await stack.deliveries(status="failed"))
    assert (hook.results, hook.acceptance) == ({"transient": 3, "accepted": 1, "permanent": 1}, 0.2)
    [(took,)] = await stack.sql(
        "SELECT extract(epoch FROM finished_at - due_at)::float FROM attempts a JOIN deliveries d ON id = delivery_id "
        "WHERE event_id = 'a'"
    )
    assert 0.7 < hook.latency_p95 / took < 1.42

    async def seen(**limits):
        asked = {"by": "hour", "since": day.isoformat()}
        answer = (await (await stack.api("viewer", **limits)).get("/v1/stats", params=asked)).json()
        assert answer["buckets"][5]["summary"] == answer["total"]
        return answer["total"]["deliveries"]

    assert [await seen(**each) for each in ({}, {"scopes": ["north"]}, {"kinds": ["note"]}, {"kinds": ["no"]})] == [
        *(9, 3, 4, 0)
    ]
    assert await seen(tenant="system") == 0
    assert (await (await stack.api("viewer")).get("/v1/stats?by=hour&since=2001-01-01")).status_code in (400, 422)
    assert "25.0%" in (await stack.cli("stats")).out

    # Hours go first, then days, and a late change brings neither back.
    for days, spans in ((10, {"day"}), (40, set())):
        move_by(stack, days * DAY)
        await run_retention(stack)
        assert await ids(stack, "stats", "span") == spans
    await stack.cli("cancel", "--event", "forgotten")
    assert (await counted(stack, since=day)).since == day + DAY
    assert await stack.count("stats") == 0


async def test_ephemeral_content_goes_as_soon_as_it_is_of_no_use(stack, config, hooks, mail):
    acme = with_incidents(config)
    acme["ephemeral"] = "*.reset"
    by_mail = {"channel": "email", "person": "ada"}
    chain = {"channel": "webhook", "address": hooks.url(), "fallback": by_mail, "fallback_after": "1h"}
    acme["rules"] += [
        {"name": "d", "match": {"kind": "digest.*"}, "notify": by_mail | {"digest": {"window": "1h"}}},
        {"name": "c", "match": {"kind": "chain.*"}, "notify": chain},
    ]
    await stack.start(config)
    places = {
        "sent": await stack.publish("hook.reset", id="sent"),
        "repeat": await stack.publish("hook.reset", id="sent"),
        "conflict": await stack.publish("hook.reset", id="sent", data={"other": 1}),
        "dead": await stack.publish("hook.reset", id="dead", severity="huge"),
        "ordinary": await stack.publish("hook.x", id="ordinary"),
        "chained": await stack.publish("chain.reset", id="chained"),
        "gathered": await stack.publish("digest.reset", id="gathered", data={"code": "zqxjv"}),
        "waits": await stack.publish("hook.reset", id="waits", send_at=(stack.clock.now() + DAY / 24).isoformat()),
    }

    async def is_in_stream(name):
        try:
            return bool(await stack.jetstream.get_msg("TOCSIN_EVENTS", places[name].seq))
        except NotFoundError:
            return False

    async def left(*kept):
        await counted(stack)
        await none_left(
            stack,
            f"events WHERE sealed IS NOT NULL AND kind NOT IN ('hook.x', 'alert.kept') "
            f"AND event_id NOT IN {(*kept, '')}",
        )
        await none_left(stack, "stream_removals")
        assert await ids(stack, "messages m JOIN deliveries d ON message_id = m.id") == {*kept}
        assert {name for name in places if await is_in_stream(name)} == {*kept}

    await stack.reaches(3, "deliveries WHERE status = 'sent'")
    await left("ordinary", "gathered", "chained", "waits")
    assert [letter.content_gone for letter in await stack.dead_letters(2, reveal=True)] == [True, True]
    await stack.publish("fire.reset", id="leads", key="k", resource="zqxjv", data={"code": "zqxjv"})
    await mail.mails.reaches(1)
    await stack.publish("fire.reset", id="ends", key="k", status="resolved")
    await mail.mails.reaches(2)
    api = await stack.api(token=(token := await stack.token("admin")))
    for name, summary in (("reset", "zqxjv"), ("kept", "other")):
        alert = {"summary": summary, "source": "s", "severity": "error", "class": name}
        for action in ("trigger", "resolve"):
            pager = {"routing_key": token, "dedup_key": name, "event_action": action, "payload": alert}
            (await api.post("/v2/enqueue", json=pager)).raise_for_status()
    news = {"kind": "all.reset", "everyone": True, "channels": "email", "subject": "Code", "body": "zqxjv"}
    (await api.post("/v1/broadcasts", json=news)).raise_for_status()
    await stack.reaches(1, "broadcasts WHERE status = 'completed'")
    await stack.recorded()
    move_by(stack, DAY / 12)
    await asyncio.gather(hooks.hooks.reaches(4), mail.mails.reaches(4))
    await stack.settled()
    await none_left(stack, "broadcasts WHERE sealed IS NOT NULL")
    await none_left(stack, "episodes WHERE sealed IS NOT NULL AND kind = 'alert.reset'")
    assert await ids(stack, "episodes WHERE sealed IS NOT NULL", "kind") == {"alert.kept"}
    await left("ordinary")
    assert await tables_with(stack, "zqxjv") == set()
    assert await stack.count("links") == 0
    assert (await stack.story("waits")).deliveries[0].status == "sent"


async def test_a_missing_partition_delays_an_event_and_loses_nothing(stack, config, hooks):
    config["retry"]["ack_wait"] = "30s"
    await stack.start(config)
    month = month_of(stack.clock.now())
    await stack.reaches(1, "pg_inherits")
    await stack.publish("nothing.x")
    await stack.routed()
    assert await stack.count(f"pg_class WHERE relname = 'deliveries_{month_of(month, 2):%Y_%m}'")
    await stack.sql(f"DROP TABLE deliveries_{month:%Y_%m}")
    await stack.publish("hook.x", id="late", send_at=(month_of(month, 5) + DAY).isoformat())
    await stack.routed()

    await stack.sql(f"DROP TABLE attempts_{month:%Y_%m}")
    stack.clock.move_to(month_of(month, 5) + DAY)
    await stack.publish("hook.x", id="beyond")
    assert {(d.event_id, d.status, d.attempts) for d in await stack.settled()} == {
        ("late", "sent", 1),
        ("beyond", "sent", 1),
    }
    assert (len(hooks.hooks), await stack.count("dead_letters")) == (2, 0)


async def test_an_incident_and_an_episode_lose_their_data_with_the_content(stack, config, mail):
    with_incidents(config)
    await stack.start(config)
    api = await stack.api(token=(token := await stack.token("admin", "content", expires_in="never")))
    await stack.publish("fire.x", id="leads", key="k", resource="db-1", data={"chart": "zqxjv"})
    await stack.publish("fire.x", id="ends", key="k", status="resolved")
    pager = {
        "routing_key": token,
        "dedup_key": "d",
        "payload": {"summary": "zqxjv", "source": "s", "severity": "error"},
    }
    for action in ("trigger", "resolve"):
        (await api.post("/v2/enqueue", json=pager | {"event_action": action})).raise_for_status()
    await stack.reaches(4, "events")
    await stack.settled()
    assert await tables_with(stack, "zqxjv") >= {"incidents", "episodes"}
    move_by(stack, 31 * DAY)
    await run_retention(stack)
    assert await tables_with(stack, "zqxjv") <= {"incident_changes"}
    [incident], [episode] = [
        (await api.get(f"/v1/{each}?reveal=true&status=resolved")).json()["items"] for each in ("incidents", "episodes")
    ]
    assert (incident["title"], episode["status"], episode["data"]) == ("fire.x: db-1", "resolved", None)
    (await api.post("/v2/enqueue", json=pager | {"event_action": "trigger"})).raise_for_status()
    assert await stack.count("episodes WHERE status = 'firing'") == 1
