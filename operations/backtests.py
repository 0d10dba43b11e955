"""Runs past events through the current configuration and a proposed one. Only the audit entry is stored."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from ..domain.access import Right
from ..domain.durations import parse_offset, parse_past
from ..domain.events import Event
from ..domain.items import Item
from ..domain.noise.spans import NEVER
from ..domain.rehearsal.answers import Answer
from ..domain.rehearsal.backtest import OF_THE_MOMENT, Backtest
from ..domain.rehearsal.prying import first_prying
from ..schema.backtests import Line, NewBacktest, ProgressLine
from ..schema.errors import Forbidden, Invalid, NotFound, read_field
from ..store.past import Absence, Past
from .backtest_proposals import narrowed, proposed_changes
from .backtest_reports import Findings
from .calls import Call, operation

_TURN_SECONDS = 0.003  # before the worker's other loops get theirs
_PROGRESS_SECONDS = 0.25
_INSTANT = timedelta(microseconds=1)

_Deed = Answer | Item | None


class _Span(NamedTuple):
    start: datetime  # of the warm-up
    since: datetime
    until: datetime


@operation(Right.CONFIGURE, whole_tenant=True)
async def backtest(
    call: Call, wanted: NewBacktest, file: tuple[str, bytes] | None, environment: Mapping[str, str]
) -> AsyncGenerator[list[Line], None]:
    """Compare what past events would cause under the current configuration and a proposed one.

    `file` is a name and a content. `environment` is the caller's own, and never the service's.
    The last line is the report. Whoever stops reading stops the work.
    """
    if wanted.reveal:
        call.require(Right.REVEAL)
    tenant, span, revision = await call.one_tenant(), _span(wanted, call.now), await call.revision()
    if tenant not in revision.stock.tenants:
        raise NotFound(f"the tenant {tenant} is not in the configuration")
    stock, past = narrowed(revision.stock, tenant), Past(call.store, tenant)
    changes, warnings = await asyncio.to_thread(
        proposed_changes, call, stock, tenant, file, environment, wanted.changes
    )
    if not call.caller.may(Right.REVEAL) and (item := await asyncio.to_thread(first_prying, stock, tenant, changes)):
        cause = f"{item.section.key}.{item.name} looks into events, so the counts would tell of their content"
        raise Forbidden(f"this also needs the role content: {cause}")
    async with call.store.session() as db:
        about = {"since": span.since, "until": span.until, "revision": revision.number, "changes": len(changes)}
        await call.audit(db, "backtest.run", tenant=tenant, **about)
        if wanted.reveal:
            await call.audit(db, "content.read", tenant=tenant, of="a backtest")

    async def lines() -> AsyncGenerator[list[Line], None]:
        yield [ProgressLine(0, span.start, 0)]
        await past.load_surroundings(span.start)
        findings = await asyncio.to_thread(Findings, wanted, tenant, stock, changes, call.store.hasher)
        listeners = findings.add_delivery if wanted.listing == "deliveries" else None, findings.add_difference
        test = await asyncio.to_thread(Backtest, stock, tenant, changes, past, span.start, span.since, *listeners)
        async for some in _Run(test, past, findings, span).lines():
            yield some
        for what, count in past.unreadable.items():
            warnings.append(f"{what} left out, since they could not be read: {count:,}.")
        yield [*findings.lines, await asyncio.to_thread(findings.report, test, span.since, span.until, warnings)]

    return lines()


class _Run:
    """Feeds a backtest its events and what people did, in order of time, and shares the event loop meanwhile."""

    def __init__(self, test: Backtest, past: Past, findings: Findings, span: _Span) -> None:
        self._test, self._past, self._findings, self._span = test, past, findings, span
        self._now, self._pause_at, self._progress_at = span.start, 0.0, 0.0

    async def lines(self) -> AsyncIterator[list[Line]]:
        test, past, span = self._test, self._past, self._span
        deeds = _Deeds([*map(past.versions, OF_THE_MOMENT), past.answers(span.start, span.until)])
        await deeds.start()
        await self._apply(deeds, by=span.start - _INSTANT)
        async for page in self._events_and_the_end():
            for at, event in page:
                # An answer comes after the events of its instant, since it may be about one of them.
                while at > self._now:
                    next_at = max(min(deeds.next_at, at), self._now)
                    while test.step_towards(next_at):
                        if time.monotonic() > self._pause_at:
                            yield await self._pause()
                    self._now = next_at
                    if deeds.next_at < at:
                        await self._apply(deeds, by=self._now)
                if at < span.until:
                    self._take(event)
                if time.monotonic() > self._pause_at:
                    yield await self._pause()
        await asyncio.to_thread(test.finish)

    async def _events_and_the_end(self) -> AsyncIterator[Iterable[tuple[datetime, Event | Absence]]]:
        async for page in self._past.events(self._span.start, self._span.until):
            yield page
        yield [(self._span.until, Absence.GONE)]

    async def _apply(self, deeds: "_Deeds", *, by: datetime) -> None:
        versions: dict[tuple[str, str], Item] = {}
        while deeds.next_at <= by:
            match deed := await deeds.take():
                case Answer():
                    self._test.answer(deed)
                case Item():
                    versions[deed.section, deed.name] = deed
        self._test.revise(versions.values())

    def _take(self, event: Event | Absence) -> None:
        counts, now = self._findings.events, self._now
        if isinstance(event, Event):
            self._test.take(event)
        if now < self._span.since:
            counts.warm_up += isinstance(event, Event)
        elif event is Absence.REPLAYED:
            counts.replayed += 1
        elif event is Absence.GONE:
            counts.gone, counts.last_gone_at = counts.gone + 1, now
        else:
            counts.decided, counts.first_at, counts.last_at = counts.decided + 1, counts.first_at or now, now

    async def _pause(self) -> list[Line]:
        """Returns the lines that have come up since the last."""
        await asyncio.sleep(0)
        findings, span = self._findings, self._span
        lines, findings.lines = findings.lines, []
        self._pause_at = time.monotonic() + _TURN_SECONDS
        if self._pause_at > self._progress_at:
            self._progress_at = self._pause_at + _PROGRESS_SECONDS
            events, share = findings.events, (self._now - span.start) / (span.until - span.start)
            lines.append(ProgressLine(events.warm_up + events.decided + events.gone, self._now, round(share, 4)))
        return lines


class _Deeds:
    """Several sources, each in order of time, as one."""

    def __init__(self, sources: list[AsyncIterator[tuple[datetime, _Deed]]]) -> None:
        self._sources = sources
        self._heads: list[tuple[datetime, _Deed]] = []
        self.next_at = NEVER

    async def start(self) -> None:
        self._heads = [await _next_of(source) for source in self._sources]
        self.next_at = min(at for at, _ in self._heads)

    async def take(self) -> _Deed:
        number, deed = next((n, deed) for n, (at, deed) in enumerate(self._heads) if at == self.next_at)
        self._heads[number] = await _next_of(self._sources[number])
        self.next_at = min(at for at, _ in self._heads)
        return deed


async def _next_of(source: AsyncIterator[tuple[datetime, _Deed]]) -> tuple[datetime, _Deed]:
    async for head in source:
        return head
    return NEVER, None


def _span(wanted: NewBacktest, now: datetime) -> _Span:
    since = _moment("since", wanted.since, now)
    until = now if wanted.until is None else min(_moment("until", wanted.until, now), now)
    if since >= until:
        raise Invalid(("since", "must be in the past, and before `until`"))
    warm_up = read_field("warm_up", parse_offset, wanted.warm_up)
    return _Span(since - warm_up, since, until)


def _moment(field: str, text: str, now: datetime) -> datetime:
    if (moment := read_field(field, parse_past, text, now)).year < 1971:
        raise Invalid((field, "write a time, as in 2027-01-01T03:00:00Z, or how long ago, as in 7d"))
    return moment
