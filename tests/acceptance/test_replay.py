import asyncio
import signal
from collections import Counter
from datetime import UTC, datetime, timedelta

from tests.harness.waiting import eventually
from tocsin.operations.tasks import show_task
from tocsin.testing.receiver import RESET

BROKEN = {"subject": "Order {{ data.ordr }}", "body": "Shipped"}
FIXED = {"subject": "Order {{ data.order }}", "body": "Shipped"}


async def replay(stack, *options, tenant="acme"):
    start = () if {"--since", "--from-sequence"} & set(options) else ("--since", "1h")
    [report] = (await stack.cli("replay", "--tenant", tenant, *start, *options, "--json")).rows
    await stack.settled()
    return report


def counts(report):
    return {group: each for group, each in report["counts"].items() if group != "events"}


async def put(api, path, body):
    (await api.put(f"/v1/{path}", json=body)).raise_for_status()


async def test_a_broken_template_is_fixed_and_its_hour_replayed_with_each_message_arriving_once(
    stack, config, hooks, mail
):
    config["tenants"]["acme"]["ephemeral"] = "order.secret"
    config["tenants"]["globex"] = {}
    await stack.start(config, "--workers", "2")
    api = await stack.api("admin")
    await put(api, "templates/shipped", BROKEN)
    notify = [
        {"channel": "email", "address": "{{ data.to }}", "template": "shipped"},
        {"channel": "webhook", "address": hooks.url()},
    ]
    await put(api, "rules/orders", {"match": {"kind": "order.*"}, "notify": notify})

    def order(n, **more):
        return {"id": f"o{n}", "data": {"order": n, "to": f"c{n}@example.com"}, **more}

    await stack.publish("order.shipped", order("-before"))
    since = datetime.now(UTC)
    await stack.publish_all("order.shipped", map(order, range(30)))
    await stack.publish("order.shipped", order(0, time="2020-01-01T00:00:00Z"))
    await stack.publish("order.shipped", order("-stale", expires_at=(since + timedelta(minutes=10)).isoformat()))
    await stack.publish("order.shipped", order("-withdrawn"))
    await stack.publish_all("order.shipped", [order("-gone"), order("-erased")])
    await stack.publish("order.secret", order("-secret"))
    await stack.publish("order.shipped", b"{not json")
    await stack.publish("order.shipped", order(1), tenant="globex")
    await stack.settled()
    await stack.publish("order.cancelled", cancels="o-withdrawn")
    until = datetime.now(UTC)
    await stack.publish("order.shipped", order("-after"))
    await stack.settled()
    assert (len(mail.mails), len(hooks.hooks)) == (0, 37)
    the_hour = "--since", since.isoformat(), "--until", until.isoformat()

    assert counts(await replay(stack, *the_hour))["email"] == {"missing_variable": 34}
    await put(api, "templates/shipped", FIXED)
    assert (
        await stack.cli("preferences", "set", "--tenant", "acme", "--address", "c-gone@example.com", "--off")
    ).status == 0
    erased = await stack.cli("people", "erase", "--tenant", "acme", "--address", "c-erased@example.com", "--yes")
    assert erased.status == 0
    before = {d.id: d for d in await stack.deliveries(kind="order.shipped")}
    stack.clock.move_to(since + timedelta(minutes=20))
    trial = await replay(stack, *the_hour, "--dry-run")
    assert trial["counts"]["events"].pop("ephemeral", 1) == 1  # unless it has left the stream by now
    assert trial["counts"] == {
        "email": {"queued": 30, "expired": 1, "withdrawn": 1, "opted_out": 1, "erased": 1},
        "webhook": {"already_sent": 34},
        "events": {"read": 35, "repeat": 1, "unreadable": 1},
    }
    assert {d.id: d for d in await stack.deliveries(kind="order.shipped")} == before

    tasks = [(await api.post("/v1/replays", json={"since": the_hour[1], "until": the_hour[3]})).json() for _ in "ab"]
    reports = [await stack.finished(task["id"]) for task in tasks]
    assert sum(report.counts["email"].get("queued", 0) for report in reports) == 30
    after = {d.id: d for d in await stack.settled()}
    assert sorted(m.message["subject"] for m in mail.mails) == sorted(f"Order {n}" for n in range(30))
    assert {id: after[id] for id in before} == before
    assert {(before[d.follows].reason, d.status) for d in after.values() if d.replay} == {("missing_variable", "sent")}
    assert "by the replay" in (await stack.cli("explain", "o7")).out

    assert counts(await replay(stack, *the_hour))["email"]["already_sent"] == 30
    assert (len(mail.mails), len(hooks.hooks)) == (30, 37)
    assert await stack.count("audit WHERE action = 'replay.start'") == 5


