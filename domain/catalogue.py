"""Who is told what, and in which words. The configuration file is validated straight into these classes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict

from .addresses import Channel
from .events import Severity
from .kinds import KindIndex, is_code, is_name, is_pattern

T = TypeVar("T")


def _name(text: str) -> str:
    if not is_name(text):
        raise ValueError("a name is 1 to 64 letters, digits, _ and -")
    return text


def _pattern(text: str) -> str:
    if not is_pattern(text):
        raise ValueError("not a pattern: between dots, * stands for one whole part and a final > for the rest")
    return text


def _code(text: str) -> str:
    if not is_code(text):
        raise ValueError("a template's code is 1 to 128 letters, digits and any of _ - . : /")
    return text


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, AfterValidator(_name)]
Code = Annotated[str, AfterValidator(_code)]
Pattern = Annotated[str, AfterValidator(_pattern)]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_listed)]


class Validated:
    """A dataclass in which pydantic refuses keys that it does not know."""

    __pydantic_config__ = ConfigDict(extra="forbid")


@dataclass(frozen=True)
class Person(Validated):
    name: str | None = None
    email: str | None = None
    phone: str | None = None
    timezone: str = "UTC"


@dataclass(frozen=True)
class Wording(Validated):
    subject: str | None = None
    body: str | None = None
    html: str | None = None


@dataclass(frozen=True)
class Template(Wording):
    channels: dict[Channel, Wording] = field(default_factory=dict)
    required: OneOrMore[str] = ()
    retired: bool = False

    def wording(self, channel: Channel) -> Wording:
        """The channel's variant, with what it leaves out taken from the template itself."""
        variant = self.channels.get(channel)
        if variant is None:
            return self
        return Wording(
            self.subject if variant.subject is None else variant.subject,
            self.body if variant.body is None else variant.body,
            self.html if variant.html is None else variant.html,
        )


@dataclass(frozen=True)
class Match(Validated):
    """An event must fit every field that is given, and any one of that field's values."""

    kind: OneOrMore[Pattern] = ("*",)
    min_severity: Severity = Severity.INFO
    labels: dict[str, OneOrMore[str]] = field(default_factory=dict)
    scope: OneOrMore[str] | None = None
    resource: OneOrMore[str] | None = None
    when: str | None = None


@dataclass(frozen=True)
class Action(Validated):
    channel: Channel
    person: str | None = None
    address: str | None = None
    template: str | None = None
    provider: str | None = None
    name: Name | None = None  # tells apart two messages that go to one address on purpose


@dataclass(frozen=True)
class Rule(Validated):
    name: str
    notify: OneOrMore[Action]
    match: Match = Match()
    when: str | None = None
    enabled: bool = True

    @cached_property
    def conditions(self) -> tuple[str, ...]:
        """`when` reads as well beside `match` as inside it, so both places count."""
        return tuple(when for when in (self.match.when, self.when) if when is not None)


@dataclass(frozen=True)
class Tenant(Validated):
    people: dict[str, Person] = field(default_factory=dict)
    templates: dict[Code, Template] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    sensitive: OneOrMore[Pattern] = ()

    @cached_property
    def rules_for(self) -> Callable[[str], list[Rule]]:
        """The rules for a kind, in their order."""
        numbers = KindIndex((kind, number) for number, rule in enumerate(self.rules) for kind in rule.match.kind)
        return lru_cache(256)(lambda kind: [self.rules[number] for number in sorted(set(numbers.find(kind)))])

    def is_sensitive(self, kind: str) -> bool:
        return bool(self.sensitive and self._sensitive_kinds.find(kind))

    @cached_property
    def _sensitive_kinds(self) -> KindIndex[bool]:
        return KindIndex((kind, True) for kind in self.sensitive)


@dataclass(frozen=True)
class Catalogue(Validated):
    tenants: dict[str, Tenant]
    templates: dict[str, Template]  # for every tenant that has none of the same code
    providers: dict[Channel, tuple[str, ...]]  # the first is the channel's default
    expire_after: timedelta

    def template(self, tenant: Tenant, code: str) -> Template | None:
        return tenant.templates.get(code) or self.templates.get(code)

    def provider(self, channel: Channel, preferred: str | None) -> str | None:
        providers = self.providers.get(channel, ())
        return preferred if preferred in providers else next(iter(providers), None)
