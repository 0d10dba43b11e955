"""Adds starter packs to the text of a configuration file. A pack is a part of a tenant, as the file would have it."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from ..domain.access import SYSTEM_TENANT
from ..domain.problems import Problem
from ..domain.templating import did_you_mean
from .errors import ConfigurationError
from .validation import error_in
from .yaml_edit import Borrowed, Entry, entries_of, with_entries
from .yaml_file import Document, YamlError, read_yaml

_ENCODINGS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_CANNOT_ADD = "adding here would change something else too; if an anchor, an alias or << shares this, write it out"


class Pack(NamedTuple):
    name: str
    text: str

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0].removeprefix("# ")

    @property
    def sections(self) -> dict[str, list[Entry]]:
        return entries_of(self.text)


@dataclass
class Added:
    pack: str
    items: dict[str, list[str]] = field(default_factory=dict)  # their names, by section
    members: dict[str, list[str]] = field(default_factory=dict)  # by group


class _Item(NamedTuple):
    name: str
    step: str | int  # from its section to it
    value: Any


class PackedFile:
    """A valid configuration file, in memory. Raises ConfigurationError."""

    def __init__(self, name: str, content: bytes, tenant: str | None) -> None:
        self._name, self._original = name, _read(content)
        self._mark = next((mark for mark in _ENCODINGS if content.startswith(mark)), b"")
        self._encoding = _ENCODINGS.get(self._mark, "utf-8")
        self._text = content.removeprefix(self._mark).decode(self._encoding)
        self.tenant = self._chosen(tenant)

    @property
    def content(self) -> bytes:
        return self._mark + self._text.encode(self._encoding)

    def add(self, pack: Pack, people: Sequence[str]) -> Added:
        """Adds what the tenant lacks of it, and puts those people in each of its groups."""
        added, sections = Added(pack.name), pack.sections
        for section, entries in self._lacking(pack).items():
            self._extend((section,), list(entries.values()))
            added.items[section] = list(entries)
        for group in (name for entry in sections.get("groups", ()) for name in entry.value):
            members = _listed((self._own["groups"][group] or {}).get("people"))
            if new := [id for id in dict.fromkeys(people) if id not in members]:
                self._extend(("groups", group, "people"), [Entry(yaml.safe_dump([id]), [id]) for id in new])
                added.members[group] = new
        return added

    @property
    def _own(self) -> dict[str, Any]:
        return _value_of(self._text)["tenants"][self.tenant] or {}

    def _lacking(self, pack: Pack) -> dict[str, dict[str, Entry]]:
        """A tenant that has an item of every name has the pack, however it has edited them. Otherwise they clash."""
        own, shared = self._own, self._original.value.get("templates") or {}
        lacking: dict[str, dict[str, Entry]] = {}
        clashes = []
        for section, entries in pack.sections.items():
            is_list = isinstance(entries[0].value, list)
            present = {item.name: item for item in _items(own.get(section), is_list)}
            for entry in entries:
                [item] = _items(_value_of(entry.text), is_list)
                if (theirs := present.get(item.name)) is None:
                    lacking.setdefault(section, {})[item.name] = entry
                    if section == "templates" and item.name in shared:
                        cause = f"the pack {pack.name} has a template of this name, which would hide it; rename yours"
                        clashes.append(Problem((section, item.name), cause))
                elif section != "groups" and theirs.value != item.value:  # who is in a group is for the tenant to say
                    cause = f"the pack {pack.name} has another called {item.name!r}; rename or remove yours"
                    clashes.append(Problem(("tenants", self.tenant, section, theirs.step), cause))
        if lacking and clashes:
            raise self._refusal(clashes)
        return lacking

    def _extend(self, within: tuple[str, ...], entries: list[Entry]) -> None:
        """The file is read again, and must differ by those entries alone."""
        path = ("tenants", self.tenant, *within)
        expected = _extended(_value_of(self._text), path, _value_of("".join(entry.text for entry in entries)))
        with suppress(Borrowed, YamlError, yaml.YAMLError):
            if _value_of(text := with_entries(self._text, path, entries)) == expected:
                self._text = text
                return
        raise self._refusal([Problem(path, _CANNOT_ADD)])

    def _chosen(self, name: str | None) -> str:
        tenants = list(self._original.value.get("tenants") or ())
        if name is None:
            candidates = [each for each in tenants if each != SYSTEM_TENANT]
            if len(candidates) == 1:
                return str(candidates[0])
            cause = f"say which with --tenant: {', '.join(tenants)}" if candidates else "there is none; add one first"
        elif name in tenants:
            return name
        else:
            cause = f"there is no tenant {name!r}{did_you_mean(name, tenants) or f'; add the line `{name}:` here'}"
        raise self._refusal([Problem(("tenants",), cause)])

    def _refusal(self, problems: list[Problem]) -> ConfigurationError:
        return error_in(self._name, self._original, problems)


def _read(content: bytes) -> Document:
    return read_yaml(content, {}, only_in=())


def _value_of(text: str) -> Any:
    """The same whether or not its last line is ended."""
    return _read((text if text.endswith(("\r", "\n")) else f"{text}\n").encode()).value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _items(section: Any, is_list: bool) -> list[_Item]:
    if not is_list:
        return [_Item(name, name, value) for name, value in (section or {}).items()]
    return [_Item(item["name"] if isinstance(item, dict) else item, n, item) for n, item in enumerate(_listed(section))]


def _extended(value: Any, path: tuple[str, ...], more: Any) -> Any:
    """A copy, since an alias may share any part of it."""
    if path:
        more = {path[0]: _extended((value or {}).get(path[0]), path[1:], more)}
    return _listed(value) + more if isinstance(more, list) else (value or {}) | more
