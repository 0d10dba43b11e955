"""Puts an alert in Tocsin's terms. Nothing here refuses one: what fails has a default, and what is too much is cut."""

import re
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from ..domain import values
from ..domain.alerts import Alert, Facts, Signal, digest
from ..domain.events import Phase, Severity
from ..domain.fitting import ELLIPSIS
from ..domain.kinds import is_reserved
from ..domain.reasons import Refusal
from ..domain.templating import Variables, compiled, plain
from .alerts import AlertSettings
from .event_fields import MAX_LABELS, MAX_NAME_LENGTH
from .events import MAX_SCHEDULE, read_json

_NAME_LABELS = ("alertname", "class")
_SEVERITY_LABELS = ("severity", "priority", "level")
_RESOURCE_LABELS = ("resource", "entity", "pod", "instance", "host", "node", "source", "service", "job")
_KEPT_FIRST = {*_NAME_LABELS, *_SEVERITY_LABELS, *_RESOURCE_LABELS, "scope", "team", "namespace", "cluster", "env"}

# With the other fields, these stay within an event's 256 KiB however the text is escaped.
_LABEL_LENGTH, _LABEL_BYTES = 1000, 64 * 1024
_DATA_LENGTH, _DATA_BYTES, _DATA_ENTRIES = 15_000, 160 * 1024, 1000
_KIND_LENGTH = 200
_KEY_LENGTH = 512

_NOT_IN_KIND = re.compile(r"[\s\x00-\x1f\x7f-\x9f.*>]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Mapper:
    def __init__(self, settings: AlertSettings, tenant: str, default_scope: str | None, now: datetime) -> None:
        self._mapping, self._timeout = settings.mapping(tenant), settings.resolve_timeout
        self._tenant, self._default_scope, self._now = tenant, default_scope, now
        self._digest = digest([self._mapping.key, self._mapping.scope, self._mapping.replica_labels])
        self.failed_templates = 0

    def signal(self, alert: Alert) -> Signal:
        status, ended_at, valid_until = _standing(alert, self._now, self._timeout)
        if alert.episode or (alert.key and status is not Phase.FIRING):
            return Signal(_key(alert.key or ""), status, ended_at=ended_at)
        labels = dict(alert.labels)
        replica = [labels.pop(name) for name in self._mapping.replica_labels or () if name in labels]
        variables = Variables({"labels": labels, "data": alert.data, "format": str(alert.format)})
        facts = self._facts(alert, labels, variables)
        if alert.key:
            return Signal(_key(alert.key), status, facts)
        series = digest(labels)
        sender = digest([alert.host, replica]) if alert.host or replica else ""
        key = _key(self._fill(self._mapping.key, variables) or series)
        times, origin = (
            (alert.started_at, ended_at, valid_until),
            digest([alert.labels, alert.host, self._default_scope]),
        )
        return Signal(key, status, facts, series, sender, *times, origin=origin, mapping=self._digest)

    def _facts(self, alert: Alert, labels: dict[str, str], variables: Variables) -> Facts:
        mapping = self._mapping
        name = _kind_part(_first(labels, _NAME_LABELS)) or alert.format
        parts = map(_kind_part, self._fill(mapping.kind, variables).split("."))
        kind = ".".join(filter(None, parts)) or f"alert.{name}"
        if is_reserved(self._tenant, kind):  # to refuse it could lose a page
            kind = f"alert.{kind}"
        word = self._fill(mapping.severity, variables) or _first(labels, _SEVERITY_LABELS)
        scope = _CONTROL.sub(" ", self._fill(mapping.scope, variables) or labels.get("scope", "")).strip()
        resource = self._fill(mapping.resource, variables) or _first(labels, _RESOURCE_LABELS)

        added = {name: text for name, source in mapping.labels.items() if (text := self._fill(source, variables))}
        labels = labels | added
        by_need = sorted(labels.items(), key=lambda label: label[0] not in added and label[0] not in _KEPT_FIRST)
        kept_labels = _fitted(by_need, MAX_LABELS, _LABEL_LENGTH, _LABEL_BYTES)
        data = _fitted(alert.data.items(), _DATA_ENTRIES, _DATA_LENGTH, _DATA_BYTES)
        if kept_labels != labels or data != alert.data:
            data["trimmed"] = True
        return Facts(
            kind[:_KIND_LENGTH].rstrip("."),
            self._severity(word.strip().lower()),
            scope[:MAX_NAME_LENGTH] or self._default_scope,
            _cut(resource, _LABEL_LENGTH) or None,
            kept_labels,
            values.encode(data),
        )

    def _severity(self, word: str) -> Severity:
        try:
            return self._mapping.severities.get(word) or Severity(word or Severity.ERROR)
        except ValueError:  # a needless page is better than a missed one
            return self._mapping.unknown_severity or Severity.CRITICAL

    def _fill(self, source: str | None, variables: Variables) -> str:
        if source is None:
            return ""
        try:
            text = compiled(source).render(variables)
        except Refusal:
            self.failed_templates += 1
            return ""
        return "" if "null" in text[1::2] else plain(text).strip()


def _standing(alert: Alert, now: datetime, timeout: timedelta) -> tuple[Phase, datetime | None, datetime | None]:
    """Its status, when it ended, and until when it holds."""
    if alert.status is None and (alert.ends_at is None or alert.ends_at > now):
        return Phase.FIRING, None, min(alert.ends_at or now + timeout, now + MAX_SCHEDULE)
    status = alert.status or Phase.RESOLVED
    return status, (alert.ends_at or now) if status is Phase.RESOLVED else None, None


def _first(labels: Mapping[str, str], names: Iterable[str]) -> str:
    return next((labels[name] for name in names if name in labels), "")


def _kind_part(text: str) -> str:
    return _NOT_IN_KIND.sub("_", text[:_KIND_LENGTH]).strip("_")


def _key(text: str) -> str:
    return text if len(text) <= _KEY_LENGTH else digest(text)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + ELLIPSIS


def _fitted(entries: Iterable[tuple[str, Any]], count: int, length: int, room: int) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for name, value in entries:
        if len(kept) == count:
            break
        entry = _cut(name, MAX_NAME_LENGTH), _shortened(value, length)
        if (size := len(values.encode(entry))) <= room:
            kept[entry[0]], room = entry[1], room - size
    return kept


def _shortened(value: Any, length: int) -> Any:
    """A structure that is too long or too deep becomes text."""
    text = values.spell(value)
    if isinstance(value, str) or len(text) > length:
        return _cut(text, length)
    try:
        read_json(f"[[{text}]]".encode())  # as deep as it will lie in its event
    except Refusal:
        return text
    return value
