"""The reports of backtests and of a team's cases, for people."""

from collections.abc import Iterator, Sequence

from ..domain.rehearsal.differences import Effect
from ..schema.backtests import Addressed, BacktestReport, Both, DifferenceLine, IdleRule
from ..schema.cases import CaseReport
from .terminal import printable, table, time

_SIDES = ("CURRENT", "PROPOSED", "CHANGE")
_PAGE_HEADINGS = {
    Effect.LOST: "Pages lost",
    Effect.ADDED: "Pages added",
    Effect.LATER: "Pages that come later",
    Effect.SOONER: "Pages that come sooner",
}


def reports(reports: Sequence[BacktestReport]) -> str:
    [report] = reports
    return "\n\n".join(_parts(report))


def cases(reports: Sequence[CaseReport]) -> str:
    lines = []
    for case in reports:
        lines.append(printable(f"{'ok  ' if case.passed else 'FAIL'}  {case.name}"))
        for failure in case.failures:
            lines.append(printable(f"  {case.file}:{failure.line}: {failure.summary}"))
            lines += (f"    - {printable(each)}" for each in failure.missing)
            lines += (f"    + {printable(each)}" for each in failure.unexpected)
            lines += (f"      {printable(each)}" for each in failure.hints)
    failed = sum(not case.passed for case in reports)
    return "\n".join([*lines, "", f"{len(reports) - failed} passed, {failed} failed."])


def _parts(report: BacktestReport) -> Iterator[str]:
    yield "\n".join(_opening(report))
    totals = [("all messages", report.messages), ("pages", report.pages), *report.channels.items()]
    totals += ((f"not sent: {reason}", both) for reason, both in report.not_sent.items())
    yield table(("", *_SIDES), [(name, *_numbers(both)) for name, both in totals])
    if not report.differences:
        yield "Everyone gets the same messages, wording aside."
    for shift, heading in _PAGE_HEADINGS.items():
        if (pages := report.page_changes[shift]).count:
            last = "WHY" if shift in (Effect.LOST, Effect.ADDED) else "PROPOSED"
            columns = ("AT (UTC)", "WHO", "CHANNEL", "EVENT", "RULE", last)
            rows = [_page(line) for line in pages.first]
            yield _section(f"{heading}: {pages.count:,}", columns, rows, pages.count - len(rows))
    if rows := [(_who(each), each.channel, *_numbers(each.messages)) for each in report.recipients]:
        yield _section("Who gets more or fewer", ("WHO", "CHANNEL", *_SIDES), rows, report.left_out.get("recipients"))
    if rows := [
        (each.person, each.timezone, *_numbers(each.pages), f"{each.nights.current} -> {each.nights.proposed}")
        for each in report.night_pages
    ]:
        columns = ("WHO", "ZONE", *_SIDES, "NIGHTS")
        yield _section("Pages at night, 22:00 to 08:00", columns, rows, report.left_out.get("night_pages"))
    if rows := [(rule.name, _idleness(rule)) for rule in report.idle_rules]:
        yield _section("Rules that never match", ("RULE", "NOTE"), rows, report.left_out.get("idle_rules"))
    if report.warnings:
        yield "\n".join(f"warning: {printable(warning)}" for warning in report.warnings)


def _opening(report: BacktestReport) -> Iterator[str]:
    events = report.events
    yield f"Tenant {report.tenant}, from {time(report.since)} to {time(report.until)} UTC"
    span = f", from {time(events.first_at)} to {time(events.last_at)}" if events.decided else ""
    yield f"Events: {events.decided:,}{span}; and {events.warm_up:,} earlier ones to warm up"
    yield "Proposed:" if report.changes else "Proposed: no change"
    for change in report.changes:
        fields = f" ({', '.join(change.fields)})" if change.fields else ""
        yield printable(f"  {change.change} {change.section}/{change.name}{fields}")
    if more := report.left_out.get("changes"):
        yield f"  and {more:,} more"


def _section(heading: str, columns: Sequence[str], rows: Sequence[Sequence[str]], more: int | None) -> str:
    return f"{heading}\n{table(columns, rows)}" + (f"\nand {more:,} more" if more else "")


def _numbers(both: Both) -> tuple[str, str, str]:
    change = both.proposed - both.current
    return f"{both.current:,}", f"{both.proposed:,}", f"{change:+,}" if change else ""


def _page(line: DifferenceLine) -> tuple[str, ...]:
    last = time(line.proposed_at) if line.proposed_at else line.reason or ""
    return time(line.at), _who(line), line.channel, f"{line.kind} {line.event_id}", line.rule or "-", last


def _who(whom: Addressed) -> str:
    anonymous = f"address {whom.address_id}" if whom.address_id else "all other addresses"
    return whom.person or whom.destination or whom.address or anonymous


def _idleness(rule: IdleRule) -> str:
    today = "new" if rule.current_matches is None else rule.current_matches and f"matches {rule.current_matches:,} now"
    return "; ".join(filter(None, (today or "", "" if rule.enabled else "disabled")))
