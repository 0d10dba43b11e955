"""What an erasure does to the catalogue."""

from collections.abc import Iterator

from ..items import Change, Item
from ..sections import Section
from ..stock import Stock
from .scrubbing import Scrubber

_THE_DEPLOYMENTS = (Section.SETTINGS, Section.DEPLOYMENT)


def scrubbed_item(scrub: Scrubber, item: Item) -> Item:
    """The same object, if it does not name them."""
    if item.section in _THE_DEPLOYMENTS or item.value is None:
        return item
    value = None if item.section is Section.PEOPLE and scrub.is_person(item.name) else scrub(item.value)
    return item if value is item.value else item._replace(value=value)


def changes_for(scrub: Scrubber, stock: Stock, tenant: str) -> Iterator[Change]:
    return (Change(old, new) for old in stock.every_item(tenant) if (new := scrubbed_item(scrub, old)) is not old)


def place_of(item: Item) -> str:
    """With nobody's id."""
    return "a person's entry" if item.section is Section.PEOPLE else f"{item.section}.{item.name}"
