"""`tocsin init`: the starter configuration, and the packs that can be added to it or to any other."""

import os
import shlex
import shutil
import sys
import tempfile
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..domain.kinds import is_name
from ..schema.errors import ConfigurationError
from .inputs import listed
from .options import DEFAULT_CONFIG, ConfigFile

if TYPE_CHECKING:
    from ..operations.packs import Packed
    from ..schema.packs import Pack

_TENANT, _PERSON = "acme", "ada"  # of the starter file


def init(
    config: ConfigFile = DEFAULT_CONFIG,
    pack: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Add a starter pack, to a new file or an existing one; repeat it."),
    ] = None,
    tenant: Annotated[str | None, Option(help="Who gets the packs, if there are several; or a new file's.")] = None,
    person: Annotated[list[str] | None, Option(metavar="ID", help="Put them in the packs' groups; repeat it.")] = None,
    list_packs: Annotated[bool, Option("--list-packs", help="List the starter packs, and write nothing.")] = False,
) -> None:
    """Write a commented starter configuration, or add starter packs of rules and templates to one."""
    if list_packs:
        packs = shipped_packs()
        for name, each in packs.items():
            print(f"{name:{max(map(len, packs))}}  {each.summary}")
        return
    if person and not pack:
        raise ConfigurationError("--person goes with --pack")
    try:
        if pack and config.exists():
            _extend(config, _named(pack), tenant, listed(person or ()))
        else:
            _create(config, _named(pack) if pack else [], tenant or _TENANT, listed(person or (_PERSON,)))
    except OSError as error:
        hint = "; `--pack NAME` adds to it" * isinstance(error, FileExistsError)
        raise ConfigurationError(f"{config}: {error.strerror}{hint}") from None


def shipped_packs() -> "dict[str, Pack]":
    from ..schema.packs import Pack

    found = {file.name.removesuffix(".yaml"): file for file in (files(__package__) / "packs").iterdir()}
    return {name: Pack(name, found[name].read_text("utf-8")) for name in sorted(found)}


def _named(names: list[str]) -> "list[Pack]":
    packs, wanted = shipped_packs(), dict.fromkeys(name.lower() for name in listed(names))
    if not wanted or wanted.keys() - packs.keys():
        raise ConfigurationError(f"--pack takes {', '.join(packs)}")
    return [packs[name] for name in wanted]


def _create(config: Path, packs: "list[Pack]", tenant: str, people: list[str]) -> None:
    if not is_name(tenant):
        raise ConfigurationError("--tenant: a name is 1 to 64 letters, digits, _ and -")
    content = (files(__package__) / "starter.yaml").read_bytes().replace(_TENANT.encode(), tenant.encode())
    packed = _packed(config, content, packs, tenant, people) if packs else None
    with config.open("xb") as file:
        file.write(packed.content if packed else content)
    if packed:
        _report(config, packed)
    print(f"Wrote {config}. Try it with: tocsin run --config {shlex.quote(str(config))} --embedded .tocsin")


def _extend(config: Path, packs: "list[Pack]", tenant: str | None, people: list[str]) -> None:
    from ..schema.config_file import read_file

    content = read_file(config)
    packed = _packed(config, content, packs, tenant, people)
    if packed.content != content:
        _replace(config.resolve(), packed.content)
    _report(config, packed)


def _packed(config: Path, content: bytes, packs: "list[Pack]", tenant: str | None, people: list[str]) -> "Packed":
    from ..operations.packs import add_packs

    try:
        return add_packs(str(config), content, packs, tenant, people, os.environ)
    except ConfigurationError as error:
        raise ConfigurationError(f"{error}\nNothing was written.") from None


def _replace(path: Path, content: bytes) -> None:
    """In one step, so that neither a full disk nor a service that is reloading meets half a file."""
    with path.open("r+b") as old, tempfile.TemporaryDirectory(dir=path.parent, prefix=".tocsin-") as folder:
        with (draft := Path(folder, path.name)).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        was = os.fstat(old.fileno())
        os.chown(draft, was.st_uid, was.st_gid)
        shutil.copystat(path, draft)
        draft.touch()
        draft.replace(path)


def _report(config: Path, packed: "Packed") -> None:
    """With the warnings of `tocsin check`, which say what is left to do: a group to fill, a provider to add."""
    from ..operations.checking import load_file

    for added in packed.added:
        print(f"{packed.tenant} {'now' if added.items else 'already'} has the pack {added.pack}")
        for section, names in added.items.items():
            print(f"  {section}: {', '.join(names)}")
        for group, people in added.members.items():
            print(f"  put in {group}: {', '.join(people)}")
    try:
        warnings = load_file(config).warnings
    except ConfigurationError as error:  # in a part that packs do not touch, such as a secret that is not set here
        warnings = str(error).splitlines()
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
