"""Reads a file of cases for `tocsin test`, or says where it is wrong: file, line and cause."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Struct
from pydantic import BeforeValidator, Field

from ..domain import values
from ..domain.access import SYSTEM_TENANT
from ..domain.calendars import in_zone, parse_local_moment
from ..domain.catalogue import Catalogue, Tenant
from ..domain.causes import Verb
from ..domain.durations import Duration, spell_duration
from ..domain.events import Event
from ..domain.fields import OneOrMore, Validated
from ..domain.problems import Place, Problem
from ..domain.reasons import Refusal
from ..domain.rehearsal.cases import Case, Expected, Failure, Offset, Response, Step
from ..domain.templating import did_you_mean
from .errors import ConfigurationError
from .event_fields import EVENT_FIELDS
from .events import Envelope, read_event, subject_for
from .validation import Rejected, error_in, validate
from .yaml_file import YamlError, read_yaml, typed

# Fixed, so that a case passes or fails alike on every day. It is noon on a Monday, in the tenant's zone.
DEFAULT_START = datetime.fromisoformat("2027-01-04 12:00")

_VERBS = {"ack": Verb.ACKNOWLEDGE, "resolve": Verb.RESOLVE, "escalate": Verb.ESCALATE, "snooze": Verb.SNOOZE}

Start = Annotated[datetime, BeforeValidator(parse_local_moment)]


class CaseReport(Struct):
    file: str
    line: int
    name: str
    passed: bool
    failures: list[Failure]


def _or_nothing(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower() != "nothing":
        raise ValueError("must be `nothing`, or notifications such as {person: ada, channel: sms}")
    return [] if isinstance(value, str) else value


@dataclass(frozen=True)
class _Step(Validated):
    at: Offset | None = None
    event: dict[str, Any] | None = None
    times: Annotated[int, Field(ge=1, le=1000)] = 1
    ack: str | None = None  # these four name a person
    resolve: str | None = None
    escalate: str | None = None
    snooze: str | None = None
    lasts: Duration | None = None
    key: str | None = None
    expect: Annotated[OneOrMore[Expected], BeforeValidator(_or_nothing)] | None = None


@dataclass(frozen=True)
class _Case(Validated):
    name: str
    steps: OneOrMore[_Step] = ()
    start: Start | None = None


@dataclass(frozen=True)
class _File(Validated):
    cases: OneOrMore[_Case] = ()
    tenant: str | None = None
    start: Start = DEFAULT_START
    environment: dict[str, str] = field(default_factory=dict)  # for the configuration's `${NAME}`


class CasesFile:
    """Raises ConfigurationError."""

    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        try:
            self._document = read_yaml(content, {}, only_in=())  # `${NAME}` in an event is text
            if not isinstance(self._document.value, dict):
                raise YamlError(1, "the file must be a mapping, with the key cases")
        except YamlError as error:
            raise ConfigurationError(f"{name}:{error.line}: {error.cause}") from None
        try:
            self._file = validate(_File, {k: v for k, v in self._document.value.items() if not k.startswith("x-")}, ())
        except Rejected as rejected:
            raise self._refusal(rejected.problems) from None
        self.environment = self._file.environment

    def cases(self, catalogue: Catalogue, default_tenant: str | None) -> list[Case]:
        ordinary = [name for name in catalogue.tenants if name != SYSTEM_TENANT]
        name = self._file.tenant or default_tenant or (ordinary[0] if len(ordinary) == 1 else "")
        if name not in catalogue.tenants:
            raise self._refusal([Problem(("tenant",), f"must be one of {', '.join(catalogue.tenants)}")])
        if problems := list(_problems(self._file, catalogue.tenants[name])):
            raise self._refusal(problems)
        zone = catalogue.tenants[name].timezone
        return [
            self._case(case, ("cases", number), name, in_zone(case.start or self._file.start, zone).astimezone(UTC))
            for number, case in enumerate(self._file.cases)
        ]

    def _case(self, case: _Case, place: Place, tenant: str, start: datetime) -> Case:
        steps, at, count, line_of = [], timedelta(), 0, self._document.line_of
        for number, step in enumerate(case.steps):
            at, here, events = step.at or at, (*place, "steps", number), []
            for _ in range(step.times if step.event is not None else 0):
                count += 1
                events.append(self._event(step.event or {}, (*here, "event"), tenant, start + at, count))
            doers = ((verb, getattr(step, name)) for name, verb in _VERBS.items())
            response = next((Response(verb, person, step.key, step.lasts) for verb, person in doers if person), None)
            steps.append(Step(line_of(here), at, events, response, step.expect, line_of((*here, "expect"))))
        return Case(case.name, line_of(place), tenant, start, steps)

    def _event(self, fields: dict[str, Any], place: Place, tenant: str, at: datetime, number: int) -> Event:
        try:
            body = values.encode({"id": f"e{number}"} | fields | {"data": typed(fields.get("data") or {})})
            return read_event(Envelope(subject_for(tenant, fields["kind"]), body, {}, "", "", number, at))
        except Refusal as refusal:
            name = refusal.detail.partition(":")[0]
            within = (name,) if name in fields else ()
            cause = refusal.detail.removeprefix(f"{name}: ") if within else refusal.detail
            raise self._refusal([Problem((*place, *within), cause)]) from None

    def _refusal(self, problems: list[Problem]) -> ConfigurationError:
        return error_in(self._name, self._document, problems)


def _problems(file: _File, tenant: Tenant) -> Iterator[Problem]:
    if not file.cases:
        yield Problem(("cases",), "there is no case, so the file tests nothing")
    for number, case in enumerate(file.cases):
        place, latest = ("cases", number), timedelta()
        if all(step.expect is None for step in case.steps):
            yield Problem(place, "it has no `expect`, so it tests nothing; write `expect: nothing` if that is meant")
        elif case.steps[-1].expect is None:
            yield Problem((*place, "steps", len(case.steps) - 1), "no `expect` comes after it, so nothing checks it")
        elif all(step.event is None for step in case.steps):
            yield Problem(place, "it has no `event`, so it tests nothing")
        for position, step in enumerate(case.steps):
            here = (*place, "steps", position)
            if step.at is not None and step.at < latest:
                yield Problem(
                    (*here, "at"), f"it counts from the case's start, and {spell_duration(latest)} has passed"
                )
            latest = step.at or latest
            yield from _step_problems(step, tenant, here)
            for index, expected in enumerate(step.expect or ()):
                yield from _expectation_problems(expected, tenant, (*here, "expect", index))


def _step_problems(step: _Step, tenant: Tenant, place: Place) -> Iterator[Problem]:
    verbs = [name for name in _VERBS if getattr(step, name)]
    if len(verbs) + (step.event is not None) > 1:
        yield Problem(place, f"a step has one of event, {', '.join(_VERBS)}")
    for name in verbs:
        if (person := getattr(step, name)) not in tenant.people:
            yield Problem((*place, name), f"must name the person who does it{did_you_mean(person, tenant.people)}")
    if bool(step.snooze) != bool(step.lasts):
        yield Problem(place, "`snooze` and `lasts` go together")
    if step.key is not None and not verbs:
        yield Problem((*place, "key"), "it chooses the incident to answer; an event's key goes inside `event`")
    if step.times > 1 and step.event is None:
        yield Problem((*place, "times"), "it repeats an `event`")
    if step.event is not None and not isinstance(step.event.get("kind"), str):
        yield Problem((*place, "event", "kind"), "is required, as text")
    for name in (step.event or {}).keys() - EVENT_FIELDS:  # the router would pass over it
        yield Problem((*place, "event", name), f"unknown key{did_you_mean(name, EVENT_FIELDS) or '; put it in `data`'}")


def _expectation_problems(expected: Expected, tenant: Tenant, place: Place) -> Iterator[Problem]:
    if not any(value not in ((), ("",)) for value in expected.given.values()):
        yield Problem(place, "say something of it, such as its person or channel")
    for name, known in (("person", tenant.people), ("destination", tenant.destinations)):
        if (value := getattr(expected, name)) is not None and value not in known:
            yield Problem((*place, name), f"the tenant has none called {value!r}{did_you_mean(value, known)}")
