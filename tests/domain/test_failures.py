"""Which failures may be retried, which waiting deliveries are stale, and how a message is worded again."""

from datetime import timedelta

import pytest
from msgspec import structs

from tocsin.domain import interventions
from tocsin.domain.causes import Command, Verb
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import NOBODY, Lane, Status
from tocsin.domain.erasure.tombstones import Tombstones
from tocsin.domain.events import Actor
from tocsin.domain.failover import Waiting
from tocsin.domain.failures import Failure, WhyNot, retry
from tocsin.domain.rewording import Reworder
from tocsin.domain.state import State
from tocsin.domain.templating import plain
from tocsin.testing.samples import NOW, checked, event

HOUR = timedelta(hours=1)
LATER = NOW + 100 * HOUR


def catalogue(providers=None, rule=None, **acme):
    rule = {"name": "r", **(rule or {"notify": {"channel": "email", "person": "ada"}})}
    acme = {"people": {"ada": {"email": "ada@example.com"}}, "rules": rule, **acme}
    config = {"providers": providers or {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}}
    return checked(config)[0].catalogue()


RULES = catalogue()


def failed(rules=RULES, state=None, status="failed", reason="retries_exhausted", about=None, **facts):
    arrived = about or event()
    [d] = decide(rules, State() if state is None else state, arrived, NOW).deliveries
    known = {name: getattr(d, name) for name in ("channel", "lane", "provider", "addressee", "message")}
    known |= {"id": b"1", "tenant": "acme", "kind": arrived.kind, "event_id": arrived.id, "changed_at": NOW}
    return Failure(**known | facts, incident=d.incident and d.incident.id, status=Status(status), reason=reason)


def why_not(failure, rules=RULES, state=None, **options):
    verdict = retry(rules, state or State(), failure, LATER, **options)
    return verdict.code if isinstance(verdict, WhyNot) else None


def test_nothing_goes_again_to_somebody_whose_erasure_is_still_under_way():
    erased = Tombstones(NOW, lambda person: NOW if person == "ada" else None, lambda _: None, None)
    failure = failed(about=structs.replace(event(), stored_at=NOW - HOUR))
    assert why_not(failure, state=State(tombstones={"acme": erased})) == "erased"


@pytest.mark.parametrize(
    ("status", "reason", "expected"),
    [
        ("failed", "retries_exhausted", None),
        ("expired", "throttled", None),
        ("expired", "egress_refused", None),
        ("expired", "auth_config_error", "needs_preflight"),
        ("unknown", "retries_exhausted", "duplicate_risk"),
        *(("failed", reason, "permanent") for reason in ("permanent", "invalid_recipient", "bounced")),
        *(("expired", reason, "expired") for reason in ("expired", "expired_by_operator")),
        *((status, None, "not_failed") for status in Status if status not in ("failed", "unknown", "expired")),
    ],
)
def test_the_cause_decides_and_accepting_a_duplicate_excuses_nothing_else(status, reason, expected):
    failure = failed(status=status, reason=reason)
    assert why_not(failure) == expected
    assert why_not(failure, accepts_duplicate=True) == (None if expected == "duplicate_risk" else expected)


def test_only_a_preflight_since_the_failure_counts():
    failure = failed(status="expired", reason="auth_config_error")
    verdicts = [why_not(structs.replace(failure, preflight_passed_at=at)) for at in (NOW - HOUR, NOW + HOUR)]
    assert verdicts == ["needs_preflight", None]


def test_a_follower_has_the_same_message_todays_provider_and_time_to_be_sent():
    failure = failed()
    follower = retry(catalogue({"new": {"type": "simulated"}}), State(), failure, LATER)
    assert (follower.follows, follower.message, follower.provider) == (failure.id, failure.message, "new")
    assert (follower.due_at, follower.expires_at) == (LATER, LATER + RULES.expire_after)


