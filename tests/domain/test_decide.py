import sys
from datetime import timedelta

import msgspec
import pytest

from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Lane, Status
from tocsin.domain.proposals import propose
from tocsin.domain.reasons import Refusal
from tocsin.domain.state import Needs, State
from tocsin.domain.templating import Program, compiled, plain
from tocsin.testing.samples import NOW, checked, event

ADA = {"channel": "email", "person": "ada"}
DISK = {"subject": "Disk full on {{ data.host }}", "body": "{{ data.percent }}% used"}
DATA = {"host": "db-1", "percent": 97}


def catalogue(*rules, templates=None, shared=None, providers=None, others=None, **tenant):
    people = {"ada": {"name": "Ada", "email": "ada@example.com", "phone": "+447700900123"}, "bob": {"email": "b@x.org"}}
    rules = [{"name": f"r{number}", "notify": [ADA], **rule} for number, rule in enumerate(rules)]
    acme = {"people": people, "rules": rules, "templates": templates or {}, **tenant}
    config = {"providers": providers or {"sim": {"type": "simulated"}}, "templates": shared or {}}
    return checked(config | {"tenants": {"acme": acme, **(others or {})}})[0].catalogue()


def decision(catalogue, state=None, now=NOW, **fields):
    return decide(catalogue, state or State(), event(**fields), now)


def wording(delivery):
    return plain(delivery.message.content.subject), plain(delivery.message.content.body)


FULL_MATCH = {
    "kind": ["net.down", "disk.*"],
    "min_severity": "warning",
    "labels": {"env": ["prod", "staging"], "team": "db"},
    "scope": ["london", "paris"],
    "resource": "db-*",
    "when": "data.percent > 90",
}
FITTING = {"severity": "error", "labels": {"env": "staging", "team": "db"}, "scope": "paris", "resource": "db-1"}


def test_a_rule_matches_any_value_of_every_field():
    assert decision(catalogue({"match": FULL_MATCH}), data=DATA, **FITTING).notes == ["rule r0 matched"]


@pytest.mark.parametrize(
    ("change", "note"),
    [
        ({"kind": "disk.full.root"}, "no rule is for the kind disk.full.root"),
        ({"severity": "info"}, "severity info is below warning"),
        ({"labels": {"env": "dev", "team": "db"}}, "label env does not match"),
        ({"labels": {"env": "prod"}}, "label team does not match"),
        ({"scope": None}, "the scope does not match"),
        ({"resource": "web-1"}, "the resource does not match"),
        ({"data": {"percent": 50}}, "its `when` is false"),
    ],
)
def test_one_field_that_does_not_fit_is_enough_and_is_named(change, note):
    decided = decision(catalogue({"match": FULL_MATCH}), **{**FITTING, "data": DATA, **change})
    assert (decided.outcome, decided.deliveries) == ("no_rule_matched", [])
    assert note in decided.notes[0]


@pytest.mark.parametrize(
    ("pattern", "hint"),
    [
        ("disk.*", ": rule r0 has disk.*, which fits fewer words; disk.> would fit"),
        ("disk", ": rule r0 has disk, which fits fewer words; disk.> would fit"),
        ("Disk.>", ": rule r0 has Disk.>, and letter case counts"),
        ("volume.*", ""),
        ("disk.empty", ""),
    ],
)
def test_a_rule_that_nearly_fits_the_kind_is_pointed_out(pattern, hint):
    decided = decision(catalogue({"match": {"kind": pattern}}), kind="disk.full.root")
    assert decided.notes == [f"no rule is for the kind disk.full.root{hint}"]


def test_a_disabled_or_failing_rule_does_not_stop_the_next():
    decided = decision(catalogue({"enabled": False}, {"when": "data.host + 1"}, {}), data=DATA)
    assert [delivery.rule for delivery in decided.deliveries] == ["r2"]
    assert "disabled" in decided.notes[1]
    assert "`when` failed" in decided.notes[2]


