"""Contacts that go bad and are put right, on two workers and across a restart."""

import asyncio
import re
from datetime import timedelta

from tests.channels.cases import mailgun, twilio
from tests.harness.waiting import eventually
from tocsin.domain.access import Caller
from tocsin.operations.admission import person_token
from tocsin.testing.receiver import Reply

GONE = Reply(403, {"ok": False, "error_code": 403, "description": "Forbidden: user is deactivated"})


async def test_a_suppressed_contact_is_reported_once_and_a_code_brings_it_back(stack, config, hooks, mail, far_end):
    texts, chat = await far_end("twilio"), await far_end("telegram")
    config["providers"] |= {"texts": texts.settings, "chat": chat.settings}
    config["routing"] = {"approved": "telegram"}
    acme = config["tenants"]["acme"]
    acme["people"]["ada"] |= {"phone": texts.address, "chat": chat.address}
    acme["people"]["bo"] = {"email": "bo@example.com", "chat": "99"}  # whom nothing pages
    acme["policies"] = {"night": {"steps": {"notify": "ada"}}}
    to_hooks = {"channel": "webhook", "address": hooks.url()}
    acme["rules"] = [{"name": "contacts", "match": {"kind": "contact.suppressed"}, "notify": to_hooks}]
    config["tenants"]["system"] = {"rules": [{"name": "all", "notify": to_hooks}]}
    stack.clock.move_to((stack.clock.now() + timedelta(days=1)).replace(hour=12))
    service = await stack.start(config, "--workers", "2")

    # Her chat account is closed, and the text that says so is refused for a STOP.
    chat.answer, texts.answer = GONE, twilio.error(21610)
    await stack.publish("hello", to=[{"channel": "chat", "person": name} for name in ("ada", "bo")], body="Hello")
    await hooks.hooks.reaches(4)
    await stack.settled()
    assert sorted((hook.json["kind"], *hook.json["labels"].values()) for hook in hooks.hooks) == [
        ("contact.suppressed", "ada", "chat", "invalid_recipient"),
        ("contact.suppressed", "ada", "sms", "stop"),
        ("tocsin.contact.suppressed", "acme", "chat", "invalid_recipient"),
        ("tocsin.contact.suppressed", "acme", "sms", "stop"),
    ]
    subjects = [f"Pages may not reach you by {channel}" for channel in ("chat", "sms")]
    assert [(m.recipients, m.message["Subject"]) for m in mail.mails] == [(["ada@example.com"], s) for s in subjects]
    await eventually(lambda: len(service.logged("trouble")) == 2)

    await service.kill()
    service, chat.answer = await stack.start(None, "--workers", "2"), chat.case.accepted
    viewer, editor, operator = [await stack.api(role) for role in ("viewer", "editor", "operator")]
    ada = await stack.api(token=person_token((await stack.store()).keyring, Caller("p", "acme", person="ada")))

    async def states():
        items = (await viewer.get("/v1/contacts", params={"person": "ada"})).json()["items"]
        assert not any("address" in item for item in items)
        return {item["channel"]: (bool(item["verified_at"]), item["suppressed_for"]) for item in items}

    async def post(client, step, **body):
        return (await client.post(f"/v1/contacts/{step}", json=body)).status_code

    assert await post(ada, "send-code", channel="sms") == 409
    assert await post(ada, "send-code", channel="email", person="bo") == 403
    assert sorted(await asyncio.gather(*(post(ada, "send-code", channel="chat") for _ in range(3)))) == [200, 429, 429]
    [code] = re.findall(r"\b\d{6}\b", chat.got[-1].json["text"])
    assert (await states())["chat"] == (False, "invalid_recipient")
    assert await post(ada, "confirm", channel="email", code=code) == 422
    assert (await stack.cli("contacts", "confirm", "ada", "chat", code, "--json")).rows[0]["verified_at"]
    fine = (False, None)
    assert await states() == {"email": fine, "sms": (False, "stop"), "voice": fine, "chat": (True, None)}
    assert await stack.count("suppressions") == 1  # Bo's
    assert code not in service.log + str((await (await stack.api("admin")).get("/v1/audit")).json())

    # Guesses at once are all counted, and what is verified is the address.
    cy = {"person": "cy", "channel": "email"}
    (await editor.put("/v1/people/cy", json={"email": "cy@example.com"})).raise_for_status()
    for wrong, status in ((5, 422), (4, 200)):
        stack.clock.move_to(stack.clock.now() + timedelta(minutes=1))
        assert await post(operator, "send-code", **cy) == 200
        assert set(await asyncio.gather(*(post(operator, "confirm", **cy, code="x") for _ in range(wrong)))) == {422}
        assert await post(operator, "confirm", **cy, code=re.search(r"\d{6}", mail.mails[-1].text())[0]) == status
    (await editor.put("/v1/people/cy", json={"email": "cy@example.org"})).raise_for_status()
    first = (await viewer.get("/v1/contacts", params={"limit": 2})).json()
    rest = (await viewer.get("/v1/contacts", params={"cursor": first["next"]})).json()
    assert [(item["person"], item["verified_at"]) for item in rest["items"]] == [("cy", None)]

    async def forgotten():
        return await stack.count("reported_contacts") == 1

    await eventually(forgotten, "a look at the contacts since the restart")
    await stack.settled()
    assert (len(hooks.hooks), len(mail.mails), len(texts.got)) == (4, 4, 1)


