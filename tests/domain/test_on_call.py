"""Rotations, overrides, notices and calendars, with no server."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from icalendar import Calendar

from tocsin.domain.catalogue import Person, Tenant
from tocsin.domain.items import Item
from tocsin.domain.on_call import layers
from tocsin.domain.on_call.handoffs import HandoffNotice, ShiftChange, hand_over
from tocsin.domain.on_call.notices import event_for
from tocsin.domain.on_call.overrides import Cover, ScheduleOverride
from tocsin.domain.on_call.review import gap_warnings, local_text
from tocsin.domain.on_call.schedules import people_of
from tocsin.domain.on_call.shifts import on_call, shift_start, shifts
from tocsin.domain.on_call.swaps import handed_over
from tocsin.domain.sections import Section
from tocsin.schema.errors import ConfigurationError
from tocsin.schema.items import item_report, read_value
from tocsin.schema.on_call import FeedReport
from tocsin.schema.on_call_calendar import calendar_of
from tocsin.testing.samples import checked

MINUTE, HOUR, DAY, TICK = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1), timedelta(microseconds=1)
PEOPLE = ("ada", "bo", "cy", "di")
DAILY = {"people": ["ada", "bo", "cy"], "rotate": "daily", "starts_at": "2027-03-01 09:00"}  # a Monday
# Each a little before its clocks change.
ODDITIES = [
    ("America/Chicago", "2027-03-10"),
    ("America/Chicago", "2027-11-03"),
    ("Australia/Lord_Howe", "2027-03-31"),  # by half an hour
    ("Australia/Lord_Howe", "2027-09-29"),
    ("Pacific/Apia", "2011-12-26"),  # it had no 30 December
    ("America/Sao_Paulo", "2018-02-14"),  # at midnight
    ("America/Sao_Paulo", "2018-10-31"),
    ("Antarctica/Troll", "2027-10-27"),  # by two hours
    ("Pacific/Chatham", "2027-09-22"),
    ("Asia/Kathmandu", "2027-01-27"),  # they stay
]


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def tenant_with(*layers, overrides=(), zone="UTC", **more):
    schedule = read_value(Section.SCHEDULES, "s", {"layers": list(layers), **more})
    made = {f"o{rank}": ScheduleOverride("s", covers, rank) for rank, covers in enumerate(overrides)}
    people = dict.fromkeys(PEOPLE, Person())
    return Tenant(people=people, timezone=zone, schedules={"s": schedule}, schedule_overrides=made)


def told(tenant, start, end):
    found = shifts(tenant, "s", at(start), at(end))
    return [f"{local_text(s.starts_at, tenant.timezone)[9:]} {'+'.join(s.people) or '-'}" for s in found]


def test_a_weekly_handoff_stays_at_nine_in_chicago():
    tenant = tenant_with({"people": ["ada", "bo"], "starts_at": "2024-10-01 09:00"}, timezone="America/Chicago")
    found = list(shifts(tenant, "s", at("2024-10-01 14:00"), at("2029-10-01")))
    assert {f"{s.starts_at.astimezone(ZoneInfo('America/Chicago')):%a %H:%M}" for s in found} == {"Tue 09:00"}
    assert [s.people for s in found] == [(PEOPLE[n % 2],) for n in range(len(found))]
    assert {(s.ends_at - s.starts_at) / HOUR for s in found[:-1]} == {167, 168, 169}
    assert on_call(tenant, "s", at("2024-10-01 13:59")) == on_call(tenant, "other", at("2025-01-01")) == ()


def test_a_handoff_in_a_skipped_or_repeated_hour_happens_once():
    skipped = tenant_with(DAILY | {"starts_at": "2027-03-13 02:30"}, zone="America/Chicago")
    assert told(skipped, "2027-03-14", "2027-03-16") == ["03-13 18:00 ada", "03-14 03:00 bo", "03-15 02:30 cy"]
    repeated = tenant_with(DAILY | {"starts_at": "2027-11-06T06:30:00Z"}, zone="America/Chicago")
    times = ("06:29", "06:30", "07:00", "07:29", "07:30")
    assert [on_call(repeated, "s", at(f"2027-11-07 {time}"))[0] for time in times] == ["ada", *["bo"] * 4]


def handoffs_by_the_minute(zone, first, step, start, end):
    """The number of the turn at each minute, by watching the clock on the wall."""
    number, due = -1, first
    for minute in range((end - start) // MINUTE):
        moment = start + MINUTE * minute
        while moment.astimezone(zone).replace(tzinfo=None) >= due:
            number, due = number + 1, due + step
        yield moment, number


@pytest.mark.parametrize(("zone", "day"), ODDITIES)
def test_a_rotation_has_no_gap_or_overlap_and_follows_the_wall_clock(zone, day):
    dice, start = random.Random(zone + day), at(day)
    for hours in (1, dice.choice((2, 8, 12, 36)), 24):
        first = start.replace(tzinfo=None) - DAY * dice.randint(2, 90) + MINUTE * 15 * dice.randrange(13)
        layer = {"people": list(PEOPLE), "rotate": f"{hours}h", "starts_at": first.isoformat()}
        found = list(shifts(tenant_with(layer, zone=zone), "s", start, start + 6 * DAY))
        changes = []
        for moment, number in handoffs_by_the_minute(ZoneInfo(zone), first, HOUR * hours, start, start + 6 * DAY):
            if not changes or changes[-1][1] != (PEOPLE[number % 4],):
                changes.append((moment, (PEOPLE[number % 4],)))
        assert [(s.starts_at, s.people) for s in found] == changes, layer
        assert [s.ends_at for s in found] == [*(s.starts_at for s in found[1:]), start + 6 * DAY]


@pytest.mark.parametrize(("zone", "day"), ODDITIES)
def test_on_call_agrees_with_the_listed_shifts(zone, day):
    dice, start = random.Random(day + zone), at(day)
    cadences = ("hourly", "90m", "12h", "daily", "weekly", "monthly", "mon-fri", "sun,thu")
    periods = ("22:00-07:00", "01:15-02:15", "02:30-01:30", "weekends", "mon-fri 09:00-17:00", "fri 18:00-sun 02:15")

    def moment():
        return start + MINUTE * 15 * dice.randrange(96 * 8)

    def layer():
        return {
            "people": [dice.sample(PEOPLE, dice.choice((0, 1, 1, 2))) for _ in range(dice.randint(1, 4))],
            "rotate": dice.choice(cadences),
            "starts_at": (moment() - DAY * dice.choice((0, 30, 4000))).replace(tzinfo=None).isoformat(),
            "ends_at": dice.choice((None, None, moment().isoformat())),
            "during": dice.sample(periods, dice.randrange(3)),
            "level": dice.choice((None, 1)),
        }

    def cover():
        since = moment()
        return (Cover((dice.choice(PEOPLE),), since, since + HOUR * dice.randint(1, 50), dice.choice((None, "ada"))),)

    for _ in range(4):
        tenant = tenant_with(layer(), layer(), layer(), overrides=[cover() for _ in range(3)], zone=zone)
        found = list(shifts(tenant, "s", start, start + 8 * DAY))
        assert (found[0].starts_at, found[-1].ends_at) == (start, start + 8 * DAY)
        assert all(a.ends_at == b.starts_at and set(a.people) != set(b.people) for a, b in pairwise(found))
        for people, since, until in found:
            steps = (since + HOUR / 2 * n for n in range(1, (until - since) // (HOUR / 2)))
            assert {frozenset(on_call(tenant, "s", t)) for t in (since, until - TICK, *steps)} == {frozenset(people)}
        if len(found) > 1:
            assert shift_start(tenant, "s", found[1].ends_at - TICK) == found[1].starts_at


@pytest.mark.parametrize("rotate", ["hourly", "weekly", "monthly", "mon-fri"])
def test_an_old_rotation_takes_no_more_steps_than_a_new_one(rotate, monkeypatch):
    tenant, steps, in_zone = tenant_with(DAILY | {"rotate": rotate, "starts_at": "1971-01-31"}), [], layers.in_zone
    monkeypatch.setattr(layers, "in_zone", lambda *arguments: steps.append(1) or in_zone(*arguments))
    assert len(on_call(tenant, "s", at("2900-06-15"))) == 1
    assert len(steps) <= 4


@pytest.mark.parametrize(
    ("rotate", "start", "handoffs"),
    [
        ("Every 2 Weeks", "2027-03-01 9am", ["03-15 09:00", "03-29 09:00"]),
        ("every other week", "2027-03-01", ["03-15 00:00", "03-29 00:00"]),
        ("12 hours", "2027-03-01 08:00", ["03-01 20:00", "03-02 08:00"]),
        ("every day", "2027-03-05 08:00", ["03-06 08:00", "03-07 08:00"]),
        ("monthly", "2027-01-31 10:00", ["02-28 10:00", "03-31 10:00", "04-30 10:00"]),
        ("weekdays", "2027-03-04 09:00", ["03-05 09:00", "03-08 09:00", "03-09 09:00"]),
        ("every Monday and Thursday", "2027-03-02 09:00", ["03-04 09:00", "03-08 09:00", "03-11 09:00"]),
    ],
)
def test_cadences_as_people_write_them(rotate, start, handoffs):
    found = told(tenant_with(DAILY | {"rotate": rotate, "starts_at": start}), "2027-01-01", "2027-06-01")
    assert [line[:11] for line in found[2 : 2 + len(handoffs)]] == handoffs


def test_later_layers_win_and_equal_levels_share():
    weekend = {"people": [["bo", "cy"], []], "starts_at": "2027-03-01", "during": "Fri 18:00 to Mon 9am"}
    tenant = tenant_with({"people": "ada"}, weekend)
    assert told(tenant, "2027-03-02", "2027-03-15") == ["03-02 00:00 ada", "03-05 18:00 bo+cy", "03-08 00:00 ada"]
    assert people_of(tenant.schedules["s"]) == ("ada", "bo", "cy")
    tokyo = {"people": "di", "during": "09:00-17:00", "timezone": "Asia/Tokyo", "level": 1}
    assert told(tenant_with({"people": "ada"}, tokyo), "2027-03-01", "2027-03-02") == [
        "03-01 00:00 ada+di",
        "03-01 08:00 ada",
    ]


@pytest.mark.parametrize(
    ("during", "hours"),
    [
        ("fri 18:00-mon 09:00", 63),
        ("mon 09:00 - mon 17:00", 8),
        ("mon 09:00-mon 08:00", 167),
        ("sat 00:00-sun 24:00", 48),
    ],
)
def test_a_period_can_run_across_days(during, hours):
    found = shifts(tenant_with({"people": "ada", "during": during}), "s", at("2027-03-01"), at("2027-03-08"))
    assert sum((s.ends_at - s.starts_at) / HOUR for s in found if s.people) == hours


def test_overrides_apply_in_the_order_that_they_were_made():
    def cover(people, start, end, **more):
        return (Cover(tuple(people.split()), at(f"2027-03-01 {start}"), at(f"2027-03-01 {end}"), **more),)

    made = [
        cover("cy", "01:00", "04:00", instead_of="ada"),
        cover("di", "02:00", "03:00", instead_of="cy"),
        cover("di", "05:00", "07:00"),
        cover("cy", "06:00", "08:00", alongside=True),
        cover("", "09:00", "10:00", instead_of="bo"),
        cover("gone", "11:00", "12:00"),
    ]
    found = told(tenant_with({"people": [["ada", "bo"]]}, overrides=made), "2027-03-01", "2027-03-02")
    assert " ".join(line[6:8] + line[11:] for line in found) == (
        "00 ada+bo 01 cy+bo 02 di+bo 03 cy+bo 04 ada+bo 05 di 06 di+cy 07 ada+bo+cy 08 ada+bo 09 ada 10 ada+bo"
    )


def test_a_swap_exchanges_what_is_left_and_is_undone_as_one():
    tenant, now = tenant_with(DAILY), at("2027-03-01 12:00")

    def swapped(length):
        return tuple(handed_over(tenant, "s", a, b, now, length, now) for a, b in (("ada", "cy"), ("cy", "ada")))

    def days(covers):
        return [line[3:] for line in told(tenant_with(DAILY, overrides=[covers]), "2027-03-01 09:00", "2027-03-05")]

    assert days(swapped(None)) == ["01 09:00 ada", "01 12:00 cy", "02 09:00 bo", "03 09:00 ada"]
    assert days(swapped(7 * DAY))[-2:] == ["03 09:00 ada", "04 09:00 cy"]  # the halves overlap
    swap = ScheduleOverride("s", swapped(None))
    assert days(swap.ended(now + HOUR).covers)[1:5] == ["01 12:00 cy", "01 13:00 ada", "02 09:00 bo", "03 09:00 cy"]
    assert swap.ended(now) is None
    with pytest.raises(ValueError, match="di has no shift"):
        handed_over(tenant, "s", "di", "ada", now, None, now)
    with pytest.raises(ValueError, match="has no end"):
        handed_over(tenant_with({"people": "ada"}), "s", "ada", "bo", now, None, now)


def test_each_change_is_told_once_and_nothing_stale_after_downtime():
    tenant, state = tenant_with(DAILY, notices={"before": "2h"}), {}

    def step(time):
        nonlocal state
        notices, state, due_at = hand_over(tenant, state, at(f"2027-03-{time}"))
        return [f"{n.person} {n.change}" for n in notices], f"{due_at:%d %H:%M}"

    assert step("01 12:00") == ([], "02 07:00")
    assert step("02 07:00") == (["bo upcoming"], "02 09:00")
    assert step("02 08:00") == ([], "02 09:00")
    assert step("02 09:00") == (["ada ended", "bo started"], "03 07:00")
    assert step("02 09:01")[0] == []
    assert step("09 15:00")[0] == ["cy started"]
    assert step("12 15:00")[0] == ["cy started"]  # a whole round later
    assert hand_over(tenant_with(DAILY, notices="off"), state, at("2027-03-13 09:00"))[:2] == ([], {})


def config(schedule, **more):
    people = {"ada": {"email": "ada@example.com", "timezone": "Asia/Tokyo"}, "bo": {"chat": "slack:U1"}, "cy": {}}
    mail = {"type": "smtp", "host": "mail.example.com", "sender": "a@example.com"}
    return {"providers": {"mail": mail}, "tenants": {"acme": {"people": people, "schedules": {"s": schedule}, **more}}}


def test_a_notice_takes_the_first_quiet_channel_that_works_and_its_readers_zone():
    catalogue = checked(config({"layers": DAILY, "allow_gaps": True}))[0].catalogue()
    tenant, now = catalogue.tenants["acme"], at("2027-03-02 09:00")
    notices = hand_over(tenant, hand_over(tenant, {}, now - HOUR).told, now).notices
    off, on = (event_for(catalogue, "acme", notice, "0" * 16, now) for notice in notices)
    assert [(e.to[0].channel, e.is_page) for e in (off, on)] == [("email", False), ("inbox", False)]  # no chat provider
    assert off.phrasing.body == "Your shift ended Tue 2027-03-02 18:00 (Asia/Tokyo). On call now: bo."
    assert on.expires_at == now + DAY


def test_a_notice_at_night_makes_no_sound_if_it_need_not():
    people = {"ada": {"phone": "+447700900123", "timezone": "Asia/Tokyo"}}
    schedules = {"s": {"layers": {"people": "ada"}, "notices": ["sms", "inbox"]}}
    acme = {"people": people, "schedules": schedules}
    catalogue = checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}})[0].catalogue()
    notice = HandoffNotice("s", "ada", ShiftChange.STARTED, None, None)
    events = (event_for(catalogue, "acme", notice, "id", at(f"2027-03-02 {time}")) for time in ("12:59", "13:00"))
    assert [event.to[0].channel for event in events] == ["sms", "inbox"]


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ({"layers": {"people": "adda"}}, "unknown person 'adda'; did you mean 'ada'"),
        ({"layers": {"people": ["ada", "bo"]}}, "starts_at: is required"),
        ({"layers": {"people": [[]]}}, "a layer needs somebody"),
        ({"layers": [DAILY | {"during": ["sat"] * 40}] * 3}, "100 periods in all"),
        ({"layers": []}, "layers"),
        ({"layers": DAILY | {"rotate": "sometimes"}}, "write how often"),
        ({"layers": DAILY | {"rotate": "1m"}}, "for a month, write monthly"),
        ({"layers": DAILY | {"ends_at": "2027-03-01"}}, "must be after"),
        ({"layers": DAILY | {"during": "2026-01-01"}}, "none of the periods"),
        ({"layers": DAILY | {"during": "fry 18:00-mon 09:00"}}, "not a day of the week"),
        ({"layers": DAILY, "timezone": "CST"}, "unknown time zone"),
        ({"layers": DAILY, "notices": "voice"}, "a notice goes by"),
        ({"layers": DAILY, "notices": {"template": "hi"}}, "unknown template"),
    ],
)
def test_mistakes_are_named(schedule, cause):
    with pytest.raises(ConfigurationError, match=cause):
        checked(config(schedule))


def test_the_first_gap_is_named_in_local_time():
    office = {"people": "ada", "during": ["mon-fri 09:00-17:00", "mon-thu 17:00-09:00"]}
    tenant = tenant_with(office, zone="America/Chicago")
    [warning] = gap_warnings(tenant, tenant.schedules["s"], at("2027-03-10"))
    assert "from Fri 2027-03-12 17:00 until Mon 2027-03-15 09:00 (America/Chicago)" in warning
    [warning] = checked(config({"layers": {"people": "ada", "ends_at": "2020-01-01"}}))[1]
    assert "schedules.s: nobody is on call from now on" in warning
    assert checked(config({"layers": office, "allow_gaps": True}))[1] == []
    assert checked(config({"layers": [{"people": "bo"}, office]}))[1] == []


def test_a_busy_schedule_is_searched_for_fewer_days(monkeypatch):
    small = [f"{hour}:{tens}0-{hour}:{tens}9" for hour in range(24) for tens in (0, 3)]
    tenant, steps, holds = tenant_with({"people": "ada"}, {"people": "ada", "during": small}), [], layers.holds_until
    monkeypatch.setattr(layers, "holds_until", lambda *arguments: steps.append(1) or holds(*arguments))
    assert list(gap_warnings(tenant, tenant.schedules["s"], at("2027-03-10"))) == []
    assert 9000 < len(steps) < 11_000
    assert tenant_with(DAILY | {"rotate": "hourly", "during": "weekdays"}).schedules["s"].reach == 366 * DAY


def test_a_schedule_is_shown_as_it_can_be_put():
    layer = DAILY | {"people": ["ada", ["bo", "cy"], []], "during": "fri 18:00-mon 09:00"}
    value = tenant_with(layer, notices={"before": "1d", "channels": "sms"}).schedules["s"]
    assert read_value(Section.SCHEDULES, "s", item_report(Item("acme", Section.SCHEDULES, "s", value)).value) == value


def test_a_calendar_parses_back_with_stable_uids_and_names_as_text():
    name = "Ада, L; \\ " + "é" * 80 + "\r\nEND:VEVENT\r\nATTENDEE:x"
    tenant = tenant_with(DAILY | {"rotate": "weekly", "starts_at": "2026-01-05 09:00"}, zone="America/Chicago")
    tenant = replace(tenant, people={**tenant.people, "ada": Person(name)})

    def read(now, **whose):
        feed = FeedReport("id", "acme", now, "me", **whose)
        content = calendar_of(tenant, feed, lambda *parts: repr(parts).encode(), now)
        assert max(map(len, content.split(b"\r\n"))) <= 75
        assert b"\nATTENDEE" not in content
        calendar = Calendar.from_ical(content)
        return calendar, {str(e["uid"]): (e.start, e.end, str(e["summary"])) for e in calendar.events}

    now, shown = at("2027-03-10 12:00"), name.replace("\r\n", "  ")
    events = read(now, schedule="s")[1]
    listed = list(shifts(tenant, "s", now, now + 100 * DAY))[1:-1]
    names = {"ada": shown, "bo": "bo", "cy": "cy"}
    assert {(s.starts_at, s.ends_at, f"{names[s.people[0]]} on call for s") for s in listed} < set(events.values())
    later = read(now + 3 * DAY, schedule="s")[1]
    assert list(later.items())[:20] == list(events.items())[1:21]  # the oldest has dropped out
    calendar, own = read(now, person="ada")
    assert own.keys() == {uid for uid, event in events.items() if event[2].startswith("Ада")}
    assert str(calendar["name"]).startswith(r"On call: Ада\, L\; \\ é")  # the library does not unescape this one
