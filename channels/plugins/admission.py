"""Finds the plug-ins, and admits or rejects each. None of their code runs here."""

import os
from collections.abc import Iterator
from importlib.metadata import entry_points
from itertools import permutations
from pathlib import Path

from ...schema.plugins import Ground, Manifest, Plugin, PluginSettings, Rejection, as_type
from ..interface import CONTRACT
from ..registry import PROVIDERS
from . import bundles, signatures
from .importer import would_shadow

MAX_BUNDLES = 64

_ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".whl")  # never opened, but rejected with the cause
_FAMILY = "tocsin.providers"
ENTRY_POINTS = f"{_FAMILY}.v{CONTRACT}"  # a wheel has nowhere else to say its contract, short of running its code


def discover(settings: PluginSettings) -> list[Plugin]:
    """Bundles come first, so that a rejected one is never made up for by an installed copy that nobody verified."""
    plugins = [*mounted(settings), *installed()]
    admitted = [plugin for plugin in plugins if plugin.admitted]
    for one, other in permutations(admitted, 2):
        if shared := _names_of(one) & _names_of(other):
            one.admitted = False
            one.reject(Rejection(Ground.NAME_TAKEN, f"{other.folder or other.id} has {min(shared)} too"))
    return plugins


def mounted(settings: PluginSettings) -> Iterator[Plugin]:
    if settings.folder is None:
        return
    try:
        folders = _bundles_in(settings.folder)
    except Rejection as rejection:
        yield Plugin(id=str(settings.folder), ground=rejection.ground, detail=rejection.detail)
        return
    for folder in folders:
        plugin = Plugin(id=ascii(folder.name)[1:-1], folder=folder)
        try:
            _admit(plugin, bundles.snapshot_of(folder), settings)
        except Rejection as rejection:
            plugin.reject(rejection)
        yield plugin


def _admit(plugin: Plugin, folder: Path, settings: PluginSettings) -> None:
    manifest, content = bundles.read_manifest(folder)
    # Until the signature is verified, these serve only to say which plug-in it is that fails.
    plugin.id, plugin.version, plugin.providers = manifest.id, manifest.version, _own(manifest.providers)
    plugin.signer = signatures.signer_of(folder, content, signatures.trusted_keys(settings.trust_root))
    plugin.manifest, plugin.digest = manifest, bundles.sha256(content)
    _check_terms(manifest, settings)
    refuse_built_in_types(manifest.providers)
    if would_shadow(manifest.package):
        raise Rejection(Ground.NAME_TAKEN, f"a module called {manifest.package} is installed already")
    plugin.files, plugin.admitted = bundles.verified_files(folder, manifest), True


def _check_terms(manifest: Manifest, settings: PluginSettings) -> None:
    if manifest.contract != CONTRACT:
        raise Rejection(Ground.WRONG_CONTRACT, f"it is for contract {manifest.contract}, and Tocsin has {CONTRACT}")
    if manifest.profile not in settings.profile:
        detail = f"it is for the profile {manifest.profile}, and plugins.profile is {', '.join(settings.profile)}"
        raise Rejection(Ground.WRONG_PROFILE, detail)
    if lacking := [name for name in manifest.capabilities if name not in settings.capabilities]:
        raise Rejection(Ground.NOT_GRANTED, f"plugins.capabilities does not grant {', '.join(lacking)}")


def installed() -> Iterator[Plugin]:
    """Whoever installed one into Tocsin's environment has vouched for it."""
    points, plugins = entry_points(), dict[str, tuple[str, Plugin]]()
    others = sorted(group for group in points.groups - {ENTRY_POINTS} if f"{group}.".startswith(f"{_FAMILY}."))
    for point in (point for group in (ENTRY_POINTS, *others) for point in points.select(group=group)):
        id, version = (point.dist.name, point.dist.version) if point.dist else (point.name, None)
        group, plugin = plugins.setdefault(id, (point.group, Plugin(id=id, version=version)))
        if point.group == group:  # it may offer other contracts too
            plugin.providers[as_type(point.name)] = "".join(point.value.partition("[")[0].split())
    for group, plugin in plugins.values():
        try:
            if group != ENTRY_POINTS:
                raise Rejection(Ground.WRONG_CONTRACT, f"its entry points are in {group}, and not {ENTRY_POINTS}")
            refuse_built_in_types(plugin.providers)
            plugin.admitted = True
        except Rejection as rejection:
            plugin.providers = _own(plugin.providers)
            plugin.reject(rejection)
        yield plugin


def refuse_built_in_types(providers: dict[str, str]) -> None:
    if taken := providers.keys() & PROVIDERS.keys():
        raise Rejection(Ground.NAME_TAKEN, f"{min(taken)} is a built-in type of provider")


def _own(providers: dict[str, str]) -> dict[str, str]:
    return {type_name: target for type_name, target in providers.items() if type_name not in PROVIDERS}


def _names_of(plugin: Plugin) -> set[str]:
    package = [f"the package {plugin.manifest.package}"] if plugin.manifest else []
    return {f"the id {as_type(plugin.id)}", *(f"the type {name}" for name in plugin.providers), *package}


def _bundles_in(folder: Path) -> list[Path]:
    """Its subfolders, or the folder itself if it is a bundle. The operator's own links to them are followed."""
    if os.path.lexists(folder / bundles.MANIFEST):
        return [folder]
    found = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                is_meant = os.path.isdir(entry) or entry.name.lower().endswith(_ARCHIVES)  # noqa: PTH112
                if is_meant and not bundles.is_hidden(entry.name):
                    found.append(Path(entry))
                if len(found) > MAX_BUNDLES:
                    raise Rejection(Ground.TOO_LARGE, f"it holds more than {MAX_BUNDLES} bundles")
    except OSError as error:
        raise Rejection(Ground.MISSING, error.strerror or "it cannot be read") from None
    return sorted(found)