async def test_a_bounce_at_night_is_texted_in_the_morning_and_codes_reach_phones(stack, config, far_end, hooks):
    texts, calls, push, browsers = [await far_end(name) for name in ("twilio", "twilio_voice", "ntfy", "web_push")]
    ends = {"texts": texts, "calls": calls, "push": push, "browsers": browsers}
    config["providers"] |= {name: end.settings for name, end in ends.items()}
    config["providers"]["mail"] = (await far_end("mailgun")).settings
    config["routing"] = {"approved": "ntfy"}
    del config["egress"]
    acme = config["tenants"]["acme"]
    acme["people"]["ada"] |= {"phone": texts.address, "timezone": "Asia/Tokyo"}
    acme["people"]["bo"] = {"devices": [f"push:{push.address}"]}
    acme["policies"] = {"night": {"steps": {"notify": "ada"}}}
    to_hooks = {"channel": "webhook", "address": hooks.url()}
    acme["rules"].append({"name": "contacts", "match": {"kind": "contact.suppressed"}, "notify": to_hooks})
    stack.clock.move_to(night := (stack.clock.now() + timedelta(days=1)).replace(hour=18))  # 03:00 for her
    service = await stack.start(config)

    await stack.publish("mail.x")
    await stack.settled()
    bounce = mailgun.report("t", int(night.timestamp()), event="failed", severity="permanent", reason="bounce")
    (await service.request("POST", "/callbacks/mail", json=bounce)).raise_for_status()
    [hook] = await hooks.hooks.reaches(1)
    assert hook.json["labels"] == {"person": "ada", "channel": "email", "reason": "bounced"}
    assert [d.channel for d in await stack.deliveries() if d.status == "scheduled"] == ["sms"]
    stack.clock.move_to(night + timedelta(hours=5))
    await stack.settled()
    [text] = texts.got
    assert ("Your email address is suppressed" in text.form["Body"], len(hooks.hooks)) == (True, 1)

    admin = await stack.api("admin")

    async def post(step, person, channel, **more):
        return await admin.post(f"/v1/contacts/{step}", json={"person": person, "channel": channel, **more})

    for person, channel, end in (("ada", "sms", texts), ("ada", "voice", calls), ("bo", "push", push)):
        (await post("send-code", person, channel)).raise_for_status()
        code = re.search(r"code is ([\d, ]+)", end.case.shown(end.got[-1]))[1].replace(",", "")
        assert (await post("confirm", person, channel, code=code)).json()["verified_at"]

    # New people bring neither more texts to one number nor a way to a private address.
    answers = []
    for number in range(9):
        (await admin.put(f"/v1/people/p{number}", json={"phone": texts.address})).raise_for_status()
        answers.append((await post("send-code", f"p{number}", "sms")).status_code)
    assert answers == [200] * 8 + [429]
    inside = browsers.address.replace("http://127.0.0.1", "https://localhost")
    saved = await admin.put("/v1/people/cy", json={"devices": [f"web_push:{inside}"]})
    assert saved.is_success, saved.text
    refused = await post("send-code", "cy", "push")
    assert (refused.status_code, "egress" in refused.text, browsers.got) == (409, True, []), refused.text
