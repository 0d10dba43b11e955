"""What is asked of the database does not grow with what it holds."""

import json
from datetime import UTC, datetime, timedelta

from tocsin.domain.failures import FAILURES
from tocsin.domain.sections import Section
from tocsin.operations.catalogue import list_items, put_item
from tocsin.operations.configuration import Fingerprints, apply_catalogue
from tocsin.schema.catalogue import Precondition
from tocsin.schema.erasures import Marks
from tocsin.schema.requests import Paging
from tocsin.store import heartbeats, items
from tocsin.store.erasure import holders, sweep, tombstones
from tocsin.store.erasure.deliveries import Reach
from tocsin.store.queries import QUERIES
from tocsin.testing.samples import checked

# The oldest hundred need attention. Then came an outage, which was dismissed, and then all went well.
LEDGER = """
    INSERT INTO deliveries (received_at, due_at, changed_at, dismissed_at, revision, status, mishap, id, tenant, kind,
        event_id, channel, lane, endpoint, destination, ordered, sealed)
    SELECT at, at, at, CASE WHEN n BETWEEN 101 AND 2000 THEN at END, 1, status, mishap_of(status), int4send(n), 'acme',
        'k', n, 'email', 'normal', '', '', false, ''
    FROM generate_series(1, 3000) n, LATERAL (
        SELECT date_trunc('month', now(), 'UTC') + n * interval '1 s' AS at,
            CASE WHEN n <= 2000 THEN 'failed' ELSE 'sent' END::delivery_status AS status
    ) made"""


def rows_read(plan):
    is_scan = plan.get("Relation Name", "").startswith("deliveries")
    own = is_scan * (plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)) * plan["Actual Loops"]
    return own + sum(map(rows_read, plan.get("Plans", ())))


async def test_a_page_of_failures_reads_neither_what_was_sent_nor_what_was_dismissed(stack):
    await stack.sql(LEDGER)
    await stack.sql("ANALYZE deliveries")
    query, asked = QUERIES["search_failures"], {"tenants": ["acme"], "statuses": list(FAILURES), "limit": 20}
    for handled_too in (False, True):
        values = map((asked | {"handled_too": handled_too}).get, query.parameters)
        [(text,)] = await stack.sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {query.text}", *values)
        plan = json.loads(text)[0]["Plan"]
        assert plan["Actual Rows"] == 20
        assert rows_read(plan) < 100


async def test_a_step_through_many_deliveries_reads_none_that_are_done_or_still_to_come(stack):
    """The first 2,000 went to one address, and then five events left 200 waiting each. No statistics know of either."""
    await stack.sql(LEDGER)
    await stack.sql("UPDATE deliveries SET endpoint = 'ada' WHERE status = 'failed'")
    second = datetime.now(UTC)
    times = [second.replace(microsecond=n) for n in range(5)]
    waiting = "status = 'scheduled', received_at = ($1::timestamptz[])[(event_id::integer - 1801) / 200]"
    await stack.sql(f"UPDATE deliveries SET {waiting} WHERE status = 'sent'", times)
    steps = {
        "waiting_at": {"times": times, "after_time": times[0], "after_id": (2190).to_bytes(4), "with_items": False},
        "deliveries_at_endpoint": {"endpoint": b"ada", "is_theirs": True, "until": times[0] + timedelta(days=1)},
    }
    for name, asked in steps.items():
        query = QUERIES[name]
        values = map((asked | {"tenant": "acme", "limit": 20}).get, query.parameters)
        async with (await stack.store()).session() as db:
            text = await db.connection.fetchval(f"EXPLAIN (ANALYZE, FORMAT JSON) {query.text}", *values)
        plan = json.loads(text)[0]["Plan"]
        assert plan["Actual Rows"] == 20
        assert rows_read(plan) < 100, name


async def test_a_sweep_of_large_records_weighs_few_at_a_time_and_erases_every_mention(stack):
    call, holder, place, batches = await stack.call("acme"), holders.RECORDS["audit"], None, []
    reach = Reach(Marks("acme", None, None, [call.store.hasher.endpoint("ada@example.com")], None))
    scrub = tombstones.scrubber_of(call.store.hasher, reach.marks)
    async with call.store.transaction() as db:
        for n in range(30):
            await call.audit(db, "note", tenant="acme", text=f"{'ada' if n % 3 else 'bo'}@example.com" + " x" * 5000)
        await db.run("allow_erasing")
        while (batch := await sweep.find(db, holder, reach, scrub, place)).place:
            await sweep.erase(db, holder, "acme", scrub, [row for row, _ in batch.mentions])
            assert not (await sweep.find(db, holder, reach, scrub, place)).mentions
            batches.append(batch)
            place = batch.place
    assert (sum(each.read for each in batches), sum(len(each.mentions) for each in batches)) == (30, 20)
    assert max(each.place[0] for each in batches) < 30


async def test_what_needs_none_of_the_catalogue_leaves_it_alone(stack, monkeypatch):
    call = await stack.call("acme")

    async def declare(**tenants):
        config, _ = checked({"tenants": tenants})
        await apply_catalogue(call, config, Fingerprints("t", {}), 1, starting=True)

    async def follow():
        """Returns the heartbeats that it has looked at since the last time."""
        async with call.store.transaction() as db:
            await heartbeats.follow(db, await call.revision(), call.now)
        return sorted(name for (name,) in await stack.sql("DELETE FROM heartbeats RETURNING name"))

    await declare(acme={"heartbeats": {"backup": {"every": "1d"}}}, gone={})
    assert await follow() == ["backup"]
    await put_item(call, Section.PEOPLE, "ada", {}, Precondition())
    assert await follow() == []
    await put_item(call, Section.HEARTBEATS, "export", {"every": "1d"}, Precondition())
    await put_item(call, Section.PEOPLE, "bo", {}, Precondition())
    assert await follow() == ["backup", "export"]

    await declare(acme={})
    monkeypatch.delattr(items, "written_since")
    command = await stack.call()
    assert await command.one_tenant() == "acme"
    assert len((await list_items(command, Section.PEOPLE, Paging(10))).items) == 2