def test_what_is_true_today_counts():
    assert why_not(failed(about=event(expires_at=(NOW + HOUR).isoformat()))) == "expired"
    assert why_not(failed(suppressed_for="bounced")) == "address_suppressed"
    assert why_not(failed(addressee=None, message=None)) == "key_missing"
    assert why_not(failed(addressee=NOBODY, message=None, was_worded=False)) == "erased"
    erasing = State(tombstones={"acme": Tombstones(LATER, {"ada": LATER}.get, {}.get, None)})
    assert why_not(failed(), state=erasing) == "erased"
    assert why_not(failed(), catalogue(people={"ada": {"email": "new@example.com"}})) == "address_changed"
    assert why_not(failed(), catalogue(shadow=True)) == "shadow"
    assert why_not(failed(), catalogue({"hooks": {"type": "simulated", "tenants": ["system"]}})) == "no_provider"


def test_a_resolve_is_not_retried_once_its_key_fires_again_or_is_forgotten():
    state = State()
    resolve = failed(state=state, about=event(key="db", status="resolved"))
    assert (why_not(resolve, state=state), why_not(resolve)) == (None, "content_gone")
    decide(RULES, state, event(sequence=8, id="again", key="db"), NOW)
    assert why_not(resolve, state=state) == "overtaken"


@pytest.mark.parametrize("verb", [Verb.ACKNOWLEDGE, Verb.RESOLVE, Verb.STOP])
def test_nobody_is_paged_again_for_an_incident_that_is_answered(verb):
    rules, state = catalogue(rule={"escalate": "p"}, policies={"p": {"steps": [{"notify": "ada"}]}}), State()
    page = failed(rules, state, "unknown", about=event(key="db"))
    follower = retry(rules, state, page, LATER, accepts_duplicate=True)
    assert (follower.lane, follower.incident.id, follower.expires_at) == (Lane.PAGE, page.incident, None)
    decide(rules, state, Command(page.incident, verb, Actor("api", "ada")), NOW + HOUR)
    assert why_not(page, rules, state, accepts_duplicate=True) == "incident_moved_on"


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({}, "expired"),
        ({"released_at": NOW - HOUR}, "expired"),
        ({"in_doubt": frozenset({"sim"})}, "unknown"),
        ({"released_at": NOW + HOUR}, None),
        ({"status": Status.SCHEDULED}, None),
        ({"status": Status.SENT}, None),
    ],
)
def test_only_time_spent_waiting_to_be_sent_makes_a_delivery_stale(facts, expected):
    known = {"tenant": "acme", "scope": None, "channel": "sms", "addressee": None, "lane": Lane.NORMAL}
    waiting = Waiting(**known | {"provider": "sim", "status": Status.QUEUED, "due_at": NOW} | facts)
    move = interventions.expire(waiting, LATER, stale_before=NOW)
    assert (move and move.transition.status) == expected


def test_rewording_gives_what_routing_would_give_today():
    def with_body(body):
        variants = {"de": {"body": f"{body} (de)"}}
        return catalogue(templates={"t": {"subject": "S", "body": f"{body} {{{{ data.n }}}}", "locales": variants}})

    to = [
        {"channel": "email", "person": "ada", "subject": "Own"},
        {"channel": "sms", "address": "+44 7700 900123", "locale": "de"},
        {"channel": "email", "address": "bo@example.com"},
    ]
    arrived, today = event(to=to, template="t", subject="Shared", data={"n": 5}), with_body("New")
    old, fresh = (decide(rules, State(), arrived, NOW).deliveries[:3] for rules in (with_body("Old"), today))
    reworder = Reworder(today, today.tenants["acme"], arrived)
    reworded = [reworder.reword(d.channel, d.addressee, "t", d.message, direct=True) for d in old]
    assert reworded == [d.message for d in fresh]
    assert [plain(message.content.text) for message in reworded] == ["Own\nNew 5", "Shared\nNew (de)", "Shared\nNew 5"]
