"""Adds starter packs to a configuration. It needs no server, and no secret."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..domain.templating import did_you_mean
from ..schema.bare_config import bare_catalogue
from ..schema.errors import ConfigurationError
from ..schema.packs import Added, Pack, PackedFile
from .checking import SETTINGS_CLASSES


class Packed(NamedTuple):
    content: bytes
    tenant: str
    added: list[Added]


def add_packs(
    name: str,
    content: bytes,
    packs: Sequence[Pack],
    tenant: str | None,
    people: Sequence[str],
    environment: Mapping[str, str],
) -> Packed:
    """`people` are put in the packs' groups. Raises ConfigurationError."""
    before = bare_catalogue(name, content, environment, SETTINGS_CLASSES)
    file = PackedFile(name, content, tenant)
    known = before.tenants[file.tenant].people
    for person in people:
        if person not in known:
            raise ConfigurationError(
                f"--person: {file.tenant} has nobody called {person!r}{did_you_mean(person, known)}"
            )
    added = [file.add(pack, people) for pack in packs]
    bare_catalogue(f"{name} (as it would be)", file.content, environment, SETTINGS_CLASSES)
    return Packed(file.content, file.tenant, added)
