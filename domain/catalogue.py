"""Who is told what, and in which words. The file and the API are both validated straight into these classes."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from . import values
from .addresses import BY_PHONE, Channel
from .approval_templates import SHIPPED
from .calendars import Zone
from .deployment import Account, Preferences, Residency, Routing
from .durations import Duration
from .fields import Code, Name, OneOrMore, Pattern, Validated, short_for
from .heartbeats import Heartbeat
from .identities import Identities, identity, index_of
from .incidents.policies import Contacts, Policy
from .kinds import KindIndex, widened
from .locales import Bundle, LocaleTag, OnceEach
from .matching import ANY_MATCH, Match
from .noise.controls import Digest, Inhibition, Override, OwnQuietHours, QuietHours, Silence, StormBreaker, Throttle
from .noise.in_force import InForce
from .on_call.overrides import ScheduleOverride, Timeline, timelines_of
from .on_call.schedules import Schedule
from .owners import Owners
from .preferences import Choice
from .sections import Section
from .templates import Template

MAX_FALLBACKS = 20
EPHEMERAL_DIGEST = "tocsin.digest.ephemeral"  # the kind of one that carries an ephemeral event

_BASE64 = "[A-Za-z0-9+/]"
_SIGNING_SECRET = re.compile(rf"(whsec_)?({_BASE64}{{4}}){{5,64}}({_BASE64}{{2}}(==)?|{_BASE64}{{3}}=?|{_BASE64}{{4}})")


def _signing_secret(text: str) -> str:
    if not _SIGNING_SECRET.fullmatch(text := text.strip()):
        raise ValueError("must be whsec_ and then 16 to 195 bytes in base64; `tocsin keygen --webhook` makes one")
    return text


def _subscription_as_text(device: Any) -> Any:
    return values.encode(device).decode() if isinstance(device, dict) else device


def _share_addresses(one: Channel, other: Channel) -> bool:
    return one is other or {one, other} <= BY_PHONE


def _few(links: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(links) > MAX_FALLBACKS:
        raise ValueError(f"an action can have {MAX_FALLBACKS} fallbacks")
    return links


Device = Annotated[str, BeforeValidator(_subscription_as_text)]


@dataclass(frozen=True)
class Person(Validated):
    name: str | None = None  #: For templates.
    email: str | None = None  #: Their email address.
    phone: str | None = None  #: For SMS and voice.
    devices: OneOrMore[Device] = ()  #: For push, up to 100. Each gets a delivery of its own.
    chat: str | None = None  #: Their address in one chat service.
    pager: str | None = None  #: Their address in one pager service.
    timezone: Zone | None = None  #: In place of the tenant's.
    locale: LocaleTag | None = None  #: In place of the tenant's.
    scopes: OneOrMore[str] = ()  #: Whose broadcasts reach them.
    quiet_hours: OwnQuietHours | None = None  #: When they would rather not hear. Its periods alone will do.
    preferences: OneOrMore[Choice] = ()  #: What they have opted out of, until they choose otherwise.
    contact: Contacts = ()  #: The order in which they are paged. A channel alone will do.
    #: Their ids in other services, so that their answers there are known as theirs.
    identities: Identities = field(default_factory=dict)


@dataclass(frozen=True)
class Group(Validated):
    people: OneOrMore[str] = ()  #: Its members' ids.
    groups: OneOrMore[str] = ()  #: Groups whose members it has too, but never itself.


@dataclass(frozen=True)
class Destination(Validated):
    """An address with a name: a webhook, a chat room, a pager's key."""

    channel: Channel  #: An action that names it gives the same channel; SMS and voice can share one.
    address: str  #: It is not a template.
    provider: str | None = None  #: The first choice, ahead of the action's.
    # What has no repr is never shown.
    #: Signs a webhook in place of the provider's. Several during a rotation; a delivery keeps those it began with.
    secret: OneOrMore[Annotated[str, AfterValidator(_signing_secret)]] | None = field(default=None, repr=False)

    def suits(self, channel: Channel) -> bool:
        return _share_addresses(self.channel, channel)


