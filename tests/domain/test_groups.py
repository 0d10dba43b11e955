"""Groups and destinations, as the file declares them."""

import pytest

from tests.harness.hooks import SECRET
from tocsin.domain import planning
from tocsin.domain.decide import decide
from tocsin.domain.reasons import Refusal
from tocsin.domain.state import State
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, checked, event

ACME = {
    "people": {
        "ada": {"email": "ada@example.com", "phone": "+447700900001"},
        "bo": {"phone": "+447700900002"},
        "cy": {"email": "cy@example.com", "phone": "+447700900003"},
    },
    "groups": {"ops": {"people": ["ada", "bo"], "groups": "night"}, "night": {"people": ["cy", "ada"]}, "empty": {}},
    "destinations": {
        "desk": {"channel": "sms", "address": "+447700900009"},
        "hook": {"channel": "webhook", "address": "https://example.com/", "secret": SECRET},
    },
}


def planned(*actions, acme=ACME, **fields):
    rules = [{"name": "r", "notify": list(actions)}] if actions else []
    config, _ = checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme | {"rules": rules}}})
    return decide(config.catalogue(), State(), event(**fields), NOW).deliveries


@pytest.mark.parametrize("fallback", ["sms", {"channel": "sms", "group": "ops"}])
def test_each_member_has_a_chain_of_their_own(fallback):
    deliveries = planned({"channel": "email", "group": "ops", "fallback": fallback})
    assert [(d.addressee.person, d.channel, d.status) for d in deliveries] == [
        ("ada", "email", "queued"),
        ("bo", "email", "failed"),
        ("bo", "sms", "queued"),
        ("cy", "email", "queued"),
    ]
    assert [link.whom for d in deliveries for f in d.fallbacks for link in f.chain] == [
        {"person": "ada"},
        {"person": "cy"},
    ]


def test_an_optional_action_passes_over_those_with_no_address_and_hides_no_other_fault():
    def outcomes(action, **fields):
        return [(d.addressee.person, d.channel, d.reason) for d in planned({"optional": True} | action, **fields)]

    by_email = [("ada", "email", None), ("cy", "email", None)]
    assert outcomes({"channel": "email", "group": "ops"}) == by_email
    assert outcomes({"channel": "email", "person": "bo"}) == []
    assert outcomes({"channel": "email", "person": "bo", "fallback": "sms"}) == [("bo", "sms", None)]
    assert outcomes({"channel": "push", "group": "night", "fallback": "chat"}) == [
        (person, "chat", "no_address") for person in ("cy", "ada")
    ]
    from_event = {"channel": "sms", "address": "{{ data.phone | default('') }}"}
    assert outcomes(from_event) == []
    assert outcomes(from_event, data={"phone": "12"}) == [(None, "sms", "invalid_recipient")]


def test_what_reaches_nobody_is_recorded_and_falls_back(monkeypatch):
    monkeypatch.setattr(planning, "MAX_MEMBERS", 2)
    to = [{"channel": "sms", "group": name} for name in ("nope", "ops", "night")]
    to += [{"channel": "sms", "destination": name} for name in ("nope", "hook")]
    action = {"channel": "email", "group": "empty", "fallback": {"channel": "voice", "destination": "desk"}}
    assert [d.reason or d.endpoint for d in planned(action, to=to)] == [
        *("unknown_person", "too_many_recipients", "+447700900003", "+447700900001"),
        *("unknown_person", "invalid_recipient", "no_address", "+447700900009"),
    ]
    with pytest.raises(Refusal, match="an entry to itself"):
        event(to={"channel": "sms", "group": "ops", "person": "ada"})


def test_a_destination_keeps_its_secret_when_its_address_is_reached_twice():
    bare = {"channel": "webhook", "address": "https://example.com/"}
    [delivery] = planned(bare, {"channel": "webhook", "destination": "hook"}, to=bare)
    assert (delivery.addressee.secrets, SECRET in repr(delivery)) == ((SECRET,), False)


@pytest.mark.parametrize(
    ("change", "action", "cause"),
    [
        ({"groups": {"a": {"groups": "b"}, "b": {"groups": "a"}}}, {"person": "bo"}, "within itself"),
        ({"groups": {"a": {"people": "adda"}}}, {"person": "bo"}, r"groups.a.people\[0\]: .* did you mean 'ada'"),
        ({}, {"group": "opz"}, "unknown group"),
        ({}, {"destination": "hook"}, "is for webhook, not sms"),
        ({"destinations": {"d": ACME["destinations"]["desk"] | {"secret": SECRET}}}, {"person": "bo"}, "is signed"),
    ],
)
def test_mistakes_are_found_in_the_file(change, action, cause):
    with pytest.raises(ConfigurationError, match=cause):
        planned({"channel": "sms"} | action, acme=ACME | change)
