"""Reads the requests that monitoring tools and pagers' clients send. Fields that it does not know are ignored."""

import uuid
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from ..domain import values
from ..domain.alerts import Alert, Format
from ..domain.events import Phase
from ..domain.timestamps import parse_timestamp
from .errors import FieldError, Invalid, TooLarge
from .json_faults import not_json

MAX_ALERTS = 50_000
_MAX_CONTAINERS = 10 * MAX_ALERTS  # once decoded, `{}` takes twenty times the memory

T = TypeVar("T")
Json = dict[str, Any]

_WEBHOOK_STATUSES = {"firing": Phase.FIRING, "resolved": Phase.RESOLVED}
_PAGERDUTY_ACTIONS = {"trigger": Phase.FIRING, "acknowledge": Phase.ACKNOWLEDGED, "resolve": Phase.RESOLVED}
_PAGERDUTY_LABELS = ("severity", "source", "component", "group", "class")
_LINKS = {  # all but the first are Grafana's
    "generatorURL": "url",
    "dashboardURL": "dashboard_url",
    "panelURL": "panel_url",
    "silenceURL": "silence_url",
    "imageURL": "image_url",
}


def decode(body: bytes) -> Any:
    """A stray byte in a description must not cost the alert."""
    if len(body) > 2 * _MAX_CONTAINERS and values.brackets(body).count(b"[") > _MAX_CONTAINERS:
        raise TooLarge(f"a request holds at most {MAX_ALERTS} alerts, in {_MAX_CONTAINERS} objects and arrays")
    try:
        return values.decode(body.decode("utf-8-sig", errors="replace").encode())
    except msgspec.DecodeError as error:
        raise Invalid(("", not_json(body, error))) from None
    except RecursionError:
        raise Invalid(("", "the JSON is nested too deeply")) from None


def read_alerts(format: Format, body: Any) -> list[Alert | FieldError]:
    """Raises Invalid for a request that is wrong as a whole."""
    if format is Format.PAGERDUTY:
        return [read_pagerduty(body)]
    if format is Format.OPSGENIE:
        return [read_opsgenie(body)]
    is_webhook = format is not Format.PROMETHEUS
    items = _object("", body).get("alerts") if is_webhook else body
    if not isinstance(items, list):
        raise Invalid(("alerts", "must be an array") if is_webhook else ("", "the body must be an array of alerts"))
    if len(items) > MAX_ALERTS:
        raise TooLarge(f"a request holds at most {MAX_ALERTS} alerts, and this has {len(items)}")
    alerts: list[Alert | FieldError] = []
    for item in items:
        try:
            alerts.append(_labelled(format, _object("", item), body.get("status") if is_webhook else None))
        except Invalid as invalid:
            alerts.append(invalid.errors[0])
    return alerts


def read_pagerduty(body: Any) -> Alert:
    event = _object("", body)
    status = _choice("event_action", event.get("event_action"), _PAGERDUTY_ACTIONS)
    if status is not Phase.FIRING:
        return Alert(Format.PAGERDUTY, status, key=_required("dedup_key", event.get("dedup_key")))
    payload = _object("payload", event.get("payload"))
    details = payload.get("custom_details")
    data = {"summary": _required("payload.summary", payload.get("summary"))}
    data |= _given((details if isinstance(details, dict) else {"details": details}) | data)
    data |= _given({"started_at": payload.get("timestamp"), "url": event.get("client_url")})
    data |= _given({name: event.get(name) for name in ("links", "images")})
    labels = {name: _text(f"payload.{name}", payload.get(name)) for name in _PAGERDUTY_LABELS}
    key = _text("dedup_key", event.get("dedup_key")) or uuid.uuid4().hex
    return Alert(Format.PAGERDUTY, status, _given(labels), data, key)


def read_opsgenie(body: Any) -> Alert:
    """A request to create an alert."""
    alert = _object("", body)
    data = {"summary": _required("message", alert.get("message"))}
    data |= _given({name: alert.get(name) for name in ("description", "note", "source", "tags", "responders")})
    labels = _labels("details", alert.get("details"))
    labels |= _given({"entity": _text("entity", alert.get("entity"))})
    labels["severity"] = _text("priority", alert.get("priority")) or labels.get("severity", "P3")
    key = _text("alias", alert.get("alias")) or uuid.uuid4().hex
    return Alert(Format.OPSGENIE, Phase.FIRING, labels, data, key)


def read_opsgenie_action(status: Phase, identifier: str, identifier_type: str) -> Alert:
    field = _choice("identifierType", identifier_type, {"id": "episode", "alias": "key"})
    named: Json = {field: _required("identifier", identifier)}
    return Alert(Format.OPSGENIE, status, **named)


def _labelled(format: Format, alert: Json, group_status: Any) -> Alert:
    if not (labels := _labels("labels", alert.get("labels"))):
        raise Invalid(("labels", "an alert needs at least one"))
    started_at, ends_at = _time("startsAt", alert.get("startsAt")), _time("endsAt", alert.get("endsAt"))
    annotations = _object("annotations", alert.get("annotations") or {})
    data = _given(
        dict.fromkeys(("summary", "description"))  # first, for the built-in wording
        | _given({"values": alert.get("values"), "started_at": started_at and started_at.isoformat()})
        | _given({ours: alert.get(theirs) for theirs, ours in _LINKS.items()})
        | annotations
    )
    if format is Format.PROMETHEUS:
        host = "".join(_text("generatorURL", alert.get("generatorURL")).split("/", 3)[2:3])
        return Alert(format, None, labels, data, started_at=started_at, ends_at=ends_at, host=host)
    status = _choice("status", alert.get("status") or group_status or "firing", _WEBHOOK_STATUSES)
    return Alert(format, status, labels, data, started_at=started_at, ends_at=ends_at)


def _given(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _object(field: str, value: Any) -> Json:
    if not isinstance(value, dict):
        raise Invalid((field, "must be a JSON object"))
    return value


def _text(field: str, value: Any) -> str:
    if isinstance(value, dict | list):
        raise Invalid((field, "must be text"))
    return "" if value is None else values.spell(value)


def _required(field: str, value: Any) -> str:
    if not (text := _text(field, value)):
        raise Invalid((field, "is required"))
    return text


def _choice(field: str, value: Any, choices: dict[str, T]) -> T:
    if (word := _text(field, value).strip().lower()) not in choices:
        raise Invalid((field, f"must be one of {', '.join(choices)}"))
    return choices[word]


def _labels(field: str, labels: Any) -> dict[str, str]:
    """As for Prometheus, an empty label is no label."""
    given = _given(_object(field, labels or {}))
    if any(isinstance(value, dict | list) for value in given.values()):
        raise Invalid((field, "each value must be text"))
    return {name: values.spell(value) for name, value in given.items()}


def _time(field: str, value: Any) -> datetime | None:
    try:
        moment = parse_timestamp(value) if value else None
    except ValueError as error:
        raise Invalid((field, str(error))) from None
    return moment if moment and moment.year > 1970 else None  # Go's and C's ways to say "not set"
