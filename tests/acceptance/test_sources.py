import json
from datetime import timedelta

from tests.harness.waiting import eventually

SOURCE = {
    "stream": "ORDERS",
    "subjects": "orders.*.failed",
    "tenant": "{{ tokens[1] }}",
    "kind": "hook.order-{{ tokens[2] }}",
    "id": "{{ data.number }}",
    "severity": "{{ data.level | default('info') }}",
}


async def order(stack, subject="orders.acme.failed", **body):
    await stack.jetstream.publish(subject, json.dumps(body).encode())


async def test_an_existing_stream_is_read_as_it_is(stack, config, hooks):
    await stack.jetstream.add_stream(name="ORDERS", subjects=["orders.>"])
    await order(stack, number=1)
    await stack.start(config | {"sources": {"orders": SOURCE | {"start": "all"}}})
    await order(stack, number=2, level="ERROR")
    await order(stack, "orders.acme.placed", number=3)
    await order(stack, level="info")
    await order(stack, number=4)

    await hooks.hooks.reaches(3)
    assert sorted(d.event_id for d in await stack.settled()) == ["1", "2", "4"]
    [second] = [hook.json for hook in hooks.hooks if hook.event_id == "2"]
    assert (second["kind"], second["severity"], second["data"]) == (
        "hook.order-failed",
        "error",
        {"number": 2, "level": "ERROR"},
    )
    assert [letter.detail for letter in await stack.dead_letters(1)] == ["id: data.number is missing"]
    assert (await stack.jetstream.stream_info("ORDERS")).state.messages == 5


async def test_a_lost_consumer_neither_skips_nor_repeats(stack, config, hooks):
    await stack.jetstream.add_stream(name="ORDERS", subjects=["orders.>"])
    await order(stack, number=1)
    service = await stack.start(config | {"sources": {"orders": SOURCE}})
    await order(stack, number=2)
    await hooks.hooks.reaches(1)
    await service.stop()
    await stack.jetstream.delete_consumer("ORDERS", "tocsin_orders")
    await order(stack, number=3)
    await stack.start()
    assert [hook.event_id for hook in await hooks.hooks.reaches(2)] == ["2", "3"]
    assert len(await stack.settled()) == 2


async def test_a_stream_that_is_missing_or_would_be_emptied_stops_the_start(stack, config):
    stack.configure(config | {"sources": {"orders": SOURCE}})
    missing = await stack.cli("run", "--listen", "127.0.0.1:0")
    assert (missing.status, missing.err.startswith("NATS has no stream ORDERS: make it, or leave out")) == (1, True)
    await stack.jetstream.add_stream(name="ORDERS", subjects=["orders.>"], retention="workqueue")
    queue = await stack.cli("run", "--listen", "127.0.0.1:0")
    assert (queue.status, "is a work queue" in queue.err) == (2, True)


async def test_each_source_of_one_stream_has_its_own_dead_letters(stack, config):
    await stack.jetstream.add_stream(name="ORDERS", subjects=["orders.>"])
    await stack.start(config | {"sources": {"one": SOURCE, "two": SOURCE}})
    await order(stack)
    assert {letter.consumer for letter in await stack.dead_letters(2)} == {"tocsin_one", "tocsin_two"}


async def test_a_stream_that_tocsin_made_is_watched_and_rid_of_what_is_ephemeral_or_old(stack, config, hooks):
    async def holds(count):
        state = (await stack.jetstream.stream_info("TOCSIN_SOURCE_shop")).state
        return (state.last_seq, state.messages) == (2, count)

    config["tenants"]["acme"]["ephemeral"] = "hook.reset"
    service = await stack.start(config | {"sources": {"shop": {"tenant": "acme", "subjects": "hook.*"}}})
    for subject in ("hook.reset", "hook.ordinary"):
        await stack.client.publish(subject, b"{}")
    await hooks.hooks.reaches(2)
    await eventually(lambda: holds(1), "the ephemeral event to go")
    await eventually(lambda: service.metric("tocsin_stream_fill_ratio", stream="TOCSIN_SOURCE_shop"), "its gauge")
    assert "TOCSIN_SOURCE_shop 0%" in (await stack.cli("status")).out
    await stack.recorded()
    stack.clock.move_to(stack.clock.now() + timedelta(days=8))
    await eventually(lambda: holds(0), "the old event to go")
