"""Takes some people and addresses out of any stored value, and leaves it fit for use."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct, structs

from ..addresses import Channel
from ..catalogue import Group, Person
from ..deliveries import ERASED, NOBODY, Addressee
from ..events import NO_PHRASING, Actor, Attachment, Event, Phrasing, Recipient
from ..incidents.records import Escalation, Incident
from ..messages import Content, Message
from ..on_call.schedules import Layer
from ..owners import endpoints_of
from ..templating import as_value
from .text import IsAddress, Redactor

T = TypeVar("T")

# An id such as "ada" could be any word, so it is looked for only in fields of these names.
_PEOPLE = frozenset(
    ("person", "people", "owner", "requester", "approvers", "instead_of", "tried", "by", "name", "acts_as")
)
_SIGNATURES = frozenset(("author", "caller"))  # such as link:ada
_ADDRESSES = frozenset(("address", "email", "phone", "devices", "chat", "pager", "webhook"))
_NAMES = frozenset(("tenant", "kind", "id", "event_id", "scope", "template", "provider"))  # which others refer to
_CHANNELS = frozenset(Channel)
_JSON_STRING = re.compile(r'(?:"(person|address)"\s*:\s*)?("[^"\\]*(?:\\.[^"\\]*)*")')


class Scrubber:
    """It never changes what it is given, and returns the same object if there is nothing to take out."""

    def __init__(
        self, is_person: Callable[[str], bool], is_address: IsAddress, region: str | None, stand_in: str = ERASED
    ) -> None:
        self.is_person, self._is_address, self._region, self._stand_in = is_person, is_address, region, stand_in
        self._redact = Redactor(is_address, region, stand_in)

    def __call__(self, value: T, field: str = "") -> T:
        """`field` is the name that it has, if that says what it is."""
        scrubbed: T = self._walk(value, field)
        return scrubbed

    def covers(self, addressee: Addressee) -> bool:
        people = filter(None, (addressee.owner, addressee.person))
        return any(map(self.is_person, people)) or self._text(addressee.address, "address") == self._stand_in

    def _walk(self, value: Any, field: str) -> Any:
        kind: type = type(value)
        if kind is str:
            return self._text(value, field)
        if not value:
            return value
        if kind is bytes:
            return self._json(value)
        if kind is dict:
            return self._mapping(value, field)
        if isinstance(value, tuple | list | set | frozenset):
            return self._collection(value, field)
        if kind is Addressee:
            return NOBODY if self.covers(value) else value
        if kind is Person and not value.identities and not self._has_address(value):  # there can be a million
            return value
        if kind is Attachment and not value.content_type.startswith("text/"):
            return value
        changes = {name: new for name in _fields_of(kind) if (new := self._field(value, name)) is not _SAME}
        if not changes:
            return value
        changed = (structs.replace if isinstance(value, Struct) else replace)(value, **changes)
        return _tidied(changed, changes) if self._stand_in == ERASED else changed

    def _field(self, value: Any, name: str) -> Any:
        if not (old := getattr(value, name)) or (name == "name" and type(value) is not Actor):
            return _SAME
        new = self._walk(old, name)
        return _SAME if new is old else new

    def _text(self, text: str, field: str) -> str:
        if not text or text == self._stand_in:
            return text
        if field in _PEOPLE and self.is_person(text):
            return self._stand_in
        if field in _SIGNATURES and self.is_person((parts := text.split(":", 1))[-1]):
            return ":".join([*parts[:-1], self._stand_in])
        if field in _ADDRESSES and self._has_address(Person(phone=text, devices=(text,))):
            return self._stand_in
        return self._redact(text)

    def _has_address(self, person: Person) -> bool:
        return any(self._is_address(endpoint, True) for endpoint in endpoints_of(person, self._region))

    def _mapping(self, old: dict[Any, Any], field: str) -> dict[Any, Any]:
        pairs = [(self._walk(k, field), self._walk(v, k if type(k) is str else "")) for k, v in old.items()]
        is_same = all(a is k and b is v for (a, b), (k, v) in zip(pairs, old.items(), strict=True))
        return old if is_same else dict(pairs)

    def _collection(self, old: Any, field: str) -> Any:
        new, role = [], field
        for item in old:
            new.append(self._walk(item, role))
            is_channel = isinstance(item, str) and item in _CHANNELS  # and so its endpoint follows
            role = field if not is_channel else "person" if item == Channel.INBOX else "address"
        if all(a is b for a, b in zip(new, old, strict=True)):
            return old
        return type(old)(*new) if hasattr(old, "_fields") else type(old)(new)

    def _json(self, content: bytes) -> bytes:
        """Only strings change, so it stays JSON. What is not JSON keeps its shape too."""
        text = content.decode(errors="surrogateescape")
        if "\\" not in text and '"person"' not in text and '"address"' not in text and self._redact(text) is text:
            return content
        new = _JSON_STRING.sub(self._json_string, text) if text.lstrip()[:1] in '{["' else self._redact(text)
        return content if new == text else new.encode(errors="surrogateescape")

    def _json_string(self, found: re.Match[str]) -> str:
        old = found[2][1:-1]
        if "\\" in old:
            with suppress(ValueError):
                old = json.loads(found[2], strict=False)
        new = self._text(old, found[1] or "")
        return found[0] if new is old else found[0].removesuffix(found[2]) + json.dumps(new)


_SAME = object()


@cache
def _fields_of(kind: type) -> tuple[str, ...]:
    if issubclass(kind, Struct):
        names = kind.__struct_fields__
    else:
        names = tuple(field.name for field in fields(kind)) if is_dataclass(kind) else ()
    return tuple(name for name in names if name not in _NAMES)


def _tidied(value: Any, changes: dict[str, Any]) -> Any:
    """Where a stand-in would make no sense, or more has to go with the name."""
    match value:
        case Person():
            lost: dict[str, Any] = dict.fromkeys(changes.keys() & _ADDRESSES)
            lost["devices"] = tuple(device for device in value.devices if ERASED not in device)
            return replace(value, **lost)
        case Group():
            return replace(value, people=_without_erased(value.people))
        case Layer():  # the turn stays, so that nobody else's moves
            return replace(value, people=tuple(map(_without_erased, value.people)))
        case Recipient() if ERASED in (value.person, value.address):
            return Recipient(value.channel, person=ERASED)
        case Message() if "meant_for" in changes:
            return Message(Content(as_value(ERASED), as_value(ERASED)), emptied(value.event))
        case Actor() if "person" in changes:
            return Actor(value.via, ERASED)
        case Escalation():  # their pages count as lost, so its next step does not wait for them
            tried = {person: set() if person == ERASED else spots for person, spots in value.tried.items()}
            return structs.replace(value, tried=tried, pending=[a for a in value.pending if a.person != ERASED])
        case Struct() if "by" in changes:
            return structs.replace(value, **{name: None for name in ("note", "comment") if hasattr(value, name)})
    return value


def _without_erased(people: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(person for person in people if person != ERASED)


def emptied(event: Event) -> Event:
    """With what it takes to count it, and nothing that it said."""
    to = tuple(structs.replace(recipient, phrasing=NO_PHRASING) for recipient in event.to)
    bare = structs.replace(
        event, to=to, phrasing=NO_PHRASING, data=b"{}", labels={}, attachments=(), resource=None, link=None, reply=None
    )
    return event if bare == event else structs.replace(bare, is_emptied=True)


def without_content(incident: Incident, *, keep_title: bool) -> Incident:
    """For one that is resolved. If it reopens, it has a new lead."""
    old, lead = incident.lead, emptied(incident.lead)
    if not keep_title:
        return structs.replace(incident, lead=lead, record=None)
    lead = structs.replace(lead, phrasing=Phrasing(subject=old.phrasing.subject), resource=old.resource)
    return structs.replace(incident, lead=lead)
