from datetime import timedelta

import pytest

from tocsin.domain.firings import Listener
from tocsin.domain.heartbeats import Heartbeat, Listening, Watch, listening
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, checked

HOUR = timedelta(hours=1)
DAILY = Heartbeat(24 * HOUR, HOUR, scope="north")


def at(hours):
    return NOW + hours * HOUR


def watch(checked_in=0):
    return Watch("acme", "backup", at(0), None if checked_in is None else at(checked_in), at(0), None)


@pytest.mark.parametrize(
    ("checked_in", "up_since", "deadline"),
    [
        (0, -5, 25),
        (0, 22, 25),  # an outage at another time of day excuses nothing
        (0, 23.5, 25.5),
        (0, 30, 32),
        (0, 47.5, 49.5),
        (None, -5, 25),
        (None, 3, 25),
    ],
)
def test_an_outage_delays_an_alarm_by_an_hour_and_its_grace_at_most(checked_in, up_since, deadline):
    assert watch(checked_in).deadline(DAILY, at(up_since)) == at(deadline)


def test_after_an_outage_a_frequent_one_has_until_its_next_check_in():
    assert watch().deadline(Heartbeat(HOUR / 2, HOUR / 10), at(7.1)) == at(7.6)


def test_processes_that_overlap_make_one_stretch():
    spans = [(0, 2), (3, 6), (8, 9), (5, 10)]
    assert listening(Listener(0, NOW, at(a), at(b), "", {}) for a, b in spans) == (at(3), at(10))


def test_it_fires_each_period_and_resolves_once():
    one, told = watch(), []
    for hour in range(100):
        if hour == 80:
            one.checked_in_at = at(hour)
        if event := one.look(DAILY, Listening(at(0), at(hour)), at(hour)):
            told.append((hour, event.status))
    assert told == [(25, "firing"), (49, "firing"), (73, "firing"), (80, "resolved")]


def test_time_that_no_process_has_vouched_for_does_not_count():
    assert watch().look(DAILY, Listening(at(0), at(20)), at(30)) is None


def test_one_that_is_removed_resolves_in_the_scope_in_which_it_fired_even_by_a_slow_clock():
    one = watch()
    firing, resolve = (
        one.look(DAILY, Listening(at(0), at(25)), at(25)),
        one.look(None, Listening(at(0), at(24)), at(24)),
    )
    assert (resolve.status, resolve.key, resolve.scope) == ("resolved", firing.key, "north")
    assert resolve.position > firing.position


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"tenants": {"a": {"heartbeats": {"b.c": {"every": "1d"}}}}}, "name is 1 to 64"),
        ({"tenants": {"a": {"heartbeats": {"b": {"every": "1d", "escalate": "x"}}}}}, "unknown policy 'x'"),
        ({"heartbeat": "hc.example/secret"}, "must be an http"),
        ({"heartbeat": "https://hc.example/secret", "residency": {"hosts": "b.example"}}, "residency.hosts"),
        ({"heartbeat": "https://hc.example/secret", "residency": {"providers": "inbox"}}, "residency.providers"),
    ],
)
def test_mistakes_are_named_and_the_url_is_not(config, cause):
    with pytest.raises(ConfigurationError, match=cause) as refused:
        checked(config)
    assert "secret" not in str(refused.value)


def test_a_rule_for_tocsins_troubles_belongs_to_the_tenant_system():
    tenant = {
        "rules": {"name": "r", "match": {"kind": "tocsin.>"}, "notify": {"channel": "email", "address": "a@b.example"}}
    }
    [warning] = checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": tenant, "system": tenant}})[1]
    assert "tenants.acme.rules" in warning
    assert "only the rules of the tenant system" in warning


def test_a_blank_url_leaves_tocsins_own_off():
    assert checked("heartbeat: ${NO_SUCH_URL:-}")[0].heartbeat is None


def test_one_that_moves_to_another_scope_while_missed_resolves_in_the_old_and_fires_in_the_new():
    one, moved = watch(), Heartbeat(24 * HOUR, HOUR, scope="south")
    events = [one.look(each, Listening(at(0), at(n)), at(n)) for n, each in enumerate((DAILY, moved, moved), 25)]
    assert [f"{event.status} {event.scope}" for event in events] == ["firing north", "resolved north", "firing south"]


def test_an_outage_that_another_process_soon_disproves_excuses_nothing():
    one = watch()
    assert one.look(DAILY, Listening(at(25), at(25)), at(25)) is None
    assert one.due_at < at(25.01)
    assert one.look(DAILY, Listening(at(0), one.due_at), one.due_at).status == "firing"
