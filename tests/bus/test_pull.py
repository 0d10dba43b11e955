import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from tests.harness.waiting import eventually
from tocsin.bus.pull import Puller
from tocsin.bus.streams import EVENTS, ROUTER


@asynccontextmanager
async def pulling(streams, capacity, max_bytes=1 << 24):
    puller, stopping = Puller(streams, ROUTER, capacity, max_bytes), asyncio.Event()
    loop, alive = asyncio.create_task(puller.run(stopping)), asyncio.create_task(puller.keep_alive())
    yield puller
    stopping.set()
    await loop
    alive.cancel()


async def publish(streams, count, body=b"{}"):
    for _ in range(count):
        await streams.connection.jetstream().publish("tocsin.events.acme.k", body)


async def take(puller, count):
    messages = []
    while len(messages) < count:
        messages += await puller.take(count - len(messages))
    return messages


def sequences(messages):
    return [message.metadata.sequence.stream for message in messages]


async def test_the_queue_is_bounded_and_only_what_is_left_unacked_comes_back(streams):
    await publish(streams, 30)
    async with pulling(streams, capacity=10) as puller:
        first, *held = await take(puller, 10)
        info = await streams.connection.jsm().consumer_info(EVENTS, "router")
        assert (info.num_ack_pending, info.num_pending) == (10, 20)

        await puller.nak(first, 2.5)  # longer than ack_wait, for which the others are kept alive
        await puller.ack(held[2:])
        for _ in range(20):
            await puller.ack(fresh := await take(puller, 1))
            assert fresh[0].metadata.num_delivered == 1
        assert sequences(await puller.take(10)) == [1]


async def test_trimming_spares_what_is_recent_and_whatever_is_unrouted(streams):
    async def first_after_trim(later):
        await streams.trim_events(datetime.now(UTC) + later)
        return (await streams.connection.jsm().stream_info(EVENTS)).state.first_seq

    await publish(streams, 10)
    assert await first_after_trim(timedelta(days=30)) == 1
    async with pulling(streams, capacity=10) as puller:
        messages = await take(puller, 10)
        await puller.ack(messages[:4] + messages[5:])

        async def acked():
            return await streams.unrouted() == 1

        await eventually(acked)
        assert await first_after_trim(timedelta(days=6)) == 1
        assert await first_after_trim(timedelta(days=8)) == 5


async def test_routed_events_make_way_when_space_is_short(streams):
    await publish(streams, 90, b" " * 10_000)
    async with pulling(streams, capacity=100) as puller:
        await puller.ack(await take(puller, 90))

        async def has_room():
            await streams.trim_events(datetime.now(UTC))
            return 0.4 < await streams.fill(EVENTS) < 0.55

        await eventually(has_room)


async def test_a_batch_of_large_messages_is_a_short_one(streams):
    await publish(streams, 5, b"x" * 1000)
    async with pulling(streams, capacity=10) as puller:
        await eventually(lambda: puller._queue.qsize() == 5, "all to be pulled")
        assert sequences(await puller.take(10, enough_bytes=2500)) == [1, 2, 3]
        assert sequences(await puller.take(10, enough_bytes=1)) == [4]