async def test_it_leaves_alone_what_is_unknown_waiting_or_cancelled_and_tries_a_failure_once(stack, config, hooks):
    config["providers"]["hooks"]["on_unknown"] = "hold"
    hooks.script = lambda hook: {"doubt": RESET, "refused": 400}.get(hook.event_id, 200)
    await stack.start(config)
    later = (stack.clock.now() + timedelta(days=1)).isoformat()
    await stack.publish_all("hook.x", [{"id": "doubt"}, {"id": "refused"}, {"id": "fine"}])
    await stack.settled()
    await stack.publish_all("hook.x", [{"id": id, "send_at": later} for id in ("later", "dropped")])
    await stack.routed()
    await stack.cli("cancel", "--event", "dropped")

    async def again(*options):
        done = await stack.cli("replay", "--from-sequence", "1", *options, "--json")
        await eventually(lambda: _at_rest(stack))
        return done.rows[0]["counts"]["webhook"]

    left = {"pending": 1, "cancelled_by_operator": 1}
    assert await again() == left | {"unknown": 1, "already_sent": 1, "queued": 1}
    assert await again() == left | {"unknown": 1, "already_sent": 1, "already_replayed": 1}
    assert Counter(hook.event_id for hook in hooks.hooks) == {"doubt": 1, "refused": 2, "fine": 1}

    unasked = await stack.cli("replay", "--since", "1h", "--resend")
    assert (unasked.status, "--yes" in unasked.err) == (2, True)
    refused = await (await stack.api("operator")).post("/v1/replays", json={"from_sequence": 1, "resend": True})
    assert (refused.status_code, "accept_duplicates" in refused.text) == (422, True)
    assert await again("--resend", "--yes") == left | {"queued": 3}
    assert await again("--resend", "--yes", "--from-sequence", "1", "--filter", "severity>=info") == left | {
        "queued": 3
    }
    third, second, first = sorted(await stack.deliveries(event_id="fine"), key=lambda d: d.changed_at, reverse=True)
    assert (third.follows, second.follows, first.follows) == (second.id, first.id, None)
    assert len({hook.id for hook in hooks.hooks if hook.event_id == "fine"}) == 3


async def test_it_follows_a_person_to_a_new_address_and_takes_turns_with_a_retry(stack, config, hooks, mail):
    config["retry"] |= {"max_attempts": 1}
    await stack.start(config)
    api, mail.on_recipient = await stack.api("admin"), lambda _: "450 later"
    await put(api, "people/bo", {"email": "old@example.com"})
    await stack.publish("note", id="moves", to={"channel": "email", "person": "bo"})
    [failure] = await stack.settled()
    mail.on_recipient = lambda _: None
    pause = (await api.post("/v1/pauses", json={})).json()

    async with (await stack.store()).transaction() as db:
        await db.connection.execute("LOCK work IN SHARE MODE")  # the replay has read, and cannot commit
        task = (await api.post("/v1/replays", json={"from_sequence": 1})).json()
        await stack.reaches(
            1, "pg_locks WHERE relation::regclass::text LIKE 'messages_%' AND mode = 'RowExclusiveLock'"
        )
        retry = asyncio.create_task(api.post("/v1/failures/retry", json={"ids": [failure.id]}))
        await stack.reaches(1, "pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()")
    assert (await retry).raise_for_status().json()["items"][0]["why_not"] == "already_retried"
    assert (await stack.finished(task["id"])).counts["email"] == {"queued": 1}

    await put(api, "people/bo", {"email": "new@example.com"})
    await api.delete(f"/v1/pauses/{pause['id']}")
    await stack.settled()
    assert [letter.recipients for letter in mail.mails] == [["new@example.com"]]
    assert "queued" not in (await replay(stack))["counts"]["email"]