def test_rules_for_other_kinds_and_tenants_cost_nothing():
    def lines_run(catalogue):
        decision(catalogue, kind="disk.other")
        count = 0

        def trace(frame, *_):
            nonlocal count
            count += frame.f_globals["__name__"].startswith("tocsin.")
            return trace

        arrived, before = event(), sys.gettrace()
        sys.settrace(trace)
        decide(catalogue, State(), arrived, NOW)
        sys.settrace(before)
        return count

    mine = {"match": {"kind": "disk.*"}}
    unrelated = [{"match": {"kind": kind}} for n in range(300) for kind in (f"net.k{n}", f"k{n}.*", f"k{n}.>")]
    theirs = {
        "rules": [{"name": f"t{n}", "notify": {"channel": "sms", "address": "+447700900123"}} for n in range(300)]
    }
    assert lines_run(catalogue(mine, *unrelated, others={"globex": theirs})) == lines_run(catalogue(mine))


def test_two_rules_that_reach_one_endpoint_send_once_and_say_so():
    decided = decision(catalogue({}, {"notify": [{"channel": "email", "address": "ADA@example.com"}]}))
    assert len(decided.deliveries) == 1
    assert "rule r1 reaches the same email address as rule r0: sent once" in decided.notes


def test_a_named_action_is_a_delivery_of_its_own():
    assert len(decision(catalogue({"notify": [ADA, ADA | {"name": "copy"}]})).deliveries) == 2


def test_of_two_actions_for_one_endpoint_the_one_that_renders_is_kept():
    [delivery] = decision(catalogue({"notify": [ADA | {"template": "t"}]}, {}, templates={"t": DISK})).deliveries
    assert (delivery.rule, delivery.status) == ("r1", Status.QUEUED)


def test_a_tenants_template_hides_the_global_one_and_a_variant_overrides_its_parts():
    rule = {"notify": [ADA | {"template": "own"}, {"channel": "sms", "person": "ada", "template": "shared"}]}
    shared = {"own": {"subject": "global"}, "shared": DISK | {"channels": {"sms": {"body": "short"}}}}
    mail, text = decision(catalogue(rule, templates={"own": DISK}, shared=shared), data=DATA).deliveries
    assert wording(mail) == ("Disk full on db-1", "97% used")
    assert wording(text) == ("", "short")


def test_a_template_can_greet_each_person_and_otherwise_recipients_share_a_message():
    def messages(subject):
        rule = {"notify": [ADA | {"template": "t"}, {"channel": "email", "person": "bob", "template": "t"}]}
        return decision(catalogue(rule, templates={"t": {"subject": subject}})).deliveries

    assert [wording(d)[0] for d in messages("Hello {{ person.name }}")] == ["Hello Ada", "Hello bob"]
    first, second = messages("Hello")
    assert first.message is second.message


def test_the_built_in_wording_is_readable():
    [delivery] = decision(
        catalogue({}), severity="error", resource="db-1", data=DATA, labels={"env": "prod"}
    ).deliveries
    assert wording(delivery) == (
        "[ERROR] disk.full: db-1",
        "disk.full (error) at 2027-01-01 03:00:00 UTC\n\n"
        "host: db-1\npercent: 97\nenv: prod\nresource: db-1\n\nEvent evt-1",
    )


def test_the_built_in_wording_leaves_out_the_data_of_sensitive_kinds():
    [delivery] = decision(catalogue({}, sensitive="disk.>"), data=DATA).deliveries
    assert "db-1" not in "".join(wording(delivery))


@pytest.mark.parametrize(
    ("template", "status", "reason", "detail"),
    [
        (DISK, "failed", "missing_variable", "template t: data.host is missing"),
        ({"subject": "{{ data.n | default(0) }}", "required": "n"}, "failed", "missing_variable", "data.n is missing"),
        ({"subject": "s", "retired": True}, "suppressed", "template_retired", "retired"),
    ],
)
def test_a_template_that_cannot_be_used_stops_a_delivery_but_never_a_page(template, status, reason, detail):
    rules = catalogue({"notify": [ADA | {"template": "t"}]}, templates={"t": template})
    [delivery] = decision(rules).deliveries
    assert (delivery.status, delivery.reason, delivery.message) == (status, reason, None)
    assert detail in delivery.detail

    decided = decision(rules, severity="critical")
    [page] = decided.deliveries
    assert (page.status, page.lane, wording(page)[0]) == (Status.QUEUED, Lane.PAGE, "[CRITICAL] disk.full")
    assert detail in decided.notes[-1]


