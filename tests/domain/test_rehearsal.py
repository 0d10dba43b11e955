"""Backtests on a past that is given here, with no server."""

import random
from collections import Counter
from datetime import timedelta

import pytest
from msgspec import msgpack, structs

from tocsin.domain import editing
from tocsin.domain.causes import Command, Verb
from tocsin.domain.decide import decide
from tocsin.domain.events import Actor, Position
from tocsin.domain.incidents.policies import Target
from tocsin.domain.incidents.records import Entry
from tocsin.domain.items import Deployment, declared_items
from tocsin.domain.rehearsal import backtest, forgetting
from tocsin.domain.rehearsal.answers import Answer, command_behind
from tocsin.domain.rehearsal.backtest import Backtest
from tocsin.domain.rehearsal.differences import Side
from tocsin.domain.rehearsal.likeness import Likeness
from tocsin.domain.rehearsal.surroundings import Surroundings
from tocsin.domain.state import State
from tocsin.domain.stock import Stock
from tocsin.domain.templating import plain
from tocsin.domain.wording import Writer
from tocsin.testing.samples import NOW, checked, event

PEOPLE = {name: {"email": f"{name}@example.com", "phone": f"+44770090012{n}"} for n, name in enumerate(("ada", "bo"))}
NIGHT = {"steps": [{"notify": {"person": name, "channel": "email"}, "wait": "10m"} for name in PEOPLE]}
ADA = {"channel": "email", "person": "ada"}


def items(rules, **tenant):
    acme = {"people": PEOPLE, "policies": {"night": NIGHT}, "rules": rules} | tenant
    c = checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}})[0].catalogue()
    return list(declared_items(c, Deployment(c.providers, c.routing, c.residency, c.expire_after, {}, {})))


def rule(kind, **more):
    return {"name": kind, "match": {"kind": f"{kind}.*"}} | more


class Run:
    def __init__(self, current, proposed, surroundings=None, since=0):
        stock, self.parcels, self.differences, self.count = Stock().after(current), [], [], 0
        changes, span = editing.changes_to_declare(stock, proposed), (NOW, NOW + timedelta(minutes=since))
        listeners = lambda *each: self.parcels.append(each), self.differences.append
        self.test = Backtest(stock, "acme", changes, surroundings or Surroundings(), *span, *listeners)

    def at(self, minutes):
        self.now = NOW + timedelta(minutes=minutes)
        while self.test.step_towards(self.now):
            pass
        return self

    def event(self, kind, **fields):
        self.count += 1
        arrived = structs.replace(event(kind, id=f"e{self.count}", **fields), position=Position(self.now, self.count))
        self.test.take(arrived)
        return arrived

    def answer(self, verb, about):
        incident = next(
            p.delivery.incident.id for side, p in self.parcels if side is Side.CURRENT and p.event == about[0]
        )
        self.test.answer(Answer(Command(incident, verb, Actor("api", "ada")), about))

    def end(self, minutes):
        self.at(minutes).test.finish()
        assert [totals.refused for totals in self.test.totals] == [0, 0]
        return sorted((d.shift, d.gist.person, d.gist.event[1], d.reason) for d in self.differences)

    def fates(self, side):
        own = (parcel for each, parcel in self.parcels if each is side)
        return Counter((p.event.id, p.delivery.identity, p.status, p.reason, p.at) for p in own)


def test_an_answer_reaches_every_incident_that_its_events_are_split_into_and_no_other():
    grouped, apart = items(rule("disk", escalate="night", group_by="site")), items(rule("disk", escalate="night"))
    run = Run(grouped, apart).at(0)
    north = [run.event("disk.full", key=key, labels={"site": "north"}) for key in "ab"]
    run.event("disk.full", key="c", labels={"site": "south"})
    run.at(5).answer(Verb.ACKNOWLEDGE, north)
    assert run.end(15) == [("added", "ada", "e2", "not_planned")]
    assert [p.event.id for _, p in run.parcels if p.delivery.addressee.person == "bo"] == ["e3", "e3"]


def test_an_answer_to_one_of_an_events_two_incidents_leaves_the_other_paging():
    both = items([rule("disk", escalate="night"), rule("disk", name="by-site", escalate="night", group_by="site")])
    run = Run(both, both).at(0)
    alert = run.event("disk.full", key="a")
    run.at(5).answer(Verb.ACKNOWLEDGE, [alert])
    assert run.end(15) == []
    assert [totals.pages for totals in run.test.totals] == [3, 3]


