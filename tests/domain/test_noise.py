"""The noise controls together, on a state in memory."""

import re
from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.harness.stack import ROOT
from tocsin.domain.causes import Closing, DigestItem, Due, Link
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Status
from tocsin.domain.failover import Waiting
from tocsin.domain.noise.controls import Control
from tocsin.domain.state import State
from tocsin.domain.templating import plain
from tocsin.testing.samples import NOW, checked, event

ADA = {"email": "ada@example.com", "phone": "+447700900123"}
UNTIL_SEVEN = "22:00-07:00"  # it is three in the morning
HOUR = 3600
SILENCE = {"starts_at": NOW.isoformat(), "match": {"kind": "disk.*"}, "ends_at": (NOW + timedelta(hours=1)).isoformat()}


def catalogue(*actions, ada=None, **tenant):
    notify = [{"channel": "email", "person": "ada"} | action for action in actions or ({},)]
    acme = {"people": {"ada": ADA | (ada or {})}, "rules": {"name": "r", "notify": notify}} | tenant
    return checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}})[0].catalogue()


class World:
    def __init__(self, *actions, **tenant):
        self.catalogue, self.state, self.count = catalogue(*actions, **tenant), State(), 0

    def decide(self, at=0, **fields):
        self.count += 1
        arrived = event(**{"id": f"e{self.count}", "sequence": self.count} | fields)
        self.last = decide(self.catalogue, self.state, arrived, NOW + timedelta(seconds=at))
        return self.last

    def fate(self, at=0, **fields):
        return " ".join(d.reason or "goes" for d in self.decide(at, **fields).deliveries)

    def waiting(self, held):
        same = ("channel", "addressee", "lane", "provider", "status", "due_at", "expires_at")
        self.state.waiting[b"id"] = Waiting(tenant="acme", scope=None, **{name: getattr(held, name) for name in same})
        return b"id"

    def release(self, held, at):
        due = Due({self.waiting(held): held}, held.event, NOW)
        return decide(self.catalogue, self.state, due, NOW + timedelta(seconds=at)).revised[b"id"]

    def close(self, deliveries, at):
        items = [DigestItem(bytes([n]), NOW, d, d.event) for n, d in enumerate(deliveries)]
        return decide(self.catalogue, self.state, Closing("ab" * 16, items, len(items)), NOW + timedelta(seconds=at))


@pytest.mark.parametrize("passed", range(len(Control) + 1))
def test_the_checks_come_in_the_documented_order_and_an_override_passes_each(passed):
    controls = list(Control)
    tenant = {
        "ada": {"preferences": {"enabled": False}, "quiet_hours": UNTIL_SEVEN},
        "silences": {"s": SILENCE},
        "inhibitions": {"i": {"source": {"kind": "site.*"}, "target": {"kind": "disk.*"}}},
        "storm_breakers": {"b": {"limit": 1, "per": "1h", "key": "all"}},
        "overrides": {"first": SILENCE | {"match": {"kind": "site.*"}, "bypass": "preferences"}},
    }
    if passed:
        tenant["overrides"]["o"] = SILENCE | {"bypass": [str(control) for control in controls[:passed]]}
    world = World({"throttle": {"limit": 1, "per": "1h"}, "digest": {"window": "1m"}}, **tenant)
    world.decide(kind="site.down", key="site")
    documented = re.findall(r"^\| \d \|.*\| `(\w+)` \|", (ROOT / "docs/noise.md").read_text(), re.M)
    assert world.fate(1) == [*documented, "goes"][passed]
    assert sum("override o lets it past" in note for note in world.last.notes) == passed


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from([1, 3, 150]), st.lists(st.sampled_from([0, 0.01, 0.2, 7, 59.99, 60]), max_size=250))
def test_no_window_holds_more_than_the_limit_and_little_that_fits_is_refused(limit, gaps):
    world, at, sent = World({"throttle": {"limit": limit, "per": "1m"}}), timedelta(), []
    for gap in gaps:
        at += timedelta(seconds=gap)
        if world.fate(at.total_seconds()) == "goes":
            sent.append(at)
            assert sum(at - each < timedelta(seconds=60) for each in sent) <= limit
        else:
            assert sum(at - each < timedelta(seconds=60.6 if limit > 100 else 60) for each in sent) >= limit


def test_a_throttle_spares_pages_and_events_whose_key_cannot_be_told():
    world = World({"throttle": {"limit": 1, "per": "1h", "key": "{{ data.host }}"}})
    host = {"data": {"host": "a"}}
    fates = [world.fate(**fields) for fields in (host, host, host | {"severity": "critical"}, {}, {})]
    assert fates == ["goes", "over_throttle", "goes", "goes", "goes"]
    assert "its key failed" in world.last.notes[-1]


