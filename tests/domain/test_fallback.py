from datetime import timedelta
from itertools import permutations

import pytest

from tocsin.domain.causes import Link
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Lane, Status
from tocsin.domain.events import Phase, Position
from tocsin.domain.failover import Waiting
from tocsin.domain.order import Sighting
from tocsin.domain.receipts import Fate, Receipt, ReceiptHistory, after_receipt
from tocsin.domain.review import warnings
from tocsin.domain.state import KeyRecord, State
from tocsin.domain.templating import plain
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW, checked, event

ADA = {"email": "ada@example.com", "phone": "+447700900123", "devices": ["phone", "tablet"]}
SOON, LATER = NOW + timedelta(seconds=10), NOW + timedelta(minutes=5)


def catalogue(person=ADA, rule=None, template=None, **action):
    notify = {"channel": "push", "person": "ada", "template": "t", "fallback": ["sms", "email"], **action}
    if "address" in action:
        del notify["person"]
    acme = {
        "people": {"ada": person},
        "templates": {"t": {"subject": "Hello {{ person.name }}", **(template or {})}},
        "rules": {"name": "r", "notify": notify, **(rule or {})},
    }
    return checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}})[0].catalogue()


def outline(decision):
    return [(d.channel, d.reason or d.status, d.instead_of) for d in decision.deliveries]


def later(rules, *states, now=SOON, keys=None, **fields):
    """What follows when the devices' deliveries are in these states."""
    arrived = event(**fields)
    first = decide(rules, State(), arrived, NOW).deliveries
    waiting = {}
    for number, (d, state) in enumerate(zip(first, states, strict=True)):
        known = {"channel": d.channel, "addressee": d.addressee, "lane": d.lane, "provider": "sim", "due_at": NOW}
        known |= state if isinstance(state, dict) else {"status": state}
        waiting[bytes([number])] = Waiting(tenant="acme", scope=None, **known | {"status": Status(known["status"])})
    return decide(rules, State(keys or {}, waiting=waiting), Link(list(waiting), first[0].fallbacks, arrived, NOW), now)


def test_each_device_gets_a_delivery_and_they_share_a_message_and_a_fallback():
    phone, tablet = decide(catalogue(), State(), event(), NOW).deliveries
    assert (phone.endpoint, tablet.endpoint) == ("phone", "tablet")
    assert phone.message is tablet.message
    assert phone.fallbacks == tablet.fallbacks != ()


def test_a_missing_address_moves_on_at_once():
    decision = decide(catalogue({"email": "ada@example.com"}), State(), event(), NOW)
    assert outline(decision) == [
        ("push", "no_address", None),
        ("sms", "no_address", "push"),
        ("email", "queued", "sms"),
    ]
    assert plain(decision.deliveries[-1].message.content.subject) == "Hello ada"


@pytest.mark.parametrize(
    ("states", "goes_on"),
    [
        (("failed", "failed"), True),
        (("suppressed", "expired"), True),
        (("failed", "sent"), False),
        (("failed", "cancelled"), False),
        (("failed", {"status": "queued", "lane": Lane.PAGE, "out_of_turn": True}), True),
        (("failed", "retrying"), False),
        (("failed", "unknown"), False),
        (("failed", {"status": "failed", "in_doubt": {"sim"}}), False),
        (("failed", {"status": "failed", "in_doubt": {"sim"}, "reason": "undelivered"}), True),
        (("failed", {"status": "queued", "faults": {"sim": LATER}}), False),
        (("failed", {"status": "queued", "faults": {"sim": LATER}, "lane": Lane.PAGE}), True),
        (("failed", {"status": "retrying", "due_at": LATER, "lane": Lane.PAGE}), True),
        (("failed", {"status": "queued", "lane": Lane.PAGE}), False),
        (("failed", {"status": "unknown", "lane": Lane.PAGE}), True),
    ],
)
def test_the_next_link_is_taken_when_no_device_can_have_been_reached(states, goes_on):
    decision = later(catalogue(), *states)
    assert (outline(decision), decision.moves) == ([("sms", "queued", "push")] * goes_on, {})