def test_a_page_that_is_held_comes_later_and_one_that_is_dropped_is_lost_with_its_reason():
    silence = {"match": {"kind": "disk.*"}, "starts_at": "2027-01-01 03:00", "ends_at": "2027-01-01 04:00"}
    run = Run(items(rule("disk", notify=ADA)), items(rule("disk", notify=ADA), silences={"s": silence})).at(0)
    run.event("disk.full", severity="critical", key="kept")
    run.event("disk.full", severity="critical")
    assert run.end(90) == [("later", "ada", "e1", None), ("lost", "ada", "e2", "silenced")]
    assert run.differences[0].proposed_at == NOW + timedelta(hours=1)


def test_night_is_in_each_persons_own_zone_and_a_new_address_is_no_difference():
    rules = rule("disk", notify=[ADA, ADA | {"person": "bo"}])
    moved = PEOPLE | {"bo": {"email": "bo@example.org", "timezone": "Asia/Tokyo"}}
    run = Run(items(rules), items(rules, people=moved))
    for minutes in (0, 60, 24 * 60):  # from three in the morning in UTC, which is noon in Tokyo
        run.at(minutes).event("disk.full", severity="critical")
    assert run.end(25 * 60) == []
    current, proposed = run.test.totals
    assert (current.night_pages, proposed.night_pages) == ({"ada": 3, "bo": 3}, {"ada": 3})
    assert proposed.broken_nights == {"ada": 2}


def test_the_warm_up_fills_a_throttle_and_counts_for_nothing():
    throttled = items(rule("disk", notify=ADA | {"throttle": {"limit": 1, "per": "1h"}}))
    run = Run(items(rule("disk", notify=ADA)), throttled, since=10)
    for minutes in (0, 1, 20):
        run.at(minutes).event("disk.full")
    assert run.end(30) == [("lost", "ada", "e3", "over_throttle")]
    assert [totals.messages.total() for totals in run.test.totals] == [1, 0]


def test_a_suppressed_address_leads_to_the_fallback_and_to_the_next_step_from_when_it_bounced():
    class Bounced(Surroundings):
        def is_suppressed(self, channel, endpoint, now):
            return endpoint == "ada@example.com" and now >= NOW + timedelta(minutes=1)

    same = items([rule("news", notify=ADA | {"fallback": "sms"}), rule("disk", escalate="night")])
    run = Run(same, same, Bounced())
    run.at(0).event("news.x")
    run.at(2).event("news.x")
    run.event("disk.full")
    run.end(3)
    fates = [(p.event.id, p.delivery.endpoint, p.reason) for side, p in run.parcels if side is Side.PROPOSED]
    assert sorted(fates, key=str) == [
        ("e1", "ada@example.com", None),
        ("e2", "+447700900120", None),
        ("e2", "ada@example.com", "address_suppressed"),
        ("e3", "ada@example.com", "address_suppressed"),
        ("e3", "bo@example.com", None),
    ]


def test_a_tenant_in_shadow_mode_is_compared_as_if_it_sent():
    run = Run(items(rule("disk", notify=ADA), shadow=True), items([], shadow=True)).at(0)
    run.event("disk.full")
    assert (run.end(1), run.test.is_in_shadow) == ([("lost", "ada", "e1", "not_planned")], True)