async def _at_rest(stack):
    return not await stack.count("deliveries WHERE status IN ('queued', 'sending', 'retrying')")


async def test_a_redirect_goes_only_to_the_test_address_and_stands_for_nothing(stack, config, hooks, mail):
    await stack.start(config)
    await stack.publish_all("new.thing", ({"id": n, "labels": {"env": env}} for n, env in enumerate(["a", "b", "a"])))
    await stack.routed()
    notify = [{"channel": "email", "person": "ada"}, {"channel": "webhook", "address": hooks.url()}]
    await put(await stack.api("admin"), "rules/new", {"match": {"kind": "new.*"}, "notify": notify})

    terms = {"from_sequence": 1, "redirect": {"email": "ada@example.com"}}
    assert (await (await stack.api("operator")).post("/v1/replays", json=terms)).status_code == 403
    assert (await stack.cli("replay", "--since", "1h", "--redirect", "sms=12")).status == 2
    report = await replay(stack, "--redirect", "ada@example.com", "--kind", "new.*", "--filter", "env=a")
    assert counts(report) == {"email": {"queued": 2}, "webhook": {"not_redirected": 2}}
    assert "ada@example.com" not in str(report)
    assert (len(mail.mails), len(hooks.hooks)) == (2, 0)
    assert counts(await replay(stack)) == {"email": {"queued": 3}, "webhook": {"queued": 3}}


async def test_it_pages_only_for_a_problem_that_never_had_an_incident_and_is_not_over(stack, config, hooks):
    acme = config["tenants"]["acme"]
    acme["policies"] = {"night": {"steps": [{"notify": [{"channel": "webhook", "address": hooks.url("/page")}]}]}}
    acme["rules"] += [{"name": "old", "match": {"kind": "old.*"}, "escalate": "night"}]
    await stack.start(config | {"public_url": "https://tocsin.example"})
    for kind in ("db.down", "old.down"):
        await stack.publish_all(
            kind, [{"id": key, "key": f"{kind} {key}"} for key in ("over", "still")] + [{"id": "bare"}]
        )
        await stack.settled()
        await stack.publish(kind, id="end", key=f"{kind} over", status="resolved")
    await stack.settled()
    api = await stack.api("admin")
    for incident in (await api.get("/v1/incidents")).json()["items"]:
        await api.post(f"/v1/incidents/{incident['id']}/resolve", json={})
    await stack.settled()
    hooks.hooks.clear()
    await put(api, "rules/db", {"match": {"kind": "db.*"}, "escalate": "night"})

    expected = {"opened": 2, "already_opened": 2, "already_resolved": 2}
    assert (await replay(stack, "--dry-run"))["counts"]["incidents"] == expected
    assert (await replay(stack))["counts"]["incidents"] == expected
    assert (await replay(stack))["counts"]["incidents"] == {"already_opened": 4, "already_resolved": 2}
    assert sorted((hook.json["kind"], hook.event_id) for hook in hooks.hooks) == [
        ("db.down", "bare"),
        ("db.down", "still"),
    ]
    await stack.publish("db.down", id="end-2", key="db.down still", status="resolved")
    await stack.settled()
    assert hooks.hooks[-1].json["subject"].startswith("[RESOLVED]")
    assert len((await stack.story("still", kind="db.down")).deliveries) == 1


