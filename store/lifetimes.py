"""Every table, with what ends its rows or why nothing does. A test fails for one that is not here."""

from typing import NamedTuple

from ..domain.retention import Period


class Sliced(NamedTuple):
    """It goes with its event, in `trimming.py`."""

    period: Period


class Swept(NamedTuple):
    """The rows `t` for which `due` holds are deleted. $1 is the period's cutoff."""

    period: Period
    due: str
    among: str = "true"  # the rows that the rule is about
    lock: str = "true"  # takes another lock for the row, or else leaves it for the next time
    then: str = "SELECT"  # is run with the deletion, and reads its rows as `gone`


class Kept(NamedTuple):
    """Retention leaves it alone."""

    why: str


UNDER_WAY = Kept("a row goes when its work is done")
OWN_JOB = Kept("a job of its own deletes a row soon after it is of no more use")
STANDING = Kept("a row is in force until somebody removes it")
FIXED = Kept("it does not grow with traffic")

_HAS_NO_INCIDENT = "NOT EXISTS (SELECT FROM incidents WHERE id = t.incident OFFSET 0)"
_RUN_ENDED = "look_at IS NULL AND status NOT IN ('scheduled', 'queued', 'running') AND changed_at < $1"
_ALERT_ENDED = "status = 'resolved' AND changed_at < $1 AND heard_at < $1"
_NEXT_VERSION = """
    SELECT min(revision) FROM catalogue_items n
    WHERE (n.tenant, n.section, n.key) = (t.tenant, t.section, t.key) AND n.revision > t.revision"""


def _buckets(period: Period, span: str) -> Swept:
    horizon = f"""UPDATE stats_horizons SET forgotten_to = (SELECT max(at) FROM gone)
        WHERE span = '{span}' AND forgotten_to < (SELECT max(at) FROM gone)"""
    return Swept(period, f"at < date_trunc('{span}', $1, 'UTC')", among=f"span = '{span}'", then=horizon)


_INBOX_ITEMS = Swept(
    Period.INBOX,
    """last_seen_at < $1 AND NOT EXISTS (
        SELECT FROM deliveries d WHERE d.id = t.delivery_id AND d.tenant <> ''
            AND (SELECT status FROM incidents WHERE id = d.incident) <> 'resolved' OFFSET 0
    )""",
    lock="EXISTS (SELECT FROM inboxes WHERE owner = t.owner FOR UPDATE SKIP LOCKED)",
    then="""UPDATE inbox_shelves shelf SET unread = unread - lost.count
        FROM (SELECT owner, scope, kind, count(*) FROM gone WHERE state = 'unread' GROUP BY 1, 2, 3) lost
        WHERE (shelf.owner, shelf.scope, shelf.kind) = (lost.owner, lost.scope, lost.kind)""",
)
_INCIDENTS = Swept(
    Period.LEDGER,
    """in_use_until(t) < $1 AND NOT EXISTS (SELECT FROM deliveries WHERE incident = t.id OFFSET 0)
        AND NOT EXISTS (SELECT FROM approvals WHERE incident = t.id AND status || '' = 'pending' OFFSET 0)""",
)
# Any event that is older than this has been spared, so there are few. A later one may only be waiting to be trimmed.
_TRIMMED_TO = "least($1, (SELECT min(ledger_since) FROM slices))"
_KEYS = Swept(
    Period.LEDGER,
    f"""t.seen_at < {_TRIMMED_TO}
        AND t.key NOT IN (SELECT unnest(ARRAY(
            SELECT key FROM events WHERE received_at < {_TRIMMED_TO} AND key IS NOT NULL
        )))
        AND NOT EXISTS (SELECT FROM incidents WHERE id = ANY(t.incidents) OFFSET 0)
        AND NOT EXISTS (SELECT FROM episodes WHERE key = t.key AND is_latest AND ending IS NULL OFFSET 0)""",
)
_THREADS = Swept(
    Period.LEDGER,
    """t.received_at < $1
        AND NOT EXISTS (SELECT FROM deliveries WHERE (received_at, id) = (t.received_at, t.delivery_id) OFFSET 0)
        AND NOT EXISTS (SELECT FROM turns WHERE line = t.line OFFSET 0)""",
)
# The revision that was in force at the cutoff stays, and so does every version that it, or a later one, replaced.
_TENANT_REVISIONS = Swept(
    Period.REVISIONS,
    """(SELECT created_at FROM tenant_revisions WHERE tenant = t.tenant AND revision > t.revision
        ORDER BY revision LIMIT 1) < $1""",
)
_CATALOGUE_ITEMS = Swept(
    Period.REVISIONS,
    f"NOT is_latest AND ({_NEXT_VERSION}) < (SELECT min(revision) FROM tenant_revisions WHERE tenant = t.tenant)",
)
_VERIFICATIONS = Swept(
    Period.EXPIRED,
    """EXISTS (
        SELECT FROM catalogue_items i
        WHERE (i.tenant, i.section, i.key) = (t.tenant, 'people', t.person) AND is_latest AND is_removed AND coalesce(
            (SELECT created_at < $1 FROM tenant_revisions WHERE (tenant, revision) = (i.tenant, i.revision)), true
        ) OFFSET 0
    )""",
)

