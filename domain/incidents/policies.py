"""Escalation policies, as a catalogue holds them."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..addresses import Channel
from ..durations import Duration
from ..fields import OneOrMore, Validated, short_for

MAX_STEPS = 20
MAX_TARGETS = 100  # in a step
MAX_CONTACTS = 10

_DEFAULT_WAITS = tuple(timedelta(minutes=minutes) for minutes in (15, 30, 60))


@dataclass(frozen=True)
class Target(Validated):
    """Whom a step pages. With no channel, people are paged in their own order of contact."""

    person: str | None = None  #: By id. Give one of this and the next four.
    group: str | None = None  #: All of its members.
    schedule: str | None = None  #: Whoever is on call in it.
    destination: str | None = None  #: One of the tenant's, by name.
    address: str | None = None  #: It needs a `channel`.
    channel: Channel | None = None  #: By default, people are paged in their own order of contact.
    template: str | None = None  #: In place of the policy's.
    provider: str | None = None  #: The first choice.

    @property
    def whom(self) -> dict[str, str]:
        """The fields that name its recipient. It should have just one."""
        names = ("person", "group", "schedule", "destination", "address")
        return {key: name for key in names if (name := getattr(self, key)) is not None}


Targets = Annotated[OneOrMore[Annotated[Target, short_for("person")]], Field(min_length=1, max_length=MAX_TARGETS)]


@dataclass(frozen=True)
class Step(Validated):
    notify: Targets  #: Whom it pages: 10,000 people at most. A name alone is a person.
    #: For an answer, from when the step ran. By default 15, then 30, then 60 minutes, as each wait runs out.
    wait: Duration | None = None


@dataclass(frozen=True)
class Policy(Validated):
    steps: Annotated[OneOrMore[Step], Field(min_length=1, max_length=MAX_STEPS)]  #: They page one after another.
    repeat: Annotated[int, Field(ge=0, le=100)] = 0  #: More rounds of all the steps.
    #: The time between pages once it is exhausted. By default, as for a step with no `wait`.
    remind_every: Duration | None = None
    ack_timeout: Duration | None = None  #: An ack runs out after this, and the policy starts over. By default never.
    template: str | None = None  #: For the targets that name none. By default, the built-in one.


def default_wait(pages_before: int) -> timedelta:
    return _DEFAULT_WAITS[min(pages_before, len(_DEFAULT_WAITS) - 1)]


def _at_once(after: Any) -> Any:
    return None if str(after).strip() in ("0", "0s", "0m") else after


@dataclass(frozen=True)
class Contact(Validated):
    """One place in a person's order of contact."""

    channel: Channel  #: How to page them.
    #: Counted from the start of the step. By default at once.
    after: Annotated[Duration | None, BeforeValidator(_at_once)] = None


Contacts = Annotated[OneOrMore[Annotated[Contact, short_for("channel")]], Field(max_length=MAX_CONTACTS)]

DEFAULT_CONTACTS = (
    *(Contact(channel) for channel in (Channel.PUSH, Channel.PAGER, Channel.CHAT, Channel.SMS, Channel.EMAIL)),
    Contact(Channel.VOICE, timedelta(minutes=5)),
)