async def test_a_throttle_counts_replayed_events_apart_from_live_ones(stack, config, hooks):
    config["tenants"]["acme"]["storm_breakers"] = {"gale": {"limit": 2, "per": "1h", "match": {"kind": "calm.*"}}}
    await stack.start(config)
    await stack.publish_all("loud.x", ({"id": n} for n in range(150)))
    await stack.publish_all("calm.x", ({"id": n} for n in range(5)))
    await stack.routed()
    api, action = await stack.api("admin"), {"channel": "webhook", "address": hooks.url()}
    await put(
        api, "rules/loud", {"match": {"kind": "loud.*"}, "notify": action | {"throttle": {"limit": 3, "per": "1h"}}}
    )
    await put(api, "rules/calm", {"match": {"kind": "calm.*"}, "notify": action})
    for options in (("--dry-run",), ("--rate", "5000")):
        assert counts(await replay(stack, *options)) == {"webhook": {"queued": 8, "over_throttle": 147}}
    assert counts(await replay(stack)) == {"webhook": {"already_sent": 8, "over_throttle": 147}}
    await stack.publish("loud.x", id="live")
    await stack.settled()
    assert hooks.hooks[-1].event_id == "live"


async def test_a_range_that_the_stream_no_longer_holds_is_reported(stack, config, hooks):
    config["tenants"]["acme"]["ephemeral"] = "hook.secret"
    await stack.start(config)
    await stack.publish_all("hook.x", ({"id": n} for n in range(3)))
    await stack.settled()
    since = datetime.now(UTC).isoformat()
    await stack.publish("hook.secret")
    await stack.publish("hook.x", id="kept")
    await stack.settled()
    await stack.jetstream.purge_stream("TOCSIN_EVENTS", seq=5)

    for start in (("--since", "1h"), ("--from-sequence", "3")):
        refused = await stack.cli("replay", *start)
        assert (refused.status, "no longer holds all of the range: it starts at the sequence 5" in refused.out) == (
            1,
            True,
        )
    report = await replay(stack, "--partial")
    assert (report["counts"]["events"], len(report["notes"])) == ({"read": 1}, 1)
    for start in (("--since", since), ("--from-sequence", "4")):  # only an ephemeral event is gone from these
        assert (await replay(stack, *start))["notes"] == []


