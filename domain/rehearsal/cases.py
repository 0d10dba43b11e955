"""A team's own cases: what happens, and what must be sent. Each runs in a world of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Annotated, Any, NamedTuple

from msgspec import Struct
from pydantic import BeforeValidator, Field

from ..addresses import Channel, endpoint_on
from ..addressing import readings_of
from ..catalogue import Catalogue
from ..causes import Command, Verb
from ..deliveries import Lane, Status
from ..durations import parse_offset, spell_duration
from ..events import Actor, Event
from ..fields import OneOrMore, Validated
from ..incidents.commands import Untimely
from ..incidents.records import IncidentStatus
from ..reasons import Refusal
from ..relative_times import as_of
from ..templating import plain
from .parcels import Parcel
from .surroundings import Surroundings
from .world import World

MAX_NOTIFICATIONS = 10_000  # in one case

_MAX_SHOWN = 20
_MAX_SHOWN_TEXT = 300


Offset = Annotated[timedelta, BeforeValidator(parse_offset)]  # from the start of its case


@dataclass(frozen=True)
class Expected(Validated):
    """A notification must fit every field that is given."""

    person: str | None = None
    destination: str | None = None
    address: str | None = None
    channel: Channel | None = None
    at: Offset | None = None
    page: bool | None = None
    rule: str | None = None
    template: str | None = None
    subject: str | None = None
    body: str | None = None
    contains: OneOrMore[str] | None = None  # in its subject, body or HTML
    times: Annotated[int, Field(ge=1, le=1000)] = 1

    @property
    def given(self) -> dict[str, Any]:
        named = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: value for name, value in named if value is not None and name != "times"}


class Response(NamedTuple):
    """What somebody does about the incidents that are open, or about those of one key."""

    verb: Verb
    person: str
    key: str | None
    lasts: timedelta | None


class Step(NamedTuple):
    line: int
    at: timedelta
    events: Sequence[Event]
    response: Response | None
    expected: Sequence[Expected] | None  # all that is sent since the last step that had any
    expected_line: int


class Case(NamedTuple):
    name: str
    line: int
    tenant: str
    start: datetime
    steps: Sequence[Step]


class Failure(Struct, omit_defaults=True):
    line: int
    summary: str
    missing: list[str] = []
    unexpected: list[str] = []
    hints: list[str] = []


class _Impossible(Exception):
    """The case cannot go on."""


def failures_of(catalogue: Catalogue, case: Case) -> list[Failure]:
    trial, failures = _Trial(catalogue, case), list[Failure]()
    for step in case.steps:
        try:
            trial.take(step)
        except (_Impossible, Untimely, Refusal) as cause:
            return [*failures, Failure(step.line, f"at {spell_duration(step.at)}, this cannot be done: {cause}")]
        if step.expected is not None:
            failures += trial.check(step, step.expected)
    return failures


class _Trial:
    def __init__(self, catalogue: Catalogue, case: Case) -> None:
        self._catalogue, self._tenant, self._start = catalogue, catalogue.tenants[case.tenant], case.start
        self._parcels: list[Parcel] = []  # that have become final
        self._world = World(catalogue, case.start, self._parcels.append, Surroundings(), hurried=True)
        self._checked = 0  # of the parcels
        self._hints: list[str] = []
        self._seen: set[tuple[str, str, str]] = set()

    def take(self, step: Step) -> None:
        self._run_until(self._start + step.at)
        for event in step.events:
            if event.identity in self._seen:
                self._hints.append(f"the event {event.id} is a duplicate")
            elif not self._world.take(event) and not event.to:
                self._hints.append(f"no rule matched the event {event.id} ({event.kind})")
            self._seen.add(event.identity)
            self._run_until(self._world.now)
        if step.response:
            self._respond(step.response)
            self._run_until(self._world.now)
        for parcel in self._parcels[self._checked :]:
            name = parcel.delivery.provider
            if (
                name
                and parcel.delivery.addressee.subscribes
                and not (account := self._catalogue.providers[name]).usable
            ):
                raise _Impossible(f"the clearances of {name} are not known, since {account.cause}")

    def check(self, step: Step, expected: Sequence[Expected]) -> Iterator[Failure]:
        parcels, hints = self._parcels[self._checked :], self._hints
        self._checked, self._hints = len(self._parcels), []
        sent = [parcel for parcel in parcels if parcel.status is Status.SENT]
        fitting = [[n for n, parcel in enumerate(sent) if self._fits(each, parcel)] for each in expected]
        taken_by = _assigned(fitting, [each.times for each in expected])
        counts = [sum(owner == number for owner in taken_by.values()) for number in range(len(expected))]
        missing = [
            (each, each.times - count) for each, count in zip(expected, counts, strict=True) if count < each.times
        ]
        unexpected = [parcel for number, parcel in enumerate(sent) if number not in taken_by]
        if not missing and not unexpected:
            return
        asked = {name for each, _ in missing for name in each.given}
        if missing:
            withheld = (parcel for parcel in (*parcels, *self._world.unsent) if parcel.status is not Status.SENT)
            hints += (f"{_why(parcel)}: {self._described(parcel, set())}" for parcel in withheld)
        lacking = sum(short for _, short in missing)
        yield Failure(
            step.expected_line,
            f"by {spell_duration(step.at)}, {lacking} missing (-) and {len(unexpected)} unexpected (+)",
            [_spelt(each.given | ({"times": short} if each.times > 1 else {})) for each, short in missing],
            [self._described(parcel, asked) for parcel in unexpected[:_MAX_SHOWN]],
            list(dict.fromkeys(hints))[:_MAX_SHOWN] if missing else [],
        )

    def _run_until(self, at: datetime) -> None:
        while self._world.step_towards(at):
            if len(self._parcels) > MAX_NOTIFICATIONS:
                raise _Impossible(f"the case makes over {MAX_NOTIFICATIONS:,} notifications")

    def _respond(self, response: Response) -> None:
        world, key = self._world, response.key
        live = (each for each in world.state.incidents.values() if each.status is not IncidentStatus.RESOLVED)
        if not (ids := [each.id for each in live if key is None or key in each.keys]):
            raise _Impossible("no incident is open" if key is None else f"no incident is open for the key {key}")
        until = world.now + response.lasts if response.lasts else None
        for id in ids:
            world.look(Command(id, response.verb, Actor("api", response.person), until=until))

    def _fits(self, expected: Expected, parcel: Parcel) -> bool:
        facts, d = self._facts(parcel), parcel.delivery
        assert d.message
        for name, wanted in expected.given.items():
            match name:
                case "contains":
                    fits = all(
                        any(text in part.text for part in as_of(d.message.content, parcel.at).parts) for text in wanted
                    )
                case "address":
                    fits = d.endpoint in readings_of(self._catalogue, wanted)
                case "destination":
                    fits = d.endpoint in readings_of(self._catalogue, self._tenant.destinations[wanted].address)
                case "subject" | "body":
                    fits = facts[name].strip() == wanted.strip()
                case _:
                    fits = facts[name] == wanted
            if not fits:
                return False
        return True

    def _facts(self, parcel: Parcel) -> dict[str, Any]:
        d = parcel.delivery
        content = as_of(d.message.content, parcel.at) if d.message else None
        destinations = self._tenant.destinations.items()
        return {
            "person": d.addressee.owner,
            "destination": next(
                (n for n, each in destinations if endpoint_on(d.channel, each.address) == d.endpoint), None
            ),
            "address": d.addressee.address,
            "channel": d.channel,
            "at": parcel.at - self._start,
            "page": d.lane is Lane.PAGE,
            "rule": d.rule,
            "template": d.template,
            "subject": plain(content.subject) if content else None,
            "body": plain(content.body) if content else None,
        }

    def _described(self, parcel: Parcel, asked: set[str]) -> str:
        """As it would be expected. An address can hold a secret, so it is shown only to a case that names one."""
        shown = {"person", "destination", "channel", "at", "rule", *asked}
        shown |= {"subject", "body"} if "contains" in asked else set()
        return _spelt({name: fact for name, fact in self._facts(parcel).items() if name in shown and fact is not None})


def _assigned(fitting: Sequence[Sequence[int]], times: Sequence[int]) -> dict[int, int]:
    """By notification, the expectation that it meets. A loose one gives way to one that has no other choice."""
    taken_by: dict[int, int] = {}

    def find_one(expectation: int, tried: set[int]) -> bool:
        tried.add(expectation)
        free = next((n for n in fitting[expectation] if n not in taken_by), None)
        others = (n for n in fitting[expectation] if taken_by[n] not in tried and find_one(taken_by[n], tried))
        if (found := next(others, None) if free is None else free) is None:
            return False
        taken_by[found] = expectation
        return True

    for expectation, count in enumerate(times):
        for _ in range(count):
            if not find_one(expectation, set()):
                break
    return taken_by


def _why(parcel: Parcel) -> str:
    detail = (
        f" ({parcel.delivery.detail})" if parcel.delivery.detail and parcel.reason == parcel.delivery.reason else ""
    )
    return ", ".join(filter(None, (parcel.status, parcel.reason))) + detail


def _spelt(facts: dict[str, Any]) -> str:
    return "{" + ", ".join(f"{name}: {_value(name, value)}" for name, value in facts.items()) + "}"


def _value(name: str, value: Any) -> str:
    if isinstance(value, timedelta):
        return spell_duration(value)
    if isinstance(value, tuple):
        return "[" + ", ".join(_value(name, part) for part in value) + "]"
    if name in ("subject", "body", "contains", "address"):
        return f'"{value[:_MAX_SHOWN_TEXT]}{"…" * (len(value) > _MAX_SHOWN_TEXT)}"'
    return str(value).lower() if isinstance(value, bool) else str(value)
