"""A time or a length, however it is typed, is read as meant or refused."""

from datetime import timedelta

import pytest

from tocsin.cli.inputs import moment
from tocsin.domain.durations import parse_duration, parse_past
from tocsin.domain.timestamps import parse_timestamp
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import NOW


@pytest.mark.parametrize(
    "spelling",
    [
        *("1 Jan 2027 05:00 +02:00", "Fri Jan 01 2027 05:00:00 GMT+0200", "Fri Jan 1 05:00:00 2027 +0200"),
        *("Fri Jan 01 2027 05:00:00 GMT+0200 (Eastern European Standard Time)", "1 Jan 2027 03:00 -0000"),
        *("202701010300", "20270101030000", 20270101030000, "2027-1-1 3:00", "2027-01-01  03:00"),
        "2027-01-01T05:00:00 02:00",  # what a query string makes of +02:00
    ],
)
def test_a_time_is_read_as_meant(spelling):
    assert parse_timestamp(spelling) == NOW


@pytest.mark.parametrize(
    "spelling",
    [
        *("1 Jan 2027 03:00 PM GMT", "1 Jan 2027 3:00 PM +0200", "1 Jan 2027 03:00 CET +0100"),
        *("2027-01-01+02:00", "2027-01-01 +02:00", "2027-01-01 03.30", "2027-01-01 03:00 04:00", "01/02/2027 03:00"),
    ],
)
def test_a_time_is_refused_sooner_than_read_in_part(spelling):
    with pytest.raises(ValueError, match="not a time"):
        parse_timestamp(spelling)


def test_a_capital_m_alone_could_be_months():
    with pytest.raises(ValueError, match="minutes or months"):
        parse_duration("6M")
    assert parse_duration("1H30M") == parse_duration("90m") == parse_duration("90 MIN") == timedelta(minutes=90)


def test_how_long_ago():
    assert parse_past("2h", NOW) == parse_past("2 hours ago", NOW) == NOW - timedelta(hours=2)
    assert moment("--since", "20270101T030000Z") == NOW


@pytest.mark.parametrize(
    ("typed", "cause"), [("400d", "at most 366 days"), ("3M", "minutes or months"), ("yesterday", "how long ago")]
)
def test_an_option_names_the_cause(typed, cause):
    with pytest.raises(ConfigurationError, match=f"--since: .*{cause}"):
        moment("--since", typed)
