from datetime import timedelta

from tocsin.domain.circuits import Breaker, Circuit, Sent, next_probe
from tocsin.domain.deliveries import Lane
from tocsin.domain.outcomes import Blame, Outcome, Result
from tocsin.domain.retry import History, RetryPolicy
from tocsin.testing.samples import NOW

REFUSED = Outcome(Result.TRANSIENT, "")
HTTP_500 = Outcome(Result.TRANSIENT, "", blame=Blame.EITHER)
MAILBOX_FULL = Outcome(Result.TRANSIENT, "", blame=Blame.ENDPOINT)
OK = Outcome(Result.ACCEPTED, "")


def trips(*attempts, tries=0):
    """Each attempt is an outcome, a delivery and an endpoint, all at one host."""
    breaker = Breaker(RetryPolicy(), Lane.NORMAL)
    seen = [
        breaker.observe(outcome, History(tries), Sent(b"%d" % n, endpoint, b"host"), NOW)
        for outcome, n, endpoint in attempts
    ]
    return [trip.target for trip in seen if trip]


def test_failures_of_five_different_deliveries_open_a_circuit():
    assert trips(*((REFUSED, n, b"/a") for n in range(4))) == []
    assert trips(*((REFUSED, n, b"/a") for n in range(5))) == [b"host"]


def test_one_delivery_cannot_open_it_however_often_it_fails():
    assert trips(*[(REFUSED, 1, b"/a")] * 50) == []


def test_scattered_failures_do_not_open_it():
    assert trips(*((REFUSED if n % 5 else OK, n, b"/a") for n in range(50))) == []


def test_a_broken_endpoint_does_not_take_its_host_with_it_but_five_do():
    assert set(trips(*((HTTP_500, n, b"/a") for n in range(50)))) == {b"/a"}
    assert trips(*((HTTP_500, n, b"/%d" % n) for n in range(5))) == [b"host"]


def test_throttling_and_bad_credentials_pause_at_once():
    assert trips((Outcome(Result.THROTTLED, "", blame=Blame.EITHER), 1, b"/a")) == [b"/a"]
    assert trips((Outcome(Result.AUTH_CONFIG_ERROR, ""), 1, b"/a")) == [b"host"]


def test_probes_wait_as_told_within_a_bound_and_otherwise_back_off():
    def wait(outcome, probes=0, lane=Lane.NORMAL):
        return (next_probe(RetryPolicy(), lane, outcome, probes, NOW) - NOW) / timedelta(seconds=1)

    assert wait(Outcome(Result.THROTTLED, "", retry_after=0.376)) == 0.376
    assert wait(Outcome(Result.THROTTLED, "", retry_after=1e30)) == 3600
    assert [wait(Outcome(Result.THROTTLED, "", retry_after=0.001), probes) for probes in (0, 1, 99)] == [0.05, 0.1, 5]
    assert [wait(REFUSED, probes) for probes in (0, 1, 2, 10_000)] == [1, 2, 4, 30]
    assert wait(REFUSED, 10_000, Lane.PAGE) == 5


def test_endpoints_that_are_known_to_be_at_fault_never_pause_their_destination():
    assert trips(*((MAILBOX_FULL, n, b"%d" % n) for n in range(50))) == []
    assert trips(*((HTTP_500, n, b"%d" % n) for n in range(50)), tries=3) == []
    assert [Circuit(1, 0, NOW, whole).closes_on(MAILBOX_FULL) for whole in (True, False)] == [True, False]


def test_one_endpoints_retry_after_does_not_keep_its_host_paused():
    throttled = Outcome(Result.THROTTLED, "", retry_after=3000, blame=Blame.EITHER)
    assert [Circuit(1, 0, NOW, whole).closes_on(throttled) for whole in (True, False)] == [True, False]
