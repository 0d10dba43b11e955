"""Approvals as their services and people see them, with two workers and a restart."""

import asyncio
import json
import re
from datetime import timedelta

from standardwebhooks import Webhook

from tests.harness.hooks import SECRET
from tests.harness.waiting import eventually
from tocsin.domain.causes import Command, Verb
from tocsin.domain.events import Actor
from tocsin.operations.incident_changes import obey
from tocsin.testing.waiting import Log

PUBLIC = "https://tocsin.example"
TOKEN = "resume-7f3a"


async def test_asking_deciding_and_replying(stack, config, mail, hooks):
    people = {id: {"email": f"{id}@example.com", "name": id.title()} for id in ("ada", "bo", "cy", "di")}
    people["ed"] = {"preferences": {"channel": "inbox", "enabled": False}}
    config["tenants"]["acme"] |= {
        "people": people | {twin: {"email": "twins@example.com"} for twin in ("flo", "gus")},
        "groups": {"leads": {"people": ["ada", "bo", "cy"]}},
        "policies": {"chase": {"steps": [{"notify": "di", "wait": "1d"}]}},
        "rules": {"name": "all", "notify": {"channel": "webhook", "address": hooks.url("/all")}},
    }
    config["retry"]["max_attempts"] = 1  # which is three tries, for anything but a reply
    hooks.script = lambda _: 500 if len(hooks.hooks) <= 4 else 200
    service = await stack.start(config | {"public_url": PUBLIC, "link_lifetime": "30m"}, "--workers", "2")
    publisher, browser, replies, seen = await stack.api("publish"), await stack.api(), Log(), 0

    async def keep(message):
        replies.append((message.subject, json.loads(message.data)))

    await stack.client.subscribe("tocsin.approvals.>", cb=keep)
    await stack.client.flush()

    async def hears(*expected):
        nonlocal seen
        await stack.settled()
        new, seen = {m.recipients[0].split("@")[0]: m for m in mail.mails[seen:]}, seen + len(expected)
        assert sorted(f"{who}: {m.message['subject']}" for who, m in new.items()) == list(expected)
        assert len(mail.mails) == seen
        return {who: m.text() for who, m in new.items()}

    def link(text):
        return re.search(rf"{PUBLIC}(/a/\S+)", text)[1]

    async def replied(number):
        return (await replies.reaches(number))[number - 1]

    def request(reference, **more):
        usual = {"id": f"r{reference}", "form": "Release", "reference": reference, "stage": "prod"}
        return usual | {"approvers": "ada", "resume_token": f"{TOKEN}-{reference}"} | more

    async def publish(body):
        await stack.jetstream.publish("tocsin.ask.acme", json.dumps(body).encode(), headers={"Nats-Msg-Id": body["id"]})

    # By API, twice at once. The requester is in the group, and a policy also pages somebody who is no approver.
    first = request(1, approvers={"group": "leads"}, requester="cy", policy="chase", link="https://ci.example/1")
    first |= {"details": {"Change": "<b>bold</b>"}, "reply": {"webhook": hooks.url("/resume")}}
    twice = await asyncio.gather(*(publisher.post("/v1/approvals", json=first) for _ in range(2)))
    assert twice[0].raise_for_status().json() == twice[1].json()
    assert (await publisher.post("/v1/approvals", json=first | {"stage": "test"})).status_code == 409
    unreachable = await publisher.post("/v1/approvals", json=request(0, approvers="ed"))
    assert (unreachable.status_code, "none of them can be told" in unreachable.text) == (422, True)
    texts = await hears(*(f"{who}: Approval needed: Release 1" for who in ("ada", "bo", "di")))
    links = {who: link(text) for who, text in texts.items()}

    page = (await browser.get(links["ada"])).text
    assert "&lt;b&gt;bold" in page
    assert 'value="approve"' in page
    assert "Release" not in (await browser.get(links["di"])).text
    assert (await browser.post(links["di"], data={"do": "approve"})).status_code == 403
    assert (await browser.post(links["ada"], data={"do": "acknowledge"})).status_code == 400
    assert (await browser.post(links["ada"], data={"do": "reject", "comment": " "})).status_code == 422
    assert "only one of its approvers" in (await stack.cli("approvals", "approve", "r1", "--as", "cy")).err

    async def tell_incident(incident, verb):
        call = await stack.call()
        revision = await call.services.latest.current(call.store)
        async with call.store.transaction() as db:
            await obey(db, revision, "acme", Command(incident, verb, Actor("sms", "di")), call.now)

    await tell_incident(twice[0].json()["incident"], Verb.ACKNOWLEDGE)

    # By NATS. It is withdrawn while nothing runs, and the reply waits.
    second = request(2, reply={"subject": "tocsin.approvals.acme.ci"})
    await publish(second)
    await publish(second)
    await stack.reaches(2, "approvals")
    await hears("ada: Approval needed: Release 2")
    await service.kill()
    assert (await stack.cli("approvals", "withdraw", "r2", "-m", "Superseded")).status == 0
    await stack.start(None, "--workers", "2")
    browser, publisher = await stack.api(), await stack.api("publish")
    subject, withdrawn = await replied(1)
    assert (subject, withdrawn["status"]) == ("tocsin.approvals.acme.ci", "withdrawn")
    assert withdrawn["resume_token"] == f"{TOKEN}-2"
    await hears("ada: Withdrawn: Release 2")
    await publish(second)
    assert await replied(2) == (subject, withdrawn)

    # Two approvers answer at the same moment.
    forms = {"ada": {"do": "approve"}, "bo": {"do": "reject", "comment": "Not on a Friday"}}
    pages = await asyncio.gather(*(browser.post(links[who], data=form) for who, form in forms.items()))
    assert sorted(page.status_code for page in pages) == [200, 409]
    winner, status = ("ada", "approved") if pages[0].status_code == 200 else ("bo", "rejected")
    texts = await hears(*(f"{who}: {status.title()}: Release 1" for who in ("ada", "bo", "cy", "di")))
    assert {text.partition(".")[0] for text in texts.values()} == {
        f"{winner.title()} {status} Release 1 at the stage prod"
    }
    [hook] = hooks.accepted
    reply = Webhook(SECRET).verify(hook.body, hook.headers)["data"]
    assert (hook.path, reply["status"], reply["actor"], reply["via"]) == ("/resume", status, winner, "link")
    assert reply["resume_token"] == f"{TOKEN}-1"

    # In an inbox, outcomes have taken the questions' places; and its token answers for its person alone.
    minted = await (await stack.api("inbox")).post("/v1/inbox-tokens", json={"person": "ada"})
    ada = await stack.api(token=minted.json()["token"])
    shown = sorted(message["subject"] for message in (await ada.get("/v1/inbox/messages")).json()["items"])
    assert shown == [f"{status.title()}: Release 1", "Withdrawn: Release 2"]
    await publish(request(3))
    await stack.reaches(3, "approvals")
    await hears("ada: Approval needed: Release 3")
    assert [item["reference"] for item in (await ada.get("/v1/inbox/approvals")).json()["items"]] == ["3"]
    assert (await ada.post("/v1/inbox/approvals/r3/approve", json={"as": "bo"})).status_code == 403
    (await ada.post("/v1/inbox/approvals/r3/reject", json={"comment": "No tests"})).raise_for_status()
    assert "Comment: No tests" in (await hears("ada: Rejected: Release 3"))["ada"]
    subject, rejected = await replied(3)
    assert (subject, rejected["comment"], rejected["via"]) == ("tocsin.approvals.acme.decisions", "No tests", "inbox")

    # Nobody is left waiting: not by a refusal, by an incident that is closed by hand, or by silence.
    await publish(request(4, approvers="nobody"))
    refused = (await replied(4))[1]
    assert (refused["approval"], refused["status"], refused["resume_token"]) == ("r4", "refused", f"{TOKEN}-4")
    await publish(request(5, reply={"subject": "tocsin.events.acme.hook.forged"}) | {"unknown\0": 1})
    subject, refused = await replied(5)
    assert (subject, refused["status"], refused["resume_token"]) == ("tocsin.approvals.acme.decisions", "refused", None)
    closed = (await publisher.post("/v1/approvals", json=request(6))).json()
    await publisher.post("/v1/approvals", json=request(7, approvers="flo", expires_in="1h"))
    texts = await hears("ada: Approval needed: Release 6", "twins: Approval needed: Release 7")
    assert (await browser.post(link(texts["twins"]), data={"do": "approve"})).status_code == 403
    await tell_incident(closed["incident"], Verb.RESOLVE)
    assert (await browser.post(link(texts["ada"]), data={"do": "approve"})).status_code == 409
    assert (await replied(6))[1].items() >= {"approval": "r6", "status": "withdrawn", "actor": "di"}.items()
    await hears("ada: [RESOLVED] tocsin.approval: Release 6, prod (r6)")
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=45))  # only a link to what is pending outlasts this
    assert [(await browser.get(link(texts[who]))).status_code for who in ("twins", "ada")] == [200, 410]
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=15))
    assert (await replied(7))[1].items() >= {"approval": "r7", "status": "expired"}.items()
    await eventually(lambda: len(mail.mails) == seen + 1)
    assert "Expired: Release 7" in [m.message["subject"] for m in mail.mails[seen:]]

    reader = await stack.api("content", "admin")
    audit = (await reader.get("/v1/audit", params={"action": f"approval.{status}"})).json()["items"]
    assert [entry["caller"] for entry in audit if entry["detail"]["id"] == "r1"] == [f"link:{winner}"]
    paths = ("approvals", "deliveries", "dead-letters", "audit")
    revealed = [(await reader.get(f"/v1/{path}?reveal=true")).raise_for_status().text for path in paths]
    assert TOKEN not in "".join((*revealed, *(s.log for s in stack.services), *(m.text() for m in mail.mails)))
    assert (len(replies), len(hooks.accepted), await stack.count("approvals")) == (7, 1, 5)
