"""Finds what is wrong with a catalogue before it is saved."""

from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import combinations, zip_longest
from typing import NamedTuple
from zoneinfo import available_timezones

from .addresses import Channel, address_problem, endpoint_of
from .catalogue import Action, Catalogue, Person, Rule, Template, Tenant, Wording
from .conditions import compiled_condition
from .messages import EVENT_VARIABLES, required_path
from .planning import address_on
from .reasons import Refusal
from .templating import Program, compiled, did_you_mean, is_template

Place = tuple[str | int, ...]  # keys and list positions, from the top of the configuration

_timezones = cache(available_timezones)
_MAX_COMPARED = 200  # actions for one address; comparing them all with each other is quadratic


class Problem(NamedTuple):
    place: Place
    message: str


def errors(catalogue: Catalogue) -> Iterator[Problem]:
    for code, template in catalogue.templates.items():
        yield from _template(template, ("templates", code))
    for name, tenant in catalogue.tenants.items():
        for person_id, person in tenant.people.items():
            yield from _person(person, ("tenants", name, "people", person_id))
        for code, template in tenant.templates.items():
            yield from _template(template, ("tenants", name, "templates", code))
        names = set()
        for number, rule in enumerate(tenant.rules):
            place = ("tenants", name, "rules", number)
            if rule.name in names:
                yield Problem((*place, "name"), f"there is already a rule called {rule.name!r}")
            names.add(rule.name)
            yield from _rule(catalogue, tenant, rule, place)


def warnings(catalogue: Catalogue) -> Iterator[Problem]:
    """What is allowed, but seldom meant. Only for a catalogue without errors."""
    for name, tenant in catalogue.tenants.items():
        reaching: dict[tuple[object, ...], list[tuple[Rule, Action, Place]]] = {}
        for number, rule in enumerate(tenant.rules):
            for position, action in enumerate(rule.notify if rule.enabled else ()):
                place: Place = ("tenants", name, "rules", number, "notify", position)
                if catalogue.provider(action.channel, None) is None:
                    yield Problem(place, f"no provider is configured for {action.channel}, so this will fail")
                template = catalogue.template(tenant, action.template or "")
                if template and template.retired:
                    yield Problem(place, f"template {action.template!r} is retired, so this sends only pages")
                endpoint = endpoint_of(_address(tenant, action) or "")
                reaching.setdefault((action.channel, endpoint, action.name), []).append((rule, action, place))

        for actions in reaching.values():
            for (rule, action, _), (later, other, place) in combinations(actions[:_MAX_COMPARED], 2):
                if action.template != other.template and _may_both_match(rule, later):
                    yield Problem(
                        place,
                        f"rule {rule.name!r} reaches the same address with another template, and only the "
                        "first is sent; give one action a `name` to send both",
                    )


def template_problems(
    build: Callable[[str], Program], source: str, known: Collection[str], place: Place
) -> Iterator[Problem]:
    try:
        if problem := build(source).problem(known):
            yield Problem(place, problem)
    except Refusal as refusal:
        yield Problem(place, refusal.detail)


def _person(person: Person, place: Place) -> Iterator[Problem]:
    if person.email is not None and (problem := address_problem(Channel.EMAIL, person.email)):
        yield Problem((*place, "email"), problem)
    if person.timezone != "UTC" and person.timezone not in _timezones():
        yield Problem((*place, "timezone"), "unknown time zone" + did_you_mean(person.timezone, _timezones()))


def _template(template: Template, place: Place) -> Iterator[Problem]:
    wordings: dict[Place, Wording] = {place: template}
    wordings |= {(*place, "channels", channel.value): variant for channel, variant in template.channels.items()}
    sources = {
        (*within, part): source
        for within, wording in wordings.items()
        for part in ("subject", "body", "html")
        if (source := getattr(wording, part))
    }
    known = (*EVENT_VARIABLES, "person")
    problems = [p for at, source in sources.items() for p in template_problems(compiled, source, known, at)]
    yield from problems

    email = template.wording(Channel.EMAIL)
    if not sources:
        yield Problem(place, "a template needs a subject, a body or html")
    elif (email.html or Channel.EMAIL in template.channels) and not (email.subject or "").strip():
        yield Problem(place, "an email template needs a subject")
    for number, variable in enumerate(() if problems else template.required):
        if not any(compiled(source).uses(required_path(variable)) for source in sources.values()):
            yield Problem((*place, "required", number), f"required variable {variable!r} is never used")


def _rule(catalogue: Catalogue, tenant: Tenant, rule: Rule, place: Place) -> Iterator[Problem]:
    for at, when in (((*place, "when"), rule.when), ((*place, "match", "when"), rule.match.when)):
        if when is not None:
            yield from template_problems(compiled_condition, when, EVENT_VARIABLES, at)
    if not rule.notify:
        yield Problem((*place, "notify"), "a rule needs at least one action")
    for number, action in enumerate(rule.notify):
        yield from _addressee(tenant, action, (*place, "notify", number))
        yield from _means(catalogue, tenant, action, (*place, "notify", number))


def _addressee(tenant: Tenant, action: Action, place: Place) -> Iterator[Problem]:
    if (action.person is None) == (action.address is None):
        yield Problem(place, "an action needs either a person or an address")
    elif action.address is not None:
        if is_template(action.address):
            yield from template_problems(compiled, action.address, EVENT_VARIABLES, (*place, "address"))
        elif problem := address_problem(action.channel, action.address.strip()):
            yield Problem((*place, "address"), problem)
    elif action.person not in tenant.people:
        hint = did_you_mean(str(action.person), tenant.people)
        yield Problem((*place, "person"), f"unknown person {action.person!r}{hint}")
    elif not _address(tenant, action):
        yield Problem((*place, "person"), f"{action.person} has no address for {action.channel}")


def _means(catalogue: Catalogue, tenant: Tenant, action: Action, place: Place) -> Iterator[Problem]:
    providers = catalogue.providers.get(action.channel, ())
    if action.provider is not None and action.provider not in providers:
        hint = did_you_mean(action.provider, providers)
        yield Problem((*place, "provider"), f"no {action.channel} provider is called {action.provider!r}{hint}")
    if action.template is None:
        return
    template = catalogue.template(tenant, action.template)
    if template is None:
        hint = did_you_mean(action.template, [*tenant.templates, *catalogue.templates])
        yield Problem((*place, "template"), f"unknown template {action.template!r}{hint}")
    elif action.channel is Channel.EMAIL and not (template.wording(Channel.EMAIL).subject or "").strip():
        yield Problem((*place, "template"), f"template {action.template!r} has no subject, which email needs")


def _address(tenant: Tenant, action: Action) -> str | None:
    if action.person is None:
        return action.address
    return address_on(action.channel, action.person, tenant.people[action.person])


def _may_both_match(one: Rule, other: Rule) -> bool:
    a, b = one.match, other.match
    choices = [(a.scope, b.scope), (a.resource, b.resource), *((v, b.labels.get(k)) for k, v in a.labels.items())]
    if any(x and y and not set(x) & set(y) and "*" not in "".join((*x, *y)) for x, y in choices):
        return False
    return any(_patterns_overlap(x, y) for x in a.kind for y in b.kind)


def _patterns_overlap(one: str, other: str) -> bool:
    if "*" in (one, other):
        return True
    for a, b in zip_longest(one.split("."), other.split(".")):
        if a is None or b is None or (a != b and not {a, b} & {"*", ">"}):
            return False
        if ">" in (a, b):
            break
    return True
