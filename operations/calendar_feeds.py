"""Calendar feeds of shifts. A calendar app sends no header, so the URL is the credential."""

import asyncio
import secrets

from msgspec import structs

from ..domain.access import Caller, Right
from ..domain.rate_limit import RateLimit
from ..schema.errors import Conflict, Forbidden, Invalid, NotFound, TooFast
from ..schema.journal import Credential
from ..schema.on_call import FeedReport, NewFeed
from ..schema.reports import Page
from ..schema.requests import Paging
from ..store import on_call, revocations
from .calls import Call, Services, known, operation
from .on_call import own_tenant, require_person

FEED_PATH = "/calendars"

_READS_A_SECOND = 5  # of one feed


@operation(Right.ESCALATE, whole_tenant=True)
async def create_feed(call: Call, wanted: NewFeed) -> FeedReport:
    """Make the URL of a schedule's or a person's calendar. This is the only time that it is shown."""
    if call.caller.is_guest:
        raise Forbidden("a grant does not cover making feeds, which would outlast it")
    name, tenant = await own_tenant(call)
    if wanted.schedule is None and wanted.person is None:
        raise Invalid(("schedule", "give this, a `person`, or both"))
    if wanted.schedule is not None:
        known(wanted.schedule, tenant.schedules, "schedule")
    if wanted.person is not None:
        require_person(tenant, wanted.person, "person")
    if call.config.public_url is None:
        raise Conflict("the configuration has no public_url")
    feed = FeedReport(secrets.token_hex(8), name, call.now, call.caller.name, wanted.schedule, wanted.person)
    secret = secrets.token_urlsafe(24)
    async with call.store.transaction() as db:
        await on_call.add_feed(db, feed, secret)
        await call.audit(db, "calendar.create", tenant=name, id=feed.id, schedule=feed.schedule)
    return structs.replace(feed, url=f"{call.config.public_url}{FEED_PATH}/{secret}.ics")


@operation(Right.ESCALATE, whole_tenant=True)
async def list_feeds(call: Call, paging: Paging) -> Page[FeedReport]:
    """List calendar feeds, newest first."""
    async with call.store.transaction() as db:
        return await on_call.feeds(db, call.tenant, paging)


@operation(Right.ESCALATE, whole_tenant=True)
async def revoke_feed(call: Call, id: str) -> None:
    """Revoke a calendar feed, at once."""
    async with call.store.transaction() as db:
        if (tenant := await on_call.remove_feed(db, call.tenant, id)) is None:
            raise NotFound("there is no feed with that id")
        await revocations.note(db, tenant, Credential.CALENDAR, id, call.now)
        await call.audit(db, "calendar.revoke", tenant=tenant, id=id)


class FeedReaders:
    def __init__(self) -> None:
        self._rate_limit = RateLimit(_READS_A_SECOND)

    async def read(self, services: Services, secret: str) -> bytes:
        from ..schema.on_call_calendar import calendar_of  # its library is slow to import, and most never need it

        call = Call(services, Caller("link", None), None)
        async with call.store.session() as db:
            feed = await on_call.find_feed(db, secret)
        tenant = (await call.catalogue()).tenants.get(feed.tenant) if feed else None
        if feed is None or tenant is None:
            raise NotFound("the link is not valid")
        if (feed.schedule and feed.schedule not in tenant.schedules) or (
            feed.person and feed.person not in tenant.people
        ):
            raise NotFound("the schedule or the person has been removed")
        if not self._rate_limit.admits(feed.id, call.now):
            raise TooFast(f"the limit is {_READS_A_SECOND} requests a second")
        return await asyncio.to_thread(calendar_of, tenant, feed, call.store.hasher.of, call.now)
