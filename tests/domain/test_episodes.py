import itertools
import json
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from tocsin.bus.publisher import prepare
from tocsin.domain.access import Caller
from tocsin.domain.alerts import Format
from tocsin.domain.episodes import EpisodeChanges, Intake
from tocsin.domain.firings import Listener
from tocsin.domain.messages import built_in
from tocsin.domain.templating import plain
from tocsin.schema.alert_formats import read_alerts
from tocsin.schema.alert_mapping import Mapper
from tocsin.schema.alerts import AlertSettings
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, checked

ANYONE = Caller("test", "acme")


def at(seconds):
    return NOW + timedelta(seconds=seconds)


def listener(id, started, up_since, up_until, place="here", reached=()):
    reached = {sender: at(second) for sender, second in dict(reached).items()}
    return Listener(id, at(started), at(up_since), at(up_until), place, reached)


class Night:
    """Times are seconds from its start."""

    def __init__(self, **settings):
        self.settings = (
            checked({"alerts": settings, "tenants": {"acme": {}}})[0].alerts if settings else AlertSettings()
        )
        self.episodes, self.events, self._ids = {}, [], map(str, itertools.count())

    @property
    def told(self):
        return " ".join(f"{event.status}:{event.id.partition('-')[0]}" for event in self.events)

    def send(self, now, format, body, caller=ANYONE):
        mapper = Mapper(self.settings, "acme", caller.scopes and caller.scopes[0], at(now))
        intake = Intake(self.episodes.values(), caller, "acme", at(now), 1, self._ids.__next__)
        for alert in read_alerts(format, body):
            intake.hear(structs.replace(mapper.signal(alert), sender=caller.name))
        self._commit(intake)
        return self.events[-1] if self.events else None

    def prometheus(self, now, start, end=None, host="a", **labels):
        alert = self._alert(start, now + 240 if end is None else end, labels)
        return self.send(now, Format.PROMETHEUS, [alert | {"generatorURL": f"http://{host}:9090/graph?at={now}"}])

    def webhook(self, now, start, end=None, **labels):
        alert = self._alert(start, end, labels) | {"status": "firing" if end is None else "resolved"}
        return self.send(now, Format.ALERTMANAGER, {"alerts": [alert | {"annotations": {"summary": f"at {now}"}}]})

    def pager(self, now, action, caller=ANYONE, **payload):
        body = {"event_action": action, "dedup_key": "k", "payload": {"summary": "s", **payload}}
        return self.send(now, Format.PAGERDUTY, body, caller)

    def check(self, now, *listeners):
        changes = EpisodeChanges(at(now))
        for episode in self.episodes.values():
            if episode.check_at and episode.check_at <= at(now):
                changes.check(episode, [listener(*each) for each in listeners])
        self._commit(changes)

    def _alert(self, start, end, labels):
        ends_at = "0001-01-01T00:00:00Z" if end is None else at(end).isoformat()
        return {"labels": {"alertname": "Down", **labels}, "startsAt": at(start).isoformat(), "endsAt": ends_at}

    def _commit(self, changes):
        self.episodes |= changes.touched
        self.events += [prepare(notice.tenant, notice.kind, notice.body).event for notice in changes.notices]


@pytest.fixture
def night():
    return Night()


REPLICAS = [({}, {}), ({"host": "a"}, {"host": "b"}), ({"replica": "0"}, {"prometheus_replica": "1"})]


@pytest.mark.parametrize(("a", "b"), REPLICAS)
def test_two_replicas_are_one_episode_that_lasts_until_both_have_resolved(night, a, b):
    night.prometheus(0, 0, **a)
    night.prometheus(7, 7, **b)
    night.prometheus(60, 0, 60, **a)
    night.prometheus(61, 0, **a)  # overtaken by its resolve
    night.prometheus(67, 7, **b)
    night.prometheus(120, 0, 60, **a)
    assert night.told == "firing:0"
    night.prometheus(127, 7, 127, **b)
    night.prometheus(128, 7, **b)
    night.prometheus(187, 7, 127, **b)
    assert night.told == "firing:0 resolved:0"
    assert night.events[0].labels == {"alertname": "Down"}


@pytest.mark.parametrize(("a", "b"), REPLICAS)
def test_a_new_firing_is_a_new_episode_that_echoes_of_the_old_one_leave_alone(night, a, b):
    for step in ((0, 0), (15, 0, 15)):
        night.prometheus(*step, **a)
    night.prometheus(16, 7, **b)  # first heard of when it is all over
    night.prometheus(22, 7, 22, **b)
    night.prometheus(30, 30, **a)
    night.prometheus(82, 7, 22, **b)
    night.prometheus(83, 0, **a)
    assert night.told == "firing:0 resolved:0 firing:1"
    night.prometheus(90, 30, 90, **a)
    assert night.told == "firing:0 resolved:0 firing:1 resolved:1"
    assert [event.time for event in night.events] == sorted({event.time for event in night.events})


def test_a_replica_that_lags_past_the_end_is_not_news_unless_it_goes_on(night):
    night.prometheus(0, 0)
    night.prometheus(15, 0, 15)
    night.prometheus(20, 20, host="b")
    assert night.told == "firing:0 resolved:0"
    night.prometheus(80, 20, host="b")
    assert night.told == "firing:0 resolved:0 firing:1"


