"""Who gets what from a provider with subscribers, and what it never mixes with."""

from dataclasses import replace
from datetime import timedelta

import pytest

from tests.harness.hooks import SECRET
from tests.harness.sharing import exchange, loaded
from tocsin.domain.addresses import Channel, destination_of
from tocsin.domain.catalogue import Action, Rule, Tenant
from tocsin.domain.causes import Release, Stall
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Addressee, Lane, Status
from tocsin.domain.failover import Waiting
from tocsin.domain.outcomes import Outcome, Result
from tocsin.domain.reasons import Reason
from tocsin.domain.replay import Replay, Replayed, as_test_copies
from tocsin.domain.retry import History, RetryPolicy, Terms, after_attempt
from tocsin.domain.review_items import Review
from tocsin.domain.routes import routes_of
from tocsin.domain.state import State
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, checked, event

LEVELS = {"clear": "white", "green": "TLP:GREEN", "amber": "Amber", "strict": "tlp:amber+strict", "red": "RED"}
EXCHANGE, HOOKS = exchange(**LEVELS), {"type": "webhook", "secret": SECRET}
SHARE, URL = {"channel": "webhook", "provider": "isac"}, "https://hooks.example/"
PLAIN = {"channel": "webhook", "address": URL}


def config(notify=SHARE, rule=None, providers=None, deployment=None, **acme):
    acme["rules"] = {"name": "share", "match": {"kind": "threat.*"}, "notify": notify, **(rule or {})}
    providers = providers or {"isac": EXCHANGE, "hooks": HOOKS}
    return {"providers": providers, "tenants": {"acme": acme}, **(deployment or {})}


def catalogue(*arguments, **more):
    return loaded(config(*arguments, **more))[0].catalogue()


def planned(rules, labels, state=None, **fields):
    arrived = event("threat.ioc", labels=labels, **fields)
    return decide(rules, State() if state is None else state, arrived, NOW).deliveries


def fates(deliveries):
    return {d.addressee.address: d.reason or d.status for d in deliveries}


RULES = catalogue()


@pytest.mark.parametrize(
    ("marking", "barred"),
    [
        *((text, 0) for text in ("TLP:CLEAR", "white", "tlp:white")),
        ("Green", 1),
        *((text, 2) for text in ("TLP:AMBER", " TLP: Amber\n", "tlp-amber")),
        *((text, 3) for text in ("TLP:AMBER+STRICT", "amber strict", "AMBER_STRICT", "TLP:AMBER + STRICT")),
        ("TLP:RED", 4),
    ],
)
def test_each_subscriber_has_a_delivery_that_goes_if_its_clearance_allows(marking, barred):
    deliveries = planned(RULES, {"TLP": marking})
    assert [(d.addressee.address, d.provider) for d in deliveries] == [(name, "isac") for name in LEVELS]
    expected = [("suppressed", "no_clearance", False)] * barred + [("queued", None, True)] * (5 - barred)
    assert [(d.status, d.reason, d.message is not None) for d in deliveries] == expected


@pytest.mark.parametrize("labels", [{"tlp": ""}, {"tlp": "pink"}, {"tlp": "green,red"}, {"tlp": "green", "TLP": "red"}])
def test_a_missing_or_unknown_marking_reaches_nobody_and_only_a_missing_one_can_have_a_default(labels):
    lenient = catalogue(providers={"isac": EXCHANGE | {"unmarked_as": "red"}})
    for deliveries in (planned(RULES, {}), planned(RULES, labels), planned(lenient, labels)):
        assert [(d.status, d.reason) for d in deliveries] == [("failed", "unmarked")] * 5
    assert [d.addressee.address for d in planned(lenient, {}) if d.message] == ["red"]


def test_one_subscriber_can_be_named_and_is_told_once_by_each_provider():
    notify = [SHARE | {"address": "red"}, SHARE | {"address": " red"}, SHARE | {"provider": "other"}]
    rules = catalogue(notify, providers={"isac": EXCHANGE, "other": exchange(red="red")})
    assert [(d.provider, d.status) for d in planned(rules, {"tlp": "red"})] == [("isac", "queued"), ("other", "queued")]
    assert destination_of(Channel.WEBHOOK, "red") != destination_of(Channel.WEBHOOK, "amber")


@pytest.mark.parametrize("address", [URL, "red", "isac:red", "threat_sharing:red", "https://members.example/red"])
def test_it_takes_no_address_that_an_event_names_even_as_the_only_provider(address):
    direct = event(labels={"tlp": "clear"}, to={"channel": "webhook", "address": address, "provider": "isac"})
    assert [d.provider for d in decide(RULES, State(), direct, NOW).deliveries] == ["hooks"]
    alone = catalogue(providers={"isac": EXCHANGE})
    assert [d.reason for d in decide(alone, State(), direct, NOW).deliveries] == ["no_provider"]


@pytest.mark.parametrize("address", ["red", URL])
def test_a_rule_from_the_api_is_refused_and_one_that_was_saved_earlier_sends_nothing(address):
    class OfTheApi(Tenant):
        def is_declared(self, section, name):
            return False

    rule = Rule("share", (Action(Channel.WEBHOOK, address=address, provider="isac"),))
    rules = replace(RULES, tenants={"acme": OfTheApi(rules=(rule,))})
    [problem] = Review(rules, "acme").errors("share", rule, ())
    assert "only an action of a rule in the file" in problem.message
    assert fates(planned(rules, {"tlp": "clear"})) == {address: "no_provider"}


def moved(rules, cause, provider, addressee, **facts):
    where = {"tenant": "acme", "scope": None, "channel": Channel.WEBHOOK, "lane": Lane.PAGE, "due_at": NOW}
    state = State()
    state.waiting[b"1"] = Waiting(**where, addressee=addressee, provider=provider, status=Status.RETRYING, **facts)
    return decide(rules, state, cause((b"1",)), NOW).moves.get(b"1")


