"""Words the messages of one event, each distinct one once."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import structs

from . import messages
from .addresses import Channel
from .allowance import Allowance
from .catalogue import Catalogue, Person, Tenant
from .events import Event, Phrasing
from .locales import fallbacks
from .localising import Localising
from .messages import Content, Message
from .reasons import Reason, Refusal
from .relative_times import with_marks
from .templates import Wording
from .templating import Program, Text, Variables, compiled

MAX_PLANNED_SIZE = 64 * 1024 * 1024  # of the different messages that one event makes


class Reader(NamedTuple):
    """Whom a message is worded for."""

    person: str | None
    locale: str
    timezone: str


class _Draft(NamedTuple):
    """What a template has for a channel and a locale, and what else it depends on."""

    wording: Wording
    variants: tuple[str, ...] = ()
    is_personal: bool = False
    is_local: bool = False


_Worded = tuple[Message | None, Refusal | None]
_NO_DRAFT = _Draft(Wording())
_NOBODY = Person()


class Writer:
    def __init__(self, catalogue: Catalogue, tenant: Tenant, event: Event, allowance: Allowance | None = None) -> None:
        self._catalogue, self._tenant, self._event = catalogue, tenant, event
        self.variables = Variables(messages.event_variables(event))
        self._sensitive = tenant.is_sensitive(event.kind)
        self._worded: dict[tuple[object, ...], _Worded] = {}
        self._drafts: dict[tuple[str, Channel, str], _Draft] = {}
        self._localisings: dict[tuple[str, str, Channel], Localising] = {}
        self._alike: dict[tuple[object, ...], Message] = {}
        self._shared: dict[Program, Text | Refusal] = {}
        self._allowance = allowance or Allowance()
        self._size = 0

    @property
    def is_as_good_as_new(self) -> bool:
        """What it has worded so far counts for next to nothing against an event's limits."""
        return self._size <= MAX_PLANNED_SIZE >> 10 and self._allowance.is_untouched

    def expiry(self, phrasing: Phrasing, ttl: timedelta | None, start: datetime) -> datetime | None:
        """When the message is of no more use, if the event, the rule's `ttl` or else the template's says."""
        if ttl is None and phrasing.template is not None:
            template = self._catalogue.template(self._tenant, phrasing.template)
            ttl = template.ttl if template else None
        return self._event.expires_at if ttl is None else min(filter(None, (start + ttl, self._event.expires_at)))

    def message(self, channel: Channel, phrasing: Phrasing, reader: Reader, expires_at: datetime | None) -> _Worded:
        """The message, or the fault that prevents it. A page, or what an incident sends, can have both."""
        draft = _NO_DRAFT if phrasing.template is None else self._draft(phrasing.template, channel, reader.locale)
        is_personal = draft.is_personal and reader.person is not None
        whom = reader if is_personal else reader.locale if draft.is_local else None
        key = (channel, phrasing, expires_at, draft.variants, whom)
        if worded := self._worded.get(key) or (draft.is_local and self._worded.get((key, reader.timezone))):
            return worded
        # Only a rendering shows whether the zone matters, since the template may choose its strings by the event.
        localising = self._localising(reader, channel) if draft.is_local else None
        variables = self._variables(draft, reader, localising)
        worded = self._word(channel, phrasing, draft, variables, localising, expires_at)
        self._worded[(key, reader.timezone) if localising and localising.needed_zone else key] = worded
        return worded

    def _draft(self, code: str, channel: Channel, locale: str) -> _Draft:
        if draft := self._drafts.get((code, channel, locale)):
            return draft
        draft = _NO_DRAFT
        if template := self._catalogue.template(self._tenant, code):
            variants: tuple[str, ...] = ()
            if template.locales:
                variants = tuple(tag for tag in fallbacks(locale, self._tenant.locale) if tag in template.locales)
            wording, is_personal, is_local = template.wording_in(variants, channel), False, False
            for source in (wording.subject, wording.body, wording.html if channel is Channel.EMAIL else None):
                try:
                    if source and (program := compiled(source)):
                        is_personal, is_local = is_personal or program.is_personal, is_local or program.is_local
                except Refusal:  # rendering it gives the fault
                    break
            draft = _Draft(wording, variants, is_personal, is_local)
        self._drafts[code, channel, locale] = draft
        return draft

    def _localising(self, reader: Reader, channel: Channel) -> Localising:
        if (key := (reader.locale, reader.timezone, channel)) not in self._localisings:
            self._localisings[key] = Localising(self._tenant, self._event, *key, self._allowance)
        return self._localisings[key]

    def _variables(self, draft: _Draft, reader: Reader, localising: Localising | None) -> Variables:
        names = self.variables.names
        if draft.is_personal and reader.person is not None:
            person = messages.person_variables(reader.person, self._tenant.people.get(reader.person, _NOBODY))
            names = {**names, "person": person | {"locale": reader.locale, "timezone": reader.timezone}}
        if localising is not None:
            return localising.begin(names)
        return self.variables if names is self.variables.names else Variables(names)

    def _word(
        self,
        channel: Channel,
        phrasing: Phrasing,
        draft: _Draft,
        variables: Variables,
        localising: Localising | None,
        expires_at: datetime | None,
    ) -> _Worded:
        if self._size > MAX_PLANNED_SIZE and self._event.is_page:
            return self._built_in(channel, expires_at), _too_large()
        content: Content | None
        try:
            content, fault = self._content(channel, phrasing, draft.wording, variables), None
        except Refusal as refusal:
            content, fault = None, Refusal(refusal.reason, f"template {phrasing.template}: {refusal.detail}")
        if localising and localising.needed_time and content:
            with localising.marking() as times, suppress(Refusal):  # such as a mark that is given to a filter
                twin = self._content(channel, phrasing, draft.wording, variables)
                content = with_marks(content, twin or content, times, localising.origin)
        if content is None:
            is_sent = fault is None or self._event.is_page or self._event.incident
            return self._built_in(channel, expires_at) if is_sent else None, fault
        # Many locales fall back to the same strings, and many zones show the same time.
        likeness = (channel, content, expires_at)
        if draft.is_local and likeness in self._alike:
            return self._alike[likeness], None
        message = Message.about(self._event, content, channel, self._sensitive, expires_at)
        if draft.is_local:
            self._alike[likeness] = message
        self._size += message.size
        if self._size > MAX_PLANNED_SIZE and not self._event.is_page:
            raise _too_large()
        return message, None

    def _content(self, channel: Channel, phrasing: Phrasing, wording: Wording, variables: Variables) -> Content | None:
        """None if nothing says how to word it."""
        if phrasing.template is None:
            is_literal = phrasing.subject or phrasing.body or phrasing.html
            return messages.literal(phrasing, self._event, channel) if is_literal else None

        template = self._catalogue.template(self._tenant, phrasing.template)
        if template is None:
            raise Refusal(Reason.UNKNOWN_TEMPLATE, "there is no such template")
        if template.retired:
            raise Refusal(Reason.TEMPLATE_RETIRED, "it is retired")
        content = messages.from_template(template, wording, channel, variables, phrasing.subject, self._render)
        if self._event.is_page and channel is not Channel.WEBHOOK and content.is_blank:
            raise Refusal(Reason.TEMPLATE_ERROR, f"it has no text for {channel}")
        if template.link and channel in (Channel.INBOX, Channel.PUSH) and not self._event.link:
            return structs.replace(content, link=messages.link_from(template.link, self.variables))
        return content

    def _render(self, program: Program, variables: Variables) -> Text:
        """A long body is rendered once, though each reader has a subject of their own."""
        if program.is_personal:
            return self._allowance.render(program, variables)
        if program.is_local and isinstance(variables.localiser, Localising):
            return variables.localiser.render_once(program, variables)
        if (text := self._shared.get(program)) is None:
            try:
                text = self._shared[program] = program.render(variables)
            except Refusal as refusal:
                text = self._shared[program] = refusal
        if isinstance(text, Refusal):
            raise Refusal(text.reason, text.detail)
        return text

    def _built_in(self, channel: Channel, expires_at: datetime | None) -> Message:
        """One for all who get it."""
        if message := self._alike.get(likeness := (channel, None, expires_at)):
            return message
        event, data = self._event, self.variables.names["data"]
        if self._sensitive:
            event, data = structs.replace(event, attachments=()), {}
        content = messages.built_in(event, data)
        message = self._alike[likeness] = Message.about(event, content, channel, self._sensitive, expires_at)
        return message


def _too_large() -> Refusal:
    return Refusal(Reason.TOO_LARGE, f"its messages add up to over {MAX_PLANNED_SIZE >> 20} MiB")
