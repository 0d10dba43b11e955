"""Work leaves a provider that is in trouble, and a chain goes on to its next channel."""

from collections import Counter
from datetime import timedelta

import pytest

from tests.channels.cases import fcm
from tests.harness.mail import DROP, MailReceiver
from tests.harness.waiting import eventually
from tocsin.operations.keys import new_key
from tocsin.testing.far_ends import HANG_UP
from tocsin.testing.receiver import Reply

ADA = {"email": "ada@example.com", "phone": "+447700900123", "devices": ["fcm:phone", "fcm:tablet"]}


def to_many(count, start=0):
    return [{"id": n, "to": {"channel": "email", "address": f"{n}@example.com"}} for n in range(start, start + count)]


@pytest.fixture
async def spare(serve, config):
    spare = await serve(MailReceiver())
    config["providers"]["spare"] = spare.settings()
    return spare


async def test_queued_work_moves_when_a_circuit_opens_and_traffic_returns_after_recovery(stack, config, mail, spare):
    config["retry"] |= {"backoff_base": "1m", "backoff_max": "1h"}
    await mail.stop()
    service = await stack.start(config, "--workers", "2")
    await stack.publish_all("x", to_many(300))
    assert {(d.status, d.provider) for d in await stack.settled()} == {("sent", "spare")}
    assert Counter(got.recipients[0] for got in spare.mails).most_common(1)[0][1] == 1
    [faulted] = [row for row in (await stack.cli("providers", "--json")).rows if not row["available"]]
    assert (faulted["name"], faulted["state"], faulted["why"][:9]) == ("mail", "faulted", "transient")
    await eventually(lambda: service.metric("tocsin_failovers_total", provider="mail"))

    await mail.start()
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=1))
    await stack.publish_all("x", to_many(1, 300))
    await mail.mails.reaches(1)
    await stack.settled()
    await stack.publish_all("x", to_many(50, 301))
    await stack.settled()
    assert (len(mail.mails), len(spare.mails)) == (51, 300)


async def test_a_lone_delivery_moves_after_one_round_and_each_attempt_names_its_provider(stack, config, mail, spare):
    config["retry"] |= {"backoff_base": "1h", "backoff_max": "1h", "max_attempts": 1}
    mail.on_data = lambda _: "451 4.3.0 later"
    await stack.start(config)
    await stack.publish("mail.x", id="a")
    await stack.settled()
    [delivery] = (await stack.story("a")).deliveries
    assert [(a.provider, a.result) for a in delivery.history] == [("mail", "transient")] * 3 + [("spare", "accepted")]


async def test_when_all_are_down_the_work_goes_to_whichever_recovers(stack, config, mail, spare):
    config["retry"]["max_attempts"] = 50
    await mail.stop()
    await spare.stop()
    await stack.start(config)
    await stack.publish_all("x", to_many(200))
    await stack.reaches(2, "circuits")
    await stack.reaches(1, "work WHERE state = 'held'")
    await mail.start()
    assert {(d.status, d.provider) for d in await stack.settled()} == {("sent", "mail")}
    assert len(mail.mails) == 200


async def test_failover_stays_within_residency_and_a_provider_that_is_added_takes_the_backlog(
    stack, config, mail, spare
):
    await mail.stop()
    service = await stack.start(config | {"residency": {"providers": ["mail", "hooks"]}})
    await stack.publish_all("x", to_many(100))
    await stack.reaches(2, "attempts WHERE NOT counted")
    await stack.reaches(1, "work WHERE state = 'held'")
    assert not spare.connections
    await service.stop()
    await stack.start(config)
    assert {(d.status, d.provider) for d in await stack.settled()} == {("sent", "spare")}


async def test_what_may_have_been_sent_never_fails_over_unless_it_is_a_page(stack, config, mail, spare):
    mail.on_data = lambda _: DROP
    await stack.start(config)
    await stack.publish("mail.x", id="plain")
    await stack.publish("mail.x", id="page", severity="critical")
    ended = {d.event_id: (d.status, d.provider) for d in await stack.settled()}
    assert (ended, len(spare.mails)) == ({"plain": ("unknown", "mail"), "page": ("sent", "spare")}, 1)


