import json
from datetime import timedelta

import pytest

from tocsin.domain.access import Caller
from tocsin.domain.catalogue import Group, Person
from tocsin.domain.decide import decide
from tocsin.domain.deliveries import ERASED, NOBODY
from tocsin.domain.erasure.scrubbing import Scrubber
from tocsin.domain.erasure.tombstones import Tombstones
from tocsin.domain.events import Actor
from tocsin.domain.incidents.records import Entry, Happening, IncidentStatus
from tocsin.domain.state import State
from tocsin.testing.samples import NOW, checked, event

TOKEN = "f3Kq9-APA91bHun4MxP5egoKMwt2KZFBaFUH"
ADDRESSES = {"ada@example.com", "+447700900123", "https://hooks.example/ada", TOKEN, "@ada"}
SCRUB = Scrubber(lambda person: person == "ada", lambda endpoint, _: endpoint in ADDRESSES, "GB")
SECOND = timedelta(seconds=1)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Write to 'ADA@Example.com'.", "Write to '_'."),
        ("Ada <ada@example.com>, bo@example.com", "Ada <_>, bo@example.com"),
        ("https://x.example/?to=ada%40example.com&n=1", "https://x.example/?to=_&n=1"),
        ("(see https://HOOKS.example/ada).", "(see _)."),
        ("+44 (0)7700 900123 or 0044 7700-900-123", "_ or _"),
        ("at 10 07700 900123 12 times", "at 10 _ 12 times"),
        (f"fcm:{TOKEN} is dead", "_ is dead"),
    ],
)
def test_an_address_is_found_however_it_is_written(text, left):
    assert SCRUB(text) == left.replace("_", ERASED)


@pytest.mark.parametrize(
    "text", ["nada@example.com", "ada@example.com.au", "+447700900124", "9447700900123", "ada", "2027-01-01 03:00"]
)
def test_what_only_looks_like_theirs_is_left(text):
    assert SCRUB(text) is text


def test_a_sign_in_to_the_console_forgets_whom_it_acts_as():
    assert SCRUB(Caller("link:1a2b", "acme", acts_as="ada")).acts_as == ERASED


def test_data_stays_json_and_escapes_hide_nothing():
    data = rb'{"a": "to:\nada\u0040example.com", "ada@example.com": 447700900123, "person": "ada", "word": "ada"}'
    assert json.loads(SCRUB(data)) == {"a": f"to:\n{ERASED}", ERASED: 447700900123, "person": ERASED, "word": "ada"}


def test_records_stay_fit_for_use():
    person = Person("Cy", "cy@example.com", "07700 900123", ("other", TOKEN), "telegram:@ada")
    assert SCRUB(person) == Person("Cy", "cy@example.com", devices=("other",))
    assert SCRUB(Group(("ada", "bo"), ("ada",))) == Group(("bo",), ("ada",))
    own, other = (
        Entry("acme", "1f", 1, NOW, Happening.NOTED, IncidentStatus.OPEN, Actor("api", who, "Name"), "A note")
        for who in ("ada", "bo")
    )
    assert (SCRUB(own).by, SCRUB(own).note) == (Actor("api", ERASED), None)
    assert SCRUB(other) is other


def decided(erased_at, rules=(), **fields):
    people = {"ada": {"email": "ada@example.com"}, "bo": {"email": "bo@example.com"}}
    policy = {"steps": [{"notify": "ada"}, {"notify": "bo"}]}
    tenant = {"people": people, "rules": list(rules), "policies": {"chase": policy}}
    config, _ = checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": tenant}})
    state = State()
    if erased_at:
        state.tombstones["acme"] = Tombstones(
            erased_at, {"ada": erased_at}.get, {"ada@example.com": erased_at}.get, None
        )
    return decide(config.catalogue(), state, event(**fields), NOW + 2 * SECOND), state


@pytest.mark.parametrize("time", [NOW - timedelta(days=1), NOW + timedelta(days=1)])
def test_the_time_at_which_the_stream_stored_an_event_decides_and_not_its_own(time):
    direct = {"to": {"channel": "email", "address": "ada@example.com"}, "body": "Private", "time": time.isoformat()}
    [original], [later], [earlier] = (decided(at, **direct)[0].deliveries for at in (None, NOW - SECOND, NOW + SECOND))
    assert later == original
    assert (earlier.status, earlier.reason, earlier.addressee, earlier.message) == (
        "suppressed",
        "erased",
        NOBODY,
        None,
    )
    assert earlier.identity == original.identity  # so a replay finds the delivery that there was
    assert "Private" not in repr(decided(NOW + SECOND, **direct)[0].event)


def test_an_old_event_still_reaches_the_others_and_leaves_nothing_of_the_erased():
    by_mail = {"channel": "email", "person": "ada", "fallback": {"channel": "email", "person": "bo"}}
    rules = [{"name": "page", "escalate": "chase"}, {"name": "chain", "notify": by_mail}]
    decision, state = decided(NOW + SECOND, rules, key="db", severity="critical", data={"by": "ada@example.com"})
    assert {d.addressee.person for d in decision.deliveries if d.message} == {"bo"}
    assert [entry.facts["step"] for entry in decision.timeline if entry.what is Happening.PAGED] == [1, 2]
    kept = decision.event, decision.timeline, [d.message for d in decision.deliveries], state.keys, state.incidents
    assert "bo@example.com" in repr(kept)
    assert "ada@example.com" not in repr(kept)
