"""A first sample event for an item: one that its rule would match, with the data that its templates print."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ...domain.events import Severity
from ...domain.sections import Section
from ...operations import catalogue
from ...operations.calls import Call
from ...schema.errors import NotFound
from ...schema.requests import Paging

_RULES_SEARCHED = 200
_TEMPLATES_READ = 10
_KEYS = {  # by which a rule names one
    Section.TEMPLATES: "template",
    Section.PEOPLE: "person",
    Section.POLICIES: "escalate",
    Section.GROUPS: "group",
    Section.DESTINATIONS: "destination",
}
_VARIABLE = re.compile(r"\b(data|labels)((?:\.[A-Za-z_]\w*){1,8})\b(?!\()")
_OWN_FIELD = re.compile(r"\{\{-?\s*(scope|resource|key)\b")
_QUANTITY = re.compile(r"percent|count|total|amount|value|size|seconds|minutes|days|rate")
_MOMENT = re.compile(r"(^|_)(at|time|date)$")


async def sample_event(call: Call, section: Section, name: str, value: Mapping[str, Any]) -> str:
    """As JSON. It is a guess, for the editor to correct."""
    rule = value if section is Section.RULES else await _rule_naming(call, section, name)
    match = rule.get("match", {})
    event: dict[str, Any] = {
        "kind": _example(match.get("kind", ["*"])),
        "severity": match.get("min_severity") or match.get("max_severity") or Severity.WARNING,
        **{field: _example(match[field]) for field in ("scope", "resource", "key") if field in match},
        "labels": {label: _example(accepted) for label, accepted in match.get("labels", {}).items()},
        "data": {},
    }
    sources = [value, rule]
    for code in list(dict.fromkeys(_named([value, rule], "template")))[:_TEMPLATES_READ]:
        with suppress(NotFound):  # it is one that every tenant shares
            sources.append((await catalogue.show_item(call, Section.TEMPLATES, code)).value)
    text = json.dumps(sources)
    for field in _OWN_FIELD.findall(text):
        event.setdefault(field, f"sample-{field}")
    for root, path in sorted(set(_VARIABLE.findall(text)), key=lambda found: (-found[1].count("."), found)):
        *outer, last = path[1:].split(".")
        within = event[root]
        for step in outer if root == "data" else ():
            within = within.setdefault(step, {})
        moment = root == "data" and _MOMENT.search(last) and call.now.isoformat(timespec="seconds")
        within.setdefault(last, moment or (97 if root == "data" and _QUANTITY.search(last) else f"sample-{last}"))
    event["data"] = event["data"] or {"host": "db-1", "percent": 97}
    lines = (f'  "{key}": {json.dumps(part, ensure_ascii=False)}' for key, part in event.items() if part)
    return "{\n" + ",\n".join(lines) + "\n}"


async def _rule_naming(call: Call, section: Section, name: str) -> Mapping[str, Any]:
    if not name or section not in _KEYS:
        return {}
    rules = (await catalogue.list_items(call, Section.RULES, Paging(_RULES_SEARCHED), "")).items
    return next((rule.value for rule in rules if name in _named(rule.value, _KEYS[section])), {})


def _named(value: Any, key: str) -> Iterator[str]:
    """The texts under that key, at any depth."""
    if isinstance(value, dict) and isinstance(value.get(key), str):
        yield value[key]
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _named(part, key)


def _example(patterns: list[str]) -> str:
    return re.sub(r"\*|>$", "sample", patterns[0] if patterns else "*")
