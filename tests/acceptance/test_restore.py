"""Backups are made and restored with the commands that the manual gives."""

import os
import re
import secrets
from collections import Counter
from datetime import timedelta
from signal import SIGKILL

import asyncpg
import msgspec

from tests.acceptance.lost_time import LostTime, is_ours
from tests.acceptance.test_sources import SOURCE, order
from tests.faults.test_workers import SABOTAGED
from tests.harness.stack import ROOT, run_command
from tocsin.cli.wiring.postgres_server import _programs
from tocsin.operations import calendar_feeds, replays, tokens
from tocsin.schema.journal import Credential, Entry, Revoked, Shelf
from tocsin.schema.on_call import FeedReport
from tocsin.schema.replays import NewReplay
from tocsin.schema.requests import NewGrant, NewToken
from tocsin.store import journal, on_call

BACK_UP, RESTORE, DECLARE = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "backup.md").read_text(), re.S)
RECOVERIES = "tasks WHERE type = 'recovery'"


async def shell(stack, commands, **env):
    env = stack.env | env | {"PATH": f"{_programs(None)}{os.pathsep}{os.defpath}"}
    done = await run_command("sh", "-ec", commands, env=env, cwd=stack.folder)
    assert done.status == 0, done.err


async def restore(stack, postgres):
    """Into a new database, which the stack uses from then on."""
    name = f"restored_{secrets.token_hex(4)}"
    url = postgres.url.replace("/postgres?", f"/{name}?")
    await shell(stack, RESTORE.replace("tocsin_restored", name), ADMIN_URL=postgres.url, RESTORED_URL=url)
    stack.database_url = stack.env["TOCSIN_DATABASE_URL"] = url
    stack._store = None
    return name


async def recovery(stack):
    await stack.reaches(1, RECOVERIES)
    [(id,)] = await stack.sql(f"SELECT id FROM {RECOVERIES}")
    return await stack.finished(id)


async def fates(stack):
    return {d.event_id: (d.status, d.reason) for d in await stack.settled()}


async def replay_first_order(stack):
    """It is from before its source, so only a replay enters it in the ledger."""
    wanted = NewReplay(source="orders", from_sequence=1, to_sequence=1)
    return (await stack.finished((await replays.start_replay(await stack.call("acme"), wanted)).id)).counts["webhook"]


async def test_a_restored_database_is_noticed_and_its_gap_routed_again(stack, postgres, config, hooks, mail):
    by_mail, by_hook = {"channel": "email", "person": "ada"}, {"channel": "webhook", "address": hooks.url("/system")}
    config["tenants"]["acme"]["rules"].append(
        {"name": "likes", "match": {"kind": "like"}, "notify": by_mail | {"digest": {"window": "1m"}}}
    )
    config["tenants"]["system"] = {"rules": {"name": "troubles", "match": {"kind": "tocsin.>"}, "notify": by_hook}}
    await stack.jetstream.add_stream(name="ORDERS", subjects=["orders.>"])
    await order(stack, number="before the source")
    router = await stack.start(config | {"sources": {"orders": SOURCE}}, "--role", "api,router,scheduler")
    client = await stack.api("broadcast")
    dispatcher = await stack.start(None, "--role", "dispatcher")
    await stack.publish("mail.x", id="before")
    await stack.settled()
    await dispatcher.stop()
    await stack.publish("mail.x", id="open mail")
    await stack.publish("hook.x", id="open hook")
    await stack.publish("like", id="like")
    await stack.publish("mail.x", id="scheduled", send_at=(later := stack.clock.now() + timedelta(hours=1)).isoformat())
    await stack.routed()
    wanted = {"id": "news", "everyone": True, "channels": "email", "subject": "News", "body": "Some"}
    soon = {"send_at": (stack.clock.now() + timedelta(minutes=1)).isoformat()}
    (await client.post("/v1/broadcasts", json=wanted | soon)).raise_for_status()
    await router.stop()
    await shell(stack, BACK_UP)

    service = await stack.start()
    trimmed = await stack.publish("hook.x", id="trimmed")
    await stack.publish("mail.x", id="gap mail")
    await stack.publish("mail.x", id="gap page", severity="critical")
    await stack.publish("mail.x", b"{")
    await order(stack, number="gap order")
    assert await replay_first_order(stack) == {"queued": 1}
    await hooks.hooks.reaches(4)
    await mail.mails.reaches(4)
    await stack.reaches(4, "deliveries WHERE channel = 'email' AND status = 'sent'")
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=2))
    await stack.reaches(6, "deliveries WHERE channel = 'email' AND status = 'sent'")  # the digest and the broadcast
    await service.stop()
    router = await stack.start(None, "--role", "router")
    await stack.publish("hook.x", id="gap work")  # its work message will name rows that are gone
    await stack.routed()
    await router.stop()
    await stack.publish("mail.x", id="while down")
    await stack.jetstream.purge_stream("TOCSIN_EVENTS", seq=trimmed.seq + 1)
    first_ids = {hook.event_id: hook.id for hook in hooks.hooks}
    hooks.hooks.clear()
    mail.mails.clear()

    await restore(stack, postgres)
    await stack.start(None, "--workers", "2")
    report = await recovery(stack)
    assert await replay_first_order(stack) == {"unknown": 1}
    assert report.counts == {
        "stopped": {"broadcasts": 1},
        "gap": {"routed again": 5},
        "lost": {"messages": 1},
        "in doubt": {"unknown": 3, "sent again": 4, "not in the ledger": 1},
    }
    assert report.notes == [f"TOCSIN_EVENTS no longer holds its messages {trimmed.seq} to {trimmed.seq}"]
    await stack.reaches(7, "deliveries WHERE status = 'sent'")
    assert (
        await stack.count("attempts a WHERE (received_at, delivery_id) NOT IN (SELECT received_at, id FROM deliveries)")
        == 0
    )
    stack.clock.move_to(later)
    ended = await fates(stack)
    assert [ended[id] for id in ("open mail", "gap mail")] == [("unknown", "restored")] * 2
    mailed = {d.id: d.event_id for d in await stack.deliveries()}
    assert sorted(mailed[each.id] for each in mail.mails) == ["gap page", "scheduled", "while down"]
    assert Counter(hook.event_id for hook in hooks.hooks) == Counter(["open hook", "gap order", "gap work", report.id])
    assert all(first_ids.get(hook.event_id, hook.id) == hook.id for hook in hooks.hooks)
    assert [hook.json["kind"] for hook in hooks.hooks if hook.path == "/system"] == ["tocsin.database.restored"]
    assert [letter.consumer for letter in await stack.dead_letters()] == ["router"]