@dataclass(frozen=True)
class Way(Validated):
    """One way of telling somebody."""

    channel: Channel  #: How to tell them.
    person: str | None = None  #: Whom to tell, by id. Give one of this, `address`, `group` and `destination`.
    address: str | None = None  #: It can be a template, and then counts as coming from the event.
    template: str | None = None  #: By default, the built-in one.
    provider: str | None = None  #: The first choice.
    group: str | None = None  #: Each member gets deliveries of their own.
    destination: str | None = None  #: One of the tenant's, by name.

    @property
    def whom(self) -> dict[str, str]:
        """The fields that name its recipient. It should have just one."""
        named = {"person": self.person, "address": self.address, "group": self.group, "destination": self.destination}
        return {key: name for key, name in named.items() if name is not None}


@dataclass(frozen=True)
class Action(Way):
    name: Name | None = None  #: Tells apart two messages that go to one address on purpose.
    #: What to try next, in up to 20 links. A channel alone will do.
    fallback: Annotated[OneOrMore[Annotated[Way, short_for("channel")]], AfterValidator(_few)] = ()
    fallback_after: Duration | None = None  #: Take the next link if it is still waiting after this long.
    category: Code | None = None  #: What people opt out of, in place of its template's.
    mandatory: bool = False  #: Nobody can opt out of it.
    urgent: bool = False  #: It passes quiet hours.
    optional: bool = False  #: Whoever has no address on the channel is passed over, and that is no failure.
    throttle: Throttle | None = None  #: Suppresses what is over a limit.
    digest: Digest | None = None  #: Gathers messages into one.

    @cached_property
    def chain(self) -> tuple["Action", ...]:
        """Itself, and then its fallbacks. Each takes the recipient and template that it lacks from the one before."""
        chain = [replace(self, fallback=())]
        for number, way in enumerate(self.fallback, 1):
            last = chain[-1]
            carries_over = last.person or last.group or _share_addresses(last.channel, way.channel)
            whom = way.whom or (last.whom if carries_over else {})
            is_repeat = any((action.channel, action.whom) == (way.channel, whom) for action in chain)
            own: dict[str, Any] = {
                "name": f"{self.name or ''} {number}" if is_repeat else self.name,
                "template": way.template or last.template,
                "provider": way.provider,
                **{name: getattr(self, name) for name in ("fallback_after", "category", "mandatory", "urgent")},
                **whom,
            }
            chain.append(Action(way.channel, **own))
        return tuple(chain)


@dataclass(frozen=True)
class Rule(Validated):
    name: str  #: It is shown in `explain`.
    notify: OneOrMore[Action] = ()  #: Its actions.
    match: Match = ANY_MATCH  #: Which events it is for. By default all.
    when: str | None = None  #: As `when` in `match`.
    enabled: bool = True  #: If false, it matches nothing.
    ttl: Duration | None = None  #: How long its messages are of use, from when they are first due.
    escalate: str | None = None  #: The policy that pages for its incidents.
    group_by: OneOrMore[str] = ()  #: Labels or fields whose values make one incident.
    must_acknowledge: bool = False  #: Each event is an incident that a person must answer.
    follow_up: str | None = None  #: The template that tells of its incident's ack or resolve.

    @cached_property
    def opens_incidents(self) -> bool:
        return bool(self.escalate or self.group_by or self.must_acknowledge)

    @cached_property
    def conditions(self) -> tuple[str, ...]:
        """`when` reads as well beside `match` as inside it, so both places count."""
        return tuple(when for when in (self.match.when, self.when) if when is not None)

    @cached_property
    def is_counted(self) -> bool:
        return any(action.throttle or action.digest for action in self.notify)


