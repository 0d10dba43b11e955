import asyncio
from itertools import pairwise

from tests.harness.mail import DROP
from tests.harness.waiting import eventually
from tocsin.testing.receiver import RESET

DISK = {"id": "evt-1", "severity": "error", "data": {"host": "db-1", "percent": 97}}


async def test_three_quick_tries_then_the_message_waits_unacked_and_comes_back(stack, config, hooks, mail):
    config["retry"] |= {"backoff_base": "3s", "backoff_max": "3s"}
    await stack.start(config, "--workers", "2")
    hooks.script = lambda _: 500 if len(hooks.hooks) < 3 else 200
    await stack.publish("disk.full", DISK)

    await stack.reaches(1, "work WHERE state = 'resting'")
    assert (await stack.jetstream.consumer_info("TOCSIN_WORK", "hooks_normal")).num_ack_pending == 1
    assert [(d.status, d.attempts) for d in await stack.deliveries(channel="webhook")] == [("retrying", 3)]

    await stack.settled()
    assert hooks.hooks[3].at - hooks.hooks[2].at >= 3 * 0.8
    assert len({hook.id for hook in hooks.hooks}) == len(hooks.accepted) == len(mail.mails) == 1
    _, delivery = (await stack.story("evt-1")).deliveries
    assert [(a.provider, a.result, a.detail) for a in delivery.history] == [
        *[("hooks", "transient", "HTTP 500")] * 3,
        ("hooks", "accepted", "HTTP 200"),
    ]

    async def work_is_acked():
        return not (await stack.jetstream.stream_info("TOCSIN_WORK")).state.messages

    await eventually(work_is_acked)


async def test_a_delivery_fails_after_its_rounds_and_a_page_keeps_trying(stack, config, hooks):
    config["retry"]["max_attempts"] = 2
    await stack.start(config)
    hooks.script = lambda hook: 200 if sum(h.id == hook.id for h in hooks.hooks) >= 9 else 503
    await stack.publish("hook.x", id="ordinary")
    await stack.publish("hook.x", id="page", severity="critical")
    assert {(d.event_id, d.status, d.reason, d.attempts) for d in await stack.settled()} == {
        ("ordinary", "failed", "retries_exhausted", 6),
        ("page", "sent", None, 10),
    }


async def test_a_refusal_is_final_at_once_and_its_neighbours_in_the_batch_go_once(stack, config, hooks):
    await stack.start(config)
    answers = {"/gone": 410, "/bad": 400, "/ok": 200}
    hooks.script = lambda hook: answers.get(hook.path, 500 if len(hooks.hooks) < 7 else 200)
    await stack.publish("x", to=[{"channel": "webhook", "address": hooks.url(path)} for path in (*answers, "/flaky")])
    assert {(d.status, d.reason, d.attempts) for d in await stack.settled()} == {
        *(("failed", "invalid_recipient", 1), ("failed", "permanent", 1)),
        *(("sent", None, 1), ("sent", None, 5)),
    }


async def test_a_receiver_slower_than_ack_wait_gets_one_request(stack, config, hooks):
    config["retry"]["ack_wait"] = "1s"
    await stack.start(config, "--workers", "2")
    hooks.script = lambda _: asyncio.sleep(4, 200)
    await stack.publish("hook.x")
    assert ([(d.status, d.attempts) for d in await stack.settled()], len(hooks.hooks)) == ([("sent", 1)], 1)


async def test_what_may_have_arrived_is_resent_only_as_a_webhook_or_a_page(stack, config, hooks, mail):
    await stack.start(config)
    mail.on_data = lambda _: DROP
    hooks.script = lambda _: 200 if hooks.hooks else RESET
    await stack.publish("disk.full", DISK)
    await stack.publish("mail.x", id="page", severity="critical")
    assert {(d.event_id, d.channel, d.status, d.attempts) for d in await stack.settled()} == {
        ("evt-1", "email", "unknown", 1),
        ("evt-1", "webhook", "sent", 2),
        ("page", "email", "unknown", 4),
    }
    assert (len(mail.mails), len({letter.id for letter in mail.mails})) == (5, 2)


async def test_a_throttled_endpoint_waits_as_told_and_uses_up_no_round(stack, config, hooks):
    config["retry"]["max_attempts"] = 1
    await stack.start(config)
    hooks.script = lambda _: (429, {"retry-after": "0.376"}) if len(hooks.hooks) < 5 else 200
    await stack.publish("hook.x")
    assert [(d.status, d.attempts) for d in await stack.settled()] == [("sent", 6)]
    assert min(b.at - a.at for a, b in pairwise(hooks.hooks)) >= 0.376


async def test_bad_credentials_pause_the_work_until_a_probe_passes(stack, config, hooks):
    config["retry"]["max_attempts"] = 1
    await stack.start(config)
    hooks.script = lambda _: 401
    await stack.publish("hook.x", id="a")
    await hooks.hooks.reaches(4)
    assert "waiting for the destination to recover from auth_config_error" in (await stack.cli("explain", "a")).out
    hooks.script = lambda _: 200
    assert [d.status for d in await stack.settled()] == ["sent"]
