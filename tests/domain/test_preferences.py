"""Which choice wins, the page's switches, phones' keywords, and whose an address is."""

from dataclasses import replace
from datetime import timedelta
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.domain.addresses import Channel
from tocsin.domain.catalogue import Person, Tenant
from tocsin.domain.items import WHOLE, Item, TenantSettings
from tocsin.domain.keywords import means_stop
from tocsin.domain.preferences import NO_CHOICES, Choice, Choices, Keyword, Topic, opt_out
from tocsin.domain.sections import Section
from tocsin.domain.stock import Stock
from tocsin.domain.switches import Board, Switch
from tocsin.testing.samples import NOW

EMAIL, SMS = Channel.EMAIL, Channel.SMS
TOPICS = [Topic(*topic) for topic in product((None, "news", "bills"), (None, "weekly"))]
LATER = NOW + timedelta(seconds=1)

choices = st.lists(
    st.builds(
        Choice, st.booleans(), *map(st.sampled_from, ((None, EMAIL, SMS), (None, "news", "bills"), (None, "weekly")))
    ),
    max_size=6,
)
records = st.builds(lambda made, firm: NO_CHOICES.choosing(made, NOW, firm=firm), choices, st.booleans())


@pytest.mark.parametrize("enabled", [True, False])
def test_the_narrower_choice_wins_in_both_directions_whichever_came_first(enabled):
    ladder = [{}, {"channel": EMAIL}, {"category": "news"}, {"category": "news", "channel": EMAIL}, {"template": "t"}]
    for place, narrow in enumerate(ladder):
        for broad in ladder[:place]:
            pair = [Choice(enabled, **narrow), Choice(not enabled, **broad)]
            for record in (Choices(tuple(pair)), NO_CHOICES.choosing(pair, NOW), NO_CHOICES.choosing(pair[::-1], NOW)):
                assert (opt_out([record], EMAIL, Topic("news", "t")) is None) is enabled


@given(choices, records, records, st.sampled_from([None, "news"]), st.booleans())
def test_unsubscribing_beats_every_earlier_opt_in_and_touches_nothing_else(declared, address, person, category, bare):
    before = [Choices(tuple(declared)), address, person]
    after, off = list(before), Choice(False, EMAIL, category)
    after[1 if bare else 2] = before[1 if bare else 2].choosing([off], LATER, firm=True)
    for channel, topic in product((EMAIL, SMS), TOPICS):
        expected = off.covers(channel, topic) or bool(opt_out(before, channel, topic))
        assert bool(opt_out(after, channel, topic)) is expected


def test_a_later_opt_in_wins_again_and_saying_off_twice_does_not_weaken_it():
    declared, off, news = Choices((Choice(True, category="news"),)), Choice(False, EMAIL), Topic("news")
    own = NO_CHOICES.choosing([off], NOW, firm=True).choosing([off], LATER)
    assert opt_out([declared, own], EMAIL, news) == "they have opted out of channel email"
    slow_clock = NOW - timedelta(minutes=1)
    assert opt_out([declared, own.choosing([Choice(True, category="news")], slow_clock)], EMAIL, news) is None


switches = st.builds(Switch, st.sampled_from([EMAIL, SMS]), st.sampled_from([None, "news", "bills"]))


@given(choices, records, records, st.dictionaries(switches, st.booleans()))
def test_flipping_some_switches_leaves_the_others_as_they_were(declared, address, own, wanted):
    board = Board(own, tuple(declared), {EMAIL: [address], SMS: [NO_CHOICES]}, ["bills", "news"])
    after = board._replace(own=board.flipped(wanted | {Switch(EMAIL, "made-up"): False}, LATER))
    assert {s: after.is_on(s) for s in board.switches} == {s: board.is_on(s) for s in board.switches} | wanted
    assert "made-up" not in str(after.own)


