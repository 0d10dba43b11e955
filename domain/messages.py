"""The provider-neutral message, and the three ways to word it: by template, literally, or built in."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec import Struct, structs

from . import values
from .addresses import Channel
from .catalogue import Person
from .deep_links import rendered_link
from .events import NO_PHRASING, Event, Phase, Phrasing
from .fitting import Part
from .localising import RelativeTime
from .reasons import Reason, Refusal
from .templates import Template, Wording
from .templating import Program, Text, Variables, as_value, compiled, plain

EVENT_VARIABLES = (
    *("id", "tenant", "kind", "time", "severity", "status"),
    *("key", "scope", "resource", "labels", "data", "incident", "preferences_url", "ack_url"),
)
# These stand in a message until it is sent, when each recipient gets a link of their own.
PREFERENCES_URL = "https://preferences.invalid"
ACK_URL = "https://acknowledge.invalid"

_MAX_BUILT_IN_LINES = 50
_MAX_BUILT_IN_VALUE = 1000


class Marked(Struct, frozen=True):
    """Those parts of a message that have times to count when it is sent, with a mark in place of each."""

    times: tuple[RelativeTime, ...]
    subject: Text | None = None
    body: Text | None = None
    html: str | None = None


class Content(Struct, frozen=True, omit_defaults=True):
    subject: Text = ()
    body: Text = ()
    html: str | None = None
    link: str | None = None  # the template's
    marked: Marked | None = None

    @property
    def text(self) -> Text:
        """The subject and then the body, for a channel that has one place for both."""
        if not any(self.subject) or not any(self.body):
            return self.subject if any(self.subject) else self.body
        return (*self.subject, *("",) * (len(self.subject) % 2), "\n" + self.body[0], *self.body[1:])

    @property
    def is_blank(self) -> bool:
        return not any(part.text.strip() for part in self.parts)

    @property
    def parts(self) -> tuple[Part, ...]:
        """As it stands, for a provider that neither escapes nor fits."""
        return Part("subject", plain(self.subject)), Part("body", plain(self.body)), Part("html", self.html or "")


class MeantFor(Struct, frozen=True):
    """Whom a test copy was worded for. Its delivery does not name them, and their erasure must find it."""

    person: str | None
    address: str


class Message(Struct, frozen=True, omit_defaults=True):
    """All that a provider needs to format a delivery. Recipients who are told the same share one."""

    content: Content
    event: Event
    sensitive: bool = False
    expires_at: datetime | None = None  # if the event or a `ttl` says so
    meant_for: MeantFor | None = None

    @classmethod
    def about(
        cls, event: Event, content: Content, channel: Channel, sensitive: bool, expires_at: datetime | None
    ) -> "Message":
        # Only webhooks pass the event's data on, only email its attachments, and nobody needs the other recipients.
        data = event.data if channel is Channel.WEBHOOK else b"{}"
        attachments = event.attachments if channel is Channel.EMAIL else ()
        event = structs.replace(event, to=(), phrasing=NO_PHRASING, data=data, attachments=attachments)
        return cls(content, event, sensitive, expires_at)

    @property
    def link(self) -> str | None:
        return self.event.link or self.content.link

    @property
    def size(self) -> int:
        """Roughly as it is stored, with its own copy of the event."""
        content, event = self.content, self.event
        said = (*content.subject, *content.body, content.html or "", *(file.content for file in event.attachments))
        if marked := content.marked:
            said += (*(marked.subject or ()), *(marked.body or ()), marked.html or "")
        about = (event.data, event.key or "", event.resource or "", *event.labels, *event.labels.values())
        return sum(map(len, said + about))


def event_variables(event: Event) -> dict[str, Any]:
    """Fields that the event lacks are left out, so that `is defined` and `default` work on them."""
    names: dict[str, Any] = {
        "id": event.id,
        "tenant": event.tenant,
        "kind": event.kind,
        "time": event.time,
        "severity": str(event.severity),
        "status": str(event.status),
        "labels": event.labels,
        "data": values.decode(event.data),
        "preferences_url": PREFERENCES_URL,
        "ack_url": "",
    }
    if event.key is not None:
        names["key"] = event.key
    if event.scope is not None:
        names["scope"] = event.scope
    if event.resource is not None:
        names["resource"] = event.resource
    if (incident := event.incident) is not None:
        known = ("id", "code", "source", "record", "by", "note")
        names["incident"] = {name: value for name in known if (value := getattr(incident, name)) is not None}
        names["ack_url"] = "" if incident.firing_serial is None else ACK_URL
    return names


def person_variables(person_id: str, person: Person) -> dict[str, str]:
    known = {name: value for name in ("name", "email", "phone") if (value := getattr(person, name))}
    return {"id": person_id, "name": person_id, **known}


def required_path(variable: str) -> str:
    """`required: [host]` means `data.host`."""
    return variable if variable.split(".")[0] in (*EVENT_VARIABLES, "person") else f"data.{variable}"


def from_template(
    template: Template,
    wording: Wording,
    channel: Channel,
    variables: Variables,
    subject: str | None,
    render: Callable[[Program, Variables], Text],
) -> Content:
    """A literal `subject` takes the place of the template's."""
    for path in map(required_path, template.required):
        if not variables.has(path):
            raise Refusal(Reason.MISSING_VARIABLE, f"{path} is missing")
    if channel is Channel.EMAIL and not (subject or wording.subject):
        raise Refusal(Reason.TEMPLATE_ERROR, "an email needs a subject")
    html = wording.html if channel is Channel.EMAIL else None
    heading = as_value(subject) if subject else ()
    return Content(
        render(compiled(wording.subject), variables) if wording.subject and not subject else heading,
        render(compiled(wording.body), variables) if wording.body else (),
        plain(render(compiled(html, html=True), variables)) if html else None,
    )


