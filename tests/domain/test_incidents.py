"""Incidents and their escalation, on a state in memory."""

from dataclasses import replace
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.domain.causes import Command, Due, Link, Look, Verb
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Lane, Status
from tocsin.domain.events import Actor
from tocsin.domain.failover import Waiting
from tocsin.domain.incidents.commands import Untimely
from tocsin.domain.incidents.policies import Target
from tocsin.domain.incidents.records import Incident, Notice, NoticeFate
from tocsin.domain.state import State
from tocsin.domain.templating import plain
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, checked, event

PEOPLE = {name: {"email": f"{name}@example.com"} for name in ("ada", "bo", "cy")}
PHONE = {"phone": "+447700900123", "devices": "token"}
TWO_STEPS = {"steps": [{"notify": "ada", "wait": "10m"}, {"notify": "bo", "wait": "10m"}]}
SILENCE = {"match": {"kind": "disk.*"}, "starts_at": "2027-01-01 03:05", "ends_at": "2027-01-01 04:00"}


def config(policy=TWO_STEPS, rule=None, **tenant):
    rules = {"name": "r", "match": {"kind": "disk.*", "min_severity": "warning"}, "escalate": "night"} | (rule or {})
    acme = {"people": PEOPLE, "policies": {"night": policy}, "rules": rules} | tenant
    return {"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}}


class World:
    """Sends at once whatever is queued, unless it is `stuck` or its person is `unreachable`."""

    def __init__(self, *arguments, **tenant):
        self.catalogue = checked(config(*arguments, **tenant))[0].catalogue()
        self.state, self.now, self.count = State(), NOW, 0
        self.heard, self.timeline, self.unsent = [], [], []
        self.unreachable, self.stuck = set(), False

    @property
    def incident(self):
        return list(self.state.incidents.values())[-1]

    @property
    def happenings(self):
        return [str(entry.what) for entry in self.timeline]

    def news(self):
        news, self.heard = self.heard, []
        return news

    def event(self, kind="disk.full", **fields):
        self.count += 1
        defaults = {"id": f"e{self.count}", "sequence": self.count, "key": "k", "severity": "warning"}
        self.decide(event(kind, **defaults | fields))
        return self.news()

    def resolve(self, **fields):
        return self.event("other.kind", **{"status": "resolved", "severity": "info"} | fields)

    def do(self, verb, incident=None, **more):
        self.decide(Command((incident or self.incident).id, Verb(verb), Actor("api", "ada"), **more))
        return self.news()

    def wait(self, minutes):
        end = self.now + timedelta(minutes=minutes)
        while due := [i for i in self.state.incidents.values() if i.alarm and i.alarm.at <= end]:
            incident = min(due, key=lambda each: each.alarm.at)
            self.now, incident.alarm = max(self.now, incident.alarm.at), None
            self.decide(Look(incident.id))
        self.now = end
        return self.news()

    def decide(self, cause):
        self.last = decision = decide(self.catalogue, self.state, cause, self.now)
        for id, incident in self.state.incidents.items():  # as it is stored
            self.state.incidents[id] = msgspec.msgpack.decode(msgspec.msgpack.encode(incident), type=Incident)
        self.timeline += decision.timeline
        for off in decision.call_offs:
            spared = (
                d for d in self.unsent if d.incident.serial >= off.before or (off.pages_only and d.lane != "page")
            )
            self.unsent = list(spared)
        failed = set()
        for d in (d for d in decision.deliveries if d.status is Status.QUEUED):
            is_lost = (d.addressee.person, d.channel) in self.unreachable
            fate = NoticeFate.WAITING if self.stuck else NoticeFate.LOST if is_lost else NoticeFate.TOLD
            if d.incident and (serial := d.incident.firing_serial):
                self.state.notices[d.incident.id].append(Notice(serial, fate, d.channel, d.addressee, d.rule))
            if fate is NoticeFate.TOLD:
                what = "" if d.event.status == "firing" else f" {d.event.status}"
                self.heard.append(
                    f"{(self.now - NOW) // timedelta(minutes=1)} {d.addressee.person or ''} {d.channel}{what}"
                )
            elif fate is NoticeFate.WAITING:
                self.unsent.append(d)
            else:
                failed.add(d.incident.id)
        for id in failed:
            self.decide(Look(id))


def test_waits_default_to_15_30_and_60_minutes_and_an_exhausted_policy_keeps_paging_everyone():
    world = World({"steps": [{"notify": "ada"}, {"notify": "bo"}]})
    assert world.event() == ["0 ada email"]
    assert world.last.deliveries[0].lane is Lane.PAGE
    assert world.wait(44) == ["15 bo email"]
    assert not world.incident.is_exhausted
    assert world.wait(125) == [f"{at} {who} email" for at in (45, 105, 165) for who in ("ada", "bo")]
    assert world.incident.is_exhausted
    assert world.happenings.count("exhausted") == 1


def test_a_policy_repeats_before_it_is_exhausted():
    world = World(TWO_STEPS | {"repeat": 1, "remind_every": "2h"})
    heard = world.event() + world.wait(159)
    assert heard == ["0 ada email", "10 bo email", "20 ada email", "30 bo email", "40 ada email", "40 bo email"]


def test_repeats_do_not_page_and_a_rise_does_even_after_an_ack():
    world = World(rule={"notify": {"channel": "chat", "address": "#ops"}})
    assert world.event() == ["0 ada email", "0  chat"]
    assert world.event() == world.do("acknowledge") == world.event() == world.wait(60) == []
    assert world.event(severity="critical") == ["60 ada email", "60  chat"]
    assert world.event(severity="warning") == world.event(severity="critical") == []
    assert (len(world.state.incidents), world.incident.status, world.incident.events) == (1, "open", 6)


def test_a_resolve_needs_only_the_key_and_reaches_just_those_who_were_told_even_under_a_silence():
    world = World(silences={"s": SILENCE})
    world.event()
    assert world.wait(30) == []
    assert world.incident.held_by == "by the silence s"
    assert world.resolve() == ["30 ada email resolved"]
    assert plain(world.last.deliveries[0].message.content.subject) == "[RESOLVED] disk.full"
    assert world.resolve() == world.wait(600) == []
    assert world.event() == ["630 ada email"]
    assert len(world.state.incidents) == 2


def test_an_escalation_goes_on_from_where_it_was_when_a_silence_ends():
    world = World(silences={"s": SILENCE})
    assert world.event() + world.wait(65) == ["0 ada email", "60 bo email"]
    assert world.happenings.count("held") == 1


def test_an_inhibition_holds_the_escalation_and_names_the_tally_that_can_free_it():
    world = World(inhibitions={"i": {"source": {"kind": "site.*"}, "target": {"kind": "disk.*"}}})
    world.event("site.down", key="site", severity="critical")
    assert world.event() == []
    assert world.incident.alarm.tally is not None
    world.resolve(key="site")
    assert world.last.freed == [world.incident.alarm.tally]
    world.decide(Look(world.incident.id))
    assert world.news() == ["0 ada email"]


def test_a_page_that_never_left_is_called_off_and_no_resolve_follows_it():
    world = World()
    world.stuck = True
    world.event()
    world.stuck = False
    assert len(world.unsent) == 1
    assert world.resolve() == world.unsent == []


def test_a_group_resolves_with_its_last_member():
    world = World(rule={"group_by": ["labels.site", "data.rack"]})
    at = {"labels": {"site": "a"}, "data": {"rack": 1}}
    assert world.event(key="one", **at) == ["0 ada email"]
    assert world.event(key="two", **at) == world.event(key=None, resource="three", **at) == []
    assert world.event(key="other", labels={"site": "a"}) == world.event(key="far", scope="s", **at) == ["0 ada email"]
    assert world.resolve(key="one") == world.resolve(key="one") == world.resolve(key="two") == []
    assert world.event(key=None, resource="three", status="resolved", severity="info", **at) == ["0 ada email resolved"]
    assert [i.status for i in world.state.incidents.values()] == ["resolved", "open", "open"]


def test_one_scope_cannot_resolve_the_incident_of_another():
    world = World()
    world.event(scope="north")
    assert world.resolve(scope="south") == []
    assert world.event(severity="critical") == ["0 ada email"]
    assert [(i.lead.scope, i.severity) for i in world.state.incidents.values()] == [
        ("north", "warning"),
        (None, "critical"),
    ]
    assert world.resolve(scope="north", sequence=50) == ["0 ada email resolved"]
    assert world.event(scope="west", sequence=49) == ["0 ada email"]
    world.resolve(sequence=51)
    assert {d.event.scope for d in world.last.deliveries} == {None, "west"}


def test_an_ack_counts_in_its_own_order():
    world = World(rule={"group_by": "kind"})
    assert world.resolve(status="acknowledged", sequence=2) == world.event(sequence=1) == world.wait(60) == []
    assert world.incident.status == "acknowledged"
    assert world.event(key="two", severity="critical", sequence=4) == ["60 ada email"]
    world.resolve(status="acknowledged", sequence=3)
    assert world.incident.status == "open"


def test_a_group_waits_only_while_all_its_members_are_held_back():
    silence = SILENCE | {"match": {"key": "quiet*"}, "starts_at": "2027-01-01 03:00"}
    world = World(rule={"group_by": "kind", "notify": {"channel": "chat", "address": "#ops"}}, silences={"s": silence})
    assert [news for n in range(30) for news in world.event(key=f"quiet{n}")] + world.wait(1) == []
    assert world.event(key="loud") == ["1 ada email", "1  chat"]
    assert world.event(key="louder") == world.event(key="quiet") == []
    assert world.event(key="quiet", severity="critical") + world.wait(10) == ["1 ada email", "11 bo email"]
    assert world.resolve(key="loud") == world.resolve(key="louder") == world.wait(48) == []
    alarm = world.incident.alarm
    world.do("note", note="it is expected")
    assert world.incident.alarm == alarm
    assert world.wait(1) == ["60 ada email", "60 bo email"]


def test_a_silence_on_the_latest_members_of_a_large_group_does_not_hold_it():
    world = World(rule={"group_by": "kind"}, silences={"s": SILENCE | {"match": {"key": "quiet*"}}})
    keys = ["loud", *(f"quiet{n}" for n in range(30))]
    assert [news for key in keys for news in world.event(key=key)] == ["0 ada email"]
    assert world.wait(10) == ["10 bo email"]
    assert world.resolve(key="loud") == world.wait(49) == []


def test_a_waiting_group_goes_on_when_the_silence_of_one_who_joined_it_ends():
    long = SILENCE | {"match": {"key": "a"}, "starts_at": "2027-01-01 03:00"}
    short = long | {"match": {"key": "b"}, "ends_at": "2027-01-01 03:20"}
    world = World(rule={"group_by": "kind"}, silences={"long": long, "short": short})
    assert world.event(key="a") == world.event(key="b") == world.wait(19) == []
    assert world.wait(1) == ["20 ada email"]


def test_a_member_counts_as_its_latest_event_has_it():
    silence = SILENCE | {"match": {"labels": {"env": "test"}}, "starts_at": "2027-01-01 03:00"}
    world, test, live = World(rule={"group_by": "kind"}, silences={"s": silence}), {"env": "test"}, {"env": "live"}
    assert world.event(key="a", labels=test, sequence=2) == world.event(key="b", labels=test) == []
    world.state.changed_members.clear()
    assert world.event(key="a", labels=live, sequence=1) == world.event(key="b", labels=test) == []
    assert not world.state.changed_members
    assert world.event(key="a", labels=live) + world.wait(10) == ["0 ada email", "10 bo email"]
    assert world.event(key="a", labels=test) == world.wait(49) == []


def test_a_rise_pages_those_whom_it_was_reassigned_to():
    world = World(policies={"night": TWO_STEPS, "other": {"steps": {"notify": "cy"}}})
    assert world.event() + world.do("reassign", policy="other") == ["0 ada email", "0 cy email"]
    assert world.do("acknowledge") + world.event(severity="error") == ["0 cy email"]
    assert world.do("reassign", policy="night") == world.event(severity="critical") == ["0 ada email"]


def test_reassigning_before_any_step_has_run_spares_what_the_rule_sends():
    world = World(rule={"notify": {"channel": "chat", "address": "#ops"}})
    world.event(severity="critical", send_at="2027-01-01T03:01:00Z")
    assert world.do("reassign", targets=(Target("cy"),)) == ["0 cy email"]
    assert world.last.call_offs == []


def test_nobody_is_paged_for_a_tenant_that_is_removed_until_it_is_back():
    world = World({"steps": {"notify": {"channel": "email", "address": "ops@example.com"}}}, shadow=True)
    world.event()
    tenant = world.catalogue.tenants.pop("acme")
    assert world.wait(600) == []
    world.catalogue.tenants["acme"] = replace(tenant, shadow=False)
    assert world.wait(1) == ["601  email"]


def test_what_follows_a_sensitive_kind_tells_no_more_than_its_kind():
    world = World({"steps": {"notify": {"channel": "webhook", "address": "https://a.example"}}}, sensitive="disk.*")
    world.event(resource="patient-7")
    world.resolve(data={"result": 1})
    message = world.last.deliveries[0].message
    assert (plain(message.content.subject), message.sensitive) == ("[RESOLVED] disk.full", True)


def test_pages_that_are_too_large_together_go_in_the_built_in_wording(monkeypatch):
    monkeypatch.setattr("tocsin.domain.wording.MAX_PLANNED_SIZE", 900)
    templates = {"page": {"subject": "{{ person.id }}", "body": "x" * 1000}}
    world = World({"steps": {"notify": ["ada", "bo"]}, "template": "page"}, templates=templates)
    assert world.event() == ["0 ada email", "0 bo email"]
    assert world.last.deliveries[1].reason == "too_large"


def test_closed_by_hand_it_reopens_only_if_it_is_still_firing():
    world = World()
    world.event(sequence=5)
    assert world.do("resolve") == ["0 ada email resolved"]
    assert world.event(sequence=4) == world.wait(60) == []
    assert world.event(sequence=6) == ["60 ada email"]
    assert (len(world.state.incidents), world.happenings[-2]) == (1, "reopened")
    world.do("resolve")
    assert world.resolve(sequence=7) == []
    assert world.event(sequence=8) == ["60 ada email"]
    assert len(world.state.incidents) == 2


def test_each_person_is_tried_in_their_own_order_until_they_answer():
    contact = ["push", {"channel": "sms", "after": "2m"}, {"channel": "voice", "after": "5m"}]
    world = World(people=PEOPLE | {"ada": PHONE | {"contact": contact}})
    assert world.event() + world.wait(9) == ["0 ada push", "2 ada sms", "5 ada voice"]
    assert world.resolve() == ["9 ada push resolved", "9 ada sms resolved"]
    assert world.event() + world.wait(1) + world.do("acknowledge") + world.wait(600) == ["9 ada push"]
    world.resolve()
    world.unreachable = {("ada", "push")}
    assert world.event() + world.wait(5) == ["610 ada sms", "615 ada voice"]


def test_by_default_a_person_is_paged_wherever_they_can_be_and_rung_later():
    settings = config(people=PEOPLE | {"ada": PEOPLE["ada"] | PHONE})
    world = World()
    world.catalogue = checked(settings)[0].catalogue()
    assert world.event() + world.wait(5) == ["0 ada push", "0 ada sms", "0 ada email", "5 ada voice"]
    settings["providers"]["sim"]["channels"] = "email"
    world.catalogue = checked(settings)[0].catalogue()
    assert world.event(key="another") == ["5 ada email"]
    assert [d.status for d in world.last.deliveries] == ["queued"]


def test_a_step_that_reaches_nobody_moves_on_at_once():
    gap = {"layers": {"people": "cy", "during": "09:00-17:00"}, "notices": False}
    steps = [{"notify": {"schedule": "days"}}, {"notify": "ada"}, {"notify": "bo"}]
    world = World({"steps": steps}, schedules={"days": gap})
    world.unreachable = {("ada", "email")}
    assert world.event() == ["0 bo email"]
    assert world.happenings.count("reached_nobody") == 2
    assert world.wait(15) == ["15 bo email"]


def test_a_policy_that_reaches_nobody_at_all_is_exhausted_at_once_and_tries_again():
    world = World(TWO_STEPS | {"repeat": 100})
    world.unreachable = {("ada", "email"), ("bo", "email")}
    assert world.event() == []
    assert world.incident.is_exhausted
    assert world.happenings.count("paged") == 2
    world.unreachable = set()
    assert world.wait(15) == ["15 ada email", "15 bo email"]


def test_quiet_hours_that_hold_pages_pass_a_person_over_or_put_the_whole_policy_off():
    night = {"during": "22:00-07:00", "pages": True}
    assert World(people=PEOPLE | {"ada": PEOPLE["ada"] | {"quiet_hours": night}}).event() == ["0 bo email"]
    world = World(quiet_hours={"night": night})
    assert world.event() + world.wait(245) == ["240 ada email"]
    assert World(quiet_hours={"night": night | {"pages": False}}).event() == ["0 ada email"]


def test_only_a_pager_hears_of_an_ack_and_the_ack_can_run_out():
    policy = {"steps": {"notify": ["ada", {"destination": "pd"}]}, "ack_timeout": "30m"}
    world = World(policy, destinations={"pd": {"channel": "pager", "address": "0" * 32}})
    world.event()
    assert world.do("acknowledge") == ["0  pager acknowledged"]
    assert world.do("acknowledge") == []
    assert world.wait(31) == ["30  pager", "30 ada email"]
    assert world.do("acknowledge", made_at=NOW) == []
    assert world.incident.status == "open"
    assert world.do("stop") + world.do("acknowledge") + world.wait(600) == ["31  pager acknowledged"]


def test_escalate_reassign_snooze_and_stop():
    world = World(silences={"s": SILENCE | {"starts_at": "2027-01-01 03:00", "ends_at": "2027-01-01 03:01"}})
    assert world.event() == []
    assert world.do("escalate") + world.do("escalate") == ["0 ada email", "0 bo email"]
    assert world.do("reassign", targets=(Target("cy"),)) + world.wait(15) == ["0 cy email", "15 ada email"]
    assert world.do("reassign", targets=(Target("bo"),)) + world.wait(15) == ["15 bo email", "30 ada email"]
    assert world.do("snooze", until=NOW + timedelta(hours=2)) + world.wait(95) == ["120 bo email"]
    assert world.do("stop") + world.event() + world.wait(10_000) == []
    assert world.incident.status == "open"
    assert world.do("reassign", policy="night") == ["10125 ada email"]
    world.do("resolve")
    with pytest.raises(Untimely, match="resolved"):
        world.do("escalate")


def test_two_rules_run_their_policies_side_by_side_and_one_ack_ends_both():
    rules = [{"name": name, "match": {"kind": "disk.*"}, "escalate": name} for name in ("night", "other")]
    rules.append({"name": "plain", "notify": {"channel": "email", "person": "ada"}})
    other = {"steps": {"notify": ["ada", "cy"], "wait": "1h"}}
    world = World(rules=rules, policies={"night": TWO_STEPS, "other": other})
    assert sorted(world.event()) == ["0 ada email", "0 cy email"]
    assert world.do("acknowledge") + world.wait(600) == []


def test_what_must_be_acknowledged_passes_every_control_and_only_a_person_closes_it():
    by_mail = {"channel": "email", "person": "cy", "digest": {"window": "1h", "pages": True}}
    world = World(
        rule={"must_acknowledge": True, "notify": by_mail},
        people={name: person | {"preferences": {"enabled": False}} for name, person in PEOPLE.items()},
        silences={"s": SILENCE | {"starts_at": "2027-01-01 03:00"}},
        quiet_hours={"night": {"during": "22:00-07:00", "pages": True}},
    )
    world.resolve(sequence=100)
    assert world.event() == ["0 ada email", "0 cy email"]
    assert world.event(expires_at="2026-01-01") == ["0 ada email"]
    assert world.resolve(sequence=101) == world.resolve(sequence=102, status="acknowledged") == []
    first, second = world.state.incidents.values()
    for verb in ("resolve", "stop"):
        with pytest.raises(Untimely, match="acknowledged first"):
            world.do(verb, first)
    world.do("acknowledge", first)
    world.do("resolve", first)
    assert world.wait(10) == ["10 bo email"]
    assert world.state.incidents[second.id].status == "open"


def test_the_fallback_of_what_must_be_acknowledged_passes_them_too():
    chain = {"channel": "chat", "address": "#ward", "fallback": {"channel": "email", "person": "cy"}}
    world = World(
        rule={"must_acknowledge": True, "notify": chain},
        people={name: person | {"preferences": {"enabled": False}} for name, person in PEOPLE.items()},
        silences={"s": SILENCE | {"starts_at": "2027-01-01 03:00"}},
    )
    world.event()
    world.decide(Link([], world.last.deliveries[1].fallbacks, world.incident.lead, NOW))
    assert world.news() == ["0 cy email"]


def test_a_result_that_has_expired_does_nothing_to_the_other_incidents_of_its_key():
    lab = {"name": "lab", "match": {"kind": "lab.*"}, "escalate": "night", "must_acknowledge": True}
    world = World(rules=[lab, {"name": "disks", "match": {"kind": "disk.*"}, "escalate": "night"}])
    assert world.event() == world.event("lab.result", severity="critical", expires_at="2026-01-01") == ["0 ada email"]


def test_what_is_held_for_an_incident_and_for_another_rule_is_released_each_by_its_own_account():
    rules = [
        {"name": "group", "group_by": "kind", "notify": {"channel": "chat", "address": "#ops"}},
        {"name": "plain", "notify": {"channel": "email", "person": "cy"}},
    ]
    same = ("channel", "addressee", "lane", "provider", "status", "due_at")
    for order in (1, -1):
        world = World(rules=rules, silences={"s": SILENCE | {"starts_at": "2027-01-01 03:00"}})
        world.event()
        held = dict(zip((b"1", b"2"), world.last.deliveries[::order], strict=True))
        world.event(key="another")
        world.resolve()
        world.wait(60)
        world.state.waiting = {
            id: Waiting(tenant="acme", scope=None, **{name: getattr(d, name) for name in same})
            for id, d in held.items()
        }
        world.decide(Due(held, held[b"1"].event, NOW))
        assert {d.channel: d.status for d in world.last.revised.values()} == {"chat": "queued", "email": "suppressed"}


def test_shadow_mode_goes_through_the_steps_and_sends_nothing():
    world = World(shadow=True)
    assert world.event() + world.wait(10) == []
    assert [(d.status, d.reason) for d in world.last.deliveries] == [("suppressed", "shadow")]
    paged = [entry.facts["to"] for entry in world.timeline if entry.what == "paged"]
    assert paged == [[{"channel": "email", "person": name, "reason": "shadow"}] for name in ("ada", "bo")]


def test_templates_see_the_incident_and_a_faulty_one_loses_no_page():
    templates = {
        "page": {"subject": "{{ incident.code }}", "body": "{{ data.host }}", "required": "host"},
        "over": {"subject": "{{ status }} by {{ incident.by }}: {{ incident.note }}"},
    }
    world = World(TWO_STEPS | {"template": "page"}, {"follow_up": "over"}, templates=templates)
    world.event(data={"host": "db-1"})
    [page] = world.last.deliveries
    assert plain(page.message.content.text) == f"{page.incident.code}\ndb-1"
    world.do("resolve", note="freed 2 GB")
    assert plain(world.last.deliveries[0].message.content.subject) == "resolved by ada: freed 2 GB"
    assert world.event(key="another") == ["0 ada email"]


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["firing", "acknowledged", "resolved"])), max_size=8),
    st.randoms(),
)
def test_in_whatever_order_events_arrive_an_incident_is_open_just_when_a_member_is_firing(events, random):
    world = World(rule={"group_by": "kind"})
    arrivals = list(enumerate(events, 1))
    random.shuffle(arrivals)
    for sequence, (key, status) in arrivals:
        world.event(key=key, status=status, sequence=sequence)
    last = {key: status for key, status in events if status != "acknowledged"}
    unresolved = [incident for incident in world.state.incidents.values() if incident.status != "resolved"]
    assert [incident.firing for incident in unresolved] == [n for n in [list(last.values()).count("firing")] if n]
    for id, incident in world.state.incidents.items():
        assert [entry.number for entry in world.timeline if entry.incident == id] == [*range(1, incident.entries + 1)]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rule": {"escalate": "nihgt"}}, "unknown policy 'nihgt'; did you mean"),
        ({"rule": {"group_by": "host", "must_acknowledge": True}}, "an incident to itself"),
        ({"rule": {"group_by": "{{ labels.host }}"}}, "one name in each entry"),
        ({"policy": {"steps": []}}, "at least 1"),
        ({"policy": {"steps": {"notify": "adda"}}}, "unknown person"),
        ({"policy": {"steps": {"notify": {"schedule": "none"}}}}, "unknown schedule"),
        ({"policy": {"steps": {"notify": {"address": "ada@example.com"}}}}, "needs a `channel`"),
        ({"policy": {"steps": {"notify": {"person": "ada", "group": "all"}}}}, "just one"),
    ],
)
def test_a_mistake_is_named(change, cause):
    with pytest.raises(ConfigurationError, match=cause):
        checked(config(**change))


def test_check_warns_of_a_step_that_would_reach_nobody():
    steps = [{"notify": {"person": "ada", "channel": "sms"}}, {"notify": ["bo", "dee"]}, {"notify": "cy"}]
    warnings = "\n".join(checked(config({"steps": steps}, people=PEOPLE | {"dee": {}}))[1])
    assert warnings.count("would reach nobody") == warnings.count("dee has no address") == 1