def test_whoever_was_told_of_a_firing_hears_its_end_and_nobody_else():
    world = World({"throttle": {"limit": 1, "per": "1h"}})
    fates = [world.fate(key=key, status=status) for status in ("firing", "resolved") for key in "ab"]
    assert fates == ["goes", "over_throttle", "goes", "never_told"]


@pytest.mark.parametrize("control", [{"digest": {"window": "5m"}}, {}])
def test_a_pager_gets_a_resolve_by_itself(control):
    world = World({"channel": "pager"} | control, ada={"pager": "p"}, storm_breakers={"b": {"limit": 1, "per": "1h"}})
    for fields in ({"severity": "critical"}, {}):
        world.decide(key="k", **fields)
        assert world.fate(key="k", status="resolved") == "goes"


def test_a_firing_that_comes_after_its_resolve_was_held_back_is_not_left_open():
    world = World({"throttle": {"limit": 1, "per": "1h"}})
    assert [world.fate(), world.fate(key="k", status="resolved", sequence=9)] == ["goes", "over_throttle"]
    assert world.fate(key="k", severity="critical", sequence=8) == "already_resolved"
    [later] = world.decide(key="j", send_at=(NOW + timedelta(hours=2)).isoformat()).deliveries
    assert world.fate(key="j", status="resolved") == "over_throttle"
    assert world.release(later, 2 * HOUR).reason == "already_resolved"


def test_a_held_resolve_gives_way_only_to_a_firing_for_its_own_address():
    rule = {"name": "r", "match": {"kind": "disk.*"}, "notify": {"channel": "email", "person": "ada"}}
    world = World(ada={"quiet_hours": UNTIL_SEVEN}, rules=rule)
    world.decide(key="k", severity="critical")
    [held] = world.decide(key="k", status="resolved").deliveries
    assert world.decide(kind="other.x", key="k", to=[{"channel": "inbox", "address": "bo"}]).recalls == []
    assert world.release(held, 60).reason == "quiet_hours"
    assert [recall.ending.reason for recall in world.decide(key="k", severity="critical").recalls] == ["overtaken"]


def test_a_late_firing_is_not_held_in_front_of_its_resolve_and_the_next_page():
    world = World(ada={"quiet_hours": UNTIL_SEVEN})
    world.decide(key="k", status="resolved", severity="critical", sequence=8)
    world.decide(key="k", severity="critical", sequence=9)
    assert world.fate(key="k", sequence=7) == "already_resolved"


def test_a_large_group_is_remembered_through_events_that_reach_few():
    people = {f"p{n}": {"email": f"p{n}@example.com"} for n in range(1100)}
    rule = {"name": "r", "match": {"kind": "disk.*"}, "notify": {"channel": "email", "group": "all"}}
    world = World(people=people, groups={"all": {"people": list(people)}}, rules=rule, silences={"s": SILENCE})
    world.decide(-1, key="k")
    world.decide(kind="other.x", key="k")
    assert Counter(world.fate(key="k", status="resolved").split()) == {"goes": 1100}


def test_only_the_latest_held_firing_of_a_key_is_kept_and_it_goes_when_the_silence_ends():
    world = World(silences={"s": SILENCE})
    assert (world.fate(), world.last.deliveries[0].status) == ("silenced", "suppressed")
    world.decide(key="k", id="first")
    [held] = world.decide(key="k").deliveries
    assert [(recall.event_id, recall.ending.reason) for recall in world.last.recalls] == [("first", "superseded")]
    assert world.release(held, 60).due_at == NOW + timedelta(hours=1)
    released = world.release(held, HOUR)
    assert (released.status, released.reason, released.held_for) == ("queued", None, "silenced")
    assert (world.fate(HOUR + 1, key="k", status="resolved"), world.last.recalls) == ("goes", [])


def test_the_default_expiry_starts_when_a_hold_is_ended_early():
    world = World(silences={"s": SILENCE})
    [held] = world.decide(key="k").deliveries
    world.catalogue = catalogue()
    assert world.release(held, 60).expires_at == NOW + timedelta(seconds=60) + world.catalogue.expire_after


def test_what_quiet_hours_held_is_not_counted_again():
    world = World({"throttle": {"limit": 1, "per": "1d"}}, ada={"quiet_hours": UNTIL_SEVEN})
    [held] = world.decide().deliveries
    assert (held.reason, world.fate(1)) == ("quiet_hours", "over_throttle")
    assert world.release(held, 4 * HOUR).status == "queued"