def test_no_work_passes_between_it_and_another_provider():
    subscriber = planned(RULES, {"tlp": "red"})[-1].addressee
    crowded = catalogue(providers={"isac": EXCHANGE, "other": EXCHANGE, "hooks": HOOKS})
    assert routes_of(crowded).peers("isac") == routes_of(crowded).peers("hooks") == []
    assert moved(crowded, Stall, "isac", subscriber, faults={"isac": NOW}) is None
    assert moved(crowded, Stall, "hooks", Addressee(URL), faults={"hooks": NOW}) is None
    for isac in ({}, {"isac": HOOKS}, {"isac": EXCHANGE | {"enabled": False}}):
        changed = catalogue(PLAIN, providers={"other": EXCHANGE, "hooks": HOOKS, **isac})
        for in_doubt, status in ((frozenset(), "failed"), (frozenset({"isac"}), "unknown")):
            move = moved(changed, Release, "isac", subscriber, in_doubt=in_doubt)
            assert (move.provider, move.transition.status, move.transition.reason) == ("isac", status, "no_provider")


def test_a_storm_is_not_summed_up_for_subscribers():
    breaker = {"match": {"kind": "threat.*"}, "limit": 1, "per": "1m"}
    rules, state = catalogue([SHARE | {"address": "red"}, PLAIN], storm_breakers={"b": breaker}), State()
    for n in range(3):
        last = planned(rules, {"tlp": "red"}, state, id=str(n), data={"n": n})
    assert fates(last) == {"red": "queued", URL: "storm"}


def test_a_replay_sends_no_copy_to_a_test_address():
    deliveries = planned(catalogue([SHARE | {"address": "red"}, PLAIN]), {"tlp": "red"})
    replay = Replay("r", None, timedelta(), redirect={Channel.WEBHOOK: Addressee("https://test.example/")})
    as_test_copies(RULES, Replayed(replay, event(), NOW, NOW, ()), deliveries, NOW)
    assert fates(deliveries) == {"red": "not_redirected", "https://test.example/": "queued"}


def test_a_clearance_that_is_lowered_meanwhile_is_no_failure_and_hides_no_doubt():
    terms, outcome = Terms(RetryPolicy(), Lane.PAGE, timedelta.max), Outcome(Result.PERMANENT, "", Reason.NO_CLEARANCE)
    after = (after_attempt(terms, outcome, History(1, unknown), NOW, counted=False, chance=0) for unknown in (0, 1))
    assert [transition.status for transition in after] == ["suppressed", "unknown"]


ELSEWHERE = "only an action of a rule in the file"


@pytest.mark.parametrize(
    ("wrong", "problem"),
    [
        (config(SHARE | {"address": URL}), "no subscriber of isac is called"),
        (config(SHARE | {"address": "{{ data.to }}"}), "no subscriber of isac is called"),
        (config(SHARE | {"destination": "d"}, destinations={"d": PLAIN}), "reaches all its subscribers"),
        (config(SHARE | {"fallback": PLAIN}), "fallback: what isac sends cannot go another way"),
        (config(SHARE | {"digest": {"window": "1m"}}), "digest: what isac sends cannot go another way"),
        (config(SHARE | {"channel": "email"}), "no email provider is called"),
        (config(SHARE | {"template": "t"}), "unknown template"),
        (config(rule={"group_by": "kind"}), "a rule of its own"),
        (config(PLAIN | {"fallback": PLAIN | SHARE}), ELSEWHERE),
        (config(destinations={"d": PLAIN | SHARE}), ELSEWHERE),
        (config(policies={"p": {"steps": {"notify": PLAIN | SHARE}}}), ELSEWHERE),
        (config(scopes={"s": {"providers": {"webhook": "isac"}}}), ELSEWHERE),
        (config(deployment={"routing": {"defaults": {"webhook": ["hooks", "isac"]}}}), ELSEWHERE),
        (config(providers={"isac": EXCHANGE | {"tenants": "system"}}), "acme is not among the `tenants`"),
        (config(deployment={"residency": {"hosts": "*.example.eu"}}), "subscriber red is not in residency.hosts"),
    ],
)
def test_what_would_get_around_a_clearance_is_refused_when_it_is_saved(wrong, problem):
    with pytest.raises(ConfigurationError, match=problem):
        loaded(wrong)


def test_a_subscriber_that_the_seal_would_refuse_is_warned_of():
    def warnings(allow):
        sealed = {"egress": {"sealed": True, "allow": allow}}
        return loaded(config(providers={"isac": exchange(north="red")}, deployment=sealed))[1]

    [warning] = warnings("other.example")
    assert "subscribers.north: its host is in neither" in warning
    assert warnings("members.example") == []


@pytest.mark.parametrize("nobody", [{}, None])
def test_a_missing_plug_in_does_not_stop_a_start_while_there_are_no_subscribers_yet(nobody):
    required = {"plugins": {"required": "threat_sharing"}}
    rules = checked(config(providers={"isac": EXCHANGE | {"subscribers": nobody}}, deployment=required))[0].catalogue()
    assert [d.status for d in planned(rules, {"tlp": "clear"})] == ["failed"]


def test_a_provider_that_cannot_send_is_warned_of_and_fails_aloud():
    for lacking in ({"key": ""}, {"subscribers": {}}):
        checked, warnings = loaded(config(providers={"isac": EXCHANGE | lacking, "hooks": HOOKS}))
        assert "unconfigured" in warnings[0]
        assert {d.reason for d in planned(checked.catalogue(), {"tlp": "clear"})} == {"no_provider"}
