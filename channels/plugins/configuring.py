"""Gives a configuration its plug-ins: loads the requested ones, and has them read their providers' settings."""

import pickle
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ...domain.problems import Problem
from ...domain.rosters import Roster
from ...schema.config import Config
from ...schema.config_file import type_named, unknown_type
from ...schema.plugins import Ground, Plugin, PluginSettings, Rejection
from ...schema.unloaded import is_slip_for, unloaded
from ...schema.validation import MAX_COUNTED, Rejected, validate
from ..registry import PROVIDERS, build_provider, provider_class
from .admission import discover
from .loading import load, require_declared, running_its_code


def plug_in(config: Config, running: Sequence[Plugin] | None = None) -> list[Problem]:
    """Fills in `plugins.found`, and the settings of each provider that is not built in. Returns the file's mistakes.

    A service that reloads its file passes the plug-ins that it is `running`, and then nothing is read or loaded.
    """
    found, problems = config.plugins.found, []
    found += discover(config.plugins) if running is None else map(replace, running)
    written = {name: value for name, value in config.providers.items() if type_named(value) not in PROVIDERS}

    for name in config.plugins.required:
        (_best(p for p in found if p.answers_to(name)) or _note_missing(config.plugins, name)).requested = True
    served: dict[str, Plugin] = {}
    for name, value in written.items():
        try:
            served[name] = plugin = _plugin_of(config.plugins, name, type_named(value))
            config.providers[name] = unloaded(value, plugin, ("providers", name))
            plugin.requested |= config.providers[name].enabled
        except Rejected as rejected:
            problems += rejected.problems
            if len(problems) >= MAX_COUNTED:
                break
    if problems:
        return problems

    for plugin in found:
        own = {name: written[name] for name in served if served[name] is plugin}
        if plugin.requested and not plugin.ground and (plugin.loaded or running is None):
            problems += _set_up(config, plugin, own)
        if not plugin.loaded or plugin.ground:
            plugin.files = {}
            config.providers.update({name: unloaded(own[name], plugin, ("providers", name)) for name in own})
    return problems


def roster_as_written(section: Any, name: str, value: dict[str, Any]) -> Roster | str:
    """A provider's roster, read with none of its secrets, or why it cannot be. Raises Rejected."""
    settings, type_name = validate(PluginSettings, section, ("plugins",)), type_named(value)
    settings.found.extend(discover(settings))
    plugin = _best(each for each in settings.found if type_name in each.providers) or _note_missing(settings, type_name)
    try:
        if not plugin.ground:
            load(plugin)
            if clearances := provider_class(type_name).Settings.Clearances:
                with running_its_code():
                    roster: Roster = validate(clearances, value, ("providers", name)).roster
                return roster
    except Rejection as rejection:
        plugin.reject(rejection)
    return plugin.problem or f"the settings of the plug-in {plugin.id} have no `Clearances`"


def _best(candidates: Iterator[Plugin]) -> Plugin | None:
    """An old bundle that is left lying beside the new one does no harm."""
    return min(candidates, key=lambda plugin: (plugin.folder is None, not plugin.admitted), default=None)


def _plugin_of(settings: PluginSettings, name: str, type_name: str) -> Plugin:
    offering = _best(plugin for plugin in settings.found if type_name in plugin.providers)
    if offering:
        return offering
    # A bundle whose manifest cannot be read is known only by its folder's name.
    if nameless := _best(plugin for plugin in settings.found if not plugin.providers and plugin.answers_to(type_name)):
        nameless.providers[type_name] = ""
        return nameless
    known = [*PROVIDERS, *(each for plugin in settings.found for each in plugin.providers)]
    if not (settings.folder or settings.required) or is_slip_for(type_name, known):
        raise unknown_type(type_name, known, ("providers", name))
    missing = _note_missing(settings, type_name)
    missing.providers[type_name] = ""
    return missing


def _note_missing(settings: PluginSettings, name: str) -> Plugin:
    where = f"it is not installed, nor in {settings.folder}" if settings.folder else "it is not installed"
    # What could not be read at all may well be the one that is wanted.
    unread = [f"{p.id}: {p.detail}" for p in settings.found if not (p.providers or p.requested)]
    settings.found.append(Plugin(id=name, ground=Ground.MISSING, detail="; ".join([where, *unread[:3]])))
    return settings.found[-1]


def _set_up(config: Config, plugin: Plugin, providers: dict[str, Any]) -> list[Problem]:
    problems = []
    try:
        if not plugin.loaded:
            load(plugin)
        for name, value in providers.items():
            try:
                with running_its_code():
                    _configure(config, plugin, name, value)
            except Rejected as rejected:
                problems += rejected.problems
    except Rejection as rejection:
        plugin.loaded = False
        plugin.reject(rejection)
    return problems


def _configure(config: Config, plugin: Plugin, name: str, value: dict[str, Any]) -> None:
    type_name = type_named(value)
    settings = validate(provider_class(type_name).Settings, value | {"type": type_name}, ("providers", name))
    require_declared(plugin, settings.channels)
    if not settings.channels:
        raise Rejected([Problem(("providers", name, "channels"), "must name at least one")])
    try:
        pickle.loads(pickle.dumps(settings))
    except (TypeError, AttributeError, pickle.PickleError):
        raise Rejection(Ground.LOAD_FAILED, "its settings cannot be pickled for other worker processes") from None
    config.providers[name] = settings
    if config.account(name).usable and (fault := build_provider(config, name).start_fault()):
        raise Rejection(Ground.LOAD_FAILED, fault)
