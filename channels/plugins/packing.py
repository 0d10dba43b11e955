"""Makes a bundle of a plug-in's source folder. None of its code runs."""

import shutil
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from ...schema.config_file import read_file
from ...schema.errors import ConfigurationError
from ...schema.plugins import Ground, Manifest, Rejection, as_type, capability
from ..interface import CONTRACT
from . import bundles
from .admission import ENTRY_POINTS, refuse_built_in_types


class _Declaration(msgspec.Struct, forbid_unknown_fields=True):
    id: str
    profile: str
    capabilities: list[str]


class _Project(msgspec.Struct, rename="kebab"):
    version: str | None = None
    entry_points: dict[str, dict[str, str]] = {}
    scripts: dict[str, str] = {}


def pack(source: Path, out: Path) -> Manifest:
    """The same source always gives the same bytes. Raises Rejection, ConfigurationError or OSError."""
    declaration, project = _read_project(source / "pyproject.toml")
    providers = {as_type(name): _tight(target) for name, target in project.entry_points[ENTRY_POINTS].items()}
    refuse_built_in_types(providers)
    package = next(iter(providers.values())).partition(":")[0].partition(".")[0]
    beside = len((package, bundles.MANIFEST, bundles.SIGNATURE))
    files = bundles.read_files(source, sorted(bundles.paths_in(source, f"{package}/", bundles.is_hidden, beside)))
    if compiled := [path for path in files if path.endswith((".so", ".pyd", ".pyc"))]:
        raise Rejection(Ground.BAD_LAYOUT, f"{compiled[0]} is compiled code, which a bundle cannot load")
    drafted = Manifest(
        **msgspec.structs.asdict(declaration),
        contract=CONTRACT,
        version=project.version,
        package=package,
        providers=providers,
        commands={name: _tight(target) for name, target in project.scripts.items()},
        files={path: bundles.sha256(content) for path, content in files.items()},
    )
    content = msgspec.json.format(msgspec.json.encode(drafted)) + b"\n"
    manifest = bundles.decode_manifest(content)

    _clear(out, source / package)
    for path, written in (*files.items(), (bundles.MANIFEST, content)):
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        (out / path).write_bytes(written)
    return manifest


def _read_project(path: Path) -> tuple[_Declaration, _Project]:
    try:
        document: Any = tomllib.loads(read_file(path, is_config=False).decode("utf-8-sig"))
        project = msgspec.convert(document.get("project", {}), _Project)
        if not project.entry_points.get(ENTRY_POINTS):
            raise ValueError(f'it has nothing under [project.entry-points."{ENTRY_POINTS}"]')
        declaration = msgspec.convert(document["tool"]["tocsin"]["plugin"], _Declaration)
        declaration.capabilities = [capability(name) for name in declaration.capabilities]
    except (KeyError, TypeError):
        raise ConfigurationError(f"{path}: it has no table [tool.tocsin.plugin]") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise ConfigurationError(f"{path}: {error}") from None
    return declaration, project


def _tight(target: str) -> str:
    return "".join(target.split())


def _clear(out: Path, package: Path) -> None:
    """Only an earlier bundle is written over, and of that only what its manifest names."""
    if out.resolve().is_relative_to(package.resolve()) or out.resolve() == package.parent.resolve():
        raise ConfigurationError(f"{out}: a bundle needs a folder apart from its source")
    if not out.exists() or all(bundles.is_litter(entry.name) for entry in out.iterdir()):
        return
    try:
        earlier, _ = bundles.read_manifest(out)
    except Rejection:
        raise ConfigurationError(f"{out}: it is neither empty nor a bundle") from None
    if (out / earlier.package).exists():
        shutil.rmtree(out / earlier.package)
    (out / bundles.SIGNATURE).unlink(missing_ok=True)