def test_the_resolve_of_a_replica_that_was_never_heard_ends_nothing(night):
    night.prometheus(0, 0)
    night.prometheus(30, 7, 30, host="b")
    assert night.told == "firing:0"


def test_a_script_that_stamps_each_request_anew_can_resolve(night):
    for second in range(200):
        night.prometheus(second, second)
    night.prometheus(200, 199.5, 200)
    assert night.told == "firing:0 resolved:0"
    assert len(night.episodes["0"].firings) <= 64


def test_a_resolve_that_overtakes_its_firing_tells_nothing(night):
    night.webhook(10, 0, 9)
    night.webhook(11, 0)
    assert night.told == ""


def test_a_webhook_alert_has_no_deadline_and_is_not_silenced_by_a_resolve_that_never_came(night):
    night.webhook(0, 0)
    night.check(10**6, (1, -9, -9, 10**6))
    night.webhook(10**6, 0)
    assert night.told == "firing:0"
    night.webhook(2 * 10**6, 2 * 10**6 - 30)
    assert night.told == "firing:0 resolved:0 firing:1"
    assert night.episodes["0"].ending == "replaced"


@pytest.mark.parametrize(("sender", "again"), [(Night.webhook, 330), (Night.prometheus, 601)])
def test_an_alert_that_goes_on_after_its_resolve_is_told_again(night, sender, again):
    """Alertmanager resolves what it stops hearing, and then sends it once more with the same start."""
    for step in ((0, 0), (300, 0, 300), (310, 0)):
        sender(night, *step)
    assert night.told == "firing:0 resolved:0"
    sender(night, again, 0)
    assert night.told == "firing:0 resolved:0 firing:1"


@pytest.mark.parametrize(
    ("now", "listeners", "lapses"),
    [
        (239, [(1, -9, -9, 239)], False),
        (241, [(1, -9, -9, 241)], True),
        (900, [(1, -9, -9, 100)], False),  # it is down
        (900, [(1, -9, 661, 900)], False),  # it has not been back for long enough
        (900, [(1, -9, 660, 900)], True),
        (900, [(1, -9, -9, 100), (2, 661, 661, 900)], False),
        (900, [(1, -9, -9, 100), (2, 660, 660, 900)], True),  # restarted
        (900, [(1, -9, -9, 100), (2, -9, -9, 900)], False),  # another machine, which the sender may not know of
        (900, [(1, -9, -9, 100), (2, 200, 200, 900, "there")], False),  # or one that started in the outage
        (900, [(1, -9, -9, 100), (2, 200, 200, 900, "there", {"another": 200})], False),
        (900, [(1, -9, -9, 100), (2, 200, 200, 900, "there", {"test": 661})], False),
        (900, [(1, -9, -9, 100), (2, -9, -9, 900, "there", {"test": 660})], True),  # the sender has found it
        (900, [(2, -9, -9, 900)], True),  # it came by the command line
        (900, [], False),
    ],
)
def test_silence_ends_an_alert_only_if_the_sender_could_have_been_heard(night, now, listeners, lapses):
    night.prometheus(0, 0)
    night.check(now, *listeners)
    assert night.told == "firing:0" + " resolved:0" * lapses
    night.prometheus(now, 0)
    assert night.told == "firing:0" + " resolved:0 firing:1" * lapses


def test_a_rise_in_severity_is_told_even_after_an_acknowledge_and_each_firing_gets_its_resolve(night):
    for action, severity in [("trigger", "warning"), *[("acknowledge", "")] * 2, ("trigger", "warning")]:
        night.pager(0, action, severity=severity, source="db-1")
    rise = night.pager(0, "trigger", severity="critical", source="db-1")
    night.pager(0, "trigger", severity="info")
    night.pager(0, "resolve")
    resolve = night.pager(0, "resolve")
    night.pager(0, "trigger")
    assert night.told == "firing:0 acknowledged:0 firing:0 resolved:0 resolved:0 firing:1"
    assert rise.severity == "critical"
    for field in ("kind", "severity", "key", "scope", "resource", "labels", "data"):
        assert getattr(resolve, field) == getattr(rise, field)
        assert getattr(night.events[3], field) == getattr(night.events[0], field)


def test_a_caller_can_neither_end_nor_hide_what_is_outside_its_limits(night):
    north, south = (Caller(scope, "acme", scopes=(scope,)) for scope in ("north", "south"))
    first, second = night.pager(0, "trigger", south), night.pager(0, "trigger", north)
    assert first.key != second.key
    for caller in (south, south, Caller("test", "acme", kinds=("other",))):
        night.pager(1, "resolve", caller)
    assert night.told == "firing:0 firing:1 resolved:0"
    assert night.pager(2, "resolve").scope == "north"


def test_a_resolve_that_is_sent_again_leaves_the_same_key_of_another_scope_alone(night):
    night.pager(0, "trigger", Caller("north", "acme", scopes=("north",)))
    for action in ("trigger", "resolve", "resolve", "acknowledge"):
        night.pager(1, action)
    assert night.told == "firing:0 firing:1 resolved:1"


