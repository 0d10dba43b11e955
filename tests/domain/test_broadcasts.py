from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.domain.addresses import Channel
from tocsin.domain.broadcast_audience import Audience, take
from tocsin.domain.broadcast_counts import Counts, Lot
from tocsin.domain.broadcast_pace import MOST_STUCK, PAGE, Pace
from tocsin.domain.broadcast_review import try_wording
from tocsin.domain.broadcasts import Run
from tocsin.domain.catalogue import Person
from tocsin.domain.deliveries import Status
from tocsin.domain.reasons import Refusal
from tocsin.schema.broadcasts import NewBroadcast, read_broadcast, report_of
from tocsin.testing.samples import NOW, checked


def counts(**sizes):
    """Each name is a status, and perhaps two underscores and a reason."""
    names = ((name.partition("__"), size) for name, size in sizes.items())
    return Counts(tuple((Lot(Channel.PUSH, Status(status), why or None, False), n) for (status, _, why), n in names))


def broadcast(**fields):
    return read_broadcast(NewBroadcast(id="b", everyone=True, channels=Channel.SMS, **fields), "acme", NOW)


@given(st.lists(st.lists(st.sampled_from("abcdefghijklmnop"), max_size=2), max_size=30), st.integers(1, 6))
def test_everyone_is_in_one_page_and_so_is_every_address(devices, room):
    people = {f"p{n}": Person(devices=tuple(own), pager="same") for n, own in enumerate(devices)}
    audience, pages = Audience([Channel.PUSH], None), []
    audience.add(people.items())
    for part in audience.parts():
        done = 0
        while page := take(part, done, room):
            pages.append(page)
            done += len(page)
    assert sorted(id for page in pages for id in page) == sorted(people)
    reached = [device for page in pages for device in {device for id in page for device in people[id].devices}]
    assert len(reached) == len(set(reached))


def test_a_party_is_by_any_spelling_of_an_address_on_the_broadcasts_own_channels():
    people = {
        "a": Person(email="Desk@example.com", chat="#all"),
        "b": Person(phone="07911 123456", chat="#all"),
        "c": Person(email="Desk <desk@example.com>"),
        "d": Person(phone="+447911123456"),
    }
    audience = Audience([Channel.EMAIL, Channel.SMS], "GB")
    audience.add(people.items())
    assert list(audience.parts()) == [[("a", "c"), ("b", "d")]]


@pytest.mark.parametrize("rate", [20, 300, 5000])
@pytest.mark.parametrize("each", [0.1, 1, 3], ids=["few_have_an_address", "one_each", "three_devices"])
def test_the_pace_keeps_a_provider_busy_and_its_queue_short(rate, each):
    pace, queued, sent, people, waits = Pace(measured_at=NOW), 0, 0, 0, []
    for tick in range(1, 121):
        while room := pace.room(counts(queued=queued, sent=max(int(people * max(each, 1)) - queued, 0)), people):
            new = int((people + room) * each) - int(people * each)
            people, queued, pace.lined_up = people + room, queued + new, pace.lined_up + new
            assert new <= PAGE * 1.1
        waits.append(queued / rate)
        gone = min(queued, rate // 4)
        queued, sent = queued - gone, sent + gone
        pace.measure(counts(queued=queued), NOW + timedelta(seconds=tick / 4))
    assert sent > 0.93 * rate * 30
    assert max(waits[8:]) < 0.8  # the first page is a guess


def test_what_waits_for_morning_takes_no_room_but_an_outage_pauses_a_run():
    assert Pace().room(counts(scheduled__quiet_hours=100_000), 100_000)
    assert Pace().room(counts(queued__transient=MOST_STUCK - 1), MOST_STUCK)
    assert not Pace().room(counts(queued__transient=MOST_STUCK - 1, retrying=1), MOST_STUCK)


@pytest.mark.parametrize(
    ("sizes", "status", "last_stage"),
    [
        ({"sent": 1, "scheduled__quiet_hours": 1}, "running", "current"),
        ({"sent": 1, "failed__no_address": 1, "suppressed__opted_out": 1}, "completed", "done"),
        ({"sent": 1, "unknown__worker_lost": 1}, "completed_with_failures", "done"),
        ({"failed__permanent": 1, "suppressed__opted_out": 1}, "failed", "stopped"),
        ({"sent": 1, "expired__expired": 1}, "expired", "stopped"),
    ],
)
def test_how_a_run_ends(sizes, status, last_stage):
    run = Run.of(broadcast(body="Hello", expires_at="2030-01-01T00:00:00Z"), "me", NOW)
    run.freeze(2, 100, NOW)
    run.note_page(2, counts(queued=2), NOW)
    run.recount([(counts(queued=2), counts(**sizes))], NOW)
    report = report_of(run)
    assert (report.status, report.stages[-1].state) == (status, last_stage)
    assert report.deliveries == report.pending + report.accepted + report.skipped + report.failed == sum(sizes.values())


@pytest.mark.parametrize(("expires_at", "status"), [(None, "expired"), ("2030-01-01T00:00:00Z", "running")])
def test_a_run_with_no_expiry_of_its_own_ends_once_it_has_stood_still_for_as_long_as_a_delivery_may(expires_at, status):
    run, day = Run.of(broadcast(body="Hello", expires_at=expires_at), "me", NOW), timedelta(days=1)
    run.freeze(9, 100, NOW)
    for now in (NOW + 5 * day, NOW + 7 * day):
        run.give_up_after(3 * day, now)
        run.note_page(2, counts(queued=2), now)
    assert run.status == "running"
    run.give_up_after(3 * day, now + 3 * day)
    assert run.status == status


def test_wording_is_refused_for_what_everyone_lacks_and_large_personal_messages_make_small_pages():
    templates = {"phone": {"body": "{{ person.phone }}"}, "long": {"body": "{{ person.id }}" + "x" * 100_000}}
    people = {"a": {}, "b": {"phone": "+447911123456"}}
    catalogue = checked({"tenants": {"acme": {"people": people, "templates": templates}}})[0].catalogue()

    def tried(template, *sample):
        return try_wording(catalogue, catalogue.tenants["acme"], broadcast(template=template), sample)

    assert tried("phone", "a", "b") > PAGE > 50 > tried("long", "a", "b")
    with pytest.raises(Refusal, match=r"person\.phone is missing"):
        tried("phone", "a")
