"""The inbox, as a person and their application see it."""

import asyncio
import json
import signal
from contextlib import asynccontextmanager
from datetime import timedelta

import asyncpg
import pytest

from bench.inbox import HEAVY, fill_inboxes
from tests.harness.waiting import eventually
from tocsin.operations.inbox import MAX_OF_ONE_INBOX
from tocsin.store.queries import QUERIES
from tocsin.testing.waiting import Log

DISK = {"type": "host", "id": "db-1"}
LISTENERS = "pg_stat_activity WHERE datname = current_database() AND query LIKE 'LISTEN%'"
HELD_UP = """pg_stat_activity
    WHERE datname = current_database() AND wait_event = 'relation' AND query ~ 'INSERT INTO inbox_shelves'
"""  # and not a sweep, which can wait for the same table


@pytest.fixture
def config():
    notify = {"channel": "inbox", "person": "ada", "template": "disk"}
    disk = {"subject": "Disk full", "body": "{{ data.percent }}% used", "link": "/hosts/{{ resource | default('') }}"}
    rules = [
        {"name": "disks", "match": {"kind": "disk.*"}, "notify": notify},
        {"name": "twice", "match": {"kind": "twice"}, "notify": [notify | {"name": name} for name in "ab"]},
    ]
    acme = {"people": {"ada": {}}, "templates": {"disk": disk}, "rules": rules}
    return {"retry": {"ack_wait": "2s"}, "tenants": {"acme": acme, "globex": {}}}


async def sign_in(stack, person="ada", expires_in="1h", **limits):
    minted = await (await stack.api("inbox", **limits)).post(
        "/v1/inbox-tokens", json={"person": person, "expires_in": expires_in}
    )
    return await stack.api(token=minted.raise_for_status().json()["token"])


async def tell(stack, subject="Hello", person="ada", kind="note", **fields):
    await stack.publish(kind, to={"channel": "inbox", "address": person}, subject=subject, **fields)
    await stack.settled()


async def messages(client, **params):
    return (await client.get("/v1/inbox/messages", params=params)).raise_for_status().json()["items"]


async def shown(client, *names, **params):
    return [tuple(message[name] for name in names) for message in await messages(client, **params)]


async def unread(client):
    return (await client.get("/v1/inbox/unread")).json()["unread"]


@asynccontextmanager
async def following(client, after=None):
    """A log of each event's name, id and data. None is the end of the stream."""
    log, headers = Log(), {} if after is None else {"last-event-id": str(after)}

    async def read(response):
        fields = {}
        async for line in response.aiter_lines():
            name, _, value = line.partition(": ")
            fields[name] = value
            if not line and "data" in fields:
                log.append((fields["event"], int(fields["id"]), json.loads(fields.pop("data"))))
        log.append(None)

    async with client.stream("GET", "/v1/inbox/stream", headers=headers) as response:
        reader = asyncio.create_task(read(response.raise_for_status()))
        await log.reaches(1)
        yield log
        reader.cancel()


def subjects(log):
    return [event[2]["subject"] for event in log if event and event[0] == "message"]


async def test_five_thousand_repeats_on_two_workers_leave_one_row_that_counts_them(stack, config):
    service = await stack.start(config, "--workers", "2")
    ada, hosts = await sign_in(stack), ("db-1", "DB-1")
    events = [{"id": n, "resource": DISK | {"id": hosts[n % 2]}, "data": {"percent": n}} for n in range(5000)]
    async with following(ada) as live:
        await stack.publish_all("disk.full", events + events[:200])
        await live.until(lambda: any(data.get("count") == 5000 for *_, data in live))
    await stack.routed()
    assert await shown(ada, "count", "body", "link") == [(5000, "4999% used", "/hosts/host%2FDB-1")]
    assert (await unread(ada), await stack.count("inbox_items")) == (1, 1)
    assert await stack.count("deliveries WHERE status = 'sent'") == 5000
    for worker in "12":
        await eventually(lambda worker=worker: service.metric("tocsin_attempts_total", provider="inbox", worker=worker))


