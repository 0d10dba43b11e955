"""The ledger's reports as text for a terminal."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from ..schema.reports import DeadLetterReport, DeliveryReport, Story

_WAITING = ("scheduled", "retrying")


def deliveries(reports: Sequence[DeliveryReport]) -> str:
    rows = [
        (
            _time(d.received_at),
            d.tenant,
            d.event_id,
            d.kind,
            d.channel,
            _recipient(d),
            d.status,
            str(d.attempts),
            _why(d),
        )
        for d in reports
    ]
    heading = ("RECEIVED (UTC)", "TENANT", "EVENT", "KIND", "CHANNEL", "TO", "STATUS", "TRIES", "WHY")
    return _table(heading, rows) if rows else "No deliveries."


def dead_letters(reports: Sequence[DeadLetterReport]) -> str:
    rows = [
        (_time(d.stored_at), d.tenant, d.event_id or "-", d.kind or "-", d.reason, d.detail, d.body or "")
        for d in reports
    ]
    heading = ("STORED (UTC)", "TENANT", "EVENT", "KIND", "REASON", "CAUSE", "BODY" * any(row[-1] for row in rows))
    return _table(heading, rows) if rows else "No dead letters."


def stories(reports: Sequence[Story]) -> str:
    return "\n\n".join("\n".join(map(_printable, _story(story))) for story in reports)


def _story(story: Story) -> Iterator[str]:
    about = ", ".join(filter(None, (f"tenant {story.tenant}", story.kind, story.severity)))
    yield f"Event {story.event_id} ({about}). Times are UTC."
    for number, arrival in enumerate(story.arrivals):
        what = {
            "duplicate": "published again: a duplicate, so nothing more was sent",
            "conflict": "published again with other content: a conflict, so it was not sent",
        }.get(arrival.outcome, f"{arrival.outcome.replace('_', ' ')}, by revision {story.revision} of the catalogue")
        yield f"  {_time(arrival.stored_at)}  {what}"
        yield from (f"    {note}" for note in (story.notes if number == 0 else ()))
    for letter in story.dead_letters:
        yield f"  {_time(letter.stored_at)}  dead letter ({letter.reason}): {letter.detail}"
        yield from (f"    | {line}" for line in (letter.body or "").splitlines())
    for d in story.deliveries:
        origin = f"rule {d.rule}" if d.rule else "direct"
        to = "" if _recipient(d) == "-" else f" to {_recipient(d)}"
        yield ""
        yield f"  {d.channel}{to}: {d.status}" + (f" ({_why(d)})" if _why(d) else "")
        yield f"    delivery {d.id}, {origin}" + (f", template {d.template}" if d.template else "")
        yield from (f"    | {line}" for text in (d.subject, d.body) for line in (text or "").splitlines())
        for attempt in d.history or ():
            took = (attempt.finished_at - attempt.started_at).total_seconds()
            outcome = f"{attempt.result}, {attempt.detail} ({took:.3f} s)"
            yield f"    {_time(attempt.started_at)}  {attempt.provider}: {outcome}"


def _recipient(delivery: DeliveryReport) -> str:
    return " ".join(text for text in (delivery.person, delivery.address) if text) or "-"


def _why(d: DeliveryReport) -> str:
    parts = [": ".join(filter(None, (d.reason, d.detail)))]
    if d.paused_by:
        parts.append(f"waiting for the destination to recover from {d.paused_by}")
    elif d.status in _WAITING:
        parts.append(f"due {_time(d.due_at)}")
    return "; ".join(filter(None, parts))


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [heading, *([_printable(cell) for cell in row] for row in rows)]
    widths = [min(max(map(len, column)), 60) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _printable(text: str) -> str:
    """Users' text must not move the cursor or recolour the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
