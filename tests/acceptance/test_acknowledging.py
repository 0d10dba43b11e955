"""Every way to answer an incident from one of its messages, through a running service."""

import hmac
import json
import re
from datetime import timedelta
from urllib.parse import urlencode

import httpx
import pytest
from slack_sdk.models.blocks import Block
from slack_sdk.signature import SignatureVerifier

from tests.channels.cases import slack
from tests.harness.phones import code_in, press_key, send_text
from tocsin.schema.requests import Paging
from tocsin.store import audit, incidents
from tocsin.store.vault import new_key
from tocsin.testing.receiver import Reply

PUBLIC = "https://tocsin.example/on-call"
ADA, BOB = "+447700900123", "+447700900124"


def link_in(text):
    return re.search(rf"{PUBLIC}(/a/[\w-]+)", text)[1]


def escalating(config, **targets):
    """`NAME.*` pages that target."""
    acme = config["tenants"]["acme"]
    acme["people"]["ada"] |= {"name": "Ada L", "phone": ADA}
    acme["policies"] = {name: {"steps": [{"notify": target, "wait": "30d"}]} for name, target in targets.items()}
    acme["rules"] = [{"name": name, "match": {"kind": f"{name}.*"}, "escalate": name} for name in targets]
    config["public_url"], config["retry"]["ack_wait"] = PUBLIC, "30s"
    return acme


async def fire(stack, kind, key, **fields):
    await stack.publish(kind, key=key, resource=key, **fields)
    await stack.settled()


async def state(stack, key):
    """Its status, and how and by whom it was put in that."""
    async with (await stack.store()).session() as db:
        found, _ = await incidents.load(db, [row[0] for row in await stack.sql("SELECT id FROM incidents")], lock=False)
    [incident] = [each for each in found.values() if each.lead.key == key]
    by = {"acknowledged": incident.acknowledged_by, "resolved": incident.resolved_by}.get(incident.status)
    return (incident.status, by.via, str(by)) if by else incident.status


async def test_a_link_a_reply_and_a_key_press(stack, config, far_end, mail, hooks):
    sms, voice = await far_end("twilio"), await far_end("twilio_voice")
    config["providers"] |= {"texts": sms.settings, "other": sms.settings, "calls": voice.settings}
    ways = {channel: {"person": "ada", "channel": channel} for channel in ("email", "voice")}
    acme = escalating(
        config, **ways, sms={"person": "ada", "channel": "sms", "provider": "texts"}, hook={"destination": "desk"}
    )
    acme["destinations"] = {"desk": {"channel": "webhook", "address": hooks.url()}}
    acme["sensitive"], acme["rules"][-1]["must_acknowledge"] = "alert.>", True
    acme["rules"][-1]["match"]["kind"] = "alert.*"
    service = await stack.start(config, "--workers", "2")

    await fire(stack, "email.x", "<b>db1</b>")
    link = link_in(mail.mails[0].text())
    for method in ("HEAD", "GET"):
        page = await service.request(method, link + "?do=acknowledge")
    assert "email.x: &lt;b&gt;db1" in page.text
    assert "Resolve" not in page.text
    assert "<script" not in page.text
    assert (page.headers["referrer-policy"], page.headers["cache-control"]) == ("no-referrer", "no-store")
    assert (await service.request("POST", link)).status_code == 400
    forged = link[:-3] + ("B" if link[-3] == "A" else "A") + link[-2:]
    assert (await service.request("POST", forged, data={"do": "acknowledge"})).status_code == 404
    assert await state(stack, "<b>db1</b>") == "open"

    await fire(stack, "alert.result", "patient-7", data={"summary": "A patient's potassium"})
    shared = link_in(hooks.hooks[0].json["incident"]["ack_url"])
    refused = await service.request("POST", shared, data={"do": "resolve"})
    assert (refused.status_code, "acknowledged first" in refused.text, "patient" in refused.text) == (409, True, False)
    for key in ("a", "b"):
        await fire(stack, "sms.x", key)
    first, second = (code_in(hook.form["Body"]) for hook in sms.got)

    old_key, key = stack.env["TOCSIN_KEYS"], new_key()
    await fire(stack, "voice.x", "call")
    await service.stop()
    stack.env["TOCSIN_KEYS"], stack._store = f"{key},{old_key}", None
    service = await stack.start(None, "--workers", "2")

    async def tap(link, page, do):
        seen = re.search(r'name="seen" value="([^"]+)"', page.text)[1]
        return await service.request("POST", link, data={"do": do, "seen": seen})

    await fire(stack, "email.x", "<b>db1</b>", severity="critical")
    page = await tap(link, page, "acknowledge")  # which was opened before it got worse
    assert (page.status_code, await state(stack, "<b>db1</b>")) == (409, "open")
    page = await tap(link, page, "acknowledge")
    assert "Acknowledged by Ada L" in page.text
    assert await state(stack, "<b>db1</b>") == ("acknowledged", "link", "ada")
    assert "Resolved by Ada L" in (await tap(link, page, "resolve")).text
    assert "/a/" not in (await mail.mails.reaches(3))[2].text()
    await service.request("POST", shared, data={"do": "acknowledge"})
    assert await state(stack, "patient-7") == ("acknowledged", "link", "destination desk")

    def reply(text, number=ADA, provider="texts", **more):
        return send_text(service, PUBLIC, provider, number, text, **more)

    assert await reply(f"ACK {first}", BOB) == await reply(f"ACK {first}", provider="other") == ""
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        await reply(f"ACK {first}", token="another")
    assert "several incidents" in await reply("ack")
    assert ("not understood" in await reply(f"Liked “Reply ACK {first}”"), await reply("ok", BOB)) == (True, "")
    assert "No recent page" in await reply("ack 000000")
    [[twin]] = await stack.sql("UPDATE incidents SET code = $1 WHERE code = $2 RETURNING id", first, second)
    assert "Use the link" in await reply(first)
    assert await state(stack, "a") == await state(stack, "b") == "open"
    await stack.sql("UPDATE incidents SET code = $1 WHERE id = $2", second, twin)
    assert await reply(f"Ack, {first}!", sid="SM1") == f"Incident {first} is acknowledged by Ada L."
    assert (await reply("ack", sid="SM1"), await state(stack, "b")) == ("", "open")
    assert await reply("ack") == f"Incident {second} is acknowledged by Ada L."
    assert await reply(f"resolve {first}") == f"Incident {first} is resolved by Ada L."
    assert await state(stack, "b") == ("acknowledged", "sms", "ada")

    [call] = voice.got
    assert (await press_key(service, PUBLIC, call, "5"), await state(stack, "call")) == (
        "Press 1 to acknowledge.",
        "open",
    )
    assert "is acknowledged by Ada L" in await press_key(service, PUBLIC, call, "1")
    assert await state(stack, "call") == ("acknowledged", "voice", "ada")

    async with (await stack.store()).session() as db:
        records = (await audit.entries(db, "acme", "incident.acknowledge", Paging())).items
    callers = sorted(record.caller for record in records)
    assert callers == ["link:ada", "link:destination desk", "sms:ada", "sms:ada", "voice:ada"]

    await stack.settled()
    stack.clock.move_to(stack.clock.now() + timedelta(days=7))
    page = await service.request("POST", shared, data={"do": "resolve"})
    assert (page.status_code, "expired" in page.text, await reply(f"resolve {second}")) == (410, True, "")
    assert not any(link[3:] in each.log or ADA in each.log for each in stack.services)


