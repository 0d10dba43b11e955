import asyncio
import json
import signal
from datetime import UTC, datetime

import pytest

from tests.harness.waiting import eventually
from tocsin import Publisher, PublishError
from tocsin.bus import publisher
from tocsin.bus.atomic import send_together
from tocsin.bus.sending import Outgoing, Sender
from tocsin.bus.streams import EVENTS
from tocsin.testing.waiting import PATIENCE


@pytest.fixture
async def patient(nats_server, streams, monkeypatch):
    """A publisher that a slow server does not drive to a second try."""
    monkeypatch.setattr(publisher, "_ANSWER_SECONDS", PATIENCE)
    async with Publisher(nats_server.url, timeout=PATIENCE) as tocsin:
        yield tocsin


async def stored(streams):
    return (await streams.connection.jsm().stream_info(EVENTS)).state.messages


async def test_its_answer_means_that_jetstream_has_the_event(nats_server, streams):
    async with Publisher(nats_server.url) as tocsin:
        answer = await tocsin.publish("acme", "disk.full", id=7, time=datetime(2027, 1, 1, tzinfo=UTC), data={"é": 1})
    message = await streams.connection.jsm().get_msg(EVENTS, answer.sequence)
    assert (answer.id, message.subject) == ("7", "tocsin.events.acme.disk.full")
    assert json.loads(message.data) == {"id": 7, "time": "2027-01-01T00:00:00Z", "data": {"é": 1}}


async def test_jetstream_drops_only_the_very_same_event(nats_server, streams):
    async with Publisher(nats_server.url) as tocsin:
        answers = [
            await tocsin.publish(tenant, "k", **fields)
            for tenant, fields in [
                *[("acme", {"id": "a"})] * 2,
                ("globex", {"id": "a"}),
                ("acme", {"id": "a", "data": 1}),
                *[("acme", {})] * 2,
            ]
        ]
    assert [answer.duplicate for answer in answers] == [False, True, False, False, False, False]


@pytest.mark.parametrize("count", [1, 16])
async def test_an_answer_that_does_not_come_is_retried_under_the_same_id(nats_server, streams, count):
    async with Publisher(nats_server.url, timeout=30) as tocsin:
        nats_server.process.send_signal(signal.SIGSTOP)
        try:
            publishing = asyncio.create_task(tocsin.publish_many("acme", "k", [{"data": 1}] * count))
            await eventually(lambda: tocsin._connection.stats["out_msgs"] > 1, "a second try")
        finally:
            nats_server.process.send_signal(signal.SIGCONT)
        # Of a batch, only the opening had been sent, and that alone stores nothing.
        assert [answer.duplicate for answer in await publishing] == [count == 1] * count
    assert await stored(streams) == count


async def test_a_bad_event_is_refused_at_once_and_the_others_go(nats_server, streams):
    events = [{"id": 1}, {"severity": "huge"}, {"host": "a"}, {"data": object()}, {"send_at": datetime(2027, 1, 1)}, {}]  # noqa: DTZ001
    async with Publisher(nats_server.url) as tocsin:
        _, *errors, _ = await tocsin.publish_many("acme", "k", events)
        with pytest.raises(PublishError, match="tenant: must be"):
            await tocsin.publish("acme.other", "k")
    assert [str(error).split(":")[0] for error in errors] == [
        "severity",
        "host",
        "cannot be written as JSON",
        "send_at",
    ]
    assert await stored(streams) == 2


async def test_failures_name_their_cause_and_not_the_password(nats_server):
    async with Publisher(nats_server.url, timeout=0.2) as tocsin:
        with pytest.raises(PublishError, match="has `tocsin run` been started") as caught:
            await tocsin.publish("acme", "k", id="a")
    assert caught.value.event_id == "a"
    # The server's reset can overtake its own explanation.
    with pytest.raises(PublishError, match=r"(?i)authorization|connection reset") as caught:
        await Publisher(nats_server.url.replace(nats_server.password, "hunter2")).__aenter__()
    assert "hunter2" not in str(caught.value)


async def test_many_events_are_stored_as_one_batch_and_each_is_told_its_own_place(patient, streams):
    answers = await patient.publish_many("acme", "k", [{"id": n} for n in range(40)])
    for number, answer in enumerate(answers):
        message = await streams.jetstream.get_msg(EVENTS, answer.sequence)
        assert (json.loads(message.data)["id"], answer.id, answer.duplicate) == (number, str(number), False)
        assert message.headers["Nats-Batch-Sequence"] == str(number + 1)


@pytest.mark.parametrize("takes_batches", [True, False])
async def test_a_batch_that_is_refused_whole_goes_one_by_one(patient, streams, takes_batches):
    config = (await streams.jetstream.stream_info(EVENTS)).config
    await streams.jetstream.update_stream(config.evolve(allow_atomic=takes_batches))
    earlier = await patient.publish("acme", "k", id=20)
    answers = await patient.publish_many("acme", "k", [{"id": n} for n in [*range(40), 3]])
    assert [n for n, answer in enumerate(answers) if answer.duplicate] == [20, 40]
    assert answers[20].sequence == earlier.sequence
    assert await stored(streams) == 40


async def test_of_a_batch_that_overfills_the_stream_exactly_what_fits_is_confirmed(streams):
    messages = [Outgoing("tocsin.events.acme.k", b"x" * 50_000)] * 30
    answers = await send_together(Sender(streams.connection), messages, PATIENCE)
    refused = [answer.error for answer in answers if answer.error]
    assert all("maximum bytes exceeded" in error.description for error in refused)
    assert 30 - len(refused) == await stored(streams) == 20


async def test_an_opening_that_found_no_stream_is_not_confirmed_with_the_rest(patient, streams, monkeypatch):
    send = Sender.send

    async def to_an_old_server_that_is_starting(sender, messages, timeout):
        """Before 2.12, a batch's headers mean nothing."""
        plain = [each._replace(headers={"Nats-Msg-Id": each.headers["Nats-Msg-Id"]}) for each in messages]
        answers = await send(sender, plain, timeout)
        await streams.ensure_streams()
        return answers

    await streams.jetstream.delete_stream(EVENTS)
    monkeypatch.setattr(Sender, "send", to_an_old_server_that_is_starting)
    answers = await patient.publish_many("acme", "k", [{"id": n} for n in range(16)])
    assert await stored(streams) == 16
    assert {answer.sequence for answer in answers} == set(range(1, 17))