def test_each_recipient_of_a_direct_message_stands_alone():
    to = [
        {"channel": "email", "address": "c@x.org"},
        {"channel": "email", "person": "ada", "template": "t"},
        {"channel": "email", "person": "nobody"},
        {"channel": "sms", "person": "bob"},
        {"channel": "email", "address": " "},
        {"channel": "email", "address": "d@x.org", "template": "gone"},
        {"channel": "voice", "address": "+15550100"},
    ]
    rules = catalogue(templates={"t": DISK}, providers={"sim": {"type": "simulated", "channels": ["email", "sms"]}})
    literal, templated, *failed = decision(rules, to=to, subject="{{ 1 }}", body="text", data=DATA).deliveries
    assert (wording(literal), literal.addressee.trusted) == (("{{ 1 }}", "text"), False)
    assert (wording(templated)[0], templated.addressee.trusted) == ("Disk full on db-1", True)
    assert [d.reason for d in failed] == [
        "unknown_person",
        "no_address",
        "no_address",
        "unknown_template",
        "no_provider",
    ]
    assert {d.status for d in failed} == {Status.FAILED}


def test_an_address_that_a_rule_takes_from_the_event_is_not_trusted():
    rules = catalogue({"notify": [{"channel": "webhook", "address": "{{ data.url }}"}]})
    [delivery] = decision(rules, data={"url": "http://example.com/"}).deliveries
    assert (delivery.addressee.address, delivery.addressee.trusted) == ("http://example.com/", False)
    assert decision(rules).deliveries[0].detail == "address: data.url is missing"


def test_the_simulated_provider_never_takes_a_real_providers_channel():
    providers = {"sim": {"type": "simulated"}, "mail": {"type": "smtp", "host": "h", "sender": "a@x.org"}}
    assert decision(catalogue({}, providers=providers)).deliveries[0].provider == "mail"


def test_an_event_that_would_make_too_much_is_refused_whole():
    to = [{"channel": "webhook", "address": f"http://x.org/{n}", "body": str(n)} for n in range(500)]
    with pytest.raises(Refusal, match="over 64 MiB"):
        decision(catalogue(), to=to, data="x" * 200_000)


def test_the_labels_that_each_message_carries_count_towards_too_much():
    to = [{"channel": "email", "address": f"p{n}@x.org", "body": str(n)} for n in range(500)]
    with pytest.raises(Refusal, match="over 64 MiB"):
        decision(catalogue(), to=to, labels={"trace": "x" * 200_000})


@pytest.mark.parametrize(("data", "status"), [({"rows": [1, 2]}, Status.QUEUED), ({}, Status.FAILED)])
def test_a_body_is_rendered_once_though_each_reader_has_a_subject_of_their_own(monkeypatch, data, status):
    report = {"subject": "For {{ person.name }}", "body": "{% for n in data.rows %}{{ n }} {% endfor %}"}
    rules = catalogue(
        {"notify": [ADA | {"person": p, "template": "t"} for p in ("ada", "bob")]}, templates={"t": report}
    )
    rendered, render = [], Program.render
    monkeypatch.setattr(Program, "render", lambda *both: rendered.append(both[0]) or render(*both))
    deliveries = decision(rules, data=data).deliveries
    assert [d.status for d in deliveries] == [status] * 2
    assert [wording(d) for d in deliveries if d.message] == [("For Ada", "1 2 "), ("For bob", "1 2 ")] * bool(data)
    assert rendered.count(compiled(report["body"])) == 1


def test_send_at_and_expires_at():
    rules, later = catalogue({}), NOW + timedelta(hours=1)
    scheduled = decision(rules, send_at=later.isoformat())
    assert (scheduled.deliveries[0].due_at, scheduled.deliveries[0].status) == (later, Status.SCHEDULED)
    assert scheduled.deliveries[0].expires_at == later + timedelta(hours=72)
    assert decision(rules, severity="critical").deliveries[0].expires_at is None
    assert decision(rules, send_at="2020-01-01").deliveries[0].status is Status.QUEUED
    for fields in ({"expires_at": NOW.isoformat()}, {"send_at": "2027-02-01", "expires_at": "2027-01-15"}):
        assert decision(rules, **fields).deliveries[0].status is Status.EXPIRED