@dataclass(frozen=True)
class Scope(Validated):
    providers: Preferences = field(default_factory=dict)  #: Each channel's providers, ahead of the tenant's.


@dataclass(frozen=True)
class Tenant(Validated):
    people: Mapping[str, Person] = field(default_factory=dict)  #: Who can be told, by id.
    groups: Mapping[str, Group] = field(default_factory=dict)  #: Sets of people.
    #: Addresses with names: a webhook, a chat room, a pager's key.
    destinations: Mapping[str, Destination] = field(default_factory=dict)
    templates: Mapping[Code, Template] = field(default_factory=dict)  #: Each hides a top-level one with the same code.
    rules: OneOrMore[Rule] = ()  #: Every rule that matches an event takes all of its actions.
    #: Kinds whose `data` and attachments the built-in template and the standard webhook body leave out.
    sensitive: OneOrMore[Pattern] = ()
    ephemeral: OneOrMore[Pattern] = ()  #: Kinds whose content is wiped once it has gone, and never sent again.
    #: The country of phone numbers without a country code, such as `AU`.
    region: Annotated[str, AfterValidator(str.upper)] | None = None
    providers: Preferences = field(default_factory=dict)  #: Each channel's providers, the best first.
    scopes: Mapping[str, Scope] = field(default_factory=dict)  #: What differs for a facility, app or team.
    timezone: Zone = "UTC"  #: Of whoever and whatever has none of their own.
    locale: LocaleTag = "en"  #: Of readers who have none of their own.
    shadow: bool = False  #: It records what it would send, and sends nothing.
    locales: Annotated[Mapping[LocaleTag, Bundle], OnceEach] = field(default_factory=dict)  #: Strings for `t()`.
    quiet_hours: Mapping[str, QuietHours] = field(default_factory=dict)  #: When messages to every recipient wait.
    #: Events that hold others back while they fire.
    inhibitions: Mapping[str, Inhibition] = field(default_factory=dict)
    storm_breakers: Mapping[str, StormBreaker] = field(default_factory=dict)  #: They turn floods into summaries.
    policies: Mapping[str, Policy] = field(default_factory=dict)  #: Whom an incident pages, step by step.
    schedules: Mapping[str, Schedule] = field(default_factory=dict)  #: Who is on call, and when.
    #: Changes to who is on call, as `tocsin oncall` makes them.
    schedule_overrides: Mapping[str, ScheduleOverride] = field(default_factory=dict)
    heartbeats: Mapping[str, Heartbeat] = field(default_factory=dict)  #: What must check in, each by a name.
    silences: Mapping[str, Silence] = field(default_factory=dict)  #: They hold back what they match.
    overrides: Mapping[str, Override] = field(default_factory=dict)  #: They let events past noise controls for a while.

    @cached_property
    def noise(self) -> InForce:
        return InForce(self)

    @cached_property
    def override_timelines(self) -> dict[str, Timeline]:
        return timelines_of(self.schedule_overrides.values(), self.people)

    def owner_of(self, endpoint: str, channel: Channel | None = None) -> str | None:
        """The person who has this address. One that several share is nobody's, so none of them speaks for the rest."""
        if channel is Channel.INBOX:
            return endpoint
        owners = self.owners.of(endpoint)
        return owners[0] if len(owners) == 1 else None

    @cached_property
    def owners(self) -> Owners:
        return Owners(self.region).after((id, None, person) for id, person in self.people.items())

    def person_known_as(self, service: str, id: str) -> str | None:
        return self._identities.get(identity(service, id))

    @cached_property
    def _identities(self) -> dict[tuple[str, str], str | None]:
        return index_of((id, person.identities) for id, person in self.people.items() if person.identities)

    def is_declared(self, section: Section, name: str) -> bool:
        """Whether the file has this item of the tenant's, and not the API. Only the file's addresses are trusted."""
        return True

    @cached_property
    def members(self) -> Callable[[str], tuple[str, ...]]:
        """The people of a group and of the groups within it, once each."""
        groups = self.groups  # here and below: an index outlives its tenant, and must not keep it

        def gather(outermost: str) -> tuple[str, ...]:
            people: dict[str, None] = {}
            names, seen = [outermost], {outermost}
            for name in names:
                group = groups.get(name, Group())
                people |= dict.fromkeys(group.people)
                names += (inner for inner in dict.fromkeys(group.groups) if inner not in seen)
                seen.update(group.groups)
            return tuple(people)

        return lru_cache(256)(gather)

    @cached_property
    def rules_for(self) -> Callable[[str], list[Rule]]:
        """The rules for a kind, in their order."""
        rules = self.rules
        numbers = KindIndex((kind, number) for number, rule in enumerate(rules) for kind in rule.match.kind)
        return lru_cache(256)(lambda kind: [rules[number] for number in sorted(set(numbers.find(kind)))])

    @cached_property
    def why_no_rule_for(self) -> Callable[[str], str]:
        """Names a rule that misses the kind only by its length or its letter case, if there is one."""
        given = [(rule.name, pattern) for rule in self.rules for pattern in rule.match.kind]
        longer = KindIndex((widened(pattern), (name, pattern)) for name, pattern in given)
        folded = KindIndex((pattern.casefold(), (name, pattern)) for name, pattern in given)

        def why(kind: str) -> str:
            note = f"no rule is for the kind {kind}"
            if found := folded.find(kind.casefold()):
                return "{}: rule {} has {}, and letter case counts".format(note, *found[-1])
            if found := longer.find(kind):
                name, pattern = found[-1]
                return f"{note}: rule {name} has {pattern}, which fits fewer words; {widened(pattern)} would fit"
            return note

        return lru_cache(256)(why)

    @cached_property
    def incident_rules_for(self) -> Callable[[str], list[Rule]]:
        rules_for = self.rules_for
        return lru_cache(256)(lambda kind: [r for r in rules_for(kind) if r.opens_incidents and r.enabled])

    @cached_property
    def channels_of_rules(self) -> frozenset[Channel]:
        return frozenset(link.channel for action in self._actions() for link in action.chain)

    @cached_property
    def categories_of_rules(self) -> frozenset[str | None]:
        """Those that people can opt out of."""
        return frozenset(action.category for action in self._actions() if not action.mandatory)

    @cached_property
    def categories_of_templates(self) -> frozenset[str | None]:
        return frozenset(template.category for template in self.templates.values() if not template.retired)

    def _actions(self) -> Iterator[Action]:
        return (action for rule in self.rules if rule.enabled for action in rule.notify)

    def is_sensitive(self, kind: str) -> bool:
        return bool(self.sensitive and self._sensitive_kinds.find(kind))

    @cached_property
    def _sensitive_kinds(self) -> KindIndex[bool]:
        return KindIndex((kind, True) for kind in self.sensitive)

    def is_ephemeral(self, kind: str) -> bool:
        return kind == EPHEMERAL_DIGEST or bool(self.ephemeral and self._ephemeral_kinds.find(kind))

    @cached_property
    def _ephemeral_kinds(self) -> KindIndex[bool]:
        return KindIndex((kind, True) for kind in self.ephemeral)


@dataclass(frozen=True, eq=False)
class Catalogue(Validated):
    tenants: dict[str, Tenant]
    templates: Mapping[str, Template]  # for every tenant that has none of the same code
    providers: dict[str, Account]  # in the file's order
    routing: Routing
    residency: Residency
    expire_after: timedelta

    def is_ephemeral(self, tenant: str, kind: str) -> bool:
        return tenant in self.tenants and self.tenants[tenant].is_ephemeral(kind)

    def template(self, tenant: Tenant, code: str) -> Template | None:
        return tenant.templates.get(code) or self.templates.get(code) or SHIPPED.get(code)
