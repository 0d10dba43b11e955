"""Works out what a write, a file or a rollback would change, and what that would break."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from .catalogue import Rule
from .incidents.review import references_of
from .items import Change, Item
from .noise.doubts import control_doubts
from .problems import Place, Problem
from .review_items import Review
from .sections import Section
from .stock import Shelf, Stock

OPERATORS_OWN = (Section.SILENCES, Section.OVERRIDES)  # which a rollback leaves alone
_NAMED_BY_RULES = {Section.POLICIES, Section.TEMPLATES, Section.PEOPLE, Section.GROUPS, Section.DESTINATIONS}


def changes_to(stock: Stock, wanted: Iterable[Item]) -> list[Change]:
    return [change for item in wanted if (change := Change(stock.counterpart(item), item)).is_real]


def changes_to_declare(stock: Stock, declared: Iterable[Item]) -> list[Change]:
    """What the file no longer has goes. What the API wrote stays, unless the file now has an item of that name."""
    held = (item for tenant in stock.shelves for item in stock.every_item(tenant) if item.declared)
    wanted = {item[:3]: item._replace(value=None) for item in held} | {item[:3]: item for item in declared}
    return changes_to(stock, (wanted[key] for key in sorted(wanted)))


def undoing(stock: Stock, since: Iterable[Change]) -> tuple[list[Item], int]:
    """The API's items as they were before these changes, and how many of those the file has taken over."""
    items, taken_over = [], 0
    for before, after in since:
        if after.section in (*OPERATORS_OWN, Section.SCHEDULE_OVERRIDES):
            continue
        value = None if before is None or before.declared else before.value
        if (now := stock.counterpart(after)) is None or not now.declared:
            items.append(Item(after.tenant, after.section, after.name, value))
        elif value is not None:
            taken_over += 1
    return items, taken_over


def edit_problems(before: Stock, tenant: str, changes: Collection[Change]) -> Iterator[Problem]:
    """Of the items that the API changes, and of those that refer to them. Each place starts with section and name."""
    items = [change.after for change in changes]
    after = before.after(items)
    review = _review(after, tenant)
    for item in items:
        yield from _errors(review, item)
    if any(item.section is Section.GROUPS for item in items):
        yield from review.cycles((Section.GROUPS,))
    yield from _new_problems(before, after, tenant, _dependants(before, tenant, items))


def edit_doubts(stock: Stock, item: Item) -> Iterator[Problem]:
    """What is allowed, but seldom meant, in an item that has no errors."""
    return control_doubts(stock.catalogue(), stock.tenants[item.tenant], item.value, ())


def declaration_problems(before: Stock, after: Stock, tenant: str) -> Iterator[Problem]:
    """What a file breaks in the items that the API wrote."""
    return _new_problems(before, after, tenant, (item for item in after.every_item(tenant) if not item.declared))


def _new_problems(before: Stock, after: Stock, tenant: str, items: Iterable[Item]) -> Iterator[Problem]:
    """What was broken already must not stand in the way of every other change."""
    review, earlier = _review(after, tenant), _review(before, tenant) if tenant in before.tenants else None
    for item in items:
        old: set[Place] | None = None
        for problem in _errors(review, item):
            if old is None:
                old = {known.place for known in _errors(earlier, item)} if earlier else set()
            if problem.place not in old:
                yield problem


def _dependants(stock: Stock, tenant: str, items: Collection[Item]) -> Iterator[Item]:
    """Those that stay as they are, so the stock from before the change has them."""
    changed = {(item.section, item.name) for item in items}
    has_strings = any(item.section is Section.LOCALES for item in items)
    if has_strings:
        templates = stock.shelf(tenant, Section.TEMPLATES).every_item()
        yield from (template for template in templates if (Section.TEMPLATES, template.name) not in changed)
    rules = stock.shelf(tenant, Section.RULES)
    affected = rules.every_item() if has_strings else _rules_naming(rules, changed)
    yield from (rule for rule in affected if (Section.RULES, rule.name) not in changed)
    for policy in stock.shelf(tenant, Section.POLICIES).every_item():
        is_affected = has_strings or not changed.isdisjoint(references_of(policy.value))
        if is_affected and (Section.POLICIES, policy.name) not in changed:
            yield policy
    for breaker in stock.shelf(tenant, Section.STORM_BREAKERS).every_item():
        is_affected = has_strings or (Section.TEMPLATES, breaker.value.template) in changed
        if is_affected and (Section.STORM_BREAKERS, breaker.name) not in changed:
            yield breaker
    if has_strings or any(item.section is Section.TEMPLATES or item.value is None for item in items):
        schedules = stock.shelf(tenant, Section.SCHEDULES).every_item()
        yield from (schedule for schedule in schedules if (Section.SCHEDULES, schedule.name) not in changed)
    if any(item.value is None and item.section is Section.POLICIES for item in items):
        heartbeats = stock.shelf(tenant, Section.HEARTBEATS).every_item()
        yield from (heartbeat for heartbeat in heartbeats if (Section.HEARTBEATS, heartbeat.name) not in changed)
    if any(item.value is None and item.section in (Section.PEOPLE, Section.GROUPS) for item in items):
        groups = stock.shelf(tenant, Section.GROUPS).every_item()
        yield from (group for group in groups if (Section.GROUPS, group.name) not in changed)


def _rules_naming(rules: Shelf, changed: Iterable[tuple[Section, str]]) -> Iterable[Item]:
    nameable = sorted(each for each in changed if each[0] in _NAMED_BY_RULES)
    return {rule.name: rule for each in nameable for rule in rules.derived(_by_reference).get(each, ())}.values()


def _by_reference(rules: Shelf) -> dict[tuple[Section, str], list[Item]]:
    naming = defaultdict(list)
    for rule in rules.every_item():
        for section, name in _references(rule.value):
            if name is not None:
                naming[section, name].append(rule)
    return naming


def _references(rule: Rule) -> Iterator[tuple[Section, str | None]]:
    yield from ((Section.POLICIES, rule.escalate), (Section.TEMPLATES, rule.follow_up))
    for action in (link for first in rule.notify for link in first.chain):
        yield from ((Section.PEOPLE, action.person), (Section.GROUPS, action.group))
        yield from ((Section.DESTINATIONS, action.destination), (Section.TEMPLATES, action.template))
        yield Section.TEMPLATES, action.digest.template if action.digest else None


def _errors(review: Review, item: Item) -> Iterator[Problem]:
    return review.errors(item.name, item.value, (item.section, item.name))


def _review(stock: Stock, tenant: str) -> Review:
    """Other tenants' providers are left out, so that no message or hint gives their names away."""
    catalogue = stock.catalogue()
    own = {name: a for name, a in catalogue.providers.items() if a.tenants is None or tenant in a.tenants}
    return Review(replace(catalogue, providers=own), tenant)
