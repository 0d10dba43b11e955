"""A large group, in the database and in a rehearsal's memory."""

from datetime import timedelta

from msgspec import structs

from tests.harness.by_hand import load, scheduler_context
from tocsin.consumers.jobs.incidents import escalate_incidents
from tocsin.consumers.jobs.timers import wake_outdated_holds
from tocsin.domain.causes import Command, Verb
from tocsin.domain.events import Actor, Position
from tocsin.domain.rehearsal.surroundings import Surroundings
from tocsin.domain.rehearsal.world import World
from tocsin.domain.sections import Section
from tocsin.operations.incident_changes import obey
from tocsin.operations.own_events import route_own
from tocsin.store import incidents
from tocsin.testing.samples import NOW, checked, event

HOSTS = [f"host-{n}" for n in range(120)]


def config(*silenced):
    acme = {
        "people": {"ada": {"email": "ada@example.com"}},
        "policies": {"night": {"steps": [{"notify": "ada", "wait": "9m"}], "repeat": 9}},
        "rules": {"name": "r", "match": {"kind": "disk.*"}, "escalate": "night", "group_by": "kind"},
        "inhibitions": {"i": {"source": {"kind": "site.*"}, "target": {"kind": "disk.*"}, "equal": "host"}},
        "silences": {"s": {"match": {"labels": {"host": list(silenced)}}, "ends_at": "2027-01-02 00:00"}}
        if silenced
        else {},
    }
    return {"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}}


class Both:
    def __init__(self, stack, context):
        self.stack, self.context, self.count, self.seen, self.parcels = stack, context, 0, 0, []
        self.world = World(context.config.catalogue(), NOW, self.parcels.append, Surroundings())

    async def route(self, kind, hosts, **fields):
        events, now = [], self.world.now
        for host in hosts:
            self.count += 1
            read = event(kind, id=f"e{self.count}", key=f"{kind} {host}", labels={"host": host}, **fields)
            events.append(structs.replace(read, position=Position(now, self.count)))
            self.world.take(events[-1])
        async with self.context.store.transaction() as db:
            await route_own(db, await self.context.catalogue.get(db), events, now)

    async def silence(self, *keys):
        await load(self.context, config(*keys))
        self.world.revise(checked(config(*keys))[0].catalogue(), [Section.SILENCES])

    async def pages_after(self, minutes):
        self.stack.clock.move_to(until := self.world.now + timedelta(minutes=minutes))
        while self.world.step_towards(until):
            pass
        await wake_outdated_holds(self.context, 100)
        await escalate_incidents(self.context, 100)
        before, self.seen = self.seen, await self.stack.count("deliveries")
        assert self.seen == len(self.parcels)
        return self.seen - before


async def test_a_large_group_waits_only_while_every_member_is_held_back(stack):
    stack.clock.move_to(NOW)
    async with scheduler_context(stack, config()) as context:
        both = Both(stack, context)
        await both.route("disk.full", HOSTS)
        assert await both.pages_after(1) == 1
        await both.silence(*HOSTS[1:])
        assert await both.pages_after(10) == 1
        await both.silence(*HOSTS)
        assert await both.pages_after(10) == 0
        await both.silence(*HOSTS[2:])
        assert await both.pages_after(0) == 1

        await both.route("disk.full", HOSTS[:1], status="resolved")
        await both.route("site.down", HOSTS[1:2], severity="critical")
        assert await both.pages_after(10) == 0
        await both.route("site.down", HOSTS[1:2], status="resolved")
        assert await both.pages_after(2) == 1

        # A member that cannot be read may be the reason to page.
        await both.silence(*HOSTS)
        assert await both.pages_after(10) == 0
        await stack.sql("UPDATE members SET sealed = sealed || 'x' WHERE key = (SELECT key FROM members LIMIT 1)")
        await load(context, config(*HOSTS, "another"))
        await wake_outdated_holds(context, 100)
        await escalate_incidents(context, 100)
        assert await stack.count("deliveries") == both.seen + 1


async def test_any_member_of_a_group_that_was_closed_by_hand_can_reopen_it_with_a_resend(stack):
    stack.clock.move_to(NOW)
    async with scheduler_context(stack, config()) as context:
        await (both := Both(stack, context)).route("disk.full", HOSTS)
        await both.route("disk.full", HOSTS[:1], status="resolved")
        [id], keys = both.world.state.incidents, [f"disk.full {host}" for host in HOSTS]
        async with context.store.transaction() as db:
            await obey(db, await context.catalogue.get(db), "acme", Command(id, Verb.RESOLVE, Actor("api")), NOW)
            assert await incidents.take_doubted(db, "acme", keys) == set(keys[1:])
