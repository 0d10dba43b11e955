"""Checks a configuration file. It needs no server, so it imports none of their clients."""

from functools import partial
from pathlib import Path

from ..channels.registry import PROVIDERS, provider_class
from ..domain.problems import Problem
from ..schema.config import Config, ProviderSettings
from ..schema.config_file import Loaded, load_config, type_named


def load_file(path: Path, running: Config | None = None) -> Loaded:
    """Loads the requested plug-ins, or keeps to those of the configuration that is `running`.

    Raises ConfigurationError.
    """
    return load_config(path, SETTINGS_CLASSES, partial(_plug_in, running))


def _plug_in(running: Config | None, config: Config) -> list[Problem]:
    is_built_in = all(type_named(provider) in PROVIDERS for provider in config.providers.values())
    if is_built_in and not config.plugins.folder and not config.plugins.required:
        return []
    from ..channels.plugins.configuring import plug_in  # slow to import, and to search the environment

    return plug_in(config, running.plugins.found if running else None)


def _settings_class(type_name: str) -> type[ProviderSettings]:
    return provider_class(type_name).Settings


SETTINGS_CLASSES = {name: partial(_settings_class, name) for name in PROVIDERS}
