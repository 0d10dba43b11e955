"""Commands about one item of the catalogue. Every section has the same four."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from ..domain.sections import EDITABLE, Section
from ..schema.errors import ConfigurationError
from . import catalogue_text as text
from .inputs import body, read_input
from .listing import show_listing
from .options import Embedded, InTenant, Json
from .terminal import show

if TYPE_CHECKING:
    from ..schema.catalogue import Precondition

IfRevision = Annotated[int | None, Option(min=0, help="Only if it is still at this revision; 0 if it must be new.")]
ItemFile = Annotated[Path, Option("--file", "-f", help="The item as YAML or JSON; - is standard input.")]
AtMost = Annotated[int, Option(min=0, help="At most this many; 0 lists all.")]
PersonId = Annotated[str, Argument(metavar="PERSON")]
Device = Annotated[str, Argument(help="A token, or a Web Push subscription as JSON.")]

_STANDARD_INPUT = Path("-")


def precondition(revision: int | None) -> "Precondition":
    from ..schema.catalogue import Precondition

    if revision is None:
        return Precondition()
    return Precondition(frozenset([str(revision)])) if revision else Precondition(none_of=frozenset("*"))


def _group(section: Section, about: str) -> Typer:
    group = Typer(help=f"Show and change {about}.", no_args_is_help=True, rich_markup_mode=None)
    # The section that has just one item takes no name.
    named = Option(hidden=True, default_factory=_whole) if section is Section.PROVIDER_PREFERENCES else Argument()

    @group.command("list", hidden=section is Section.PROVIDER_PREFERENCES)
    def list_all(tenant: InTenant = None, limit: AtMost = 50, as_json: Json = False, embedded: Embedded = None) -> None:
        """List them, the file's and the API's."""
        from ..operations.catalogue import list_items

        show_listing(lambda call, page: list_items(call, section, page), text.items, tenant, limit, as_json, embedded)

    @group.command("show")
    def show_one(
        name: Annotated[str, named], tenant: InTenant = None, as_json: Json = False, embedded: Embedded = None
    ) -> None:
        """Show one, in the form that `put` takes."""
        from ..operations.catalogue import show_item
        from .wiring.calls import run

        show([run(lambda call: show_item(call, section, name), tenant, embedded)], text.documents, as_json)

    @group.command()
    def put(
        name: Annotated[str, named],
        file: ItemFile = _STANDARD_INPUT,
        if_revision: IfRevision = None,
        tenant: InTenant = None,
        as_json: Json = False,
        embedded: Embedded = None,
    ) -> None:
        """Make one, or replace it."""
        from ..operations.catalogue import put_item
        from .wiring.calls import run

        plain = _read(file)
        item, _ = run(lambda call: put_item(call, section, name, plain, precondition(if_revision)), tenant, embedded)
        text.warn(item.warnings)
        show([item], text.items, as_json)

    @group.command()
    def delete(
        name: Annotated[str, named], if_revision: IfRevision = None, tenant: InTenant = None, embedded: Embedded = None
    ) -> None:
        """Remove one that nothing refers to."""
        from ..operations.catalogue import delete_item
        from .wiring.calls import run

        run(lambda call: delete_item(call, section, name, precondition(if_revision)), tenant, embedded)
        print("Removed.")

    return group


def _whole() -> str:
    from ..domain.items import WHOLE

    return WHOLE


def _read(path: Path) -> Any:
    from ..schema.yaml_file import YamlError, read_yaml

    try:
        return read_yaml(read_input(path), os.environ).value
    except YamlError as error:
        raise ConfigurationError(f"{path}:{error.line}: {error.cause}") from None


groups = {section.value: _group(section, called.section) for section, called in EDITABLE.items()}


@groups["people"].command()
def add_device(
    person: PersonId, device: Device, tenant: InTenant = None, as_json: Json = False, embedded: Embedded = None
) -> None:
    """Add one device to a person."""
    from ..operations import catalogue
    from ..schema.catalogue import OneDevice
    from .wiring.calls import run

    wanted = body(OneDevice, device=device)
    show([run(lambda call: catalogue.add_device(call, person, wanted), tenant, embedded)], text.items, as_json)


@groups["people"].command()
def remove_device(
    person: PersonId, device: Device, tenant: InTenant = None, as_json: Json = False, embedded: Embedded = None
) -> None:
    """Take one device from a person."""
    from ..operations import catalogue
    from ..schema.catalogue import OneDevice
    from .wiring.calls import run

    unwanted = body(OneDevice, device=device)
    show([run(lambda call: catalogue.remove_device(call, person, unwanted), tenant, embedded)], text.items, as_json)