async def test_a_resend_stays_with_the_provider_that_deduplicates_and_only_while_it_does(stack, config, mail, far_end):
    resend = await far_end("resend")
    resend.answer = HANG_UP
    config["providers"] = {"resend": resend.settings, **config["providers"]}
    config["retry"] |= {"backoff_base": "2d", "backoff_max": "2d"}
    await stack.start(config)
    await stack.publish("mail.x")
    await stack.reaches(1, "work WHERE state = 'resting'")
    stack.clock.move_to(stack.clock.now() + timedelta(hours=25))
    await stack.sql("UPDATE work SET state = 'waiting'")  # JetStream's delay is in real time
    [delivery] = await stack.settled()
    assert (delivery.status, delivery.reason, len(resend.got), mail.mails) == ("unknown", "expired", 3, [])


async def test_a_short_throttle_is_waited_out_and_a_long_one_is_left(stack, config, mail, far_end):
    resend = await far_end("resend")
    answers = [Reply(429, headers={"Retry-After": "1"}), resend.answer, Reply(429, headers={"Retry-After": "600"})]
    resend.answer = lambda _: answers.pop(0)
    config["providers"] = {"resend": resend.settings, **config["providers"]}
    await stack.start(config)
    for expected in ("resend", "mail"):
        await stack.publish("mail.x")
        assert (await stack.settled())[0].provider == expected


@pytest.fixture
async def chain(stack, config, far_end):
    """Starts a service that tells Ada by push, else SMS, else email. Returns the far ends of the first two."""

    async def start(**action):
        push, sms = await far_end("fcm"), await far_end("twilio")
        config["providers"] |= {"push": push.settings, "sms": sms.settings}
        notify = {"channel": "push", "person": "ada", "fallback": ["sms", "email"], **action}
        config["tenants"]["acme"] = {"people": {"ada": ADA}, "rules": [{"name": "r", "notify": notify, "ttl": "1h"}]}
        await stack.start(config)
        return push, sms

    return start


async def outline(stack, count, **search):
    await stack.reaches(count, "deliveries")
    await stack.settled()
    return sorted((d.channel, d.status, d.reason or "") for d in await stack.deliveries(**search))


async def test_a_dead_token_is_retired_and_the_chain_goes_on_only_when_no_device_is_left(stack, chain, mail):
    push, sms = await chain()
    dead = {"phone"}
    push.answer = lambda got: (
        fcm.refusal(404, "UNREGISTERED") if got.json["message"]["token"] in dead else fcm.CASE.accepted
    )
    await stack.publish("x", id="1")
    assert await outline(stack, 2) == [("push", "failed", "invalid_recipient"), ("push", "sent", "")]
    assert 3500 < int(push.got[0].json["message"]["android"]["ttl"][:-1]) <= 3600

    dead.add("tablet")
    sms.answer = Reply(400, {"code": 21614})
    await stack.publish("x", id="2")
    assert await outline(stack, 6, event_id="2") == [
        ("email", "sent", ""),
        ("push", "failed", "invalid_recipient"),
        ("push", "suppressed", "address_suppressed"),
        ("sms", "failed", "invalid_recipient"),
    ]
    assert (len(push.got), len(sms.got), len(mail.mails)) == (3, 1, 1)
    assert "instead of sms" in (await stack.cli("explain", "2")).out

    dead.clear()
    assert (await stack.cli("unsuppress", "fcm:phone")).status == 0
    await stack.publish("x", id="3")
    assert await outline(stack, 8, event_id="3") == [("push", "sent", ""), ("push", "suppressed", "address_suppressed")]


async def test_fallback_after_cancels_the_original(stack, chain):
    push, sms = await chain(fallback_after="2m")
    push.answer = Reply(429, headers={"Retry-After": "600"})
    await stack.publish("x")
    await stack.reaches(1, "work WHERE state = 'held'")
    assert not sms.got
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=2))
    assert await outline(stack, 3) == [("push", "cancelled", "fell_back")] * 2 + [("sms", "sent", "")]


@pytest.mark.parametrize("answer", [Reply(503), Reply(403)])
async def test_a_page_falls_back_at_once_and_keeps_trying(stack, chain, answer, mail):
    push, sms = await chain()
    push.answer = answer
    await stack.publish("x", severity="critical")
    await sms.got.reaches(1)
    push.answer = fcm.CASE.accepted
    assert await outline(stack, 3) == [("push", "sent", "")] * 2 + [("sms", "sent", "")]
    assert (len(sms.got), mail.mails) == (1, [])