async def test_a_restore_stops_a_redrive_and_keeps_pauses_and_what_the_journal_has(
    stack, postgres, config, hooks, mail
):
    lost_time = LostTime(stack, config, mail)
    router = await stack.start(config, "--role", "router")
    await lost_time.before_the_backup()
    await stack.publish("note", id="dead", tenant="globex", to={"channel": "email", "address": "gus@example.com"})
    await stack.publish("hook.x", id="paused")
    to_cy = {"to": {"channel": "email", "address": "cy@example.com"}, "severity": "critical"}
    await stack.publish("note", to_cy, id="before")
    await stack.routed()
    await router.stop()
    assert (await stack.cli("waiting", "pause", "--tenant", "acme", "--provider", "hooks")).status == 0
    config["tenants"]["globex"] = {}
    assert (await stack.cli("dead-letters", "redrive", "--tenant", "globex", "--all", "--detach")).status == 0
    call = await stack.call("acme")
    revoked, kept = [await tokens.create_token(call, NewToken(roles=["viewer"])) for _ in range(2)]
    for who in ("revoked", "narrowed", "kept"):
        await tokens.grant_access(call, NewGrant(to=f"oidc:{who}", roles=["viewer", "content"]))
    async with call.store.transaction() as db:
        await on_call.add_feed(db, FeedReport("feed", "acme", call.now, "cli", None, "ada"), "secret")
    await shell(stack, BACK_UP)

    await tokens.revoke_token(call, revoked.id)
    await tokens.revoke_grant(call, "oidc:revoked")
    await tokens.grant_access(call, NewGrant(to="oidc:narrowed", roles=["viewer"]))
    await calendar_feeds.revoke_feed(call, "feed")
    change = call.store.hasher.journal_cipher.encrypt(
        msgspec.msgpack.encode(Revoked(Credential.TOKEN, kept.id)), [b"x"]
    )
    forged = Entry("x", Shelf.KEPT, "acme", call.now, [], change)
    service = await stack.start(config)
    await lost_time.after_the_backup()
    await stack.jetstream.publish("tocsin.journal.kept.x", msgspec.json.encode(forged))
    await stack.publish("note", to_cy, id="gap")
    await stack.reaches(3, "deliveries WHERE tenant IN ('acme', 'globex') AND status = 'sent'")
    assert (await stack.cli("people", "erase", "--tenant", "acme", "--address", "cy@example.com", "--yes")).status == 0
    await service.stop()

    await restore(stack, postgres)
    await stack.sql("INSERT INTO sign_ins VALUES ('', 'acme', false, NULL, 'infinity', '')")
    mails_before = len(mail.mails)
    await stack.start()
    report = await recovery(stack)
    assert report.counts["stopped"] == {"redrives": 1}
    await stack.reaches(2, "tasks WHERE type = 'erasure' AND finished_at IS NOT NULL")
    await stack.reaches(1, "work WHERE pause IS NOT NULL")
    ended = {d.event_id: d.reason for d in await stack.deliveries(tenant="acme") if d.channel == "email"}
    others = [each for each in mail.mails if not is_ours(each)]
    assert (ended, len(others), len(hooks.hooks)) == ({"before": "erased", "gap": "erased"}, 3, 0)
    answers = [await (await stack.api(token=each.token)).get("/v1/events") for each in (revoked, kept)]
    assert [answer.status_code for answer in answers] == [401, 200]
    assert [caller for (caller,) in await stack.sql("SELECT caller FROM grants")] == ["oidc:kept"]
    assert (await stack.count("calendar_feeds"), await stack.count("sign_ins")) == (0, 0)
    await lost_time.after_the_restore(report, mails_before)
    await lost_time.space_runs_short()


