import math
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from tocsin.domain.retention import parse_lifetime
from tocsin.domain.stats import Figure, quantile, summarise
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.samples import checked

NOW = datetime(2027, 3, 31, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cutoff"),
    [
        *(("13mo", "2026-02-28 12"), (" 13 Months", "2026-02-28 12"), ("7y", "2020-03-31 12")),
        *(("400d", "2026-02-24 12"), ("2w", "2027-03-17 12"), ("36h", "2027-03-30 00")),
    ],
)
def test_a_lifetime_is_in_days_or_in_months_of_the_calendar(text, cutoff):
    assert f"{parse_lifetime(text).cutoff(NOW):%Y-%m-%d %H}" == cutoff


def test_nothing_is_older_than_forever():
    assert parse_lifetime("forever").cutoff(NOW).year == 1


@pytest.mark.parametrize("text", ["13m", "0d", "0mo", "30", "-1d", "101y", "999999d", "never", "1.5y"])
def test_a_lifetime_that_may_be_a_slip_is_refused(text):
    with pytest.raises(
        ConfigurationError, match=r":2: retention.ledger: must be from a day to 100 years, as in 30d, 13mo"
    ):
        checked(f"retention:\n  ledger: {text}\n")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("retention: {ledger: 60d}", "60d is shorter than retention.detail, 90d"),
        ("retention: {content: forever}", "13mo is shorter than retention.content, forever"),
        ("retention: {ledger: 7d, detail: 7d, content: 7d}", "longer than streams.keep"),
        ("retention: {contents: 7d}", "content"),
    ],
)
def test_periods_that_contradict_each_other_are_refused(config, cause):
    with pytest.raises(ConfigurationError, match=cause):
        checked(config)


@pytest.mark.parametrize(
    ("periods", "cause"),
    [("content: 2d", "streams.keep"), ("detail: 2d", "link_lifetime"), ("stats: 2d", "hourly_stats")],
)
def test_doubtful_periods_are_warned_of(periods, cause):
    [warning] = set(checked(f"retention: {{{periods}}}")[1]) - set(checked("retention: {}")[1])
    assert cause in warning


def test_a_quantile_is_within_its_place_in_the_histogram():
    chance = random.Random(8)
    for spread in (0.1, 1, 3):
        times = sorted(1 + chance.lognormvariate(5, spread) for _ in range(2000))
        histogram = Counter(math.ceil(2 * math.log2(each)) for each in times)
        assert 2**-0.5 <= 1000 * quantile(histogram, 0.95) / times[1899] <= 2**0.5


def test_rates_need_something_to_be_of():
    nothing = summarise([])
    assert (nothing.acceptance, nothing.open_rate, nothing.latency_p95) == (None, None, None)
    assert summarise([Figure("attempt", "transient", "", 3), Figure("attempt", "accepted", "", 1)]).acceptance == 0.25
