"""Gives all that is held about a person or an address, and no address of anybody else's."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from ..domain.access import Right
from ..domain.approvals import Approval
from ..domain.catalogue import Tenant
from ..domain.erasure.scrubbing import Scrubber
from ..domain.incidents.records import Entry
from ..domain.preferences import Choices
from ..domain.sections import Section
from ..domain.stock import Stock
from ..domain.templating import plain
from ..schema.erasures import HeldRecord, Marks
from ..schema.errors import Unavailable
from ..schema.items import item_report
from ..schema.preferences import Whose
from ..schema.reports import Page
from ..schema.requests import Paging
from ..store import contacts, inbox, preferences, sealed
from ..store.database import Row, Session
from ..store.erasure import deliveries, holders, subjects, sweep, tombstones
from ..store.erasure.deliveries import Place, Reach
from ..store.pages import cursor_at, place_of
from ..store.vault import Unopenable
from .calls import Call, operation
from .erasures import changes_to, find
from .ledger import REVEALED_AT_ONCE

WITHHELD = "[withheld]"

_BATCHES = 30  # that find nothing, for one page

Part = tuple[list[HeldRecord], Place]  # with where to go on, unless it is at its end


@operation(Right.REVEAL, whole_tenant=True)
async def export(call: Call, whose: Whose, paging: Paging) -> Page[HeldRecord]:
    """Give all that is held about a person or an address. A page can be short or empty, and still have a next."""
    tenant, stock, keyring = await call.one_tenant(), (await call.revision()).stock, call.store.keyring
    async with call.store.transaction() as db:
        marks = (await find(db, stock, tenant, whose)).marks
        subject = (marks.person or marks.addresses[0]).hex()
        listing = f"export {tenant} {subject}"
        stage, place = place_of(keyring, listing, paging.cursor) if paging.cursor else (0, None)
        if not paging.cursor:
            await call.audit(db, "people.export", tenant=tenant, subject=subject)
        stages = _Export(db, stock, marks, whose.person, min(paging.limit, REVEALED_AT_ONCE)).stages
        for _ in range(_BATCHES):
            try:
                records, place = await stages[stage](place)
            except Unopenable as error:
                raise Unavailable(f"a record cannot be read: {error}") from None
            stage += place is None
            if records or stage == len(stages):
                break
    return Page(records, cursor_at(keyring, listing, [stage, place]) if stage < len(stages) else None)


class _Export:
    def __init__(self, db: Session, stock: Stock, marks: Marks, person: str | None, limit: int) -> None:
        self._db, self._stock, self._marks, self._person, self._limit = db, stock, marks, person, limit
        self._tenant = stock.tenants.get(marks.tenant, Tenant())
        self._theirs = tombstones.scrubber_of(db.hasher, marks)
        self._withhold = Scrubber(lambda _: False, self._is_anothers, marks.region, WITHHELD)
        self._rooms = {destination.address for destination in self._tenant.destinations.values()}
        self._subjects = [subject for subject in (marks.person, *marks.addresses) if subject]
        self.stages: list[Callable[[Place], Awaitable[Part]]] = [
            self._profile,
            self._former_choices,
            self._deliveries,
            self._inbox,
            *(partial(self._mentions, *each) for each in (holders.SOURCES | holders.RECORDS).items()),
        ]

    def _is_anothers(self, endpoint: str, is_sure: bool) -> bool:
        owners = self._tenant.owners.of(endpoint)
        if self._person in owners or self._db.hasher.endpoint(endpoint) in self._marks.addresses:
            return False
        return is_sure or bool(owners) or endpoint in self._rooms

    def _record(self, type: str, at: datetime | None, **fields: Any) -> HeldRecord:
        return HeldRecord(type, at, msgspec.to_builtins({k: v for k, v in fields.items() if v not in (None, "", ())}))

    async def _profile(self, _place: Place) -> Part:
        db, marks, records = self._db, self._marks, []
        for at, item in await subjects.versions(db, marks.tenant, marks.person) if marks.person else ():
            if item.value is not None:
                records.append(self._record("person", at, revision=item.revision, **item_report(item).value))
        for _, item in await changes_to(db, self._stock, marks):
            if item.value is not None:
                name = None if item.section is Section.PEOPLE else item.name
                records.append(self._record("named_in", None, section=item.section, name=name))
        keys = [preferences.Key(marks.tenant, subject) for subject in self._subjects]
        for key, choices in (await preferences.find(db, keys)).items():
            records += self._choices(key.subject, choices)
        for tenant, channel, _, reason, since in await db.run("suppressions_of", endpoints=marks.addresses):
            if tenant == marks.tenant:
                records.append(self._record("suppression", since, channel=channel, reason=reason))
        lifted = await db.run("former_suppressions_of", tenant=marks.tenant, endpoints=marks.addresses)
        records += (self._record("suppression", at, channel=channel, until=until) for channel, at, until in lifted)
        for record in (await contacts.verifications(db, marks.tenant, filter(None, [self._person]))).values():
            records += (self._record("verification", at, contact=id) for id, at in record.verified.items())
        return records, None

    async def _former_choices(self, place: Place) -> Part:
        found = await preferences.undone(self._db, self._marks.tenant, self._subjects, place, self._limit)
        records = [record for subject, until, choices in found for record in self._choices(subject, choices, until)]
        return records, [found[-1].subject, found[-1].until] if found else None

    def _choices(self, subject: bytes, choices: Choices, until: datetime | None = None) -> Iterator[HeldRecord]:
        of = "person" if subject == self._marks.person else "address"
        for choice, at, _ in choices.made:
            yield self._record("choice", at, of=of, **vars(choice), until=until)
        for provider, stop, at in choices.keywords:
            yield self._record("keyword", at, provider=provider, stop=stop, until=until)

    async def _deliveries(self, place: Place) -> Part:
        db, tenant = self._db, self._marks.tenant
        refs, place = await deliveries.next_batch(db, Reach(self._marks), place, self._limit)
        rows = await db.run("deliveries_to_export", refs=refs)
        # An event that also went to others is not theirs alone, and its data may be about anybody.
        events = {deliveries.event_of(row) for row in rows}
        others = await deliveries.others_of(db, self._marks, events, await deliveries.endpoints(db, self._marks))
        own = await deliveries.records_of(db, tenant, events - set(map(deliveries.event_of, others)))
        said = {deliveries.event_of(row): self._withhold(record.event) for row, record in own}
        records = []
        for row in rows:
            fields = {name: row[name] for name in ("kind", "event_id", "channel", "status", "reason", "provider")}
            fields |= {name: msgspec.json.decode(row[name]) for name in ("attempts", "receipts") if row[name]}
            fields["address"] = sealed.ADDRESSEE.open(db.keyring, row["sealed"], tenant, row["id"]).address
            if row["message"]:
                message = sealed.MESSAGE.open(db.keyring, row["message"], tenant, row["message_id"])
                content, files = message.content, message.event.attachments
                words = {"subject": plain(content.subject), "body": plain(content.body), "html": content.html}
                fields |= self._withhold(words | {"link": message.link, "attachments": files})
            if event := said.get(deliveries.event_of(row)):
                fields |= {"data": msgspec.json.decode(event.data), "labels": event.labels, "resource": event.resource}
            records.append(self._record("delivery", row["received_at"], id=row["id"].hex(), **fields))
        return records, place

    async def _inbox(self, place: Place) -> Part:
        if self._marks.inbox is None:
            return [], None
        owner = inbox.Owner(self._marks.inbox, self._marks.tenant)
        found = await inbox.changes(self._db, owner, place[0] if place else 0, self._limit)
        messages = (self._withhold(inbox.message(self._db.keyring, item)) for item in found)
        records = [self._record("inbox_message", m.last_seen_at, **msgspec.structs.asdict(m)) for m in messages]
        return records, [found[-1].version] if found else None

    async def _mentions(self, name: str, holder: sweep.Holder, place: Place) -> Part:
        """Those records are other people's too, so it says where they are, and gives only what they wrote there."""
        batch = await sweep.find(self._db, holder, Reach(self._marks), self._theirs, place)
        if batch.trouble:
            raise batch.trouble
        mentions = ((_where(row), self._own_words(value)) for row, value in batch.mentions)
        return [self._record("mention", None, among=name, **where, **own) for where, own in mentions], batch.place

    def _own_words(self, value: object) -> dict[str, Any]:
        if self._person is None:
            return {}
        if isinstance(value, Entry) and value.by and value.by.person == self._person:
            return {"did": value.what, "when": value.at, "note": self._withhold(value.note)}
        if isinstance(value, Approval) and (verdict := value.verdict) and verdict.by.person == self._person:
            return {"did": verdict.status, "when": verdict.at, "note": self._withhold(verdict.comment)}
        return {}


def _where(row: Row) -> dict[str, Any]:
    named: Sequence[str] = ("id", "kind", "event_id", "incident", "number", "action", "section", "revision", "sequence")
    return {name: v.hex() if isinstance(v, bytes) else v for name, v in row.items() if name in named}