def link_from(source: str, variables: Variables) -> str | None:
    try:
        return rendered_link(compiled(source).render(variables)) or None
    except ValueError as error:
        raise Refusal(Reason.TEMPLATE_ERROR, f"its link {error}") from None


def literal(phrasing: Phrasing, event: Event, channel: Channel) -> Content:
    needs_subject = channel in (Channel.EMAIL, Channel.WEBHOOK, Channel.INBOX) or not phrasing.body
    subject = as_value(phrasing.subject) if phrasing.subject else _headline(event) if needs_subject else ()
    return Content(subject, as_value(phrasing.body or ""), phrasing.html if channel is Channel.EMAIL else None)


def built_in(event: Event, data: Any) -> Content:
    """Plain wording that fits any event and cannot fail. Pass an empty `data` to leave it out."""
    facts = [
        *(data.items() if isinstance(data, dict) else [("data", data)]),
        *event.labels.items(),
        *(fact for fact in (("resource", event.resource), ("scope", event.scope)) if fact[1]),
    ]
    lines = [f"{_shorten(name)}: {_shorten(values.spell(value))}" for name, value in facts[:_MAX_BUILT_IN_LINES]]
    if len(facts) > len(lines):
        lines.append(f"and {len(facts) - len(lines)} more")
    when = f"{event.time.date()} {event.time.time().isoformat('seconds')} UTC"
    happened = "" if event.status is Phase.FIRING else f"was {event.status} "
    opening = f"{event.kind} ({event.severity}) {happened}at {when}"
    body = "\n\n".join(filter(None, (opening, "\n".join(lines), f"Event {event.id}")))
    return Content(_headline(event), as_value(body))


def _headline(event: Event) -> Text:
    state = event.severity if event.status is Phase.FIRING else event.status
    return as_value(f"[{state.upper()}] {event.kind}" + (f": {event.resource}" if event.resource else ""))


def _shorten(text: str) -> str:
    return text if len(text) <= _MAX_BUILT_IN_VALUE else text[:_MAX_BUILT_IN_VALUE] + "…"