def test_quiet_hours_hold_a_direct_message_to_the_persons_address_unless_it_is_urgent():
    world = World(ada={"quiet_hours": UNTIL_SEVEN}, rules=[])
    to = [{"channel": "sms", "address": "+44 7700 900123"}, {"channel": "inbox", "person": "ada"}]
    assert (world.fate(to=to), world.fate(to=to, urgent=True)) == ("quiet_hours goes", "goes goes")


def test_an_inhibition_holds_only_lesser_alerts_that_agree_and_lapses():
    world = World(inhibitions={"i": {"source": {"kind": "site.*"}, "equal": "site", "at_most": "1h"}})
    here = {"labels": {"site": "a"}, "severity": "error"}
    assert [world.fate(kind="site.down", key=key, **here) for key in ("s", "s", "peer")] == ["goes"] * 3
    others = (here, here | {"severity": "critical"}, {"labels": {"site": "b"}}, {})
    assert [world.fate(key=n, **fields) for n, fields in enumerate(others)] == ["inhibited", "goes", "goes", "goes"]
    world.decide(kind="site.down", key="s", status="resolved")
    assert len(world.last.freed) == 1
    assert (world.fate(HOUR - 1, **here), world.fate(HOUR, **here)) == ("inhibited", "goes")


def test_a_source_lets_go_when_it_becomes_less_severe_or_its_resolve_is_scheduled():
    world = World(inhibitions={"i": {"source": {"kind": "site.*"}}})
    freed = [world.decide(kind="site.down", key="s", severity=s).freed for s in ("critical", "critical", "info")]
    assert (list(map(len, freed)), world.fate(severity="critical"), world.fate()) == ([0, 0, 1], "goes", "inhibited")
    world.decide(kind="site.down", key="s", status="resolved", send_at=(NOW + timedelta(minutes=1)).isoformat())
    assert (len(world.last.freed), world.fate(61)) == (1, "goes")


@pytest.mark.parametrize("how", ["cancels", "replaces"])
def test_a_source_lets_go_when_its_latest_firing_is_taken_back(how):
    world = World(inhibitions={"i": {"source": {"kind": "site.down"}}})
    for id in ("first", "second"):
        world.decide(kind="site.down", key="s", id=id)
    world.decide(kind="site.oops", **{how: "first"})
    assert (len(world.last.freed), world.fate()) == (0, "inhibited")
    world.decide(kind="site.oops", **{how: "second"})
    assert (len(world.last.freed), world.fate()) == (1, "goes")


def test_a_storm_lasts_until_the_rate_has_stayed_low():
    world = World(storm_breakers={"b": {"limit": 2, "per": "1m"}})
    assert [world.fate(at) for at in (0, 1, 2, 61.5, 63, 200)] == ["goes", "goes", "storm", "storm", "goes", "goes"]


def test_a_digest_waits_out_quiet_hours_and_leaves_out_what_has_expired():
    world = World({"digest": {"window": "5m"}}, ada={"quiet_hours": UNTIL_SEVEN})
    expiring = {"expires_at": (NOW + timedelta(hours=2)).isoformat()}
    items = [
        world.decide(at, resource=f"db-{at}", **more).deliveries[0] for at, more in ((0, {}), (1, expiring), (HOUR, {}))
    ]
    assert {(d.due_at, d.place.first) for d in items} == {(NOW + timedelta(hours=4), items[0].place.first)}
    closed = world.close(items, 4 * HOUR)
    content = closed.deliveries[0].message.content
    assert (plain(content.subject), re.findall(r"full: (db-\d+)", plain(content.body))) == (
        "2 notifications",
        ["db-0", "db-3600"],
    )
    assert [d.status for d in closed.revised.values()] == ["expired"]


@pytest.mark.parametrize(
    ("action", "breakers"), [({"digest": {"window": "5m"}}, {}), ({}, {"b": {"limit": 1, "per": "1h"}})]
)
def test_a_gathered_firing_does_not_reopen_what_its_resolve_has_closed(action, breakers):
    world = World({"channel": "pager"} | action, ada={"pager": "p"}, storm_breakers=breakers)
    world.decide(key="k", severity="critical")
    item = world.decide(key="k").deliveries
    assert world.fate(key="k", status="resolved") == "goes"
    world.catalogue = catalogue({"channel": "pager", "throttle": {"limit": 1, "per": "1h"}}, {}, ada={"pager": "p"})
    assert (world.fate(), world.fate(key="k", status="resolved")) == ("goes goes", "over_throttle goes")
    closed = world.close(item, 300)
    assert (closed.deliveries, [d.reason for d in closed.revised.values()]) == ([], ["already_resolved"])


def test_a_digest_opens_no_incident_for_a_resolved_key():
    world = World({"channel": "pager", "digest": {"window": "5m"}}, ada={"pager": "p"})
    item = world.decide(key="k").deliveries
    assert [world.fate(key="k", status="resolved") for _ in range(2)] == ["goes", "digest"]
    assert world.close(item, 300).deliveries == []