async def test_buttons_and_pagers(stack, config, far_end, hooks):
    far = {name: await far_end(name) for name in ("slack", "telegram", "pagerduty", "opsgenie")}
    own = {
        "slack": {"signing_secret": "shh"},
        "telegram": {"callback_secret": "shh"},
        "pagerduty": {"signing_secret": "shh", "api_key": "rest", "api_url": hooks.url("")},
        "opsgenie": {"callback_secret": "shh"},
    }
    for name, end in far.items():
        config["providers"] |= dict.fromkeys((name, f"other-{name}"), end.settings | own[name])
    acme = escalating(config, **{name: {"destination": name} for name in far})
    channels = {"slack": "chat", "telegram": "chat", "pagerduty": "pager", "opsgenie": "pager"}
    acme["destinations"] = {n: {"channel": channels[n], "address": far[n].address, "provider": n} for n in far}
    acme["people"]["ada"]["identities"] = {"telegram": 42, "pagerduty": "PADA", "opsgenie": "ada@example.com"}
    service = await stack.start(config | {"routing": {"approved": ["telegram"]}}, "--workers", "2")
    for name in far:
        await fire(stack, f"{name}.x", name)
    await service.stop()
    service = await stack.start(None, "--workers", "2")

    async def post(name, body, headers):
        return await service.request("POST", f"/callbacks/{name}", content=body, headers=headers)

    async def in_slack(name="slack", secret="shh", age=0):
        now = stack.clock.now().timestamp()
        action = far["slack"].got[0].json["blocks"][1]["elements"][0] | {"action_ts": f"{now:.6f}"}
        payload = {"type": "block_actions", "user": {"id": "U9"}, "actions": [action], "channel": {"id": "C1"}}
        body, at = urlencode({"payload": json.dumps(payload | {"message": {"ts": "1.2"}})}), str(int(now - age))
        signature = SignatureVerifier(secret).generate_signature(timestamp=at, body=body)
        return (await post(name, body, {"x-slack-request-timestamp": at, "x-slack-signature": signature})).status_code

    buttons = far["slack"].got[0].json["blocks"][1]
    assert Block.parse(buttons).to_dict() == buttons
    assert [await in_slack(secret="no"), await in_slack(age=400), await in_slack("other-slack")] == [401, 401, 200]
    assert await state(stack, "slack") == "open"
    assert (await in_slack(), await state(stack, "slack")) == (200, ("acknowledged", "slack", "U9"))
    told = far["slack"].got[-1]
    assert (told.json["thread_ts"], told.json["text"][15:]) == ("1.2", " is acknowledged by U9.")
    assert told.headers["authorization"] == f"Bearer {slack.TOKEN}"

    async def in_telegram(id, data, secret="shh"):
        body = json.dumps({"update_id": 1, "callback_query": {"id": id, "from": {"id": 42}, "data": data}})
        return await post("telegram", body, {"x-telegram-bot-api-secret-token": secret})

    [[ack, resolve]] = far["telegram"].got[0].json["reply_markup"]["inline_keyboard"]
    assert len(ack["callback_data"].encode()) <= 64
    assert (await in_telegram("1", ack["callback_data"], "no")).status_code == 401
    assert "Nothing has changed" in (await in_telegram("2", "acknowledge " + "A" * 38)).json()["text"]
    answer = (await in_telegram("3", ack["callback_data"])).json()
    assert (answer["method"], answer["callback_query_id"]) == ("answerCallbackQuery", "3")
    assert await state(stack, "telegram") == ("acknowledged", "telegram", "ada")
    assert "resolved by Ada L" in (await in_telegram("4", resolve["callback_data"])).json()["text"]

    async def in_pagerduty(id, what, at=None, agent="user_reference", name="pagerduty", secret=b"shh"):
        at = (at or stack.clock.now()).isoformat()
        event = {"id": id, "event_type": f"incident.{what}", "occurred_at": at, "data": {"id": "Q1"}}
        body = json.dumps({"event": event | {"agent": {"id": "PADA", "type": agent}}}).encode()
        signature = f"v1={'0' * 64}, v1={hmac.digest(secret, body, 'sha256').hex()}"
        return (await post(name, body, {"x-pagerduty-signature": signature})).status_code

    trigger = far["pagerduty"].got[0].json
    assert link_in(trigger["links"][0]["href"])
    hooks.script = lambda _: 500
    assert [await in_pagerduty("1", "acknowledged"), await in_pagerduty("1", "resolved", secret=b"no")] == [503, 401]
    hooks.script = lambda _: Reply(200, {"alerts": [{"alert_key": "f" * 32}, {"alert_key": trigger["dedup_key"]}]})
    assert await in_pagerduty("2", "acknowledged", agent="inbound_integration_reference") == 200
    assert await in_pagerduty("3", "acknowledged", name="other-pagerduty") == 200
    assert await in_pagerduty("4", "resolved", stack.clock.now() - timedelta(hours=1)) == 200
    assert await state(stack, "pagerduty") == "open"
    await in_pagerduty("1", "acknowledged")
    assert await state(stack, "pagerduty") == ("acknowledged", "pagerduty", "ada")
    assert hooks.hooks[-1].headers["authorization"] == "Token token=rest"

    async def in_opsgenie(action, user, source="", secret="shh"):
        alert = {"alias": far["opsgenie"].got[0].json["alias"], "username": user, "userId": "u-1"}
        alert["updatedAt"] = int(stack.clock.now().timestamp() * 1e9)
        body = json.dumps({"action": action, "alert": alert, "source": {"name": source, "type": "web"}})
        return (await post("opsgenie", body, {"x-tocsin-secret": secret})).status_code

    assert [await in_opsgenie("Close", "x", secret="no"), await in_opsgenie("Close", "x", "Tocsin")] == [401, 200]
    await in_opsgenie("Acknowledge", "Ada@example.com")
    assert await state(stack, "opsgenie") == ("acknowledged", "opsgenie", "ada")
    await far["opsgenie"].got.reaches(2)
    await in_opsgenie("Close", "bob@example.com")
    assert await state(stack, "opsgenie") == ("resolved", "opsgenie", "u-1")
    await stack.settled()
    assert [hook.json["event_action"] for hook in far["pagerduty"].got] == ["trigger", "acknowledge"]
    assert len(far["opsgenie"].got) == 3

    # It gets worse, and an alert that is acknowledged would ring nobody.
    await fire(stack, "pagerduty.x", "pagerduty", severity="critical")
    old, new = trigger["dedup_key"], far["pagerduty"].got[-1].json["dedup_key"]
    hooks.script = lambda _: Reply(200, {"alerts": [{"alert_key": new}]})
    await in_pagerduty("5", "resolved")
    await stack.settled()
    sent = [(hook.json["event_action"], hook.json["dedup_key"]) for hook in far["pagerduty"].got[2:]]
    assert (sent, old != new) == ([("resolve", old), ("trigger", new), ("resolve", new)], True)
