"""Every periodic job."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta

from ...store.jobs import Pile
from ...store.timers import TimerKind
from ..context import Context
from . import (
    alerts,
    approvals,
    broadcasts,
    contacts,
    digests,
    fallbacks,
    feeds,
    gauges,
    heartbeats,
    incidents,
    inhibitions,
    journal,
    lost_pages,
    on_call,
    receipts,
    reconciliation,
    retention,
    silences,
    stats,
    tasks,
    timers,
    upkeep,
    work,
)


@dataclass(frozen=True)
class Job:
    """A pass handles at most `limit` things and returns how many. A full pass is followed by another at once.

    Any number of schedulers may run a job: it either locks the rows that it takes and skips locked ones, or is
    `exclusive`, and then one scheduler gets each turn.
    """

    run: Callable[[Context, int], Awaitable[int]]
    every: timedelta
    limit: int = 500
    timeout: timedelta = timedelta(seconds=30)
    exclusive: bool = False
    timers: TimerKind | None = None  # it runs when one of these is due, and `every` is its pause after a failure
    pile: Pile | None = None  # it leaves out its turns while that is empty
    in_any_role: bool = False  # it must not wait for a scheduler to run
    when_cut_off: bool = False  # it publishes nothing, and cannot wait for NATS to have a quorum

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def is_chore(self) -> bool:
        """Chores share a few connections. The other jobs have a pool of their own."""
        return self.every >= timedelta(milliseconds=500)


_LONG = timedelta(minutes=5)

JOBS = (
    Job(timers.fire_timers, timedelta(milliseconds=250), timers=TimerKind.RELEASE),
    Job(timers.fire_page_timers, timedelta(milliseconds=250), timers=TimerKind.RELEASE_PAGE),
    Job(timers.wake_outdated_holds, timedelta(milliseconds=500), limit=5000),
    Job(inhibitions.find_firing_sources, timedelta(milliseconds=250), limit=1, pile=Pile.SEARCHES),
    Job(incidents.escalate_incidents, timedelta(milliseconds=100), timers=TimerKind.INCIDENT),
    Job(incidents.report_exhausted_policies, timedelta(seconds=1), timers=TimerKind.EXHAUSTED),
    Job(lost_pages.report_lost_pages, timedelta(seconds=1), limit=200, timers=TimerKind.LOST_PAGE),
    Job(digests.close_digests, timedelta(milliseconds=250), timers=TimerKind.DIGEST),
    Job(fallbacks.take_fallbacks, timedelta(milliseconds=100), limit=200, timers=TimerKind.LINK),
    Job(receipts.apply_receipts, timedelta(milliseconds=250), pile=Pile.RECEIPTS),
    Job(work.wake_held_work, timedelta(milliseconds=100), pile=Pile.WORK),
    Job(work.republish_missing_work, timedelta(seconds=1)),
    Job(work.reroute_orphaned_work, timedelta(seconds=10), exclusive=True),
    Job(reconciliation.repair, timedelta(seconds=1), limit=1),
    Job(reconciliation.measure_reconciliation, timedelta(seconds=2), when_cut_off=True),
    Job(alerts.resolve_lapsed_alerts, timedelta(milliseconds=500), pile=Pile.EPISODES),
    Job(alerts.publish_alert_events, timedelta(milliseconds=500), pile=Pile.NOTICES),
    Job(feeds.feed_incident_changes, timedelta(milliseconds=250), pile=Pile.TIMELINES),
    Job(feeds.publish_outbox, timedelta(milliseconds=250), pile=Pile.OUTBOX),
    Job(feeds.publish_outcomes, timedelta(milliseconds=250), limit=200, pile=Pile.OUTCOMES),
    Job(feeds.abandon_unpublished, timedelta(minutes=1), in_any_role=True, when_cut_off=True),
    Job(feeds.forget_incident_changes, timedelta(hours=1), exclusive=True),
    Job(approvals.close_approvals, timedelta(milliseconds=500), limit=50, timers=TimerKind.APPROVAL),
    Job(broadcasts.advance_broadcasts, timedelta(milliseconds=250), limit=1, timeout=_LONG, pile=Pile.BROADCASTS),
    Job(tasks.advance_tasks, timedelta(milliseconds=250), limit=1, timeout=_LONG, pile=Pile.TASKS),
    Job(heartbeats.watch_heartbeats, timedelta(milliseconds=500), limit=200),
    Job(heartbeats.send_own_heartbeat, timedelta(milliseconds=500)),
    Job(contacts.report_suppressed_contacts, timedelta(seconds=2), limit=100, exclusive=True),
    Job(silences.forget_ended_silences, timedelta(hours=1), exclusive=True),
    Job(incidents.forget_doubted_keys, timedelta(hours=1), exclusive=True),
    Job(on_call.send_handoff_notices, timedelta(seconds=1), limit=50),
    Job(on_call.forget_ended_overrides, timedelta(hours=1), exclusive=True),
    Job(journal.follow_journal, timedelta(seconds=2), timeout=_LONG),
    Job(journal.copy_to_journal, timedelta(seconds=1), limit=200, in_any_role=True),
    Job(journal.trim_journal, timedelta(seconds=5), limit=200, exclusive=True),
    Job(upkeep.trim_event_stream, timedelta(seconds=2), exclusive=True),
    Job(upkeep.create_partitions, timedelta(hours=1), exclusive=True),
    Job(upkeep.end_stalled_sessions, timedelta(seconds=2), in_any_role=True, when_cut_off=True),
    Job(upkeep.forget_idle_state, timedelta(minutes=1)),
    Job(stats.count_ledger, timedelta(seconds=1), limit=200, timeout=timedelta(minutes=2)),
    Job(retention.wipe_ephemeral_content, timedelta(seconds=1), limit=1, timeout=timedelta(minutes=2)),
    Job(retention.wipe_ephemeral_sources, timedelta(seconds=2)),
    Job(retention.remove_ephemeral_events, timedelta(seconds=1), limit=50),
    Job(retention.trim_ledger, timedelta(minutes=1), limit=1, timeout=_LONG),
    Job(retention.sweep_tables, timedelta(hours=6), timeout=timedelta(hours=5), exclusive=True),
    Job(gauges.measure_backlog, timedelta(seconds=5), when_cut_off=True),
    Job(gauges.measure_streams, timedelta(seconds=5), when_cut_off=True),
)