def test_a_digest_keeps_a_firing_whose_resolve_is_gathered_too():
    world = World({"digest": {"window": "5m"}})
    world.decide(key="k", status="resolved", severity="critical")
    items = [world.decide(key="k", status=status).deliveries[0] for status in ("firing", "resolved")]
    assert plain(world.close(items, 300).deliveries[0].message.content.subject) == "2 notifications"


def test_a_digest_waits_out_one_calendar_after_another():
    mornings = {"m": {"during": "06:00-09:00"}}
    world = World({"digest": {"window": "5m"}}, ada={"quiet_hours": UNTIL_SEVEN}, quiet_hours=mornings)
    assert world.decide().deliveries[0].due_at == NOW + timedelta(hours=6)


def test_a_gathered_resolve_stays_unless_its_address_was_told_of_the_next_firing():
    world = World({"digest": {"window": "5m"}}, silences={"s": SILENCE})
    world.decide(-1, key="k", severity="critical")
    item = world.decide(key="k", status="resolved").deliveries
    assert (world.fate(key="k"), world.close(item, 300).revised) == ("silenced", {})
    world.decide(HOUR, key="k", severity="critical")
    assert [d.reason for d in world.close(item, HOUR).revised.values()] == ["overtaken"]


@pytest.mark.parametrize(("severity", "late"), [("critical", "overtaken"), ("info", "digest")])
def test_a_late_resolve_does_not_stand_for_that_of_a_later_firing(severity, late):
    world = World({"digest": {"window": "5m"}}, silences={"s": SILENCE})
    world.decide(-2, key="k", severity=severity, sequence=8)
    assert world.fate(-1, key="k", status="resolved", sequence=7) == late
    assert world.fate(key="k", status="resolved", sequence=9) == "digest"


def test_a_faulty_template_does_not_lose_a_digest_and_values_stay_values():
    templates = {
        "bad": {"subject": "{{ data.nothing }}", "body": "x"},
        "item": {"subject": "*{{ data.n }}*", "body": "b"},
    }
    world = World({"template": "item", "digest": {"window": "5m", "template": "bad"}}, templates=templates)
    closed = world.close([world.decide(data={"n": f"<{n}>"}).deliveries[0] for n in range(2)], 300)
    body = closed.deliveries[0].message.content.body
    assert (list(filter(None, body[1::2])), plain(body)) == (["<0>", "<1>"], "*<0>*\nb\n\n*<1>*\nb")
    assert "built-in wording" in closed.notes[0]


def test_a_persons_choices_hold_for_their_inbox_when_it_is_named_as_an_address():
    world = World(ada={"preferences": {"enabled": False}}, rules=[])
    assert world.fate(to=[{"channel": "inbox", "address": name} for name in ("ada", "bo")]) == "opted_out goes"


def test_of_two_actions_to_one_address_the_less_held_back_counts():
    assert World({"digest": {"window": "5m"}}, {}).fate() == "goes"
    world = World({}, {"urgent": True}, ada={"quiet_hours": UNTIL_SEVEN})
    [later] = world.decide(send_at=(NOW + timedelta(minutes=1)).isoformat()).deliveries
    assert world.release(later, 60).status == "queued"


def test_a_fallback_follows_an_opt_out_but_not_a_noise_control():
    opted_out = World({"fallback": "sms"}, ada={"preferences": {"enabled": False, "channel": "email"}})
    throttled = World({"fallback": "sms", "throttle": {"limit": 1, "per": "1h"}})
    assert (opted_out.fate(), throttled.fate(), throttled.fate()) == ("opted_out goes", "goes", "over_throttle")


def test_the_fallback_of_a_resolve_passes_a_silence_as_the_resolve_did():
    world = World({"fallback": "sms"}, silences={"s": SILENCE})
    world.decide(-1, key="k")
    [first] = world.decide(key="k", status="resolved").deliveries
    first.status = Status.FAILED
    link = Link([world.waiting(first)], first.fallbacks, first.event, NOW)
    [second] = decide(world.catalogue, world.state, link, NOW + timedelta(seconds=5)).deliveries
    assert (second.channel, second.status) == ("sms", "queued")


def test_an_event_takes_back_only_its_own_family_and_scope():
    world = World()
    world.decide(kind="disk.mended", cancels="x", scope="north")
    tries = ({"scope": "north"}, {"scope": "south"}, {"scope": "north", "kind": "host.down"})
    assert Counter(world.fate(id="x", **fields) for fields in tries) == {"withdrawn": 1, "goes": 2}
    assert world.fate(id="x", scope="north") == "withdrawn"
