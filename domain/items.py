"""A catalogue taken apart into items, which are stored, compared and changed one at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any, NamedTuple, get_args, get_type_hints

from .access import SYSTEM_TENANT
from .catalogue import Catalogue, Rule, Scope, Tenant
from .deployment import Account, Residency, Routing
from .sections import Section
from .templates import Template

WHOLE = "all"  # the name of the item in a section that has just one


@dataclass(frozen=True)
class TenantSettings:
    """A tenant exists for as long as it has these."""

    sensitive: tuple[str, ...] = ()
    region: str | None = None
    timezone: str = "UTC"
    locale: str = "en"
    rule_order: tuple[str, ...] = ()  # of the file's rules
    shadow: bool = False
    ephemeral: tuple[str, ...] = ()


@dataclass(frozen=True)
class Deployment:
    """What takes a restart to change."""

    providers: dict[str, Account]
    routing: Routing
    residency: Residency
    expire_after: timedelta
    source_tenants: dict[str, str]  # by source, where it is fixed
    fingerprints: dict[str, str]  # of each part of the file, as it is written


# Those that a Tenant has as mappings, under the section's own name.
MAPPINGS = [
    section for section in Section if section.key in Tenant.__dataclass_fields__ and section is not Section.RULES
]
_TENANT_TYPES = get_type_hints(Tenant)
MODELS: dict[Section, type] = {
    **{section: get_args(_TENANT_TYPES[section.key])[1] for section in MAPPINGS},
    Section.RULES: Rule,
    Section.PROVIDER_PREFERENCES: Scope,
    Section.SETTINGS: TenantSettings,
    Section.SHARED_TEMPLATES: Template,
    Section.DEPLOYMENT: Deployment,
}


class Item(NamedTuple):
    tenant: str
    section: Section
    name: str
    value: Any  # of its section's model, or None once it is removed
    declared: bool = False  # by the file
    revision: int = 0  # that last changed it


class Change(NamedTuple):
    before: Item | None
    after: Item

    @property
    def is_real(self) -> bool:
        if self.before is None or self.before.value is None:
            return self.after.value is not None
        return (self.before.value, self.before.declared) != (self.after.value, self.after.declared)

    @property
    def verb(self) -> str:
        if self.after.value is None:
            return "removed"
        return "added" if self.before is None or self.before.value is None else "changed"

    @property
    def fields(self) -> list[str]:
        """Those that differ, in an item that is there both before and after."""
        old, new = self.before and self.before.value, self.after.value
        if old is None or new is None:
            return []
        return [field.name for field in fields(new) if getattr(old, field.name) != getattr(new, field.name)]


def sections_of(tenant: Tenant) -> dict[Section, Mapping[str, Any]]:
    return {section: getattr(tenant, section.key) for section in MAPPINGS}


def declared_items(catalogue: Catalogue, deployment: Deployment) -> Iterator[Item]:
    """All that a file declares."""
    yield Item(SYSTEM_TENANT, Section.DEPLOYMENT, WHOLE, deployment, True)
    for code, template in catalogue.templates.items():
        yield Item(SYSTEM_TENANT, Section.SHARED_TEMPLATES, code, template, True)
    for name, tenant in catalogue.tenants.items():
        rules = {rule.name: rule for rule in tenant.rules}
        settings = TenantSettings(
            tenant.sensitive,
            tenant.region,
            tenant.timezone,
            tenant.locale,
            tuple(rules),
            tenant.shadow,
            tenant.ephemeral,
        )
        sections: dict[Section, Mapping[str, Any]] = {
            **sections_of(tenant),
            Section.RULES: rules,
            Section.PROVIDER_PREFERENCES: {WHOLE: Scope(tenant.providers)} if tenant.providers else {},
            Section.SETTINGS: {WHOLE: settings},
        }
        for section, values in sections.items():
            yield from (Item(name, section, key, value, True) for key, value in values.items())