def routed_in_turn(rules, *arrivals):
    """The status of the first delivery of each event, given as its status, place in the stream and time of routing."""
    state, statuses = State(), []
    for status, sequence, seconds, *more in arrivals:
        fields = {"key": "k", "status": status, "sequence": sequence} | dict(more)
        decided = decision(rules, state, NOW + timedelta(seconds=seconds), **fields)
        statuses.append(decided.deliveries[0].reason or "goes")
    return statuses


@pytest.mark.parametrize(
    ("arrivals", "last"),
    [
        ([("resolved", 5, 0), ("firing", 4, 60)], "already_resolved"),
        ([("resolved", 5, 0), ("firing", 4, 0)], "goes"),  # the resolve has not left yet
        ([("resolved", 5, 0), ("firing", 6, 60)], "goes"),
        ([("resolved", 5, 0), ("firing", 4, 60, ("key", "other"))], "goes"),
        ([("resolved", 5, 0), ("firing", 4, 60, ("to", {"channel": "email", "person": "bob"}))], "goes"),  # never told
        ([("resolved", 5, 0), ("acknowledged", 4, 60)], "already_resolved"),
        ([("firing", 6, 0), ("resolved", 5, 0)], "overtaken"),
        ([("firing", 6, 0), ("firing", 4, 0), ("resolved", 5, 0)], "overtaken"),
        ([("firing", 6, 0), ("firing", 4, 60)], "goes"),
        ([("resolved", 5, 0, ("time", "2027-01-01 04:00")), ("firing", 6, 60)], "goes"),  # from a broken clock
    ],
)
def test_an_event_that_is_routed_after_a_later_one_cannot_have_the_last_word(arrivals, last):
    assert routed_in_turn(catalogue({}), *arrivals)[-1] == last


@pytest.mark.parametrize(("has_left", "expected"), [(False, None), (True, "already_resolved")])
def test_a_slow_router_goes_by_whether_the_resolve_has_left_and_not_by_its_own_clock(has_left, expected):
    """It read the clock before the other router did, and gets the key's lock any time later."""
    rules, state, needs = catalogue({}), State(), Needs()
    decision(rules, state, NOW + timedelta(seconds=0.1), key="k", status="resolved", sequence=5)
    proposal = propose(rules, state, event(key="k", sequence=4), NOW)
    proposal.add_needs(needs, state, NOW)
    assert [(sequel.phase, sequel.position.sequence) for sequel in needs.sequels] == [("resolved", 5)]
    state.departed = needs.sequels if has_left else set()
    assert decide(rules, state, proposal, NOW).deliveries[0].reason == expected


@pytest.mark.parametrize(
    ("own", "shared", "expected"),
    [
        ({"subject": "", "body": "", "template": "", "address": ""}, {"subject": "S", "body": "B"}, ("S", "B", None)),
        ({"subject": "Own"}, {"template": "t"}, ("Own", "97% used", None)),
        ({"body": "Own"}, {"subject": "S", "html": "<p>shared</p>"}, ("S", "Own", None)),
        ({"body": "Own"}, {"template": "t"}, ("[INFO] disk.full", "Own", None)),
        ({"template": "t"}, {"subject": "S", "body": "B"}, ("Disk full on db-1", "97% used", None)),
    ],
)
def test_a_recipients_own_wording_is_filled_in_from_the_events(own, shared, expected):
    [delivery] = decision(catalogue(templates={"t": DISK}), to=[ADA | own], data=DATA, **shared).deliveries
    assert (*wording(delivery), delivery.message.content.html) == expected


def test_wording_that_recipients_share_is_held_once():
    to = [{"channel": "email", "address": f"{n}@x.org"} for n in range(999)]
    arrived = event(to=[*to, {"channel": "email", "address": "<" + "(" * 1500}], html="x" * 100_000)
    [message] = {id(d.message): d.message for d in decide(catalogue(), State(), arrived, NOW).deliveries}.values()
    assert max(len(msgspec.msgpack.encode(part)) for part in (arrived, message)) < 200_000


def test_an_event_that_names_the_operators_address_does_not_make_it_untrusted():
    hook = {"channel": "webhook", "address": "http://127.0.0.1:9/"}
    [delivery] = decision(catalogue({"notify": hook}), to=[hook]).deliveries
    assert delivery.addressee.trusted
