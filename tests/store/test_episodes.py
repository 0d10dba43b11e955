from tests.domain.test_episodes import ANYONE, Night
from tests.harness.by_hand import scheduler_context
from tocsin.domain.alerts import Alert, Format
from tocsin.domain.episodes import Intake
from tocsin.domain.events import Phase
from tocsin.schema.alert_mapping import Mapper
from tocsin.store import episodes
from tocsin.testing.samples import NOW


async def test_an_open_episode_is_found_by_each_of_its_alerts_under_another_mapping(stack):
    ids = iter("abcdef")

    async def send(site, status, **settings):
        mapper = Mapper(Night(**settings).settings, "acme", None, NOW)
        signal = mapper.signal(Alert(Format.ALERTMANAGER, status, {"site": site}))
        async with context.store.transaction() as db:
            latest = await episodes.lock_latest(db, "acme", [signal.key], [signal.origin])
            intake = Intake(latest, ANYONE, "acme", NOW, 1, ids.__next__)
            intake.hear(signal)
            await episodes.save(db, intake)
            origins = await db.connection.fetchval("SELECT count(*) FROM episode_origins")
        return [notice.id for notice in intake.notices], origins

    async with scheduler_context(stack, {"tenants": {"acme": {}}}) as context:
        assert [await send(site, Phase.FIRING, key="one") for site in "xyy"] == [(["a-1"], 1), ([], 2), ([], 2)]
        assert [await send(site, Phase.RESOLVED) for site in "yx"] == [([], 2), (["a-2"], 0)]
