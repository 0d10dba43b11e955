import random
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tocsin.domain.events import Event, Position
from tocsin.domain.noise.controls import Control, Override, Silence
from tocsin.domain.noise.silences import Overrides, Silences
from tocsin.domain.noise.spans import leaves_off
from tocsin.schema.validation import validate

DISKS = {"kind": "disk.*"}


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def event(kind="disk.full"):
    return Event("acme", kind, "1", at("2027-01-01"), Position(at("2027-01-01"), 1))


def silence(**fields):
    return validate(Silence, {"match": DISKS} | fields, ())


def test_a_silence_holds_from_its_start_up_to_its_end_and_the_longest_is_named():
    short = silence(starts_at="2027-01-01T10:00:30Z", ends_at="2027-01-01T11:00:00Z")
    long = silence(match={"kind": "*.full"}, starts_at="2027-01-01T10:30:00Z", ends_at="2027-01-01T12:00:10Z")
    silences = Silences({"short": short, "long": long}, "UTC")
    times = ["10:00:29", "10:00:30", "10:30", "12:00:09", "12:00:10", "18:00", "10:01"]
    named = [silences.covering(event(), at(f"2027-01-01T{time}")) for time in times]
    by_short, by_long = ("short", short.ends_at), ("long", long.ends_at)
    assert named == [None, by_short, by_long, by_long, None, None, by_short]
    assert silences.covering(event("cpu.hot"), at("2027-01-01T10:45")) is None


@pytest.mark.parametrize(
    ("now", "until"),
    [
        ("2027-03-20T21:59:59", None),
        ("2027-03-20T22:00", "2027-03-21T04:00"),
        ("2027-03-27T22:00", "2027-03-28T03:00"),  # the clocks go forward
        ("2027-03-28T03:00", None),
        ("2027-04-03T21:00", "2027-04-04T03:00"),
        ("2027-10-30T21:00", "2027-10-31T04:00"),  # and back
        ("2027-11-06T23:00", "2027-11-07T01:00"),  # its last
        ("2027-11-13T23:00", None),
    ],
)
def test_a_window_keeps_to_the_clocks_of_its_own_zone_or_the_tenants(now, until):
    window = {"during": "sat 22:00-04:00", "ends_at": "2027-11-07T01:00:00Z"}
    own = Silences({"w": silence(**window, timezone="Europe/London")}, "Asia/Tokyo")
    tenants = Silences({"w": silence(**window)}, "Europe/London")
    assert own.covering(event(), at(now)) == tenants.covering(event(), at(now)) == (until and ("w", at(until)))


def test_what_is_remembered_between_events_never_changes_an_answer():
    rng, start = random.Random(3), at("2027-03-27T23:00")

    def moment():
        return start + timedelta(seconds=rng.randrange(0, 4 * 3600, 20))

    written = {}
    for n in range(30):
        first, during = moment(), rng.choice([[], ["00:10-00:50"], ["00:45-02:15"]])
        last = first + timedelta(seconds=rng.randrange(20, 2400, 20))
        written[str(n)] = silence(match={"kind": rng.choice("ab*")}, starts_at=first, ends_at=last, during=during)
    silences, answers = Silences(written, "Europe/London"), set()
    for now in [*sorted(moment() for _ in range(1000)), *(moment() for _ in range(200))]:
        if rng.random() < 0.05:
            name, other = rng.sample(sorted(written), 2)
            written, before = written | {name: written[other], other: written[name]}, silences
            (silences := Silences(written, "Europe/London")).follow(before, [name, other])
        ends = {name: leaves_off(one, "Europe/London", now) for name, one in written.items()}
        latest = max((end for name, end in ends.items() if end and written[name].match.kind != ("b",)), default=None)
        found = silences.covering(event("a"), now)
        assert (found and (found[1], ends[found[0]])) == (latest and (latest, latest))
        answers.add(found)
    assert len(answers) > 5


def test_overrides_add_up_until_each_ends():
    written = {
        "a": {"match": DISKS, "bypass": ["silences", "digests"], "ends_at": "2027-01-01T10:00:00Z"},
        "b": {"match": {}, "bypass": "throttles", "ends_at": "2027-01-01T11:00:00Z"},
    }
    overrides = Overrides({name: validate(Override, plain, ()) for name, plain in written.items()})
    by_b = {Control.THROTTLES: "b"}
    assert overrides.covering(event(), at("2027-01-01T09:59")) == {Control.SILENCES: "a", Control.DIGESTS: "a"} | by_b
    assert overrides.covering(event("cpu.hot"), at("2027-01-01T09:59")) == by_b
    assert overrides.covering(event(), at("2027-01-01T10:00")) == by_b
    assert overrides.covering(event(), at("2027-01-01T11:00")) == {}


def test_a_backtest_that_looks_at_another_time_does_not_change_what_the_router_finds():
    items = {"s": silence(starts_at="2027-01-01T10:00:00Z", ends_at="2027-01-01T11:00:00Z")}
    live, rehearsed, found = Silences(items, "UTC"), Silences(items, "UTC"), []
    live.covering(event(), now := at("2027-01-01T11:00:30"))
    rehearsed.follow(live, ())
    before = sys.getprofile()
    sys.setprofile(lambda *_: found.append(live.covering(event(), now)))  # wherever the threads could take turns
    try:
        then = rehearsed.covering(event(), at("2027-01-01T10:30"))
    finally:
        sys.setprofile(before)
    assert (then, set(found)) == (("s", items["s"].ends_at), {None})