def test_fallback_after_cancels_what_is_waiting_but_not_for_a_link_that_cannot_start():
    rules = catalogue(fallback_after="2m")
    assert not later(rules, "queued", "retrying").deliveries
    decision = later(rules, "queued", "failed", now=LATER)
    assert [move.transition.status for move in decision.moves.values()] == ["cancelled"]
    assert decision.deliveries[0].fallbacks[0].at == LATER + timedelta(minutes=2)
    assert not later(catalogue({"devices": ADA["devices"]}, fallback_after="2m"), "queued", "queued", now=LATER).moves


def test_fallback_after_waits_for_a_send_in_flight_unless_it_is_a_page():
    rules = catalogue(fallback_after="2m")
    decision = later(rules, "sending", "queued", now=LATER)
    assert (decision.deliveries, decision.again_at > LATER) == ([], True)
    decision = later(rules, "sending", "failed", now=LATER, severity="critical")
    assert (len(decision.deliveries), decision.moves[b"\0"].transition.expires_at) == (1, LATER)


def test_a_firing_does_not_fall_back_once_its_key_is_resolved():
    keys = {("acme", "k"): KeyRecord({Phase.RESOLVED: Sighting(Position(NOW, 8), NOW, frozenset())})}
    assert outline(later(catalogue(), "failed", "failed", keys=keys, key="k")) == [("sms", "already_resolved", "push")]


def test_a_ttl_counts_from_the_event_and_a_rules_comes_before_a_templates():
    def expiry(**ttls):
        return decide(catalogue(**ttls), State(), event(severity="critical"), NOW).deliveries[0].message.expires_at

    assert (expiry(), expiry(template={"ttl": "5m"})) == (None, LATER)
    assert expiry(template={"ttl": "5m"}, rule={"ttl": "10s"}) == SOON
    assert outline(later(catalogue(rule={"ttl": "1m"}), "expired", "expired", now=LATER)) == [
        ("sms", "expired", "push")
    ]


def test_a_chain_can_try_one_address_again_and_can_go_from_a_text_to_a_call():
    [rule] = catalogue(channel="sms", address="+6581234567", fallback=["sms", "voice"]).tenants["acme"].rules
    assert len({(action.channel, action.name) for action in rule.notify[0].chain}) == 3
    assert {action.address for action in rule.notify[0].chain} == {"+6581234567"}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"person": {}}, "ada has no address for push or sms or email"),
        ({"fallback": "fax"}, r"fallback\[0\].channel"),
        ({"fallback": {"channel": "sms", "person": "bob"}}, r"fallback\[0\].person: unknown person"),
        ({"fallback": {"channel": "sms", "provider": "twilio"}}, "no sms provider is called"),
        ({"fallback": [], "fallback_after": "1m"}, "there is no `fallback`"),
    ],
)
def test_a_broken_chain_is_refused_when_it_is_saved(changes, cause):
    with pytest.raises(ConfigurationError, match=cause):
        catalogue(**changes)


@pytest.mark.parametrize(
    ("fates", "status"),
    [(("delivered", "undelivered"), "sent"), (("delivered", "bounced", "complained"), "failed")],
)
def test_receipts_end_the_same_in_any_order(fates, status):
    for order in permutations(map(Fate, fates)):
        now, history = Status.UNKNOWN, ReceiptHistory(set(), [])
        for receipt in (Receipt(fate, "id") for fate in order):
            assert history.is_news("p", receipt)
            now = next_.status if (next_ := after_receipt(now, "p", receipt, history)) else now
        assert now == status


def test_undelivered_counts_only_for_the_copy_that_was_accepted():
    history = ReceiptHistory(set(), [("b", "2")])
    ends = [after_receipt(Status.SENT, p, Receipt(Fate.UNDELIVERED, id), history) for p, id in ("a1", "b1", "b2")]
    assert [end and end.status for end in ends] == [None, None, "failed"]


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"rule": {"ttl": "1m"}, "fallback_after": "5m"}, "the `ttl` will have run out"),
        ({"fallback": "webhook"}, "ada has no address for webhook"),
    ],
)
def test_a_link_that_can_never_work_is_warned_of(changes, warning):
    [problem] = warnings(catalogue(**changes))
    assert warning in problem.message
