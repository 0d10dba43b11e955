"""What follows an attempt."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated

from msgspec import Struct
from pydantic import Field

from .deliveries import Lane, Status, Transition
from .deployment import OnUnknown
from .durations import Duration
from .fields import Validated
from .outcomes import Outcome, Result
from .reasons import Reason

QUICK_PAUSES = (timedelta(milliseconds=100), timedelta(milliseconds=400))
LONGEST_QUICK_PAUSE = max(QUICK_PAUSES)
TRIES_PER_ROUND = len(QUICK_PAUSES) + 1
PAGE_RESENDS = 3
REPLIES_WAIT = timedelta(days=7)  # at least, for the service that asked for an approval
_JITTER = 0.2  # a backoff is shortened by up to this share

EXPIRED = Transition(Status.EXPIRED, Reason.EXPIRED, "its time ran out before it could be sent")
_EXPIRED_IN_DOUBT = Transition(Status.UNKNOWN, Reason.EXPIRED, "it may have arrived, and its time for retries ran out")
_SENT = Transition(Status.SENT)
_WAITS: dict[str | None, str] = {
    **dict.fromkeys((Result.THROTTLED, Result.AUTH_CONFIG_ERROR), "its provider refused to take it"),
    Reason.EGRESS_REFUSED: "the egress policy or the proxy refused the connection",
}


@dataclass(frozen=True)
class RetryPolicy(Validated):
    max_attempts: Annotated[int, Field(ge=1)] = 5  #: Rounds, of three quick tries each, before a delivery fails.
    #: The wait after the first round. Each wait is up to a fifth shorter, at random.
    backoff_base: Duration = timedelta(minutes=1)
    backoff_max: Duration = timedelta(hours=1)  #: The most that the wait doubles to.
    #: How long a worker that dies keeps its work from the others. A slow send does not need more.
    ack_wait: Annotated[Duration, Field(ge=timedelta(seconds=1))] = timedelta(minutes=1)
    #: How long a delivery can wait, with no `ttl` or `expires_at`. Pages wait for ever.
    expire_after: Duration = timedelta(hours=72)

    def backoff(self, rounds_done: int, chance: float) -> timedelta:
        doubled = self.backoff_base.total_seconds() * 2 ** min(rounds_done - 1, 32)
        return timedelta(seconds=min(doubled, self.backoff_max.total_seconds()) * (1 - _JITTER * chance))


class History(Struct, frozen=True):
    """A delivery's earlier attempts, and what else of it bears on the next."""

    counted: int = 0  # those that used up a try
    unknown: int = 0  # those that may have arrived
    is_reply: bool = False  # a service waits for it, so it keeps trying until it expires


class Terms(Struct, frozen=True):
    """What the retry policy needs to know of a provider's lane."""

    policy: RetryPolicy
    lane: Lane
    deduplicates: timedelta | None  # for how long the far end drops a second copy by its id
    on_unknown: OnUnknown | None = None
    least_rounds: int = 1  # enough for each provider of the channel to have one


def expiry(*, in_doubt: bool, waited_on: str | None = None) -> Transition:
    """`waited_on` is the reason of a circuit that held it. These use up no tries, and so can end only here."""
    if not in_doubt and waited_on in _WAITS:
        return Transition(Status.EXPIRED, waited_on, f"its time ran out while {_WAITS[waited_on]}")
    return _EXPIRED_IN_DOUBT if in_doubt else EXPIRED


def may_repeat(lane: Lane, on_unknown: OnUnknown | None) -> bool:
    """Whether a message may reach its recipient twice. A second page beats a missed one."""
    return lane is Lane.PAGE if on_unknown is None else on_unknown == "resend"


def uses_a_try(outcome: Outcome, *, circuit_open: bool) -> bool:
    return not circuit_open and outcome.result in (Result.TRANSIENT, Result.UNKNOWN_AFTER_WRITE)


def after_attempt(
    terms: Terms, outcome: Outcome, history: History, now: datetime, *, counted: bool, chance: float
) -> Transition:
    """`counted` is what `uses_a_try` said of this attempt; `chance`, from 0 to 1, spreads the retries out."""
    result = outcome.result
    if result is Result.ACCEPTED:
        return _SENT
    reason = outcome.reason or result.value
    if reason is Reason.NO_CLEARANCE:  # it was lowered while the delivery waited
        return Transition(Status.UNKNOWN if history.unknown else Status.SUPPRESSED, reason, outcome.detail)
    if result in (Result.INVALID_RECIPIENT, Result.PERMANENT):
        return Transition(Status.FAILED, reason, outcome.detail)
    in_doubt = result is Result.UNKNOWN_AFTER_WRITE
    if in_doubt and not _may_resend(terms, history):
        return Transition(Status.UNKNOWN, reason, outcome.detail)

    retry = partial(Transition, Status.RETRYING, reason, outcome.detail)
    if in_doubt and not may_repeat(terms.lane, terms.on_unknown) and (memory := terms.deduplicates):
        retry = partial(retry, expires_at=now + min(memory, timedelta(days=1000)) * 0.9)  # before the far end forgets
    if not counted:
        return retry(now)  # its circuit says how long to wait

    rounds_done, tries_into_round = divmod(history.counted + 1, TRIES_PER_ROUND)
    if tries_into_round:
        return retry(now + QUICK_PAUSES[tries_into_round - 1])
    if rounds_done < max(terms.policy.max_attempts, terms.least_rounds) or terms.lane is Lane.PAGE or history.is_reply:
        return retry(now + terms.policy.backoff(rounds_done, chance), ends_round=True)
    status = Status.UNKNOWN if in_doubt or history.unknown else Status.FAILED
    return Transition(status, Reason.RETRIES_EXHAUSTED, outcome.detail)


def _may_resend(terms: Terms, history: History) -> bool:
    if terms.on_unknown is not None:
        return terms.on_unknown == "resend"
    return terms.deduplicates is not None or (terms.lane is Lane.PAGE and history.unknown < PAGE_RESENDS)
