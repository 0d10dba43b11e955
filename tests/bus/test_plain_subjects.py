"""A source that names no stream gets one."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.waiting import eventually
from tocsin.bus.streams import source_consumer
from tocsin.schema.errors import ConfigurationError
from tocsin.schema.sources import Source
from tocsin.testing.samples import checked
from tocsin.testing.waiting import PATIENCE

MADE = "TOCSIN_SOURCE_orders"


def reader(*subjects):
    return source_consumer("orders", Source("acme", subjects=subjects, start="all"), datetime.now(UTC))


async def holds(streams, count):
    async def is_so():
        return (await streams.jetstream.stream_info(MADE)).state.messages == count

    await eventually(is_so, f"{count} messages")


async def test_a_request_is_stored_and_answered_only_by_its_service(streams):
    async def serve(request):
        await holds(streams, 1)  # by when an ack would have come
        await request.respond(b"from the service")

    await streams.ensure_consumer(reader("orders.>"))
    await streams.connection.subscribe("orders.get", cb=serve)
    assert (await streams.connection.request("orders.get", b"{}", timeout=PATIENCE)).data == b"from the service"


async def test_it_follows_the_sources_subjects_and_is_trimmed_of_what_is_routed(streams):
    await streams.ensure_consumer(reader("orders.>"))
    await streams.ensure_consumer(both := reader("orders.>", "refunds.>"))
    for subject in ("orders.failed", "refunds.failed"):
        await streams.connection.publish(subject, b"{}")
    await holds(streams, 2)
    pull = await streams.connection.jetstream().pull_subscribe_bind(both.name, MADE)
    await (await pull.fetch(1, timeout=PATIENCE))[0].ack_sync(PATIENCE)

    async def trimmed():
        await streams.trim_events(datetime.now(UTC) + timedelta(days=8), both)
        return (await streams.jetstream.stream_info(MADE)).state.first_seq == 2

    await eventually(trimmed)
    await holds(streams, 1)


async def test_a_stream_that_has_the_subjects_already_is_named(streams):
    await streams.jetstream.add_stream(name="ORDERS", subjects=["orders.>"])
    with pytest.raises(ConfigurationError, match=r"stores orders\.\*\.failed: give its source `stream: ORDERS`"):
        await streams.ensure_consumer(reader("refunds.>", "orders.*.failed"))


@pytest.mark.parametrize("subjects", ["[]", "'>'", "'*.failed'", "[a, tocsin.events.>]", "$JS.>", "_INBOX.>"])
def test_it_needs_subjects_that_are_the_teams_own(subjects):
    with pytest.raises(ConfigurationError, match=r"give the `subjects`|a word of your own"):
        checked(f"tenants: {{acme: }}\nsources: {{orders: {{tenant: acme, subjects: {subjects}}}}}")
