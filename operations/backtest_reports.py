"""Puts what a backtest finds into lines and a report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, TypeVar

from ..domain.addresses import Channel, endpoint_on
from ..domain.deliveries import Lane
from ..domain.items import Change
from ..domain.rehearsal.backtest import Backtest
from ..domain.rehearsal.differences import Difference, Effect, Side
from ..domain.rehearsal.forgetting import MAX_IDLE_KEYS
from ..domain.rehearsal.parcels import Parcel
from ..domain.stock import Stock
from ..schema.backtests import (
    BacktestReport,
    Both,
    DeliveryLine,
    DifferenceLine,
    EventCounts,
    IdleRule,
    Line,
    NewBacktest,
    NightReport,
    PageChanges,
    RecipientReport,
)
from ..schema.items import change_report
from ..store.vault import Hasher

T = TypeVar("T")

_MAX_LISTED = 50
_MAX_PAGES_LISTED = 20  # of each sort of change


class Findings:
    def __init__(
        self, wanted: NewBacktest, tenant: str, stock: Stock, changes: Sequence[Change], hasher: Hasher
    ) -> None:
        self._wanted, self._tenant, self._changes, self._hasher = wanted, tenant, changes, hasher
        stocks = stock, stock.after(change.after for change in changes)
        destinations = (named for each in stocks for named in each.tenants[tenant].destinations.items())
        self._destinations = {endpoint_on(each.channel, each.address): name for name, each in destinations}
        self._pages, self._differences = {shift: PageChanges() for shift in Effect}, 0
        self.events = EventCounts()
        self.lines: list[Line] = []  # that have yet to be handed on

    def add_delivery(self, side: Side, parcel: Parcel) -> None:
        d, event = parcel.delivery, parcel.event
        endpoint = d.endpoint if d.addressee.address else None  # one to the erased still has it, for its id
        line = DeliveryLine(
            **self._addressed(d.channel, d.addressee.owner, endpoint),
            side="current" if side is Side.CURRENT else "proposed",
            page=d.lane is Lane.PAGE,
            at=parcel.at,
            kind=event.kind,
            event_id=event.id,
            status=parcel.status,
            reason=parcel.reason,
            rule=d.rule,
            template=d.template,
            action=d.action,
            incident=d.incident.id if d.incident else None,
        )
        self.lines.append(line)

    def add_difference(self, difference: Difference) -> None:
        pages, is_page = self._pages[difference.shift], difference.gist.is_page
        self._differences += 1
        pages.count += is_page
        if is_page and len(pages.first) < _MAX_PAGES_LISTED:
            pages.first.append(self._difference(difference))
        if self._wanted.listing == "differences":
            self.lines.append(self._difference(difference))

    def report(self, backtest: Backtest, since: datetime, until: datetime, warnings: list[str]) -> BacktestReport:
        current, proposed = backtest.totals
        channels = [Counter[Channel]() for _ in Side]
        for totals, by_channel in zip(backtest.totals, channels, strict=True):
            for (channel, _, _), count in totals.messages.items():
                by_channel[channel] += count
        for pages in self._pages.values():
            pages.first.sort(key=lambda line: line.at)
        messages = _side_by_side(current.messages, proposed.messages)
        recipients = [(whom, both) for whom, both in messages.items() if both.current != both.proposed]
        recipients.sort(key=lambda each: -abs(each[1].proposed - each[1].current))
        lists = {
            "changes": self._changes,
            "recipients": recipients,
            "night_pages": (nights := _nights(backtest)),
            "idle_rules": (idle := _idle_rules(backtest)),
        }
        return BacktestReport(
            tenant=self._tenant,
            since=since,
            until=until,
            changes=[change_report(change) for change in self._changes[:_MAX_LISTED]],
            events=self.events,
            messages=Both(current.messages.total(), proposed.messages.total()),
            pages=Both(current.pages, proposed.pages),
            channels=dict(sorted(_side_by_side(*channels).items())),
            not_sent={
                str(why): both for why, both in sorted(_side_by_side(current.not_sent, proposed.not_sent).items())
            },
            differences=self._differences,
            page_changes=self._pages,
            recipients=[RecipientReport(**self._addressed(*w), messages=both) for w, both in recipients[:_MAX_LISTED]],
            night_pages=nights[:_MAX_LISTED],
            idle_rules=idle[:_MAX_LISTED],
            left_out={name: len(items) - _MAX_LISTED for name, items in lists.items() if len(items) > _MAX_LISTED},
            warnings=[*warnings, *_warnings(backtest, self.events)],
        )

    def _difference(self, difference: Difference) -> DifferenceLine:
        shift, gist, sending, reason, proposed_at = difference
        return DifferenceLine(
            **self._addressed(gist.channel, gist.person, sending.endpoint),
            change=shift,
            page=gist.is_page,
            at=sending.at,
            kind=gist.event[0],
            event_id=gist.event[1],
            rule=sending.rule,
            reason=reason,
            proposed_at=proposed_at,
        )

    def _addressed(self, channel: Channel, person: str | None, endpoint: str | None) -> dict[str, Any]:
        whom: dict[str, Any] = {"channel": channel, "address": endpoint if self._wanted.reveal else None}
        if person or endpoint is None:
            return whom | {"person": person}
        if destination := self._destinations.get(endpoint):
            return whom | {"destination": destination}
        return whom | {"address_id": self._hasher.of("backtest", self._tenant, endpoint)[:4].hex()}


def _side_by_side(current: Counter[T], proposed: Counter[T]) -> dict[T, Both]:
    return {key: Both(current[key], proposed[key]) for key in (*current, *proposed)}


def _nights(backtest: Backtest) -> list[NightReport]:
    """The greatest change first, and then the most pages."""
    current, proposed = backtest.totals
    nights, reports = _side_by_side(current.broken_nights, proposed.broken_nights), []
    for person, pages in _side_by_side(current.night_pages, proposed.night_pages).items():
        zone = (proposed if pages.proposed else current).zone_of(person)
        reports.append(NightReport(person, zone, pages, nights[person]))
    return sorted(reports, key=lambda r: (-abs(r.pages.proposed - r.pages.current), -r.pages.proposed, r.person))


def _idle_rules(backtest: Backtest) -> list[IdleRule]:
    """Those that match today come first, and then new ones."""
    (current, proposed), known = backtest.totals, {rule.name for rule in backtest.tenant(Side.CURRENT).rules}
    idle = [
        IdleRule(rule.name, rule.enabled, current.matches[rule.name] if rule.name in known else None)
        for rule in backtest.tenant(Side.PROPOSED).rules
        if not proposed.matches[rule.name]
    ]
    return sorted(idle, key=lambda rule: (-(rule.current_matches or 0), rule.current_matches is not None))


def _warnings(backtest: Backtest, events: EventCounts) -> Iterator[str]:
    if events.last_gone_at:
        yield (
            "Events left out, since their content is gone (by retention, an ephemeral kind or an erasure) "
            f"or its key is missing: {events.gone:,}. "
            f"The latest is of {events.last_gone_at:%Y-%m-%d %H:%M:%S} UTC."
        )
    if events.replayed:
        yield f"Events left out, since they were never routed and a replay entered them: {events.replayed:,}."
    if not (events.decided or events.gone or events.replayed):
        yield "The ledger has no event of this tenant in the range."
    if backtest.is_in_shadow:
        yield "The tenant is in shadow mode. Both configurations were run as if it were not."
    current, proposed = (totals.refused for totals in backtest.totals)
    if current or proposed:
        yield f"Events that become dead letters: {current:,} now, and {proposed:,} as proposed."
    if (more := backtest.unanswered(Side.PROPOSED) - backtest.unanswered(Side.CURRENT)) > 0:
        yield f"More incidents are still paging at the end: {more:,}. Nobody answers one that never really existed."
    if backtest.forgotten_keys:
        yield (
            f"Over {MAX_IDLE_KEYS:,} keys were unresolved at once, so the oldest {backtest.forgotten_keys:,} were "
            "forgotten. A later event of one of those is decided as if it were its first."
        )
