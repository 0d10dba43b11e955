"""Turns what is proposed for a backtest into changes to one tenant's catalogue. Nothing is saved."""

from collections.abc import Mapping, Sequence
from itertools import islice

from ..channels.registry import PROVIDERS
from ..domain import editing
from ..domain.access import SYSTEM_TENANT
from ..domain.items import MAPPINGS, WHOLE, Change, Item, declared_items
from ..domain.sections import Section
from ..domain.stock import Stock
from ..schema.backtests import ProposedItem
from ..schema.catalogue_file import CatalogueFile
from ..schema.errors import Conflict, Invalid
from ..schema.items import invalid, read_value, stored_name
from ..schema.validation import MAX_REPORTED, spelt
from .calls import Call
from .configuration import parts_needing_a_restart

_SECTIONS = (*MAPPINGS, Section.RULES, Section.PROVIDER_PREFERENCES)


def narrowed(stock: Stock, tenant: str) -> Stock:
    """To the tenant, and what all tenants share."""
    return Stock({name: stock.shelves[name] for name in (SYSTEM_TENANT, tenant)}, {tenant: stock.tenants[tenant]})


def proposed_changes(
    call: Call,
    stock: Stock,
    tenant: str,
    file: tuple[str, bytes] | None,
    environment: Mapping[str, str],
    items: Sequence[ProposedItem],
) -> tuple[list[Change], list[str]]:
    """With any warnings. Raises ConfigurationError or Conflict."""
    wanted, warnings = _of_file(call, stock, tenant, CatalogueFile(*file, environment)) if file else ([], [])
    declared = stock.after(wanted)
    own = [_item(declared, tenant, number, item) for number, item in enumerate(items)]
    if problems := list(
        islice(editing.edit_problems(declared, tenant, editing.changes_to(declared, own)), MAX_REPORTED)
    ):
        raise invalid(problems)
    return editing.changes_to(stock, {item[:3]: item for item in (*wanted, *own)}.values()), warnings


def _of_file(call: Call, stock: Stock, tenant: str, file: CatalogueFile) -> tuple[list[Item], list[str]]:
    """What `tocsin apply` would change."""
    changes = editing.changes_to_declare(
        stock, declared_items(file.catalogue_of(tenant, stock.catalogue(), PROVIDERS), stock.deployment)
    )
    wanted = [item for _, item in changes if item.tenant == tenant or item.section is Section.SHARED_TEMPLATES]
    if broken := list(islice(editing.declaration_problems(stock, stock.after(wanted), tenant), MAX_REPORTED)):
        lines = (f"{spelt(problem.place)}: {problem.message}" for problem in broken)
        raise Conflict("\n".join(["the file would break what was written through the API", *lines]))
    # A tenant could otherwise guess at the deployment's settings, one try after another.
    parts = parts_needing_a_restart(call, file, stock.deployment) if call.caller.tenant is None else []
    return wanted, [f"The file's `{part}` is not the running one, which was used instead." for part in parts]


def _item(stock: Stock, tenant: str, number: int, item: ProposedItem) -> Item:
    """One of the file's can be tried out too, and keeps its place among the rules."""
    try:
        if item.section not in _SECTIONS:
            raise Invalid(("section", f"must be one of {', '.join(_SECTIONS)}"))
        name = WHOLE if item.section is Section.PROVIDER_PREFERENCES else stored_name(item.section, item.name)
        old = stock.shelf(tenant, item.section).item(name)
        if item.value is None and (old is None or old.declared):
            raise Invalid(
                ("name", "only the file can remove it" if old else f"there is no such item in {item.section}")
            )
        value = None if item.value is None else read_value(item.section, name, item.value)
    except Invalid as error:
        raise Invalid(*((f"changes[{number}].{field}".rstrip("."), cause) for field, cause in error.errors)) from None
    return Item(tenant, item.section, name, value, old is not None and old.declared)
