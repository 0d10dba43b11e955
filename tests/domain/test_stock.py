"""An edit keeps what it does not concern, and nothing that it does."""

import cProfile
import gc
import pstats
import weakref
from dataclasses import replace
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from tocsin.domain import editing
from tocsin.domain.addresses import Channel
from tocsin.domain.events import Event, Position
from tocsin.domain.items import WHOLE, Deployment, Item, declared_items
from tocsin.domain.sections import Section
from tocsin.domain.stock import Stock
from tocsin.domain.switches import categories_of
from tocsin.domain.templating import did_you_mean
from tocsin.runtime.clock import Clock
from tocsin.schema.items import read_value
from tocsin.testing.samples import checked

NOW = Clock().now()
EVENT = Event("acme", "a", "1", NOW, Position(NOW, 1))
SPAN = {"starts_at": NOW - timedelta(hours=1), "ends_at": NOW + timedelta(hours=1)}

_FILE = checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": {}}})[0].catalogue()
_DEPLOYMENT = Deployment(_FILE.providers, _FILE.routing, _FILE.residency, _FILE.expire_after, {}, {})
EMPTY = Stock().after(declared_items(_FILE, _DEPLOYMENT))
SETTINGS = EMPTY.shelf("acme", Section.SETTINGS).item(WHOLE)


def item(section, name, **plain):
    return Item("acme", section, name, read_value(section, name, plain))


def person(name, **more):
    return item(Section.PEOPLE, name, email=f"{name}@example.com", **more)


def rule(name, kind, channel="email", escalate=None, **action):
    return item(Section.RULES, name, match={"kind": kind}, notify={"channel": channel, **action}, escalate=escalate)


WRITES = [
    *(person("ada"), person("ada", identities={"oidc": "1"})),
    *(rule("r", "a", person="ada", category="news"), rule("r", "A", "sms", person="ada")),
    rule("q", "a", escalate="night", person="ada"),
    *(item(Section.GROUPS, "g", people=people) for people in ("ada", "bo")),
    item(Section.TEMPLATES, "t", body="Hello", category="bills"),
    *(item(Section.SILENCES, "s", match={"kind": kind}, **SPAN) for kind in "ab"),
    item(Section.OVERRIDES, "o", match={"kind": "a"}, bypass="throttles", **SPAN),
    item(Section.STORM_BREAKERS, "b", limit=1, per="1m"),
]


def answers(stock):
    tenant = stock.tenants["acme"]
    noise = tenant.noise
    return (
        *(tenant.rules, tenant.rules_for("a"), tenant.incident_rules_for("a"), tenant.why_no_rule_for("a")),
        *(tenant.members("g"), tenant.person_known_as("oidc", "1"), tenant.channels_of_rules),
        *(noise.silences.covering(EVENT, NOW), noise.overrides.covering(EVENT, NOW), noise.storm_breakers.find(EVENT)),
        categories_of(stock.catalogue(), tenant, ()),
        next(stock.shelf("acme", Section.RULES).names_after("q"), None),
    )


@given(st.lists(st.sampled_from([*WRITES, *(each._replace(value=None) for each in WRITES)]), min_size=4, max_size=12))
def test_indexes_that_are_kept_answer_as_new_ones_would(edits):
    stock = EMPTY
    for edit in edits:
        stock = stock.after([edit])
        assert answers(stock) == answers(Stock().after(i for name in stock.shelves for i in stock.every_item(name)))


def test_a_kept_index_does_not_keep_its_revision():
    answers(stock := EMPTY.after(WRITES))
    first = weakref.ref(stock.tenants["acme"])
    stock = stock.after([item(Section.HEARTBEATS, "h", every="1d")])
    gc.collect()
    assert first() is None
    assert stock.tenants["acme"].channels_of_rules == {Channel.EMAIL, Channel.SMS}


def calls_to_edit_and_route(size):
    silences = (item(Section.SILENCES, f"s{n}", match={"kind": f"k{n}"}, **SPAN) for n in range(size))
    stock = EMPTY.after([person("bo"), *(rule(f"r{n}", f"k{n}", person="bo") for n in range(size)), *silences])
    for name in ("first", "second"):
        with cProfile.Profile() as profile:
            edits = [person(name), item(Section.STORM_BREAKERS, name, limit=1, per="1m")]
            assert not list(editing.edit_problems(stock, "acme", editing.changes_to(stock, edits)))
            answers(stock := stock.after(edits))
    return pstats.Stats(profile).total_calls


def test_an_edit_costs_no_more_beside_many_rules_and_silences():
    assert calls_to_edit_and_route(200) < 1.5 * calls_to_edit_and_route(20)


def calls_to_follow_one_silence(size):
    def silence(n, **span):
        return item(Section.SILENCES, f"s{n}", match={"kind": "a", "labels": {"host": f"db-{n}"}}, **SPAN | span)

    answers(stock := EMPTY.after(map(silence, range(size))))
    edits = [silence(size), silence(1)._replace(value=None), silence(2, ends_at=NOW), SETTINGS]
    with cProfile.Profile() as profile:
        for edit in edits:
            stock = stock.after([edit])
            silences = stock.tenants["acme"].noise.silences
            for seconds in (1, -1):  # batches overlap
                silences.covering(EVENT, NOW + timedelta(seconds=seconds))
        silences.covering(EVENT, NOW + timedelta(minutes=20))  # the one that has ended is swept out
    return pstats.Stats(profile).total_calls


def test_a_silence_that_changes_or_expires_costs_no_more_beside_many():
    assert calls_to_follow_one_silence(200) < 1.5 * calls_to_follow_one_silence(20)


def test_no_hint_is_sought_among_very_many_names():
    names = [f"person-{n}" for n in range(10_000)]
    assert (did_you_mean("persn-7", names[:10]), did_you_mean("persn-7", names)) == ("; did you mean 'person-7'?", "")


def test_silences_are_placed_afresh_in_a_new_time_zone():
    noon = NOW.replace(hour=12, minute=0, second=0, microsecond=0)
    stock = EMPTY.after([item(Section.SILENCES, "s", match={"kind": "a"}, ends_at=f"{noon:%Y-%m-%d} 13:00")])
    assert stock.tenants["acme"].noise.silences.covering(EVENT, noon)
    stock = stock.after([SETTINGS._replace(value=replace(SETTINGS.value, timezone="Asia/Tokyo"))])
    assert not stock.tenants["acme"].noise.silences.covering(EVENT, noon)