async def test_a_worker_that_dies_before_its_commit_neither_loses_nor_doubles(stack, config):
    doomed = await stack.start(config)
    people = [{"channel": "inbox", "address": f"p{number}"} for number in range(20)]
    blocker = await asyncpg.connect(stack.database_url)
    await blocker.execute("BEGIN; LOCK inbox_shelves")
    await stack.publish_all("note", ({"resource": "r", "to": people[:: 1 if n % 2 else -1]} for n in range(30)))
    await stack.reaches(1, HELD_UP)
    await doomed.kill()
    await blocker.close()
    assert await stack.count("deliveries WHERE status = 'sent'") == 0

    service = await stack.start(None, "--workers", "2")
    assert {delivery.status for delivery in await stack.settled()} == {"sent"}
    assert [row["count"] for row in await stack.sql("SELECT count FROM inbox_items")] == [30] * 20
    assert "deadlock" not in service.log.lower()


async def test_a_frozen_worker_that_wakes_does_not_store_its_message_again(stack, config):
    frozen = await stack.start(config)
    blocker = await asyncpg.connect(stack.database_url)
    await blocker.execute("BEGIN; LOCK inbox_shelves")
    await stack.publish("note", to={"channel": "inbox", "address": "ada"})
    await stack.reaches(1, HELD_UP)
    frozen.signal(signal.SIGSTOP)
    await stack.sql(f"SELECT pg_terminate_backend(pid) FROM {HELD_UP}")
    await blocker.close()

    await stack.start()
    await stack.settled()
    ada = await sign_in(stack)
    await ada.post("/v1/inbox/read")
    frozen.signal(signal.SIGCONT)
    await stack.reaches(2, "attempts WHERE result = 'accepted'")
    assert await shown(ada, "count", "state") == [(1, "read")]


async def test_repeats_collapse_by_kind_and_resource_until_a_gap_follows_reading(stack, config):
    await stack.start(config)
    ada, start = await sign_in(stack), stack.clock.now()

    async def repeat(minutes, subject, **fields):
        stack.clock.move_to(start + timedelta(minutes=minutes))
        await tell(stack, subject, resource=DISK, **fields)
        return await shown(ada, "subject", "count", "state")

    await repeat(0, "first")
    assert await repeat(20, "late", time="2020-01-01T00:00:00Z") == [("first", 2, "unread")]
    [first] = await messages(ada)
    assert (await ada.post(f"/v1/inbox/messages/{first['id']}/read")).json()["read_at"]
    await repeat(30, "third", kind="Note")
    assert (await repeat(44, "fourth"), await unread(ada)) == ([("fourth", 4, "read")], 0)
    assert (await repeat(59.1, "anew"), await unread(ada)) == ([("anew", 1, "unread")], 1)
    assert await shown(ada, "id", "count", view="archived") == [(first["id"], 4)]

    await ada.post(f"/v1/inbox/messages/{(await messages(ada))[0]['id']}/archive")
    assert (await messages(ada), await unread(ada)) == ([], 0)
    assert await repeat(59.2, "again") == [("again", 1, "unread")]
    assert (await ada.post(f"/v1/inbox/messages/{first['id']}/read")).json()["state"] == "archived"

    await tell(stack, "again")
    await tell(stack, "again")
    await stack.publish("twice", resource=DISK, data={"percent": 1})
    assert len([delivery for delivery in await stack.settled() if delivery.kind == "twice"]) == 2
    assert await shown(ada, "subject", "count") == [("Disk full", 1), *[("again", 1)] * 3]
    assert await unread(ada) == 4


