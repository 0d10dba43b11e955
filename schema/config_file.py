"""Loads `tocsin.yaml`, or says where it is wrong: file, line and cause."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import fields
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from ..domain import review, values
from ..domain.addresses import Channel
from ..domain.deployment import EMPTY_ALLOW_LIST
from ..domain.events import Severity
from ..domain.offers import unanswerable
from ..domain.on_call.review import gaps
from ..domain.own_links import dead_links
from ..domain.problems import Place, Problem
from ..domain.templating import compiled, did_you_mean, is_template
from .config import Config, ProviderSettings
from .egress_review import refusals
from .errors import ConfigurationError
from .own_heartbeat import BEATS_PROVIDER
from .plugins import PluginSettings, as_type
from .sources import SOURCE_VARIABLES, may_be_reserved
from .validation import MAX_COUNTED, MAX_REPORTED, REQUIRED, Rejected, error_in, first_of, located, validate
from .yaml_file import Document, YamlError, as_written, read_start, read_yaml

ProviderTypes = Mapping[str, Callable[[], type[ProviderSettings]]]  # each is loaded only if it is used
PlugIn = Callable[[Config], list[Problem]]  # turns the providers of every other type into their settings

MAX_FILE_BYTES = 16 * 1024 * 1024
CATALOGUE = ("templates", "tenants")  # the parts that can change without a restart
DEPLOYMENT = [field.name for field in fields(Config) if field.name not in CATALOGUE]

_LARGE_FILE_BYTES = 1024 * 1024
_FIRST_VALUES = 20_000


class Loaded(NamedTuple):
    config: Config
    warnings: list[str]
    content: bytes
    deployment_as_written: dict[str, bytes]


def read_file(path: Path, *, is_config: bool = True) -> bytes:
    """Raises ConfigurationError."""
    try:
        with path.open("rb") as file:
            return read_whole(path, file)
    except OSError as error:
        hint = "; `tocsin init` writes a starter file" if is_config and isinstance(error, FileNotFoundError) else ""
        raise ConfigurationError(f"{path}: {error.strerror}{hint}") from None


def read_whole(path: Path, file: BinaryIO) -> bytes:
    if len(content := file.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise ConfigurationError(f"{path}: the file is larger than {MAX_FILE_BYTES >> 20} MiB")
    return content


def _read_document(path: Path, content: bytes, only_in: Collection[str] | None = None) -> Document:
    try:
        return read_yaml(content, os.environ, only_in)
    except YamlError as error:
        raise ConfigurationError(f"{path}:{error.line}: {error.cause}") from None


def load_plugin_settings(path: Path) -> PluginSettings:
    """That section alone. Raises ConfigurationError."""
    document = _read_document(path, read_file(path), ["plugins"])
    section = document.value.get("plugins") if isinstance(document.value, dict) else document.value
    try:
        return validate(PluginSettings, section, ("plugins",))
    except Rejected as invalid:
        raise error_in(path, document, invalid.problems) from None


def load_config(path: Path, provider_types: ProviderTypes, plug_in: PlugIn) -> Loaded:
    """Raises ConfigurationError."""
    if len(content := read_file(path)) > _LARGE_FILE_BYTES:
        _refuse_if_hopeless(path, content)
    document = _read_document(path, content)
    try:
        config = build_config(document, provider_types, plug_in)
    except Rejected as invalid:
        raise error_in(path, document, invalid.problems) from None
    doubts = [*review.warnings(config.catalogue()), *(() if config.public_url else dead_links(config.catalogue()))]
    doubts += () if config.public_url else unanswerable(config.catalogue())
    doubts += gaps(config.catalogue(), datetime.now(UTC))
    doubts += config.retention.warnings(config.streams.keep, config.link_lifetime)
    doubts += refusals(config, document.value)
    doubts += (Problem(("plugins",), f"the service will not be ready: {each}") for each in config.plugins.problems)
    return Loaded(config, located(path, document, doubts), content, deployment_as_written(document))


def _refuse_if_hopeless(path: Path, content: bytes) -> None:
    """Reading all of a large file takes seconds. One that starts with a thousand mistakes is not worth them."""
    start, cut_at = read_start(content, os.environ, _FIRST_VALUES)
    try:
        _shaped(start)
    except Rejected as invalid:
        if len(invalid.problems) == MAX_COUNTED:
            # What is unfinished may have the rest of itself further on.
            unfinished = {cut_at[:depth] for depth in range(len(cut_at) + 1)}
            certain = [
                p for p in invalid.problems if (p.place[:-1] if p.message == REQUIRED else p.place) not in unfinished
            ]
            lines = located(path, start, certain)[:MAX_REPORTED]
            raise ConfigurationError("\n".join([*lines, f"{path}: and many more"])) from None


def deployment_as_written(document: Document) -> dict[str, bytes]:
    """Each part, without its comments, layout and quoting."""
    parts = {key: as_written(document.value.get(key)) for key in DEPLOYMENT}
    return {key: values.encode(part) for key, part in parts.items() if part}


def _shaped(document: Document) -> Config:
    if not isinstance(document.value, dict):
        raise Rejected([Problem((), "the file must be a mapping, with keys such as providers and tenants")])
    # As in Compose files, keys that start with x- are there to hold anchors.
    value = {key: item for key, item in document.value.items() if not key.startswith("x-")}
    return validate(Config, value, ())


def build_config(document: Document, provider_types: ProviderTypes, plug_in: PlugIn) -> Config:
    config = _shaped(document)
    # Elsewhere, a key with nothing under it is no key. Here that would lift a restriction.
    emptied = [key for key, entries in (document.value.get("residency") or {}).items() if entries is None]
    problems = [Problem(("residency", key), EMPTY_ALLOW_LIST) for key in emptied]
    problems += config.retention.errors(config.streams.keep)
    built_in = {name: each for name, each in config.providers.items() if type_named(each) in provider_types}
    problems += plug_in(config)
    for name, settings in built_in.items():
        try:
            config.providers[name] = _provider(settings, provider_types, ("providers", name))
        except Rejected as invalid:
            problems += invalid.problems
            if len(problems) >= MAX_COUNTED:
                break
    if not problems:
        _add_inbox(config.providers, provider_types)
        if config.heartbeat:
            settings = config.heartbeat.provider_settings
            config.providers.setdefault(BEATS_PROVIDER, _provider(settings, provider_types, ("heartbeat",)))
            problems += config.heartbeat.problems(config.catalogue())
    if problems or (
        problems := first_of(chain(review.errors(config.catalogue(), provider_types), _source_problems(config)))
    ):
        raise Rejected(problems)
    return config


def type_named(provider: Any) -> str:
    """By a provider as the file has it."""
    return as_type(str(provider.get("type") or "")) if isinstance(provider, dict) else ""


def unknown_type(name: str, types: Collection[str], place: Place) -> Rejected:
    hint = did_you_mean(name, types) or "; or a plug-in's, which must be installed or in plugins.folder"
    return Rejected([Problem((*place, "type"), f"must be one of {', '.join(types)}{hint}")])


def _provider(value: Any, types: ProviderTypes, place: Place) -> ProviderSettings:
    name = type_named(value)
    return validate(types[name](), value | {"type": name}, place)


def _add_inbox(providers: dict[str, ProviderSettings], types: ProviderTypes) -> None:
    """It needs no declaration. One of its type, or a simulator for that channel alone, takes its place."""
    if any(settings.channels == (Channel.INBOX,) for settings in providers.values()):
        return
    name = "built-in-inbox" if "inbox" in providers else "inbox"
    providers[name] = _provider({"type": "inbox"}, types, ("providers", name))


def _source_problems(config: Config) -> Iterator[Problem]:
    for name in config.alerts.tenants.keys() - config.tenants.keys():
        yield Problem(("alerts", "tenants", name), f"unknown tenant{did_you_mean(name, config.tenants)}")
    for name, source in config.sources.items():
        if not (source.stream or source.subjects):
            yield Problem(("sources", name), "give the `subjects` to listen to, or the `stream` that holds them")
        if not source.stream and any(map(may_be_reserved, source.subjects)):
            cause = "with no `stream`, each must start with a word of your own, and not *, >, $, _INBOX or tocsin"
            yield Problem(("sources", name, "subjects"), cause)
        for place, text in source.mappings():
            yield from review.template_problems(compiled, text, SOURCE_VARIABLES, ("sources", name, *place))
        if not is_template(source.tenant) and source.tenant not in config.tenants:
            hint = did_you_mean(source.tenant, config.tenants)
            yield Problem(("sources", name, "tenant"), f"unknown tenant {source.tenant!r}{hint}")
        if source.severity and not is_template(source.severity) and not _is_severity(source.severity):
            cause = f"must be one of {', '.join(Severity)}, or a template such as {{{{ data.level }}}}"
            yield Problem(("sources", name, "severity"), cause)
        if source.id and not is_template(source.id):
            cause = "would give every event the same id; write a template such as {{ data.id }}"
            yield Problem(("sources", name, "id"), cause)


def _is_severity(text: str) -> bool:
    try:
        return bool(Severity(text))
    except ValueError:
        return False
