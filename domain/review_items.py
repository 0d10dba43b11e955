"""Finds what is wrong with one item of a tenant's, whether the file has it or the API."""

from collections.abc import Collection, Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from .addresses import ACCOUNT_BOUND, Channel, address_problem
from .addressing import action_at, addressee_of, addresses_on
from .catalogue import Action, Catalogue, Destination, Group, Person, Rule, Scope
from .conditions import compiled_condition
from .deliveries import Addressee
from .deployment import Preferences
from .heartbeats import Heartbeat
from .incidents.paging import action_of
from .incidents.policies import Policy, Target
from .incidents.review import incident_rule_errors, shape_problem, targets_of
from .kinds import is_name
from .locales import Bundle
from .messages import EVENT_VARIABLES
from .noise.controls import StormBreaker
from .noise.review import control_errors
from .on_call.overrides import ScheduleOverride
from .on_call.review import layer_errors
from .on_call.schedules import Schedule
from .problems import Place, Problem
from .reasons import Refusal
from .review_routes import choice_errors, preference_errors, prefix_errors, sharing_errors
from .review_strings import string_errors
from .review_templates import bundle_errors, template_errors, template_problems
from .rosters import Roster
from .routes import Routes
from .sections import Section
from .templates import Template
from .templating import compiled, did_you_mean, is_template

MAX_DEVICES = 100

_MAX_HINTS = 20  # no more problems than that are shown
_CHANNELS = {
    "email": Channel.EMAIL,
    "phone": Channel.SMS,
    "devices": Channel.PUSH,
    "chat": Channel.CHAT,
    "pager": Channel.PAGER,
}
_PLAIN = {field: Action(channel) for field, channel in _CHANNELS.items()}

Audience = tuple[str | None, ...]


def audience_of(action: Action) -> Audience:
    """All that decides whom an action reaches, and by which provider."""
    return action.channel, action.provider, action.person, action.group, action.destination, action.address


