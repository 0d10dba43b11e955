"""What has been typed into the studio's form, and where in it an operation's complaint belongs."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ...domain.items import Item
from ...operations import catalogue
from ...schema.backtests import ProposedItem
from ...schema.errors import FieldError, Invalid
from ...schema.items import item_report, read_value
from ...schema.validation import spelt
from ...schema.yaml_file import Document
from .studio_sections import Layout, layout_of
from .studio_text import REST, from_form
from .visit import Visit

NAME = "item"  # the form's field for the item's name, since a person has a `name` of their own
_UNNAMED = "unnamed-draft"


@dataclass(frozen=True)
class Draft:
    layout: Layout
    name: str
    plain: dict[str, Any]
    document: Document
    value: Any = None  # of its section's model

    @property
    def changes(self) -> list[ProposedItem]:
        return [ProposedItem(section=self.layout.section, name=self.name, value=self.plain)]

    @property
    def canonical(self) -> dict[str, Any]:
        """As it would come back once it is saved."""
        return item_report(Item("", self.layout.section, self.name, self.value)).value

    @contextmanager
    def placing(self, *, are_own: bool) -> Iterator[None]:
        try:
            yield
        except Invalid as invalid:
            raise Invalid(*(self._placed(error, is_own=are_own) for error in invalid.errors)) from None

    def _placed(self, error: FieldError, *, is_own: bool) -> tuple[str, str]:
        """A save names the item's own fields as they are. Whatever takes `changes` puts the item before them."""
        field, detail = error
        for item in ("changes[0]", f"{self.layout.section}.{self.name}"):
            if _is_within(field, item):
                field = field.removeprefix(item).lstrip(".")
                break
        else:
            if not is_own or detail.startswith("this would break"):
                return error
        lines = {spelt(place): line for place, line in self.document.lines.items()}
        if around := [place for place in lines if _is_within(field, place)]:
            return REST, f"line {lines[max(around, key=len)]}, {field}: {detail}"
        if field == "name":
            return NAME, detail
        if any(field == own.name for own in self.layout.fields):
            return field, detail
        return (REST, f"{field}: {detail}") if field else ("", detail)


@asynccontextmanager
async def drafted(visit: Visit, *, is_saving: bool = False) -> AsyncIterator[Draft]:
    """What is found invalid within is told by the form's fields and lines."""
    catalogue.put_item.check(visit.call)
    layout, name = layout_of(visit), visit.required(NAME) if is_saving else visit.text(NAME) or _UNNAMED
    draft = Draft(layout, name, *await asyncio.to_thread(from_form, visit.fields, layout.fields))
    with draft.placing(are_own=True):
        draft = replace(draft, value=await asyncio.to_thread(read_value, layout.section, name, draft.plain))
    with draft.placing(are_own=is_saving):
        yield draft


def _is_within(field: str, place: str) -> bool:
    return field == place or field.startswith((f"{place}.", f"{place}["))
