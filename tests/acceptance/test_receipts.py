"""What providers say later, through the callback route of a running service."""

import asyncio
import time
from datetime import timedelta

import pytest
from twilio.request_validator import RequestValidator

from tests.channels.cases import mailgun, twilio
from tests.harness.waiting import eventually
from tocsin.testing.far_ends import HANG_UP

PUBLIC = "https://tocsin.example/behind/a/proxy"
SID = twilio.CASE.external_id


@pytest.fixture
async def sms(stack, config, far_end):
    sms = await far_end("twilio")
    config["providers"]["texts"] = sms.settings
    acme = config["tenants"]["acme"]
    acme["region"], acme["people"]["ada"]["phone"] = "GB", "07700 900123"
    acme["rules"] = [{"name": "r", "notify": {"channel": "sms", "person": "ada", "fallback": "email"}}]
    service = await stack.start(config | {"public_url": PUBLIC})

    async def report(status, token=twilio.TOKEN):
        url, form = (await sms.got.reaches(1))[-1].form["StatusCallback"], {"MessageSid": SID, "MessageStatus": status}
        headers = {"X-Twilio-Signature": RequestValidator(token).compute_signature(url, form)}
        return (await service.request("POST", url.removeprefix(PUBLIC), data=form, headers=headers)).status_code

    sms.report, sms.service = report, service
    return sms


async def applied(stack):
    async def none_waiting():
        return not await stack.count("arriving_receipts")

    await eventually(none_waiting)
    return await stack.settled()


async def test_a_receipt_is_verified_and_counts_once(stack, sms):
    await stack.publish("x", id="a")
    await stack.settled()
    assert (await sms.report("failed", token="another"), await sms.report("sent")) == (401, 200)
    assert await asyncio.gather(*(sms.report("delivered") for _ in range(5))) == [200] * 5
    [delivery] = await applied(stack)
    assert (delivery.status, delivery.reason, delivery.external_id, delivery.attempts) == ("sent", "delivered", SID, 1)
    assert (await stack.cli("explain", "a")).out.count("texts reports: delivered") == 1
    for search in (("--external-id", SID), ("--address", "07700-900123"), ("--address", "+44 7700 900123")):
        assert [row["event_id"] for row in (await stack.cli("deliveries", "--json", *search)).rows] == ["a"]
    assert (await stack.cli("deliveries", "--json", "--external-id", "other")).rows == []
    assert await sms.service.metric("tocsin_callbacks_refused_total") == 1


async def test_an_undelivered_receipt_that_beats_the_answer_still_takes_the_fallback(stack, sms, mail):
    answered = asyncio.Event()

    async def slowly(_):
        await answered.wait()
        return twilio.CASE.accepted

    sms.answer = slowly
    await stack.publish("x")
    assert await sms.report("undelivered") == 200
    await stack.reaches(1, "arriving_receipts WHERE due_at > arrived_at")
    answered.set()
    await mail.mails.reaches(1)
    ended = {(d.channel, d.status, d.reason) for d in await applied(stack)}
    assert ended == {("sms", "failed", "undelivered"), ("email", "sent", None)}


async def test_a_receipt_settles_a_send_whose_answer_was_lost(stack, sms, mail):
    sms.answer = HANG_UP
    await stack.publish("x")
    assert [d.status for d in await stack.settled()] == ["unknown"]
    await sms.report("delivered")
    assert ([d.status for d in await applied(stack)], len(sms.got), mail.mails) == (["sent"], 1, [])


async def test_what_is_no_callback_is_refused(sms):
    async def status(name, body=b"{}"):
        return (await sms.service.request("POST", f"/callbacks/{name}", content=body)).status_code

    assert [await status("nobody"), await status("mail"), await status("texts")] == [404, 404, 401]
    assert await status("texts", b"x" * 600_000) == 413


@pytest.fixture
async def mailer(stack, config, far_end):
    far = await far_end("mailgun")
    config["providers"]["mail"] = far.settings
    config["tenants"]["globex"] = config["tenants"]["acme"]
    service = await stack.start(config)

    async def report(token, **event):
        body = mailgun.report(token, int(time.time()), **event)
        assert (await service.request("POST", "/callbacks/mail", json=body)).status_code == 200

    far.report, far.service = report, service
    return far


@pytest.mark.parametrize(
    ("event", "status", "reason"),
    [
        ({"event": "failed", "severity": "permanent", "reason": "bounce"}, "failed", "bounced"),
        ({"event": "complained"}, "sent", "complained"),
    ],
)
async def test_a_bounce_or_complaint_suppresses_the_address_visibly_and_reversibly(
    stack, mailer, event, status, reason
):
    async def send(tenant="acme"):
        await stack.publish("mail.x", tenant=tenant)
        return (await stack.settled())[0]

    await send()
    await mailer.report("first", **event)
    assert [(d.status, d.reason) for d in await applied(stack)] == [(status, reason)]
    held = await send()
    assert (held.status, held.reason, reason in held.detail) == ("suppressed", "address_suppressed", True)
    assert len(mailer.got) == 1

    [row] = (await stack.cli("suppressions", "--json")).rows
    assert (row["tenant"], row["reason"], row["person"], "address" in row) == ("acme", reason, "ada", False)
    assert "ada@example.com" in (await stack.cli("suppressions", "--reveal")).out
    assert (await stack.cli("unsuppress", "Ada@Example.com", "--tenant", "globex")).status == 1
    assert (await stack.cli("unsuppress", row["id"])).status == 0
    await mailer.report("again", **event)
    await applied(stack)
    assert (await send()).status == "sent"


async def test_one_tenants_bounce_does_not_stop_anothers_mail(stack, mailer):
    await stack.publish("mail.x")
    await stack.settled()
    await mailer.report("t", event="complained")
    await applied(stack)
    await stack.publish("mail.x", tenant="globex")
    assert (await stack.settled())[0].status == "sent"


async def test_a_signature_that_leaves_out_the_event_cannot_be_used_again(stack, mailer):
    await stack.publish("mail.x")
    await stack.settled()
    await mailer.report("overheard", event="opened")
    await mailer.report("overheard", event="complained")
    assert [d.reason for d in await applied(stack)] == [None]


async def test_a_receipt_for_someone_elses_message_is_given_up(stack, mailer):
    await mailer.report("t", id="never-sent", event="delivered")
    await stack.reaches(1, "arriving_receipts WHERE due_at > arrived_at")
    stack.clock.move_to(stack.clock.now() + timedelta(hours=7))
    await applied(stack)
    await eventually(lambda: mailer.service.metric("tocsin_receipts_total", fate="unmatched"))
