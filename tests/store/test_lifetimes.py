import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.stack import ROOT, new_database
from tocsin.operations.keys import new_key
from tocsin.store import keys, sweeps, trimming
from tocsin.store.database import Store
from tocsin.store.lifetimes import LIFETIMES, table_of

NOW = datetime(2027, 1, 1, tzinfo=UTC)
TABLES = """
    SELECT relname FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND NOT relispartition
"""


@pytest.fixture
async def store(postgres):
    async with Store.open(await new_database(postgres), new_key(), upgrade=True) as store:
        yield store


async def test_every_table_has_a_lifetime_or_a_reason_to_have_none(store):
    async with store.session() as db:
        tables = {name for (name,) in await db.connection.fetch(TABLES)}
    assert tables == {table_of(name) for name in LIFETIMES}
    page = (ROOT / "docs/retention.md").read_text()
    assert [name for name in sweeps.SWEPT if f"`{table_of(name)}`" not in page] == []


async def test_a_sweep_takes_a_large_table_in_batches_and_passes_over_a_locked_row(store):
    fill = """
        INSERT INTO audit (at, tenant, action, sealed)
        SELECT $1::timestamptz - n % 2 * interval '1 day', 'acme', 'x', repeat('x', 500)::bytea
        FROM generate_series(1, 6000) n
    """
    async with store.session() as db:
        await db.connection.execute(fill, NOW)
        assert (await sweeps.census(db, "audit", NOW))[:3] == (6000, 3000, False)
    page, batches = 0, []
    async with store.transaction() as other:
        await other.connection.execute("SELECT FROM audit WHERE id = 1 FOR UPDATE")
        while page is not None:
            async with store.transaction() as db:
                await trimming.allow(db)
                rows, page = await sweeps.sweep(db, "audit", NOW, page)
            batches.append(rows)
    assert (sum(batches), max(batches) < 1000) == (2999, True)
    async with store.session() as db:
        assert (await sweeps.census(db, "audit", NOW))[:2] == (3001, 1)
        assert (await sweeps.census(db, "audit", NOW - timedelta(days=1)))[:2] == (3001, 0)


# Each row's tenant says whether it should go. OLD is before the cutoff.
ROWS = """
    INSERT INTO incidents
        (id, tenant, status, opened_at, changed_at, code, severity, kind, source, pages_from, told_from, sealed)
    SELECT *, '', '', '', '', 0, 0, '' FROM (VALUES
        ('closed', 'goes', 'resolved', OLD, OLD), ('open', 'stays', 'acknowledged', OLD, OLD),
        ('noted', 'stays', 'resolved', OLD, NEW), ('asking', 'stays', 'resolved', OLD, OLD)
    ) v;
    INSERT INTO timelines SELECT id, 1, tenant, OLD, '', '' FROM incidents;
    INSERT INTO members SELECT id, '', tenant, '' FROM incidents;
    INSERT INTO raisings SELECT id::bytea, '', tenant, id FROM incidents;
    INSERT INTO approvals
    SELECT tenant, id, id, NULL, CASE id WHEN 'asking' THEN 'pending' ELSE 'approved' END, OLD, '', '{}', ''
        FROM incidents;
    INSERT INTO episodes VALUES
        ('a', 'goes', 'a', '', NULL, '', 'resolved', 'closed', 1, OLD, OLD, '', OLD, NULL, true, ''),
        ('b', 'stays too', 'b', '', NULL, '', 'firing', NULL, 1, OLD, OLD, '', OLD, NULL, true, '');
    INSERT INTO alert_keys SELECT key, tenant FROM episodes;
    INSERT INTO keys (key, tenant, seen_at, incidents) VALUES
        ('a', 'goes', OLD, '{closed}'), ('b', 'stays too', OLD, NULL), ('c', 'stays', OLD, '{closed, open}'),
        ('d', 'stays too', NEW, NULL), ('spared', 'stays', OLD, NULL), ('e', 'goes', OLD, NULL);
    INSERT INTO threads VALUES ('a', '', 'goes', OLD, '', 'gone'), ('b', '', 'stays', OLD, '', 'spared'),
        ('c', '', 'stays too', NEW, '', 'gone');
    INSERT INTO withdrawals
        VALUES ('', 'goes', '', '', NULL, NULL, '', OLD), ('', 'stays', '', '', NULL, NULL, '', NEW);
    INSERT INTO tasks (id, tenant, type, finished_at, report)
        VALUES ('a', 'goes', '', OLD, ''), ('b', 'stays', '', NULL, '');
    INSERT INTO grants VALUES ('goes', '', '{}', OLD, OLD), ('stays', '', '{}', OLD, NULL);
    INSERT INTO verifications VALUES ('p', 'goes'), ('p', 'stays');
    INSERT INTO catalogue_items SELECT tenant, 'people', person, 1, true, tenant = 'goes', '' FROM verifications;
"""
# These hold only their own key and thread, and not all of their tenant's.
SPARED = """
    CREATE TABLE old_events PARTITION OF events DEFAULT;
    CREATE TABLE old_deliveries PARTITION OF deliveries DEFAULT;
    INSERT INTO events VALUES (OLD, 1, OLD, 1, '', 'goes', '', '', NULL, '', '', NULL, 'spared');
    INSERT INTO deliveries (
        id, tenant, status, received_at, due_at, changed_at, revision, ordered,
        kind, event_id, channel, lane, endpoint, destination, sealed
    ) VALUES ('spared', 'goes', 'sent', OLD, OLD, NEW, 1, true, '', '', '', '', '', '', '');
"""


async def test_what_is_finished_goes_and_what_is_in_use_stays(store):
    tables = re.findall(r"INSERT INTO (\w+)", ROWS)[:-1]

    async def tenants(db):
        return {
            table: sorted(row[0] for row in await db.connection.fetch(f"SELECT tenant FROM {table}"))
            for table in tables
        }

    async with store.transaction() as db:
        await db.connection.execute(
            (ROWS + SPARED).replace("OLD", "'2020-01-01'::timestamptz").replace("NEW", "'2030-01-01'::timestamptz")
        )
        before = await tenants(db)
        await trimming.allow(db)
        for name in sweeps.SWEPT:
            await sweeps.sweep(db, name, NOW, 0)
        assert await tenants(db) == {table: [each for each in all if each != "goes"] for table, all in before.items()}


async def test_an_old_key_is_honoured_until_the_last_pending_approval_expires(store):
    asked = """
        INSERT INTO approvals SELECT 'acme', id, id, NULL, status, now(), '', '{}', ''
        FROM (VALUES ('0a', 'pending'), ('0b', 'approved')) v (id, status);
        INSERT INTO timers (due_at, kind, tenant, received_at, ids)
        VALUES ('2027-02-01Z', 'approval', 'acme', now(), '\\x0a'), ('2027-03-01Z', 'approval', 'acme', now(), '\\x0b')
    """
    async with store.session() as db:
        await db.connection.execute(asked)
        await keys.retire(db, but="the new one", honoured_until=NOW + timedelta(days=7))
        assert [use.honoured_until for use in (await keys.uses(db)).values()] == [NOW.replace(month=2)]
