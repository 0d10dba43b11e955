"""An event's templates have a bound on their work together, however many readers it has."""

import pytest

from tocsin.domain import allowance
from tocsin.domain.addresses import Channel
from tocsin.domain.broadcast_review import try_wording
from tocsin.domain.broadcasts import Broadcast
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import Status
from tocsin.domain.state import State
from tocsin.domain.templating import plain
from tocsin.testing.samples import NOW, checked, event

LOOP = "{% for n in range(1000) %}{% if n < 0 %}{% endif %}{% endfor %}"  # some 6,000 instructions
HEAVY = "{{ person.id }}" + LOOP
SPENT = "template t: it takes too much work to render for so many readers of one event"
NUMBERS = "{% for n in range(100) %}{{ (person.id[1:] | int * 100 + n) | number }}{% endfor %}"
GREETING = "{{ t('hi', name=person.id) }}"
TABLE = "{% for row in data.rows %}{{ row.name }}: {{ row.n | number }} ({{ row.share | percent }})\n{% endfor %}"
REPORT = {"rows": [{"name": f"host-{n}", "n": n * 1001, "share": n / 200} for n in range(200)]}
PEOPLE = [f"p{n}" for n in range(60)]


@pytest.fixture(autouse=True)
def small_allowance(monkeypatch):
    """A hundred and fiftieth of the real one."""
    monkeypatch.setattr(allowance, "MAX_WORK", allowance.MAX_WORK // 150)


def catalogue(body):
    acme = {
        "people": {id: {"email": f"{id}@example.com"} for id in PEOPLE},
        "locales": {"en": {"strings": {"sum": "{{ range(12000) | sum }}", "hi": "Hi {{ name }}"}}},
        "templates": {"t": {"subject": "For {{ person.id }}", "body": body}, "light": {"subject": "{{ person.id }}"}},
    }
    return checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}})[0].catalogue()


def to_everyone(people=PEOPLE, **fields):
    return event(to=[{"channel": "email", "person": id} for id in people], template="t", **fields)


def routed(catalogue, event):
    return decide(catalogue, State(), event, NOW).deliveries


@pytest.mark.parametrize(
    ("body", "served"),
    [
        (HEAVY, 35),
        ("{{ t('sum', who=person.id) }}", 37),
        (NUMBERS, 19),
    ],
    ids=["a loop", "a string that adds up a list", "numbers"],
)
def test_readers_beyond_the_allowance_fail_with_the_cause_and_the_same_ones_each_time(body, served):
    same = catalogue(body)
    for _ in range(2):
        deliveries = routed(same, to_everyone())
        assert [d.status for d in deliveries] == [Status.QUEUED] * served + [Status.FAILED] * (len(PEOPLE) - served)
        assert {d.reason for d in deliveries[served:]} == {"template_error"}
        assert all(d.detail.endswith(SPENT.removeprefix("template t: ")) for d in deliveries[served:])


@pytest.mark.parametrize(
    ("body", "readers"),
    [
        (TABLE, 9000),
        (GREETING + TABLE, 3600),
        (GREETING + "{% for row in data.rows %}{{ t('hi', name=row.name) }} {{ row.n | number }}{% endfor %}", 3600),
        (GREETING * 80, 9000),
    ],
    ids=["a localised report", "one with a greeting", "one with a string in each row", "a newsletter"],
)
def test_ordinary_mail_reaches_thousands(body, readers):
    deliveries = routed(catalogue(body), to_everyone(PEOPLE[: readers // 150], data=REPORT))
    assert {d.status for d in deliveries} == {Status.QUEUED}


def test_a_body_that_readers_share_is_still_in_each_ones_zone():
    zones = ["UTC", "Asia/Tokyo"] * 2
    to = [{"channel": "email", "person": id, "timezone": zone} for id, zone in zip(PEOPLE, zones, strict=False)]
    deliveries = routed(catalogue("{{ '2027-01-01T03:00Z' | time('HH') }}"), event(to=to, template="t"))
    assert [plain(d.message.content.body) for d in deliveries] == ["03", "12"] * 2


def test_pages_beyond_it_share_one_message_in_the_built_in_wording():
    deliveries = routed(catalogue(HEAVY), to_everyone(severity="critical"))
    assert {d.status for d in deliveries} == {Status.QUEUED}
    assert len({id(d.message) for d in deliveries[35:]}) == 1
    assert (plain(deliveries[-1].message.content.subject), deliveries[-1].detail) == ("[CRITICAL] disk.full", SPENT)


def test_a_critical_event_whose_messages_are_too_large_together_still_pages_everyone(monkeypatch):
    monkeypatch.setattr("tocsin.domain.wording.MAX_PLANNED_SIZE", 1500)
    deliveries = routed(catalogue("{{ person.id }}" + "x" * 1000), to_everyone(severity="critical"))
    assert [(d.status, d.reason) for d in deliveries[1:3]] == [(Status.QUEUED, None), (Status.QUEUED, "too_large")]


def test_a_late_reader_who_alone_needs_much_gets_it():
    deliveries = routed(catalogue("{% if person.id == 'p50' %}" + LOOP + "{% endif %}."), to_everyone())
    assert {d.status for d in deliveries} == {Status.QUEUED}


def test_another_template_of_the_event_goes_on():
    to = [{"channel": "email", "person": id, "template": "light" if id == "p59" else "t"} for id in PEOPLE]
    assert [d.status for d in routed(catalogue(HEAVY), event(to=to))[-2:]] == [Status.FAILED, Status.QUEUED]


@pytest.mark.parametrize("body", [HEAVY, NUMBERS], ids=["a loop", "numbers"])
def test_a_broadcast_routes_no_more_people_at_a_time_than_fit(body):
    same = catalogue(body)
    at_once = try_wording(same, same.tenants["acme"], Broadcast(to_everyone(), (Channel.EMAIL,), None), PEOPLE[:20])
    assert 1 < at_once < len(PEOPLE)
    assert {d.status for d in routed(same, to_everyone(PEOPLE[:at_once]))} == {Status.QUEUED}