def test_a_stop_beats_any_opt_in_until_a_later_start_to_the_same_provider():
    stopped = NO_CHOICES.hearing(Keyword("a", True, LATER)).choosing([Choice(True, SMS, "news", "weekly")], LATER)
    assert opt_out([stopped], SMS, Topic("news", "weekly")) == "the phone has sent STOP"
    assert opt_out([stopped], Channel.VOICE, Topic()) is None
    assert stopped.hearing(Keyword("a", False, NOW)).stopped
    assert stopped.hearing(Keyword("b", False, LATER)).stopped
    assert not stopped.hearing(Keyword("a", False, LATER)).hearing(Keyword("a", True, NOW)).stopped
    assert not stopped.restarted(NOW).hearing(Keyword("a", True, NOW)).stopped


def test_only_a_whole_keyword_counts_however_it_is_typed():
    assert all(
        map(means_stop, ("STOP", " stop.\n", "Stop all", "opt-out", "Unsubscribe!", "ＳＴＯＰ", "Arrêt", "СТОП"))
    )
    assert [means_stop(text) for text in ("start", "UNSTOP", "Yes!")] == [False] * 3
    assert {means_stop(text) for text in ("", "HELP", "don't cancel", "stop 5", "nonstop", "yes please")} == {None}


def settings(region):
    return Item("acme", Section.SETTINGS, WHOLE, TenantSettings(region=region))


def test_an_address_is_found_however_it_was_written_and_a_shared_one_is_nobodys():
    ada = Person(email="Ada <ADA@example.com>", phone="07700 900123", chat="signal:+44 7700 900999", devices=("fcm:t",))
    tenant = Tenant(people={"ada": ada, "bob": Person(phone="+447700900123")}, region="GB")
    assert [tenant.owner_of(each) for each in ("ada@example.com", "+447700900999", "t")] == ["ada"] * 3
    assert (tenant.owner_of("+447700900123"), tenant.owner_of("bob")) == (None, None)
    assert tenant.owner_of("bob", Channel.INBOX) == "bob"


people = st.builds(
    Person, email=st.sampled_from([None, "a@x.org", "b@x.org"]), phone=st.sampled_from([None, "0491570156"])
)
edits = st.builds(Item, st.just("acme"), st.just(Section.PEOPLE), st.sampled_from("abc"), st.none() | people)


@given(st.lists(st.lists(edits | st.sampled_from([None, "AU"]).map(settings), max_size=4), max_size=8))
def test_owners_that_are_kept_up_are_those_that_would_be_built_afresh(revisions):
    stocks = [Stock().after([settings("AU")])]
    for items in revisions:
        stocks.append(stocks[-1].after(items))
    for tenant in (stock.tenants["acme"] for stock in stocks):
        afresh = Tenant(people=dict(tenant.people), region=tenant.region)
        for endpoint in ("a@x.org", "b@x.org", "+61491570156"):
            assert sorted(tenant.owners.of(endpoint)) == sorted(afresh.owners.of(endpoint))


def test_a_change_to_one_person_looks_at_nobody_else():
    looked_at = []

    class Watched(Person):
        def __getattribute__(self, name):
            looked_at.append(name)
            return super().__getattribute__(name)

    ada = Item("acme", Section.PEOPLE, "ada", Person())
    stock = Stock().after([settings("GB"), ada, ada._replace(name="bob", value=Watched(email="bob@x.org"))])
    looked_at.clear()
    tenant = stock.after([ada._replace(value=replace(ada.value, devices=("t",)))]).tenants["acme"]
    assert (tenant.owner_of("t"), tenant.owner_of("bob@x.org"), looked_at) == ("ada", "bob", [])


def test_a_command_indexes_owners_only_if_it_asks_for_one():
    ada = Item("acme", Section.PEOPLE, "ada", Person(email="ada@x.org"))
    tenant = Stock(keeps_owners=False).after([settings("GB")]).after([ada]).tenants["acme"]
    assert "owners" not in vars(tenant)
    assert tenant.owner_of("ada@x.org") == "ada"