async def test_a_token_opens_one_persons_inbox_within_its_minters_limits(stack, config):
    service = await stack.start(config)
    for person in ("Ada", "ada@example.com", "Ada@example.com"):
        await tell(stack, f"private to {person}", person)
        assert await shown(await sign_in(stack, person), "subject") == [(f"private to {person}",)]
    await tell(stack, "globex", tenant="globex")
    for scope, kind in (("north", "lab.result"), ("south", "lab.result"), ("south", "labour"), (None, "lab")):
        await tell(stack, f"{scope} {kind}", kind=kind, scope=scope, resource="private-resource")

    ada, limited = await sign_in(stack), await sign_in(stack, scopes=["south"], kinds=["lab"])
    assert (await shown(limited, "subject"), await unread(limited)) == ([("south lab.result",)], 1)
    async with following(limited, after=0) as live:
        assert subjects(live) == ["south lab.result"]
    north = (await messages(ada))[-1]
    for stranger in (limited, await sign_in(stack, "Ada"), await sign_in(stack, tenant="globex")):
        for path in (f"messages/{north['id']}/archive", f"deliveries/{north['delivery_id']}/opened"):
            assert (await stranger.post(f"/v1/inbox/{path}")).status_code == 404
    assert ((await limited.post("/v1/inbox/read")).json(), await unread(ada)) == ({"unread": 0}, 3)

    host = await stack.api("inbox")
    for field, value in (("expires_in", "61m"), ("expires_in", "never"), ("person", " ada"), ("person", "a\0")):
        refused = await host.post("/v1/inbox-tokens", json={"person": "ada", field: value})
        assert [error["field"] for error in refused.json()["errors"]] == [field]
    minted = (await host.post("/v1/inbox-tokens", json={"person": "ada"})).json()
    audit = (await (await stack.api("admin")).get("/v1/audit")).json()["items"]
    assert {entry["action"] for entry in audit} == {"catalogue.load", "token.create"}
    assert audit[1]["detail"]["inbox"] == minted["inbox"]
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=15))
    assert (await (await stack.api(token=minted["token"])).get("/v1/inbox/unread")).status_code == 401

    tables = [await stack.sql(f"SELECT * FROM {t}") for t in ("inboxes", "inbox_items", "inbox_shelves")]
    visible = str([list(map(dict, table)) for table in tables]) + str(audit) + service.log
    assert [word for word in ("private", "example.com") if word in visible] == []


async def test_opening_is_in_the_history_once_and_changes_no_status(stack, config, far_end):
    phone = await far_end("fcm")
    config["tenants"]["acme"]["people"]["ada"] = {"devices": phone.address}
    await stack.start(config | {"providers": {"fcm": phone.settings}})
    to = [{"channel": channel, "person": "ada"} for channel in ("push", "inbox")]
    await stack.publish("note", id="e", to=to, subject="Hello", link="app://orders/7")
    await stack.settled()
    ada, bob = await sign_in(stack), await sign_in(stack, "bob")
    carried = [phone.got[-1].json["message"]["data"], *await messages(ada)]
    assert [each["link"] for each in carried] == ["app://orders/7"] * 2
    (await ada.post(f"/v1/inbox/messages/{carried[1]['id']}/read")).raise_for_status()
    assert await stack.count("receipts WHERE fate = 'opened'") == 1
    for each in carried:
        path = f"/v1/inbox/deliveries/{each['delivery_id']}/opened"
        assert [(await client.post(path)).status_code for client in (bob, ada, ada)] == [404, 204, 204]
    deliveries = (await stack.story("e")).deliveries
    assert [(d.status, d.reason, [r.fate for r in d.receipts]) for d in deliveries] == [("sent", None, ["opened"])] * 2


async def test_a_stream_hears_other_processes_resumes_and_outlives_its_listener(stack, config):
    await stack.start(config, "--role", "dispatcher,scheduler")
    await stack.start(None, "--role", "api,router")
    ada = await sign_in(stack)
    async with following(ada) as live:
        assert live == [("unread", 0, {"unread": 0})]
        await tell(stack, "one\n\ndata: line")
        *_, (_, last_id, count) = await live.reaches(3)
    assert (subjects(live), count) == (["one\n\ndata: line"], {"unread": 1})

    await stack.publish_all("note", [{"to": {"channel": "inbox", "address": "ada"}, "subject": n} for n in range(250)])
    await stack.settled()
    async with following(ada, after=last_id) as live:
        await live.until(lambda: len(subjects(live)) >= 250)
        assert sorted(map(int, subjects(live))) == list(range(250))
        await stack.reaches(1, LISTENERS)
        await stack.sql(f"SELECT pg_terminate_backend(pid) FROM {LISTENERS}")
        await ada.post("/v1/inbox/read")
        await live.until(lambda: len(subjects(live)) == 501 and live[-1][2] == {"unread": 0})
    for wrong in ("999999", "-1", "x", "9" * 30):
        assert (await ada.get("/v1/inbox/stream", headers={"last-event-id": wrong})).status_code == 422