async def test_a_chain_that_leads_to_an_address_that_is_told_anyway_sends_once(stack, config, mail, hooks):
    hooks.script = lambda _: 400
    by_mail = {"channel": "email", "person": "ada"}
    notify = [by_mail, *({"channel": "webhook", "address": hooks.url(f"/{n}"), "fallback": by_mail} for n in (1, 2))]
    config["tenants"]["acme"]["rules"] = [{"name": "both", "notify": notify}]
    await stack.start(config)
    await stack.publish("x")
    await stack.routed()

    async def both_taken():
        return not await stack.count("links")

    await eventually(both_taken)
    assert (len(await stack.settled()), len(mail.mails)) == (3, 1)


async def test_a_key_that_fires_again_during_an_outage_still_pages_and_each_status_follows_the_fallback(stack, chain):
    push, sms = await chain()
    push.answer = Reply(503)
    for count, (status, severity) in enumerate(
        [("firing", "critical"), ("resolved", "info"), ("firing", "critical")], 1
    ):
        await stack.publish("x", key="k", status=status, severity=severity)
        await sms.got.reaches(count)
    assert [got.form["Body"].split()[0] for got in sms.got] == ["[CRITICAL]", "[RESOLVED]", "[CRITICAL]"]


async def test_fallback_after_does_not_cancel_for_a_link_that_is_suppressed(stack, chain):
    push, sms = await chain(channel="sms", fallback="push", fallback_after="2m")
    push.answer = fcm.refusal(404, "UNREGISTERED")
    sms.answer = Reply(429, headers={"Retry-After": "600"})
    await stack.publish("x", to={"channel": "push", "person": "ada"})
    await stack.reaches(2, "suppressions")
    await stack.reaches(1, "circuits")
    await stack.publish("x", id="a")
    await stack.reaches(1, "links WHERE event_id = 'a'")
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=2))
    await stack.reaches(2, "deliveries WHERE status = 'suppressed' AND event_id = 'a'")
    assert [d.status for d in await stack.deliveries(event_id="a", channel="sms")] == ["queued"]


async def test_each_action_that_shares_an_address_keeps_its_fallback(stack, config, mail, hooks):
    hooks.script = lambda _: 400
    to = [{"channel": "email", "address": f"{name}@example.com"} for name in ("ada", "bob")]
    notify = [{"channel": "webhook", "address": hooks.url(), "fallback": way} for way in to]
    config["tenants"]["acme"]["rules"] = {"name": "r", "notify": notify}
    await stack.start(config)
    await stack.publish("x")
    assert {got.recipients[0] for got in await mail.mails.reaches(2)} == {way["address"] for way in to}


async def test_a_link_whose_key_is_missing_holds_up_no_other(stack, config, mail, hooks):
    notify = {"channel": "webhook", "address": hooks.url(), "fallback": {"channel": "email", "person": "ada"}}
    config["tenants"]["acme"]["rules"] = {"name": "r", "notify": notify | {"fallback_after": "1m"}}
    await (await stack.start(config)).stop()
    service = await stack.start(TOCSIN_KEYS=f"{new_key()},{stack.env['TOCSIN_KEYS']}")
    await stack.publish("x")
    await stack.reaches(1, "attempts")
    await service.stop()
    stack.clock.move_to(stack.clock.now() + timedelta(minutes=1))
    hooks.script = lambda _: 400
    await stack.start()
    await stack.publish("x")
    await mail.mails.reaches(1)


async def test_a_page_is_not_the_probe_of_a_provider_that_has_a_sound_peer(stack, config, mail, spare):
    mail.on_recipient = lambda _: tried.append(1) or "530 5.7.0 log in"
    tried = []
    await stack.start(config)
    for _ in range(3):
        await stack.publish("mail.x", severity="critical")
        await stack.settled()
        stack.clock.move_to(stack.clock.now() + timedelta(seconds=10))
    assert (len(tried), len(spare.mails)) == (1, 3)
    mail.on_recipient = lambda _: None
    stack.clock.move_to(stack.clock.now() + timedelta(seconds=10))
    await stack.publish("mail.x", severity="critical")
    await mail.mails.reaches(1)
