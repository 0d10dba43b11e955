"""When a chain of channels goes on to its next link."""

from collections.abc import Collection
from datetime import datetime, timedelta
from enum import Enum, auto

from .claims import PAGE_PATIENCE
from .deliveries import Fallback, Lane, Status, Transition
from .failover import Move, Waiting, may_send_another_way
from .reasons import HELD_BACK, Reason
from .retry import LONGEST_QUICK_PAUSE
from .routes import Routes

LOOK_AGAIN = timedelta(milliseconds=250)

_ON_PURPOSE = (Reason.SHADOW, Reason.EXPIRED_BY_OPERATOR)
_FELL_BACK = Transition(Status.CANCELLED, Reason.FELL_BACK, "it was still waiting when its fallback was due")


class LinkVerdict(Enum):
    STAY = auto()  # until one of the link's deliveries changes
    LOOK_AGAIN = auto()
    GO_ON = auto()
    GO_ON_INSTEAD = auto()  # and call off those that are still waiting


def verdict(routes: Routes, fallbacks: Collection[Fallback], link: Collection[Waiting], now: datetime) -> LinkVerdict:
    """`link` is the deliveries that the fallbacks are for: one, or one for each device."""
    if any(d.status in (Status.SENT, Status.CANCELLED, Status.SCHEDULED) or _is_held_back(d) for d in link):
        return LinkVerdict.STAY
    overdue = (due_at := _due_at(fallbacks, link)) is not None and due_at <= now
    if doubtful := [delivery for delivery in link if not may_send_another_way(routes, delivery)]:
        return LinkVerdict.LOOK_AGAIN if overdue and not all(d.in_doubt for d in doubtful) else LinkVerdict.STAY
    waiting = [delivery for delivery in link if not delivery.status.final]
    if waiting and overdue:
        return LinkVerdict.GO_ON_INSTEAD
    # A stranded page keeps trying, since the rest of its chain may fail too.
    if all(_is_stranded_page(delivery, now) for delivery in waiting):
        return LinkVerdict.GO_ON
    return LinkVerdict.LOOK_AGAIN if all(d.lane is Lane.PAGE and d.out_of_turn for d in waiting) else LinkVerdict.STAY


def put_off_until(fallbacks: Collection[Fallback], link: Collection[Waiting], now: datetime) -> datetime | None:
    """When the fallbacks are due, if a hold has made that later than was first planned."""
    due_at = _due_at(fallbacks, link) if any(delivery.released_at for delivery in link) else None
    return due_at if due_at and due_at > now else None


def call_off(delivery: Waiting, now: datetime) -> Move:
    if delivery.status is Status.SENDING:  # a send in flight cannot be called back, but it can be the last
        return Move(delivery.provider, Transition(Status.SENDING, expires_at=now))
    return Move(delivery.provider, _FELL_BACK)


def _is_stranded_page(delivery: Waiting, now: datetime) -> bool:
    backing_off = delivery.status is Status.RETRYING and delivery.due_at > now + LONGEST_QUICK_PAUSE
    held_up = delivery.out_of_turn and now > delivery.due_at + PAGE_PATIENCE
    return delivery.lane is Lane.PAGE and (backing_off or held_up or delivery.provider in delivery.faults)


def _is_held_back(delivery: Waiting) -> bool:
    return delivery.status.final and (delivery.reason in HELD_BACK or delivery.reason in _ON_PURPOSE)


def _due_at(fallbacks: Collection[Fallback], link: Collection[Waiting]) -> datetime | None:
    """`fallback_after` counts from when they could first be sent."""
    released = [delivery.released_at for delivery in link if delivery.released_at]
    timed = ((each.at, each.after.fallback_after) for each in fallbacks)
    return min((max([at, *(start + wait for start in released)]) for at, wait in timed if at and wait), default=None)
