from datetime import timedelta

from tests.harness.by_hand import scheduler_context
from tocsin.domain.addresses import Channel
from tocsin.domain.preferences import NO_CHOICES, Choice, Subject
from tocsin.store import preferences, suppressions
from tocsin.store.past import Past
from tocsin.testing.samples import NOW

MAIL, ADA = "ada@example.com", Subject("acme", "ada", True)
HOURS = [NOW + timedelta(hours=n) for n in range(5)]


async def test_what_was_undone_held_in_its_time_and_an_erasure_takes_former_choices_too(stack):
    async def surroundings():
        await (past := Past(context.store, "acme")).load_surroundings(NOW)
        return past

    async with scheduler_context(stack, {"tenants": {"acme": {}}}) as context:
        hasher, opted_out = context.store.hasher, NO_CHOICES.choosing([Choice(False)], HOURS[1])
        key, endpoint = preferences.Key("acme", preferences.hash_of(hasher, ADA)), hasher.endpoint(MAIL)
        bounce = "INSERT INTO suppressions VALUES ($1, 'acme', 'email', 'bounced', $2, '', '', '')"
        async with context.store.transaction() as db:
            await preferences.save(db, {key: opted_out}, HOURS[1])
            await preferences.save(db, {key: NO_CHOICES}, HOURS[2])
            await db.connection.execute(bounce, endpoint, HOURS[1])
            await suppressions.lift(db, "acme", [endpoint], HOURS[2])
            await db.connection.execute(bounce, endpoint, HOURS[4])
        past = await surroundings()
        assert [past.is_suppressed(Channel.EMAIL, MAIL, at) for at in HOURS] == [False, True, False, False, True]
        assert [past.choices_of(ADA, at) for at in HOURS[1:3]] == [opted_out, NO_CHOICES]

        async with context.store.transaction() as db:
            await db.run("erase_records_of_person", tenant="acme", person=key.subject)
        assert (await surroundings()).choices_of(ADA, HOURS[1]) is None
