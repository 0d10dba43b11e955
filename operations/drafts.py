"""The catalogue as it would be with changes that are not saved, and a sample message worded by it."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec import structs

from ..domain import values
from ..domain.access import SYSTEM_TENANT, Right
from ..domain.addresses import Channel
from ..domain.approval_templates import SHIPPED
from ..domain.catalogue import Catalogue, Person, Tenant
from ..domain.events import Mention, Phrasing
from ..domain.locales import locale_tag
from ..domain.messages import Message
from ..domain.reasons import Refusal
from ..domain.sections import Section
from ..domain.wording import Reader, Writer
from ..domain.zones import zone_name
from ..schema.backtests import ProposedItem
from ..schema.errors import Forbidden, Invalid, NotFound, read_field
from ..schema.events import SUBJECT_PREFIX, Envelope, read_event
from ..schema.trials import Preview
from .calls import Call, known

_MADE_UP_INCIDENT = "5a" * 16


async def catalogue_with(call: Call, changes: Sequence[ProposedItem]) -> Catalogue:
    """They are checked as a save would check them. Raises Invalid."""
    if not changes:
        return await call.catalogue()
    from .backtest_proposals import narrowed, proposed_changes  # a command that has no database does without

    call.require(Right.CONFIGURE)
    if call.caller.is_limited:
        raise Forbidden("changes concern the whole tenant, and the token is limited to some scopes or kinds")
    tenant, stock = await call.one_tenant(), (await call.revision()).stock
    if tenant not in stock.tenants:
        raise NotFound(f"the tenant {tenant} is not in the configuration")

    def changed() -> Catalogue:
        real, _ = proposed_changes(call, own := narrowed(stock, tenant), tenant, None, {}, changes)
        return own.after(change.after for change in real).catalogue()

    return await asyncio.to_thread(changed)


class Sample(NamedTuple):
    tenant: str
    writer: Writer
    phrasing: Phrasing
    reader: Reader
    now: datetime

    def message(self, channel: Channel) -> tuple[Message | None, Refusal | None]:
        expires_at = self.writer.expiry(self.phrasing, None, self.now)
        return self.writer.message(channel, self.phrasing, self.reader, expires_at)


async def sample_of(call: Call, wanted: Preview) -> Sample:
    catalogue, name, now = await catalogue_with(call, wanted.changes), await call.one_tenant(), call.now
    own, template, person = catalogue.tenants.get(name, Tenant()), wanted.template, wanted.person
    if template is not None:
        known(template, [*own.templates, *catalogue.templates, *SHIPPED], "template")
    if person is not None:
        if not call.caller.may(Right.CONFIGURE):  # a template can print their addresses
            call.require(Right.REVEAL)
        is_given = any((change.section, change.name) == (Section.PEOPLE, person) for change in wanted.changes)
        if call.services.store is not None and not is_given:
            await call.note_reading("a preview", name=person)
        known(person, own.people, "person")
    # Read as the operators' own, since a digest's or an approval's template is previewed with Tocsin's own kinds.
    subject = f"{SUBJECT_PREFIX}{SYSTEM_TENANT}.{wanted.event.get('kind') or 'preview'}"
    try:
        event = read_event(Envelope(subject, values.encode(wanted.event), {}, "preview", "", 1, now))
    except Refusal as refusal:
        raise Invalid(("event", refusal.detail)) from None
    event = structs.replace(event, tenant=name)
    if wanted.incident:
        event = structs.replace(event, incident=Mention(_MADE_UP_INCIDENT, 1, True, event.kind))

    known_as = own.people.get(person or "", Person())
    locale = _read("locale", wanted.locale, locale_tag) or known_as.locale or own.locale
    zone = _read("timezone", wanted.timezone, zone_name) or known_as.timezone or own.timezone
    reader = Reader(person or "someone", locale, zone)
    return Sample(name, Writer(catalogue, own, event), Phrasing(template), reader, now)


def _read(field: str, text: str | None, read: Callable[[str], str]) -> str | None:
    return text and read_field(field, read, text)