def test_alerts_that_are_given_one_key_resolve_with_the_last_of_them():
    night = Night(key="{{ labels.alertname }}")
    night.webhook(0, 0, pod="a", severity="warning")
    night.webhook(1, 1, pod="b", severity="page")
    night.webhook(2, 0, 2, pod="a", severity="warning")
    assert night.told == "firing:0 firing:0"
    assert night.webhook(3, 1, 3, pod="b", severity="page").status == "resolved"


@pytest.mark.parametrize(
    ("word", "severity"),
    [
        *(("page", "critical"), (" P1", "critical"), ("High", "error"), ("warn", "warning"), ("none", "info")),
        *(("", "error"), ("bizarre", "critical")),
    ],
)
def test_severities(night, word, severity):
    assert night.webhook(0, 0, severity=word).severity == severity


def test_an_alert_reads_well_with_no_template(night):
    event = night.webhook(0, 0, alertname="Disk full > 9.5", instance="db-1:9100", severity="page")
    content = built_in(event, json.loads(event.data))
    assert plain(content.subject) == "[CRITICAL] alert.Disk_full_9_5: db-1:9100"
    assert plain(content.body).split("\n")[2] == "summary: at 0"


def test_a_tenant_overrides_the_mapping_and_a_template_that_fails_falls_back():
    own = {"kind": "{{ labels.team }}.{{ labels.alertname }}", "severities": {"Ticket": "info"}}
    night = Night(kind="x", scope="{{ labels.site }}", labels={"via": "{{ format }}"}, tenants={"acme": own})
    event = night.webhook(0, 0, team="db", site="north", severity="ticket")
    assert (event.kind, event.scope, event.severity, event.labels["via"]) == (
        "db.Down",
        "north",
        "info",
        "alertmanager",
    )
    event = night.webhook(0, 0, severity="page")
    assert (event.kind, event.scope, event.severity) == ("alert.Down", None, "critical")
    with pytest.raises(ConfigurationError, match=r"alerts\.tenants\.acme\.key: unknown variable 'lables'"):
        Night(tenants={"acme": {"key": "{{ lables.x }}"}})


def test_an_alert_past_an_events_limits_is_trimmed(night):
    labels = {f"{n}": "\0" * 2000 for n in range(300)} | {
        "alertname": "A" * 999,
        "severity": "page",
        "scope": "s" * 999,
    }
    deep = json.loads("[" * 63 + "]" * 63)
    annotations = {"deep": deep} | {f"{n}": "\0" * 20_000 for n in range(20)} | {"summary": "kept"}
    event = night.send(0, Format.PROMETHEUS, [{"labels": labels, "annotations": annotations}])
    assert event.labels["severity"] == "page"
    assert json.loads(event.data).items() >= {"summary": "kept", "trimmed": True}.items()


@given(st.dictionaries(st.sampled_from(["alertname", "scope", "severity", "instance"]) | st.text(), st.text()))
def test_any_labels_make_an_event(labels):
    assert Night().send(0, Format.PROMETHEUS, [{"labels": labels | {"always": "one"}}]).status == "firing"


REMAPPED = [
    {"key": "{{ labels.alertname }}"},
    {"scope": "{{ labels.site }}", "kind": "site.down"},
    {"replica_labels": "site"},
]


@pytest.mark.parametrize("settings", REMAPPED)
@pytest.mark.parametrize("sender", [Night.webhook, Night.prometheus])
@pytest.mark.parametrize("is_sent_again", [False, True])
def test_a_resolve_closes_what_its_firing_opened_under_another_mapping(night, settings, sender, is_sent_again):
    first = sender(night, 0, 0, site="north")
    night.settings = Night(**settings).settings
    if is_sent_again:
        sender(night, 60, 0, site="north")
    last = sender(night, 120, 0, 120, site="north")
    sender(night, 121, 0, site="north")  # overtaken by its resolve
    sender(night, 180, 0, 120, site="north")
    assert night.told == "firing:0 resolved:0"
    assert (last.kind, last.key, last.scope) == (first.kind, first.key, first.scope)
    again = sender(night, 1000, 1000, site="north")
    assert (again.status, again.key != first.key) == ("firing", True)


def test_alerts_that_a_new_mapping_parts_end_their_episode_together():
    night = Night(key="{{ labels.alertname }}")
    for site in "ab":
        night.webhook(0, 0, site=site)
    night.settings = AlertSettings()
    night.webhook(60, 0, 60, site="a")
    assert night.told == "firing:0"
    night.webhook(1000, 1000, site="b")  # its resolve was missed
    assert night.told.startswith("firing:0 resolved:0 firing:")
    assert night.events[-1].key != "Down"


def test_a_pagers_resolve_closes_its_trigger_in_each_scope_that_it_was_given(night):
    night.pager(0, "trigger", source="north")
    night.settings = Night(scope="{{ labels.source }}").settings
    night.pager(60, "trigger", source="north")
    night.pager(120, "resolve")
    assert night.told == "firing:0 firing:1 resolved:0 resolved:1"
