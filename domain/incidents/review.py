"""Finds what is wrong, or seldom meant, in a policy and in what a rule says of incidents."""

from collections.abc import Iterator

from ..addresses import Channel
from ..addressing import addresses_on
from ..catalogue import Catalogue, Rule, Tenant
from ..on_call.schedules import people_of
from ..problems import Place, Problem
from ..sections import Section
from ..templating import is_template
from .paging import contacts_of
from .policies import Policy, Target

MAX_GROUP_BY = 20


def incident_rule_errors(rule: Rule, place: Place) -> Iterator[Problem]:
    if rule.must_acknowledge and rule.group_by:
        yield Problem((*place, "group_by"), "under `must_acknowledge`, each event has an incident to itself")
    if rule.follow_up and not rule.opens_incidents:
        yield Problem((*place, "follow_up"), "the rule opens no incident; give it `escalate` or `group_by`")
    if len(rule.group_by) > MAX_GROUP_BY:
        yield Problem((*place, "group_by"), f"it can have {MAX_GROUP_BY} names")
    for number, name in enumerate(rule.group_by):
        if is_template(name) or "," in name or name.strip() in ("", "...", "labels", "data"):
            yield Problem(
                (*place, "group_by", number), "write one name in each entry, such as labels.host or data.site"
            )


def targets_of(policy: Policy, place: Place) -> Iterator[tuple[Target, Place]]:
    for number, step in enumerate(policy.steps):
        yield from ((target, (*place, "steps", number, "notify", n)) for n, target in enumerate(step.notify))


def shape_problem(target: Target) -> str | None:
    if len(target.whom) != 1:
        return "it needs just one person, group, schedule, destination or address"
    if target.channel is None and (target.address is not None or target.provider is not None):
        return "with an address or a provider, it needs a `channel`"
    return None


def references_of(policy: Policy) -> Iterator[tuple[Section, str | None]]:
    yield Section.TEMPLATES, policy.template
    for target, _ in targets_of(policy, ()):
        yield from ((Section.PEOPLE, target.person), (Section.GROUPS, target.group))
        yield from ((Section.SCHEDULES, target.schedule), (Section.DESTINATIONS, target.destination))
        yield Section.TEMPLATES, target.template


def policy_doubts(catalogue: Catalogue, tenant: Tenant, policy: Policy, place: Place) -> Iterator[Problem]:
    served = {channel for account in catalogue.providers.values() if account.usable for channel in account.channels}
    for number, step in enumerate(policy.steps):
        at, reaches_somebody, gaps = (*place, "steps", number), False, []
        for position, target in enumerate(step.notify):
            people = _everyone_in(tenant, target)
            beyond = [id for id in people if not _can_be_paged(tenant, id, target.channel, served)]
            destination = tenant.destinations.get(target.destination or "")
            is_place = (destination or target.address) and (target.channel or (destination and destination.channel))
            reaches_somebody |= is_place in served or len(beyond) < len(people)
            if beyond and (target.group is None or len(beyond) == len(people)):
                gaps.append(Problem((*at, "notify", position), f"{beyond[0]} has no address that can be paged here"))
        yield from gaps if reaches_somebody else [Problem(at, "this step would reach nobody")]


def policies_in_doubt(catalogue: Catalogue) -> list[tuple[str, str]]:
    """The tenants and names of those that cannot page all whom they name."""
    return [
        (owner, name)
        for owner, tenant in catalogue.tenants.items()
        for name, policy in tenant.policies.items()
        if any(policy_doubts(catalogue, tenant, policy, ()))
    ]


def _everyone_in(tenant: Tenant, target: Target) -> list[str]:
    if schedule := tenant.schedules.get(target.schedule or ""):
        return list(people_of(schedule))
    return list(tenant.members(target.group)) if target.group else [target.person] if target.person else []


def _can_be_paged(tenant: Tenant, id: str, only: Channel | None, served: set[Channel]) -> bool:
    if (person := tenant.people.get(id)) is None:
        return False
    channels = [only] if only else [contact.channel for contact in contacts_of(id, person)]
    return any(channel in served and addresses_on(channel, id, person) for channel in channels)
