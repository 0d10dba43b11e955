from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from tocsin.domain.deliveries import Lane
from tocsin.domain.limits import Demand, Limits, Usage
from tocsin.testing.samples import NOW

STEPS = st.lists(
    st.tuples(st.integers(1, 3), st.sampled_from(Lane), st.integers(0, 20), st.integers(0, 20), st.integers(0, 300)),
    max_size=60,
)


@given(st.integers(1, 20), st.integers(1, 50), STEPS)
def test_no_order_of_claims_exceeds_either_limit(concurrency, rate, steps):
    limits, usage, now, held, starts = Limits(concurrency, rate), Usage(NOW), NOW, {}, []
    for worker, lane, finished, wanted, milliseconds in steps:
        now += timedelta(milliseconds=milliseconds)
        mine = Demand(worker, lane, max(held.get((worker, lane), 0) - finished, 0), wanted)
        granted = limits.grant(usage, mine, now)
        mine.held, mine.wanted = mine.held + granted, wanted - granted
        usage, held[worker, lane] = limits.charge(usage, mine, granted, now), mine.held
        starts += [now] * granted
        assert sum(held.values()) <= concurrency
        assert sum(now - start < timedelta(seconds=1) for start in starts) <= rate * 1.1 + 1


def test_slots_are_kept_for_pages_and_a_waiting_page_goes_first():
    limits = Limits(concurrency=8)
    assert limits.grant(Usage(NOW), Demand(1, Lane.NORMAL, 0, 100), NOW) == 7
    assert limits.grant(Usage(NOW, demands=[Demand(1, Lane.NORMAL, 7, 93)]), Demand(2, Lane.PAGE, 0, 5), NOW) == 1
    assert limits.grant(Usage(NOW, demands=[Demand(2, Lane.PAGE, 1, 4)]), Demand(1, Lane.NORMAL, 0, 93), NOW) == 0


def test_a_busy_worker_makes_room_for_one_that_is_waiting():
    usage = Usage(NOW, demands=[Demand(2, Lane.NORMAL, 0, 50)])
    assert Limits(concurrency=16).grant(usage, Demand(1, Lane.NORMAL, 0, 50), NOW) == 7
