"""A webhook's JSON body: the standard one, or the operator's own."""

import re
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from pydantic import AfterValidator

from ...domain import values
from ...domain.messages import EVENT_VARIABLES, event_variables
from ...domain.review import template_problems
from ...domain.templating import Variables, compiled, fill, plain
from ...schema.yaml_file import Unquoted
from ..provider import Request

_VARIABLES = (*EVENT_VARIABLES, "event_id", "subject", "body")
_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\{\{|\}\}).)*?)-?\}\}", re.S)


def standard_body(request: Request) -> bytes:
    message, event = request.message, request.message.event
    body = {
        "id": request.id,
        "event_id": event.id,
        "tenant": event.tenant,
        "kind": event.kind,
        "severity": event.severity,
        "status": event.status,
        "time": event.time,
        "key": event.key,
        "scope": event.scope,
        "resource": event.resource,
        "labels": event.labels,
        "subject": plain(message.content.subject),
        "body": plain(message.content.body),
        "data": msgspec.Raw(b"{}" if message.sensitive else event.data),
    }
    return values.encode(body)


def custom_body(template: Any, request: Request) -> bytes:
    content, event = request.message.content, request.message.event
    own = {"id": request.id, "event_id": event.id, "subject": plain(content.subject), "body": plain(content.body)}
    return values.encode(_filled(template, Variables(event_variables(event) | own)))


def _filled(template: Any, variables: Variables) -> Any:
    """The structure is fixed and only its leaves are templates, so no value can break the JSON."""
    if isinstance(template, dict):
        return {key: _filled(item, variables) for key, item in template.items()}
    if isinstance(template, list):
        return [_filled(item, variables) for item in template]
    if not isinstance(template, str):
        return template
    text = fill(template, variables)
    if expression := _ONE_EXPRESSION.fullmatch(template):  # it keeps its JSON type
        return msgspec.Raw(fill(f"{{{{ ({expression[1]}) | tojson }}}}", variables).encode())
    return text


def _checked(template: Any) -> Any:
    if isinstance(template, dict):
        return {key: _checked(item) for key, item in template.items()}
    if isinstance(template, list):
        return [_checked(item) for item in template]
    if isinstance(template, Unquoted):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(template.encode(), type=bool | int | float)
    if not isinstance(template, str):
        return template
    for problem in template_problems(compiled, template, _VARIABLES, ()):
        raise ValueError(problem.message)
    return str(template)


def _body_template(template: Any) -> Any:
    if isinstance(template, str) and not _ONE_EXPRESSION.fullmatch(template):
        try:
            template = msgspec.json.decode(template.encode())
        except msgspec.DecodeError:
            raise ValueError('must be a mapping or valid JSON; put quotes around each "{{ ... }}"') from None
    return _checked(template)


BodyTemplate = Annotated[Any, AfterValidator(_body_template)]
