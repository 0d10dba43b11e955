"""When to stop calling something that is in trouble, and when to try it again.

A circuit belongs to one lane of one provider, and its target is a whole destination or a single endpoint.
Each worker watches its own attempts; an open circuit is stored, and binds them all.
"""

from datetime import datetime, timedelta

from msgspec import Struct

from .deliveries import Lane
from .outcomes import Outcome, Result
from .retry import RetryPolicy

FAILURES_TO_OPEN = 5  # of different deliveries, with no success between them
MAX_THROTTLE = timedelta(hours=1)

_FIRST_PROBE = timedelta(seconds=1)
_LAST_PROBE = {Lane.PAGE: timedelta(seconds=5), Lane.NORMAL: timedelta(seconds=30)}
_MAX_WATCHED = 10_000


class Circuit(Struct, frozen=True):
    id: int
    probes: int  # that have failed so far
    probe_at: datetime


class Trip(Struct, frozen=True):
    target: bytes
    reason: str
    probe_at: datetime


def next_probe(policy: RetryPolicy, lane: Lane, outcome: Outcome, probes: int, now: datetime) -> datetime:
    if outcome.retry_after is not None:
        return now + timedelta(seconds=min(outcome.retry_after, MAX_THROTTLE.total_seconds()))
    first = min(_FIRST_PROBE, policy.backoff_base)
    return now + min(first * (1 << min(probes, 16)), _LAST_PROBE[lane], policy.backoff_max)


def shows_health(outcome: Outcome) -> bool:
    """Whether the far end gave a verdict on the message, good or bad. A reason means that we gave it."""
    verdicts = (Result.ACCEPTED, Result.INVALID_RECIPIENT, Result.PERMANENT)
    return outcome.result in verdicts and outcome.reason is None


class Breaker:
    """Watches the attempts of one lane."""

    def __init__(self, policy: RetryPolicy, lane: Lane) -> None:
        self._policy, self._lane = policy, lane
        self._failing: dict[bytes, set[bytes]] = {}  # by target: who has failed since its last success

    def observe(
        self, outcome: Outcome, delivery: bytes, endpoint: bytes, destination: bytes, now: datetime
    ) -> Trip | None:
        target = endpoint if outcome.endpoint_only else destination
        match outcome.result:
            case Result.THROTTLED | Result.AUTH_CONFIG_ERROR:
                pass
            case Result.TRANSIENT | Result.UNKNOWN_AFTER_WRITE:
                # One broken endpoint counts once against its destination, however much is sent to it.
                if self._note_failure(destination, endpoint if outcome.endpoint_only else delivery):
                    target = destination
                elif not (outcome.endpoint_only and self._note_failure(endpoint, delivery)):
                    return None
            case _:
                if self._failing and shows_health(outcome):
                    self._failing.pop(endpoint, None)
                    self._failing.pop(destination, None)
                return None
        return Trip(target, outcome.result, next_probe(self._policy, self._lane, outcome, 0, now))

    def _note_failure(self, target: bytes, witness: bytes) -> bool:
        witnesses = self._failing.pop(target, set()) | {witness}
        if len(witnesses) >= FAILURES_TO_OPEN:
            return True
        self._failing[target] = witnesses
        if len(self._failing) > _MAX_WATCHED:
            del self._failing[next(iter(self._failing))]
        return False
