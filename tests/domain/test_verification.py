from datetime import timedelta

from tocsin.domain import contacts
from tocsin.domain.addresses import Channel
from tocsin.domain.verification import (
    BY_PHONE_A_DAY,
    CODES_A_DAY,
    GUESSES,
    LIFETIME,
    PAUSE,
    PhoneCodes,
    Verification,
    wording,
)
from tocsin.testing.samples import NOW, checked


def issued():
    record = Verification()
    record.issue("a", "012345", NOW)
    return record


def test_a_code_works_once_for_its_own_address_and_until_it_expires():
    assert issued().confirm("b", "012345", NOW)
    assert issued().confirm("a", "012345", NOW + LIFETIME)
    record = issued()
    assert record.confirm("a", " 012 345\n", NOW + LIFETIME / 2) is None
    assert record.confirm("a", "012345", NOW + LIFETIME / 2)
    assert record.verified == {"a": NOW + LIFETIME / 2}


def test_the_last_guess_counts_and_none_after_it():
    for wrong, is_verified in ((GUESSES - 1, True), (GUESSES, False)):
        record = issued()
        assert all(record.confirm("a", guess, NOW) for guess in ("", "12345", "٠١٢٣٤٥", "0123456", "x")[:wrong])
        assert (record.confirm("a", "012345", NOW) is None) is is_verified


def test_codes_are_limited_for_an_address_and_for_a_person_whatever_their_addresses():
    record = issued()
    assert (record.wait("a", NOW), record.wait("b", NOW)) == (PAUSE, timedelta())
    for number in range(1, CODES_A_DAY):
        record.keep_only(())
        record.issue(str(number), "000000", NOW + number * PAUSE)
    assert record.wait("new", NOW + timedelta(hours=1)) == timedelta(hours=23)
    assert not record.wait("new", NOW + timedelta(days=1))


def test_codes_by_phone_are_limited_for_a_number_and_for_a_tenant():
    codes, day = PhoneCodes(), timedelta(days=1)
    for number in ["+1"] * CODES_A_DAY + [str(n) for n in range(BY_PHONE_A_DAY - CODES_A_DAY - 1)]:
        codes.note(number, NOW)
    assert (codes.wait("+1", NOW), codes.wait("+2", NOW)) == (day, timedelta())
    codes.note("+2", NOW)
    assert (codes.wait("+3", NOW), codes.wait("+1", NOW + day)) == (day, timedelta())


def test_a_call_reads_the_digits_one_by_one():
    assert "0, 1, 2, 3, 4, 5" in "".join(wording(issued().codes["a"], Channel.VOICE).body)


def test_those_who_can_be_paged_are_told_on_quiet_channels_that_work():
    acme = {
        "people": {name: {"email": f"{name}@example.com", "phone": "+447700900123"} for name in "abcd"},
        "groups": {"outer": {"groups": "inner"}, "inner": {"people": "b"}},
        "schedules": {"rota": {"layers": {"people": "c"}}},
        "policies": {"night": {"steps": {"notify": ["a", {"group": "outer"}]}}},
    }
    catalogue = checked({"providers": {"sim": {"type": "simulated"}}, "tenants": {"acme": acme}})[0].catalogue()
    assert contacts.pageable(catalogue.tenants["acme"]) == ["a", "b", "c"]
    email, sms, _ = contacts.endpoints_of(catalogue, "acme", "a")
    for blocked, told in (([email], "sms inbox"), ([email, sms], "voice inbox")):
        blocks = dict.fromkeys(blocked, contacts.Block("bounced", NOW))
        [event], _ = contacts.report(catalogue, email, blocks, "id", NOW.replace(hour=12))
        assert [recipient.channel for recipient in event.to] == told.split()
    [at_once, later], _ = contacts.report(catalogue, email, blocks, "id", NOW.replace(hour=3))
    assert [([way.channel for way in event.to], event.send_at) for event in (at_once, later)] == [
        (["inbox"], None),
        (["voice"], NOW.replace(hour=8, minute=0, second=0)),
    ]