async def test_a_sources_history_is_entered_whole_before_any_of_it_is_sent(stack, config, hooks, mail):
    await stack.jetstream.add_stream(name="PROBES", subjects=["probes.>"])
    for n, (host, status) in enumerate([("a", "firing"), ("b", "firing"), ("a", "resolved")]):
        await stack.jetstream.publish("probes.ping", f'{{"n": {n}, "host": "{host}", "status": "{status}"}}'.encode())
        await stack.jetstream.publish("probes.other", b"{}")
    await stack.jetstream.publish("probes.ping", b'{"n": 1, "host": "b", "status": "firing"}')
    fields = {name: f"{{{{ data.{path} }}}}" for name, path in (("id", "n"), ("key", "host"), ("status", "status"))}
    source = {"stream": "PROBES", "subjects": "probes.ping", "tenant": "acme", "kind": "hook.ping", **fields}
    config["sources"] = {"probes": source}
    await stack.start(config)
    for options in (("--dry-run",), ()):
        assert await stack.count("events WHERE tenant = 'acme'") == 0
        report = await replay(stack, *options)
        assert report["counts"] == {
            "events": {"added_to_the_ledger": 3, "read": 3, "repeat": 1},
            "webhook": {"queued": 2, "already_resolved": 1},
        }
        assert (report["done"], report["total"]) == (4, 4)
    assert sorted(hook.event_id for hook in hooks.hooks) == ["1", "2"]
    assert "no source is called 'probe'" in (await stack.cli("replay", "--since", "1h", "--source", "probe")).out

    # These two are refused while their tenant is unknown, so the ledger lacks them too.
    await stack.publish("hook.x", id="taken-back", tenant="globex")
    await stack.publish("hook.y", cancels="taken-back", tenant="globex")
    await stack.routed()
    config["tenants"]["globex"] = config["tenants"]["acme"]
    stack.configure(config)
    stack.services[-1].signal(signal.SIGHUP)
    await eventually(lambda: stack.services[-1].logged("reloaded"))
    for options in (("--dry-run",), ()):
        report = await replay(stack, "--from-sequence", "1", *options, tenant="globex")
        assert counts(report) == {"webhook": {"withdrawn": 1}}

    stack.clock.move_to(stack.clock.now() + timedelta(days=40))
    assert (await stack.cli("retention", "run")).status == 0
    assert await stack.count("events WHERE tenant = 'acme' AND sealed IS NOT NULL") == 0
    assert await stack.count("unentered_events") == 0
    hooks.script = lambda _: 400
    chain = {"channel": "webhook", "address": hooks.url("/new"), "fallback": {"channel": "email", "person": "ada"}}
    await put(await stack.api("admin"), "rules/new", {"match": {"kind": "hook.*"}, "notify": chain})
    await replay(stack, "--source", "probes", "--from-sequence", "3", "--to-sequence", "3")
    await mail.mails.reaches(1)
    await stack.settled()

    stack.clock.move_to(stack.clock.now() + timedelta(days=500))
    assert (await stack.cli("retention", "run")).status == 0
    assert await stack.count("events WHERE tenant = 'acme'") == 0
    forgotten = await replay(stack, "--source", "probes", "--from-sequence", "1")
    assert (forgotten["counts"], len(hooks.hooks)) == ({"events": {"past_retention": 4}}, 3)


async def test_it_resumes_after_a_crash_waits_for_a_slow_receiver_and_can_be_cancelled(stack, config, hooks):
    config["providers"]["hooks"]["concurrency"] = 4
    service = await stack.start(config)
    await stack.publish_all("new.thing", ({"id": n} for n in range(300)))
    await stack.routed()
    api = await stack.api("admin")
    await put(api, "rules/new", {"match": {"kind": "new.*"}, "notify": {"channel": "webhook", "address": hooks.url()}})

    async def stands_still(id):
        first = await show_task(await stack.call(), id)
        await stack.reaches(1, f"tasks WHERE id = '{id}' AND due_at > '{first.changed_at + timedelta(seconds=0.6)}'")
        return (await show_task(await stack.call(), id)).done == first.done and first

    gate = hooks.hold()
    id = (await api.post("/v1/replays", json={"from_sequence": 1, "rate": 400})).json()["id"]
    await hooks.hooks.reaches(4)
    assert (await eventually(lambda: stands_still(id))).done < 300
    await service.kill()
    gate.set()
    await stack.start()
    assert (await stack.finished(id)).counts["webhook"] == {"queued": 300}
    await stack.settled()
    assert len({hook.id for hook in hooks.hooks}) == len({hook.event_id for hook in hooks.hooks}) == 300

    [slow] = (await stack.cli("replay", "--since", "1h", "--resend", "--yes", "--rate", "1", "--detach", "--json")).rows
    await stack.reaches(301, "deliveries")
    [cancelled] = (await stack.cli("tasks", "cancel", slow["id"], "--json")).rows
    assert (cancelled["status"], await stack.count("deliveries") - 300) == ("cancelled", cancelled["done"])
    assert cancelled["done"] < 300
    assert (await stack.cli("tasks", "show", slow["id"], "--wait")).status == 1
    assert [task["status"] for task in (await stack.cli("tasks", "list", "--type", "replay", "--json")).rows] == [
        "cancelled",
        "done",
    ]