# A name is a table, or `table.column` for a column that is emptied, or `table/part` for some of its rows.
# They are swept in this order, so what goes with another table's rows comes after that.
LIFETIMES: dict[str, Sliced | Swept | Kept] = {
    "messages": Sliced(Period.CONTENT),
    "links": Sliced(Period.CONTENT),
    "events.sealed": Sliced(Period.CONTENT),
    "dead_letters.sealed": Swept(Period.CONTENT, "received_at < $1"),
    "broadcasts.sealed": Swept(Period.CONTENT, _RUN_ENDED),
    "episodes.sealed": Swept(Period.CONTENT, _ALERT_ENDED),
    "former_preferences": Swept(Period.CONTENT, "until < $1"),
    "former_suppressions": Swept(Period.CONTENT, "until < $1"),
    "attempts": Sliced(Period.DETAIL),
    "broadcast_pages": Swept(Period.DETAIL, f"(SELECT {_RUN_ENDED} FROM broadcasts WHERE number = t.run)"),
    "tasks": Swept(Period.DETAIL, "finished_at < $1"),
    "unentered_events": Swept(
        Period.EXPIRED, "NOT EXISTS (SELECT FROM tasks WHERE id = t.replay AND finished_at IS NULL OFFSET 0)"
    ),
    "events": Sliced(Period.LEDGER),
    "event_identities": Sliced(Period.LEDGER),
    "deliveries": Sliced(Period.LEDGER),
    "receipts": Sliced(Period.LEDGER),
    "dead_letters": Swept(Period.LEDGER, "received_at < $1"),
    "withdrawals": Swept(Period.LEDGER, "received_at < $1"),
    "broadcasts": Swept(
        Period.LEDGER, f"{_RUN_ENDED} AND NOT EXISTS (SELECT FROM broadcast_pages WHERE run = t.number)"
    ),
    "incidents": _INCIDENTS,
    "timelines": Swept(Period.LEDGER, _HAS_NO_INCIDENT),
    "members": Swept(Period.LEDGER, _HAS_NO_INCIDENT),
    "raisings": Swept(Period.LEDGER, _HAS_NO_INCIDENT),
    "approvals": Swept(Period.LEDGER, f"status <> 'pending' AND {_HAS_NO_INCIDENT}"),
    "episodes": Swept(Period.LEDGER, _ALERT_ENDED),
    "alert_keys": Swept(Period.LEDGER, "NOT EXISTS (SELECT FROM episodes WHERE key = t.key AND is_latest OFFSET 0)"),
    "keys": _KEYS,
    "threads": _THREADS,
    "inbox_counted": Swept(Period.LEDGER, "counted_at < $1"),
    "inbox_items": _INBOX_ITEMS,
    "stats/day": _buckets(Period.STATS, "day"),
    "stats/hour": _buckets(Period.HOURLY_STATS, "hour"),
    "audit": Swept(Period.AUDIT, "at < $1"),
    "tenant_revisions": _TENANT_REVISIONS,
    "catalogue_items": _CATALOGUE_ITEMS,
    "tokens": Swept(Period.EXPIRED, "least(expires_at, revoked_at) < $1"),
    "grants": Swept(Period.EXPIRED, "expires_at < $1"),
    "sign_ins": Swept(Period.EXPIRED, "expires_at < $1"),
    "verifications": _VERIFICATIONS,
    "slices": Kept("a row goes with the last of its events"),
    "catalogue_revisions": Kept("a number and a stamp, by which workers tell that a database was restored"),
    "inboxes": Kept("one for each person, whose version must never go back"),
    "inbox_shelves": Kept("one count for each person, scope and kind"),
    "suppressions": STANDING,
    "preferences": STANDING,
    "calendar_feeds": STANDING,
    "reported_contacts": STANDING,
    "pauses": STANDING,
    "erasures": Kept("a keyed hash must outlast every backup and stream that could bring its person back"),
    "journal": Kept("a row must outlast every backup that lacks it, and goes only when its stream is short of space"),
    "awaited_resends": Kept("a row goes with its entry of the journal, or when a replay brings its event"),
    "let_through": UNDER_WAY,
    "lingering": UNDER_WAY,
    "worker_keys": OWN_JOB,
    "turns": UNDER_WAY,
    "timers": UNDER_WAY,
    "gathered": UNDER_WAY,
    "work": UNDER_WAY,
    "arriving_receipts": UNDER_WAY,
    "notices": UNDER_WAY,
    "episode_origins": UNDER_WAY,
    "source_searches": UNDER_WAY,
    "broadcast_audiences": UNDER_WAY,
    "broadcast_news": UNDER_WAY,
    "outbox": UNDER_WAY,
    "outcomes": UNDER_WAY,
    "fresh_entries": UNDER_WAY,
    "changed_slices": UNDER_WAY,
    "stream_removals": UNDER_WAY,
    "nonces": OWN_JOB,
    "tallies": OWN_JOB,
    "circuits": OWN_JOB,
    "workers": OWN_JOB,
    "listeners": OWN_JOB,
    "doubted_keys": OWN_JOB,
    "incident_changes": OWN_JOB,
    "migrations": FIXED,
    "secrets": FIXED,
    "source_starts": FIXED,
    "provider_usage": FIXED,
    "job_turns": FIXED,
    "handoffs": FIXED,
    "heartbeats": FIXED,
    "heartbeats_revision": FIXED,
    "feeds": FIXED,
    "position_floor": FIXED,
    "preflights": FIXED,
    "forgotten_stretches": FIXED,
    "keys_used": FIXED,
    "journal_place": FIXED,
    "repair_rounds": FIXED,
    "reconciliations": FIXED,
    "pulse": FIXED,
    "console_address": FIXED,
    "file_loads": FIXED,
    "stats_horizons": FIXED,
}

SWEPT = {name: lifetime for name, lifetime in LIFETIMES.items() if isinstance(lifetime, Swept)}


def table_of(name: str) -> str:
    return name.partition(".")[0].partition("/")[0]


def column_of(name: str) -> str:
    """Empty, unless only a column goes."""
    return name.partition(".")[2]
