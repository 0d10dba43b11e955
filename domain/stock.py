"""Every item in force, and the catalogue that they make. A change costs the same however many people there are."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .access import SYSTEM_TENANT
from .catalogue import Catalogue, Rule, Scope, Tenant
from .items import MAPPINGS, WHOLE, Deployment, Item, TenantSettings
from .noise.controls import Control
from .owners import Owners
from .sections import Section

T = TypeVar("T")

_SHARDS = 512
_IN_FORCE = {Section.OVERRIDES, Section.SETTINGS, *(each for each in Section if each.name in Control.__members__)}
_OF_RULES = {Section.RULES, Section.SETTINGS}  # the settings have their order
# What each of a tenant's indexes is made from. A change to any other section leaves it as it is.
_MADE_FROM = {
    "noise": _IN_FORCE,
    "rules_for": _OF_RULES,
    "incident_rules_for": _OF_RULES,
    "why_no_rule_for": _OF_RULES,
    "channels_of_rules": _OF_RULES,
    "categories_of_rules": _OF_RULES,
    "categories_of_templates": {Section.TEMPLATES},
    "members": {Section.GROUPS},
    "override_timelines": {Section.SCHEDULE_OVERRIDES, Section.PEOPLE},
    "_identities": {Section.PEOPLE},
}


class Shelf(Mapping[str, Any]):
    """The values of one section, by name. It never changes: a successor shares the shards that it leaves alone."""

    def __init__(self, shards: dict[int, dict[str, Item]]) -> None:
        self._shards = shards
        self._derived: dict[object, Any] = {}

    def derived(self, make: "Callable[[Shelf], T]") -> T:
        """Made once for as long as the section stays as it is."""
        if make not in self._derived:
            self._derived[make] = make(self)
        made: T = self._derived[make]
        return made

    @property
    def names(self) -> list[str]:
        """In order."""
        return self.derived(sorted)

    def names_after(self, last: str) -> Iterator[str]:
        names = self.names
        return (names[place] for place in range(bisect_right(names, last), len(names)))

    def item(self, name: str) -> Item | None:
        shard = self._shards.get(hash(name) % _SHARDS)
        return shard.get(name) if shard else None

    def every_item(self) -> Iterator[Item]:
        return (item for shard in self._shards.values() for item in shard.values())

    def after(self, items: Iterable[Item]) -> "Shelf":
        copied: dict[int, dict[str, Item]] = {}
        for item in items:
            if (number := hash(item.name) % _SHARDS) not in copied:
                copied[number] = dict(self._shards.get(number, ()))
            if item.value is None:
                copied[number].pop(item.name, None)
            else:
                copied[number][item.name] = item
        return Shelf(self._shards | copied)

    def __getitem__(self, name: str) -> Any:
        if (item := self.item(name)) is None:
            raise KeyError(name)
        return item.value

    def __iter__(self) -> Iterator[str]:
        return (item.name for item in self.every_item())

    def __len__(self) -> int:
        return sum(map(len, self._shards.values()))


Shelves = dict[Section, Shelf]
_BARE: Shelves = dict.fromkeys(Section, Shelf({}))


@dataclass(frozen=True)
class _StockedTenant(Tenant):
    shelves: Shelves = field(default_factory=dict)

    def is_declared(self, section: Section, name: str) -> bool:
        item = self.shelves[section].item(name)
        return item is not None and item.declared


@dataclass(frozen=True, eq=False)
class Stock:
    shelves: dict[str, Shelves] = field(default_factory=dict)  # also of tenants that the file no longer has
    tenants: dict[str, Tenant] = field(default_factory=dict)
    keeps_owners: bool = True  # ready for routing; otherwise they are indexed if and when somebody asks

    def shelf(self, tenant: str, section: Section) -> Shelf:
        return self.shelves.get(tenant, _BARE)[section]

    def counterpart(self, item: Item) -> Item | None:
        return self.shelf(item.tenant, item.section).item(item.name)

    def every_item(self, tenant: str) -> Iterator[Item]:
        return (item for shelf in self.shelves.get(tenant, _BARE).values() for item in shelf.every_item())

    @property
    def deployment(self) -> Deployment:
        deployment: Deployment = self.shelf(SYSTEM_TENANT, Section.DEPLOYMENT)[WHOLE]
        return deployment

    def catalogue(self) -> Catalogue:
        shared, d = self.shelf(SYSTEM_TENANT, Section.SHARED_TEMPLATES), self.deployment
        return Catalogue(self.tenants, shared, d.providers, d.routing, d.residency, d.expire_after)

    def after(self, items: Iterable[Item]) -> "Stock":
        sorted_out: dict[str, dict[Section, list[Item]]] = defaultdict(lambda: defaultdict(list))
        for item in items:
            sorted_out[item.tenant][item.section].append(item)
        shelves, tenants = dict(self.shelves), dict(self.tenants)
        for name, sections in sorted_out.items():
            old = shelves.get(name, _BARE)
            shelves[name] = old | {section: old[section].after(new) for section, new in sections.items()}
            if WHOLE in shelves[name][Section.SETTINGS]:
                before = self.tenants.get(name)
                rules = before.rules if before and _OF_RULES.isdisjoint(sections) else _rules(shelves[name])
                tenants[name] = _tenant(shelves[name], rules)
                if self.keeps_owners:
                    owners = _owners(before, shelves[name], sections.get(Section.PEOPLE, ()))
                    vars(tenants[name])["owners"] = owners
                if before:
                    _keep_indexes(before, tenants[name], sections)
            else:
                tenants.pop(name, None)
        return Stock(shelves, tenants, self.keeps_owners)


def _owners(before: Tenant | None, shelves: Shelves, changed: Iterable[Item]) -> Owners:
    people, region = shelves[Section.PEOPLE], shelves[Section.SETTINGS][WHOLE].region
    if before is None or before.region != region:  # which says what a local number means
        return Owners(region).after((item.name, None, item.value) for item in people.every_item())
    return before.owners.after((id, before.people.get(id), people.get(id)) for id in {item.name for item in changed})


def _keep_indexes(before: Tenant, after: Tenant, changed: Mapping[Section, list[Item]]) -> None:
    """Or the router would stop to make them all again for each new device."""
    made = vars(before)
    for index, sections in _MADE_FROM.items():
        if index in made and sections.isdisjoint(changed):
            vars(after)[index] = made[index]
    if "noise" in made and before.timezone == after.timezone:
        for section in (Section.SILENCES, Section.OVERRIDES):  # there can be thousands of each
            old = getattr(before.noise, section.key)
            if section in changed or Section.SETTINGS in changed:  # by which a backtest gets its own
                getattr(after.noise, section.key).follow(old, [item.name for item in changed.get(section, ())])
            else:
                setattr(after.noise, section.key, old)


def _rules(shelves: Shelves) -> tuple[Rule, ...]:
    """The file's come first, in its order, and then the API's by name."""
    rules = {item.name: item.value for item in shelves[Section.RULES].every_item()}
    declared = [rules.pop(name) for name in shelves[Section.SETTINGS][WHOLE].rule_order]
    return (*declared, *(rules[name] for name in sorted(rules)))


def _tenant(shelves: Shelves, rules: tuple[Rule, ...]) -> Tenant:
    settings: TenantSettings = shelves[Section.SETTINGS][WHOLE]
    return _StockedTenant(
        **{section.key: shelves[section] for section in MAPPINGS},
        rules=rules,
        sensitive=settings.sensitive,
        ephemeral=settings.ephemeral,
        region=settings.region,
        providers=shelves[Section.PROVIDER_PREFERENCES].get(WHOLE, Scope()).providers,
        timezone=settings.timezone,
        locale=settings.locale,
        shadow=settings.shadow,
        shelves=shelves,
    )