class Review:
    def __init__(self, catalogue: Catalogue, tenant: str) -> None:
        self._catalogue, self._routes = catalogue, Routes(catalogue)
        self._name, self._tenant = tenant, catalogue.tenants[tenant]
        self._unknowns = 0
        # Many rules can name one large group.
        self._addresses: dict[Audience, list[str]] = {}
        self._refusals: dict[Audience, list[str]] = {}

    def errors(self, name: str, value: object, place: Place) -> Iterator[Problem]:
        match value:
            case Person():
                yield from self._person(value, place, self._tenant.is_declared(Section.PEOPLE, name))
            case Destination():
                yield from self._destination(value, place, self._tenant.is_declared(Section.DESTINATIONS, name))
            case Rule():
                yield from self._rule(value, place, self._tenant.is_declared(Section.RULES, name))
            case Policy():
                yield from self._policy(value, place, self._tenant.is_declared(Section.POLICIES, name))
            case Template():
                yield from template_errors(value, place)
                yield from string_errors(value, self._tenant, place)
            case Scope():
                yield from self.preference_errors(value.providers, place)
            case Group():
                for number, person in enumerate(value.people):
                    yield from self._unknown("person", person, self._tenant.people, (*place, "people", number))
                for number, group in enumerate(value.groups):
                    yield from self._unknown("group", group, self._tenant.groups, (*place, "groups", number))
            case Schedule():
                yield from self._schedule(value, place)
            case ScheduleOverride() if self._tenant.is_declared(Section.SCHEDULE_OVERRIDES, name):
                yield Problem(place, "only the API makes these; here, add a layer with `starts_at` and `ends_at`")
            case Bundle():
                yield from bundle_errors(value, place)
            case Heartbeat():
                if not is_name(name):
                    yield Problem(place, "a heartbeat's name is 1 to 64 letters, digits, _ and -")
                if value.escalate is not None:
                    yield from self._unknown("policy", value.escalate, self._tenant.policies, (*place, "escalate"))
            case StormBreaker():
                yield from self._control(value, place)
                yield from self._template(value.template, None, (*place, "template"))
            case _:
                yield from self._control(value, place)

    def preference_errors(self, preferences: Preferences, place: Place) -> Iterator[Problem]:
        return preference_errors(self._catalogue, self._name, preferences, (*place, "providers"))

    def cycles(self, place: Place) -> Iterator[Problem]:
        """One problem for each group of the first cycle that is found."""
        try:
            TopologicalSorter({name: group.groups for name, group in self._tenant.groups.items()}).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            for name, inner in pairwise(cycle):
                yield Problem((*place, name, "groups"), f"through {inner!r}, the group would be within itself")

    def doubts(self, action: Action, place: Place) -> Iterator[Problem]:
        """What is allowed, but seldom meant. Only for an action of the file's, with no errors."""
        template = self._catalogue.template(self._tenant, action.template or "")
        if template and template.retired:
            yield Problem(place, f"template {action.template!r} is retired, so this sends only pages")
        if action.group is not None and not action.optional and not self.addresses(action):
            yield Problem(place, f"nobody in {action.group} has an address for {action.channel}")
        elif place[-2] == "fallback" and not self.addresses(action):
            yield Problem(place, f"{action.person} has no address for {action.channel}, so this link is passed over")
        if (audience := audience_of(action)) not in self._refusals:
            self._refusals[audience] = list(dict.fromkeys(self._refusals_of(action)))
        yield from (Problem(place, f"{detail}, so this will fail") for detail in self._refusals[audience])

    def _refusals_of(self, action: Action) -> Iterator[str]:
        tenant, routes = self._tenant, self._routes
        order = action_at(tenant.destinations[action.destination], action) if action.destination else action
        for address in self.addresses(action):
            addressee = Addressee(via=action.provider, subscribes=action.provider in routes.rosters)
            if not (addressee.subscribes or is_template(address)):
                addressee = addressee_of(routes, tenant, order, address, trusted=True)
            route = routes.route(self._name, None, action.channel, addressee)
            if refusal := routes.refusal(action.channel, addressee, route):
                yield refusal.detail

    def addresses(self, action: Action) -> list[str]:
        """As they are written. Only for an action whose recipient exists."""
        if (audience := audience_of(action)) not in self._addresses:
            self._addresses[audience] = self._addresses_of(action)
        return self._addresses[audience]

    def _addresses_of(self, action: Action) -> list[str]:
        tenant = self._tenant
        if action.destination is not None:
            return [tenant.destinations[action.destination].address]
        if action.address is not None:
            return [action.address]
        if roster := self._routes.rosters.get(action.provider or ""):
            return list(roster.subscribers)
        ids = (action.person or "",) if action.group is None else tenant.members(action.group)
        return [address for id in ids for address in addresses_on(action.channel, id, tenant.people[id])]

    def _person(self, person: Person, place: Place, declared: bool) -> Iterator[Problem]:
        for field, action in _PLAIN.items():
            for address in addresses_on(action.channel, "", person):
                yield from self._address(action, address, (*place, field), declared)
        if len(person.devices) > MAX_DEVICES:
            yield Problem((*place, "devices"), f"a person can have {MAX_DEVICES}")
        yield from self._control(person.quiet_hours, (*place, "quiet_hours"))

    def _control(self, control: object, place: Place) -> Iterator[Problem]:
        return control_errors(self._tenant, control, place)

    def _schedule(self, schedule: Schedule, place: Place) -> Iterator[Problem]:
        yield from layer_errors(self._tenant, schedule, place)
        for number, layer in enumerate(schedule.layers):
            for position, turn in enumerate(layer.people):
                at = (*place, "layers", number, "people", position)
                yield from (p for person in turn for p in self._unknown("person", person, self._tenant.people, at))
        notices, at = schedule.notices, (*place, "notices", "template")
        yield from dict.fromkeys(
            p for channel in notices.channels for p in self._template(notices.template, channel, at)
        )

    def _destination(self, destination: Destination, place: Place, declared: bool) -> Iterator[Problem]:
        action = Action(destination.channel, provider=destination.provider)
        if is_template(destination.address):
            yield Problem((*place, "address"), "a destination's address cannot be a template")
        else:
            yield from self._address(action, destination.address, (*place, "address"), declared)
        yield from self._means(action, place)
        if destination.secret and destination.channel is not Channel.WEBHOOK:
            yield Problem((*place, "secret"), "only a webhook is signed")

    def _rule(self, rule: Rule, place: Place, declared: bool) -> Iterator[Problem]:
        for at, when in (((*place, "when"), rule.when), ((*place, "match", "when"), rule.match.when)):
            if when is not None:
                yield from template_problems(compiled_condition, when, EVENT_VARIABLES, at)
        if not rule.notify and not rule.opens_incidents:
            yield Problem((*place, "notify"), "a rule needs at least one action, or a policy to `escalate` by")
        if rule.escalate is not None:
            yield from self._unknown("policy", rule.escalate, self._tenant.policies, (*place, "escalate"))
        yield from self._template(rule.follow_up, None, (*place, "follow_up"))
        yield from incident_rule_errors(rule, place)
        for number, first in enumerate(rule.notify):
            start: Place = (*place, "notify", number)
            yield from self._control(first.throttle, (*start, "throttle"))
            if roster := self._routes.rosters.get(first.provider or ""):
                yield from self._sharing(rule, first, roster, start) if declared else self._means(first, start)
                continue
            chain = list(links_of(first, start))
            if first.fallback_after and not first.fallback:
                yield Problem((*start, "fallback_after"), "there is no `fallback` to take")
            yield from self._control(first.digest, (*start, "digest"))
            if first.digest:
                yield from self._template(first.digest.template, first.channel, (*start, "digest", "template"))
            problems = [problem for action, at in chain for problem in self._recipient(action, at, declared)]
            yield from problems
            # A group's members come and go. One who has no address gets a failed delivery.
            is_excused = chain[-1][0].optional or any(action.group is not None for action, _ in chain)
            if not problems and not is_excused and not any(self.addresses(action) for action, _ in chain):
                channels = " or ".join(action.channel for action, _ in chain)
                yield Problem((*start, "person"), f"{first.person} has no address for {channels}")
            for action, at in chain:
                yield from self._means(action, at)

    def _sharing(self, rule: Rule, action: Action, roster: Roster, place: Place) -> Iterator[Problem]:
        yield from sharing_errors(self._catalogue, self._name, rule, action, roster, place)
        yield from self._template(action.template, action.channel, (*place, "template"))

    def _policy(self, policy: Policy, place: Place, declared: bool) -> Iterator[Problem]:
        yield from self._template(policy.template, None, (*place, "template"))
        for target, at in targets_of(policy, place):
            yield from self.target_errors(target, at, declared)

    def target_errors(self, target: Target, place: Place, declared: bool) -> Iterator[Problem]:
        if problem := shape_problem(target):
            yield Problem(place, problem)
            return
        if target.schedule is not None:
            yield from self._unknown("schedule", target.schedule, self._tenant.schedules, (*place, "schedule"))
        else:
            yield from self._recipient(action_of(self._tenant, target), place, declared)
        if target.channel or target.destination in self._tenant.destinations:
            yield from self._means(action_of(self._tenant, target), place)
        else:
            yield from self._template(target.template, None, (*place, "template"))

    def _recipient(self, action: Action, place: Place, declared: bool) -> Iterator[Problem]:
        tenant = self._tenant
        if len(action.whom) != 1:
            yield Problem(place, "an action needs either a person or an address, or else one group or destination")
            return
        [(key, name)] = action.whom.items()
        place = (*place, key)
        if key == "address" and is_template(name):
            yield from template_problems(compiled, name, EVENT_VARIABLES, place)
        elif key == "address":
            yield from self._address(action, name, place, declared)
        elif key == "destination" and name in tenant.destinations:
            if not tenant.destinations[name].suits(action.channel):
                yield Problem(place, f"{name!r} is for {tenant.destinations[name].channel}, not {action.channel}")
        else:
            known = tenant.people if key == "person" else tenant.groups if key == "group" else tenant.destinations
            yield from self._unknown(key, name, known, place)

    def _address(self, action: Action, address: str, place: Place, declared: bool) -> Iterator[Problem]:
        catalogue = self._catalogue
        prefix, colon, _ = address.strip().partition(":")
        account = catalogue.providers.get(prefix) if colon and action.channel in ACCOUNT_BOUND else None
        if account and account.type != prefix and not declared:
            yield Problem(place, f"only the file can put a provider's name before the colon; write {account.type}:")
            return
        try:
            addressee = addressee_of(self._routes, self._tenant, action, address, trusted=declared)
        except Refusal as refusal:
            yield Problem(place, refusal.detail.removeprefix("address: "))
            return
        if problem := address_problem(action.channel, addressee.address):
            yield Problem(place, problem)
        elif refused := catalogue.residency.refusal((action.channel,), addressee.address):
            yield Problem(place, refused.detail.removeprefix("address: "))
        elif addressee.via and addressee.via != action.provider:
            yield from prefix_errors(catalogue, self._name, action.channel, addressee.via, place)

    def _means(self, action: Action, place: Place) -> Iterator[Problem]:
        catalogue = self._catalogue
        if action.provider is not None:
            yield from choice_errors(catalogue, self._name, action.channel, (action.provider,), (*place, "provider"))
        yield from self._template(action.template, action.channel, (*place, "template"))

    def _template(self, code: str | None, channel: Channel | None, place: Place) -> Iterator[Problem]:
        catalogue, tenant = self._catalogue, self._tenant
        if code is None:
            return
        if (template := catalogue.template(tenant, code)) is None:
            known = [*tenant.templates, *catalogue.templates] if self._unknowns < _MAX_HINTS else []
            yield from self._unknown("template", code, known, place)
        elif channel is Channel.EMAIL and not (template.wording(Channel.EMAIL).subject or "").strip():
            yield Problem(place, f"template {code!r} has no subject, which email needs")
        elif channel and channel is not Channel.WEBHOOK and _has_text_only_elsewhere(template, channel):
            yield Problem(place, f"template {code!r} has no subject or body for {channel}")
        elif code not in tenant.templates:  # a top-level one, which takes this tenant's strings
            for problem in string_errors(template, tenant, ()):
                yield Problem(place, f"in template {code!r}, {problem.message}")

    def _unknown(self, what: str, name: str, known: Collection[str], place: Place) -> Iterator[Problem]:
        if name not in known:
            self._unknowns += 1
            is_hinted = self._unknowns <= _MAX_HINTS
            yield Problem(place, f"unknown {what} {name!r}{did_you_mean(name, known) if is_hinted else ''}")


def links_of(first: Action, place: Place) -> Iterator[tuple[Action, Place]]:
    for number, action in enumerate(first.chain):
        yield action, (*place, "fallback", number - 1) if number else place


def _has_text_only_elsewhere(template: Template, channel: Channel) -> bool:
    wording = template.wording(channel)
    return bool(template.channels) and not (wording.subject or wording.body)
