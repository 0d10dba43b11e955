import asyncio

import pytest

from tests.harness.stack import new_database
from tocsin.schema.errors import ConfigurationError, Unavailable
from tocsin.store import migrations
from tocsin.store.database import Store
from tocsin.store.vault import new_key

KEYS = new_key()
KNOWN = migrations.known_migrations()


@pytest.fixture
async def database(postgres):
    return await new_database(postgres)


async def start(database, keys=KEYS, upgrade=True):
    async with Store.open(database, keys, upgrade=upgrade) as store:
        return store.hasher.of("anything")


async def test_many_workers_can_start_at_once_and_agree_on_ids(database):
    assert len(set(await asyncio.gather(*(start(database) for _ in range(8))))) == 1


async def test_ids_outlast_a_new_key_and_a_wrong_key_stops_the_start(database):
    assert await start(database) == await start(database, f"{new_key()},{KEYS}")
    with pytest.raises(ConfigurationError, match="TOCSIN_KEYS does not open this database"):
        await start(database, new_key())


async def test_migrations_only_go_forward(database, monkeypatch):
    async def start_with(known, **options):
        monkeypatch.setattr(migrations, "known_migrations", known.copy)
        await start(database, **options)

    with pytest.raises(Unavailable, match="is empty"):
        await start_with(KNOWN, upgrade=False)
    await start_with(KNOWN)
    newer = KNOWN | {"9999_more.sql": "CREATE TABLE more ()"}
    with pytest.raises(Unavailable, match="from an older Tocsin"):
        await start_with(newer, upgrade=False)
    with pytest.raises(Unavailable, match="42601"):
        await start_with(newer | {"9999_more.sql": "CREATE TABLE more (); nonsense"})
    await start_with(newer)  # so the failed one left nothing behind
    with pytest.raises(Unavailable, match="from a newer Tocsin"):
        await start_with(KNOWN)
    with pytest.raises(Unavailable, match="has changed since it was applied"):
        await start_with(newer | {"9999_more.sql": "CREATE TABLE other ()"})