@pytest.mark.parametrize("seed", range(3))
def test_neither_forgetting_nor_deciding_once_for_both_changes_any_result(seed, monkeypatch):
    rules = [
        rule("plain", notify=ADA | {"fallback": "sms"}),
        rule("limited", notify=ADA | {"throttle": {"limit": 2, "per": "30m"}}),
        rule("news", notify=ADA | {"digest": {"window": "20m"}}),
        rule("disk", escalate="night", group_by="site"),
    ]
    tenant = {
        "people": PEOPLE | {"ada": PEOPLE["ada"] | {"quiet_hours": "05:00-09:00"}},
        "inhibitions": {"i": {"source": {"kind": "disk.*"}, "target": {"labels": {"site": "1"}}}},
    }
    urgent = {"name": "urgent", "match": {"min_severity": "critical"}, "notify": ADA | {"person": "bo"}}
    sides = items(rules, **tenant), items([*rules[:3], rule("disk", escalate="night"), urgent], **tenant)

    def lived():
        run, chance, minutes = Run(*sides), random.Random(seed), 0
        for _ in range(300):
            minutes += chance.choice((0, 0, 1, 7, 60))
            fields = {"severity": chance.choice(("info", "critical")), "labels": {"site": chance.randrange(3)}}
            kind = chance.choice(("plain", "plain", "limited", "news", "disk"))
            if kind == "disk" or chance.random() < 0.3:
                fields |= {"key": f"k{chance.randrange(6)}", "status": chance.choice(("firing", "resolved"))}
            elif chance.random() < 0.1:
                fields["replaces"] = f"e{run.count}"
            run.at(minutes).event(f"{kind}.x", **fields)
        differences = Counter((*each[:3], str(each[3])) for each in run.end(minutes + 1))
        return (differences, *map(run.fates, Side)), sum(parcel.is_shared for _, parcel in run.parcels)

    monkeypatch.setattr(
        Backtest, "_tick", lambda self, tick=Backtest._tick: (setattr(self, "_until_sweep", 0), tick(self))
    )
    frugal, shared = lived()
    monkeypatch.setattr(Backtest, "_tick", lambda self: None)
    monkeypatch.setattr(Likeness, "holds_for", lambda self, event: False)
    monkeypatch.setattr(Likeness, "writer_for", lambda self, *given: Writer(*given))
    assert lived() == (frugal, 0)
    assert shared
    assert frugal[0]


@pytest.mark.parametrize(("subject", "wordings"), [("Old", 1), ("New", 2)])
def test_an_event_that_is_decided_twice_is_worded_twice_only_if_that_can_differ(subject, wordings):
    def side(person, subject):
        rules = [rule("disk", notify=ADA | {"person": person, "template": "t"})]
        return items(rules, templates={"t": {"subject": subject, "body": "{{ data.n }}"}})

    run = Run(side("ada", "Old"), side("bo", subject)).at(0)
    for n in "12":
        run.event("disk.full", data={"n": n})
    run.end(1)
    messages = [parcel.delivery.message for _, parcel in run.parcels]
    said = [(plain(message.content.subject), plain(message.content.body)) for message in messages]
    assert said == [("Old", "1"), ("Old", "2"), (subject, "1"), (subject, "2")]
    assert len(set(map(id, messages))) == 2 * wordings


def test_what_is_held_in_memory_does_not_grow_with_the_events(monkeypatch):
    monkeypatch.setattr(forgetting, "MAX_IDLE_KEYS", 50)
    monkeypatch.setattr(backtest, "_LEAST_BETWEEN_SWEEPS", 50)
    limited = rule("link", notify=ADA | {"throttle": {"limit": 1, "per": "1m", "key": "{{ key }}"}})
    run, sizes = Run(items([rule("disk", escalate="night"), limited]), items(rule("disk", notify=ADA))), []
    for n in range(600):
        run.at(n).event("disk.full", key=f"disk-{n}")
        run.event("link.down", key=f"never-resolved-{n}")
        run.at(n + 0.5).event("disk.full", key=f"disk-{n}", status="resolved")
        sizes.append(sum(world.size for world in run.test._worlds) + len(run.test._pairing))
    assert max(sizes[400:]) <= 1.1 * max(sizes[:200])
    assert 500 < run.test.forgotten_keys < 1200


@pytest.mark.parametrize(
    "terms",
    [
        {"verb": Verb.ESCALATE},
        {"verb": Verb.STOP, "note": "known"},
        {"verb": Verb.SNOOZE, "until": NOW + timedelta(hours=1)},
        {"verb": Verb.REASSIGN, "targets": (Target(person="bo"),)},
        {"verb": Verb.REASSIGN, "policy": "night"},
    ],
)
def test_a_command_is_read_back_from_its_timeline_entry_as_it_was_given(terms):
    catalogue, state = Stock().after(items(rule("disk", escalate="night"))).catalogue(), State()
    decide(catalogue, state, event(), NOW)
    command = Command(*state.incidents, by=Actor("api", "ada"), **terms)
    entry = decide(catalogue, state, command, NOW).timeline[0]
    assert command_behind(msgpack.decode(msgpack.encode(entry), type=Entry)) == command
