import asyncio

from tests.harness.mail import DROP
from tocsin.testing.receiver import ENDLESS, GARBAGE, HANG, RESET


def misbehave(drill, share):
    """From now on, this share of the receivers' answers is one kind of trouble or another."""
    chance = drill.random
    hook_troubles = [500, 503, (429, {"retry-after": "0.05"}), RESET, GARBAGE, ENDLESS, HANG, "slow"]

    def answer_hook(_hook):
        answer = chance.choice(hook_troubles) if chance.random() < share else 200
        return asyncio.sleep(0.7, 200) if answer == "slow" else answer

    drill.hooks.script = answer_hook
    drill.mail.on_recipient = lambda _: (
        chance.choice(["450 later", "421 closing"]) if chance.random() < share / 2 else None
    )
    drill.mail.on_data = lambda _: chance.choice(["451 later", DROP]) if chance.random() < share / 2 else None


async def test_receivers_that_are_slow_reset_answer_garbage_never_end_or_throttle(drill):
    drill.config["providers"]["hooks"]["timeout"] = "1s"
    await drill.start("--workers", "2")
    misbehave(drill, 0.15)
    await drill.publish(400)
    deliveries = await drill.judge()
    assert {hook.answer for hook in drill.hooks.hooks} >= {500, 429, RESET, GARBAGE, ENDLESS, HANG}
    assert {(d.channel, d.status) for d in deliveries} == {("webhook", "sent"), ("email", "sent"), ("email", "unknown")}


async def test_after_an_outage_longer_than_the_whole_retry_ladder_everything_is_delivered(drill, stack):
    drill.config["retry"] |= {"max_attempts": 2, "backoff_base": "100ms", "backoff_max": "200ms"}  # about a second
    service = await drill.start("--workers", "2")
    await drill.hooks.stop()
    await drill.mail.stop()
    await drill.publish(500)
    await stack.reaches(4, "circuits WHERE probes >= 15")
    assert await stack.count("attempts") < 400  # of 1,000 deliveries: an open circuit makes no calls but its probes
    assert await service.is_ready()
    await drill.hooks.start()
    await drill.mail.start()
    assert {d.status for d in await drill.judge()} == {"sent"}
    assert await stack.count("circuits") == 0


async def test_firings_and_resolves_keep_their_order_while_the_receiver_misbehaves(drill, stack):
    drill.config["providers"]["hooks"]["timeout"] = "1s"
    del drill.config["tenants"]["acme"]["rules"][0]["notify"][0]
    await drill.start()
    drill.hooks.script = lambda _: drill.random.choice([200, 200, 200, 500, (429, {"retry-after": "0.05"})])
    for key in range(10):
        for number, status in enumerate(("firing", "resolved", "firing", "resolved")):
            severity = drill.random.choice(["info", "critical"])
            await stack.publish("k", id=f"{key}-{number}", key=key, status=status, severity=severity)
    await stack.settled(timeout=120)
    accepted = sorted((hook.event_id for hook in drill.hooks.accepted), key=lambda id: id[0])
    assert accepted == [f"{key}-{number}" for key in range(10) for number in range(4)]