async def test_streams_are_limited_share_one_connection_and_end_with_their_token_or_a_stop(stack, config):
    service = await stack.start(config)
    ada = await sign_in(stack)

    async def connect():
        return await ada.send(ada.build_request("GET", "/v1/inbox/stream"), stream=True)

    async def has_room():
        return (await connect()).status_code == 200

    streams = [await connect() for _ in range(MAX_OF_ONE_INBOX + 1)]
    assert [stream.status_code for stream in streams] == [200] * MAX_OF_ONE_INBOX + [429]
    await stack.reaches(1, LISTENERS)
    assert await stack.count(LISTENERS) == 1
    await streams[0].aclose()
    await eventually(has_room)

    async with following(await sign_in(stack, "bob", "10m")) as live:
        stack.clock.move_to(stack.clock.now() + timedelta(minutes=10))
        await tell(stack, person="bob")
        assert (await live.reaches(2))[1:] == [None]
    async with following(await sign_in(stack, "bob", "1s")) as live:
        assert (await live.reaches(2, timeout=5))[1:] == [None]
    async with following(await sign_in(stack, "bob")) as live:
        assert await service.stop() == 0
        assert (await live.reaches(2, timeout=5))[1:] == [None]
    assert "Cancel" not in service.log


async def test_only_a_persons_routes_answer_other_origins(stack, config):
    await stack.start(config)
    client, origin = await stack.api(), {"origin": "https://app.example.com"}
    asking = origin | {"access-control-request-method": "GET", "access-control-request-headers": "authorization"}
    for path, allowed in (("/v1/inbox/stream", "*"), ("/v1/inbox-tokens", None), ("/v1/deliveries", None)):
        for response in (await client.options(path, headers=asking), await client.get(path, headers=origin)):
            assert response.headers.get("access-control-allow-origin") == allowed
            assert "access-control-allow-credentials" not in response.headers


async def test_the_command_line_names_the_person_and_is_audited(stack, config):
    await stack.start(config)
    await tell(stack, "Red \x1b[31m", body="x" * 20_000)

    async def inbox(*arguments):
        return await stack.cli("inbox", *arguments, "--tenant", "acme")

    [message] = (await inbox("list", "ada", "--json")).rows
    assert len(message["body"]) == 10_000
    assert "Red \\x1b[31m" in (await inbox("mark", "ada", message["id"], "--archive")).out
    ada = await stack.api(token=(await inbox("token", "ada")).out.strip())
    assert await shown(ada, "id", view="archived") == [(message["id"],)]
    audit = (await (await stack.api("admin")).get("/v1/audit")).json()["items"]
    assert [e["action"] for e in audit][1:-1] == ["token.create", "content.read", "inbox.mark", "content.read"]
    assert 'customElements.define("tocsin-inbox"' in (await stack.cli("inbox", "component")).out
    trial = await (await stack.api("admin")).post("/v1/providers/inbox/test", json={"to": "ada"})
    assert trial.json()["result"] == "permanent"


async def test_a_long_inbox_is_paged_counted_and_marked_without_being_read_through(stack, config):
    await stack.start(config)
    store = await stack.store()
    await fill_inboxes(store, "acme", 20_000)
    heavy, south = await sign_in(stack, HEAVY), await sign_in(stack, HEAVY, scopes=["south"])
    places, page = [], {"next": ""}
    while page["next"] is not None:
        page = (await south.get("/v1/inbox/messages", params={"limit": 100, "cursor": page["next"]})).json()
        places += [message["place"] for message in page["items"]]
    assert places == [n for n in range(10_000, 0, -10) if n % 3 != 2]

    asked = {"owner": store.hasher.of("inbox", "acme", HEAVY), "states": ["unread", "read"], "scopes": ["south"]}
    asked |= {"kinds": None, "before_place": None, "end": 10**9, "limit": 10, "after": 5000}
    fetched = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'inbox_items'"
    async with store.transaction() as db:
        for query in QUERIES.keys() & {"inbox_page", "limited_inbox_page", "inbox_standing", "inbox_changes"}:
            before = await db.connection.fetchval(fetched)
            assert await db.run(query, **asked)
            assert await db.connection.fetchval(fetched) - before <= 200, query

    assert await unread(heavy) == 3333
    assert (await heavy.post("/v1/inbox/read")).json() == {"unread": 0}
    assert await messages(heavy, view="unread") == []