async def test_running_workers_notice_a_loss_of_less_than_a_beat(stack, postgres, config, mail):
    service = await stack.start(config)
    await shell(stack, BACK_UP)
    await stack.publish("mail.x", id="gap")
    await stack.settled()

    live, url = re.search(r"/(\w+)\?", stack.database_url)[1], stack.database_url
    restored, admin = await restore(stack, postgres), await asyncpg.connect(postgres.url)
    await stack.sql("UPDATE pulse SET count = count + 1000")  # so only the router's consumer can tell
    await admin.execute(f"DROP DATABASE {live} WITH (FORCE)")
    await admin.execute(f"ALTER DATABASE {restored} RENAME TO {live}")
    await admin.close()
    stack.database_url = url
    assert (await recovery(stack)).counts["in doubt"] == {"unknown": 1}
    await service.ready()
    await stack.publish("mail.x", id="after")
    assert await fates(stack) == {"gap": ("unknown", "restored"), "after": ("sent", None)}
    assert len(mail.mails) == 2


async def test_only_a_database_that_has_lost_something_is_recovered(stack, postgres, config, mail):
    service = await stack.start(config, "--role", "router")
    await stack.publish("mail.x", id="waiting")
    await stack.publish("mail.x", b"{")
    await stack.routed()
    await service.kill()
    await shell(stack, BACK_UP)
    await restore(stack, postgres)
    service = await stack.start()
    assert (await fates(stack), await stack.count(RECOVERIES)) == ({"waiting": ("sent", None)}, 0)
    await service.stop()

    await restore(stack, postgres)  # it lacks a send, and no event
    service = await stack.start()
    assert (await recovery(stack)).counts["in doubt"] == {"unknown": 1}
    await service.stop()

    await restore(stack, postgres)
    for stream in await stack.jetstream.streams_info():
        await stack.jetstream.delete_stream(stream.config.name)
    await shell(stack, DECLARE, RESTORED_URL=stack.database_url)
    await stack.start()
    assert (await recovery(stack)).counts == {"lost": {"streams": 1}, "in doubt": {"unknown": 1}}
    assert (await fates(stack), len(mail.mails)) == ({"waiting": ("unknown", "restored")}, 1)


async def test_a_long_gap_is_routed_whole_through_a_crash(stack, postgres, config, hooks):
    await (await stack.start(config)).stop()
    await shell(stack, BACK_UP)
    service = await stack.start(None, "--role", "router")
    await stack.publish_all("hook.x", ({"id": n} for n in range(1100)))
    await stack.routed()
    async with (await stack.store()).transaction() as db:  # as if the journal had run short of space
        await journal.trim(db, Shelf.SENDS, 0, stack.clock.now())
    await stack.reaches(1, "journal WHERE sequence IS NOT NULL")
    await service.stop()

    await restore(stack, postgres)
    assert await stack.launch(command=SABOTAGED, KILL_AT="after consumers.router:Router.route 2").ended() == -SIGKILL
    await stack.start()
    assert (await recovery(stack)).counts == {
        "lost": {"journal": 1},
        "gap": {"routed again": 1100},
        "in doubt": {"sent again": 1100},
    }
    await stack.settled()
    assert sorted(int(hook.event_id) for hook in hooks.hooks) == list(range(1100))
    assert await stack.count("events") == 1100
