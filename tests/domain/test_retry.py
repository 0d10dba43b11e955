from datetime import timedelta

import pytest

from tocsin.domain.deliveries import Lane
from tocsin.domain.outcomes import Outcome, Result
from tocsin.domain.retry import History, RetryPolicy, Terms, after_attempt, uses_a_try
from tocsin.testing.samples import NOW


def run(result, lane=Lane.NORMAL, *, deduplicates=None, on_unknown=None, circuit_open=False, chance=0):
    """The same outcome again and again: the pauses in seconds, and the final status if one comes."""
    terms, outcome = Terms(RetryPolicy(), lane, deduplicates, on_unknown), Outcome(result, "")
    history, pauses = History(), []
    for _ in range(60):
        counted = uses_a_try(outcome, circuit_open=circuit_open)
        next_ = after_attempt(terms, outcome, history, NOW, counted=counted, chance=chance)
        if next_.status.final:
            return pauses, next_.status
        pauses.append((next_.due_at - NOW) / timedelta(seconds=1))
        history = History(history.counted + counted, history.unknown + (result is Result.UNKNOWN_AFTER_WRITE))
    return pauses, None


def test_three_quick_tries_a_round_and_five_rounds():
    quick = [0.1, 0.4]
    assert run(Result.TRANSIENT) == ([*quick, 60, *quick, 120, *quick, 240, *quick, 480, *quick], "failed")


def test_jitter_shortens_a_backoff_by_at_most_a_fifth():
    assert run(Result.TRANSIENT, chance=1)[0][2] == 48


def test_a_page_keeps_trying_at_the_longest_backoff():
    pauses, status = run(Result.TRANSIENT, Lane.PAGE)
    assert (status, max(pauses)) == (None, 3600)


@pytest.mark.parametrize(
    ("result", "status"), [("accepted", "sent"), ("permanent", "failed"), ("invalid_recipient", "failed")]
)
def test_verdicts_are_final_at_once(result, status):
    assert run(Result(result)) == ([], status)


@pytest.mark.parametrize(
    ("result", "circuit_open"), [("throttled", False), ("auth_config_error", False), ("transient", True)]
)
def test_waiting_on_a_destination_uses_up_no_rounds(result, circuit_open):
    assert run(Result(result), circuit_open=circuit_open)[1] is None


@pytest.mark.parametrize(
    ("terms", "resends"),
    [
        ({}, 0),
        ({"lane": Lane.PAGE}, 3),
        ({"deduplicates": timedelta.max}, 14),
        ({"on_unknown": "resend"}, 14),
        ({"deduplicates": timedelta.max, "lane": Lane.PAGE, "on_unknown": "hold"}, 0),
    ],
)
def test_what_may_have_arrived_is_resent_only_where_that_is_safe_or_asked_for(terms, resends):
    pauses, status = run(Result.UNKNOWN_AFTER_WRITE, **terms)
    assert (len(pauses), status) == (resends, "unknown")
