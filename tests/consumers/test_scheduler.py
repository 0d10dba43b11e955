import asyncio
from dataclasses import replace
from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from tests.harness.waiting import eventually
from tocsin.bus.streams import ROUTER
from tocsin.consumers import jobs
from tocsin.consumers.jobs.registry import JOBS, Job
from tocsin.consumers.router import Router
from tocsin.consumers.scheduler import run_jobs
from tocsin.consumers.worker import open_context
from tocsin.operations.checking import load_file
from tocsin.operations.keys import new_key
from tocsin.schema.cloud_events import read_any_event
from tocsin.schema.errors import Unavailable
from tocsin.schema.events import Envelope
from tocsin.schema.settings import Settings
from tocsin.store.jobs import calls
from tocsin.testing.waiting import Log

OFTEN, SOON = timedelta(milliseconds=10), timedelta(milliseconds=300)


@pytest.fixture
async def context(stack, config, monkeypatch):
    """The scheduler's context, beside a running router. Nothing dispatches, so work stays where it is."""
    await stack.start(config, "--role", "api,router")
    for name, value in stack.env.items():
        monkeypatch.setenv(name, value)
    async with open_context(load_file(stack.config).config, Settings(), asyncio.Event()) as context:
        yield replace(context, store=context.aside)


async def running(context, jobs, until):
    scheduler = asyncio.create_task(run_jobs(context, jobs))
    try:
        with capture_logs():  # or each traceback is drawn with every local
            await until
    finally:
        scheduler.cancel()


def watched(job, passes, **changes):
    async def run(context, limit):
        passes.append((job.name, count := await job.run(context, limit)))
        return count

    run.__name__ = job.name
    return replace(job, run=run, timers=None, pile=None, **changes)


def test_every_job_is_in_the_registry():
    modules = [module for name, module in vars(jobs).items() if name != "registry" and not name.startswith("_")]
    written = {
        f for m in modules for f in vars(m).values() if asyncio.iscoroutinefunction(f) and f.__module__ == m.__name__
    }
    assert {f for f in written if not f.__name__.startswith("_")} == {job.run for job in JOBS}


async def test_jobs_that_hang_or_fail_stall_no_other_and_are_tried_again(context):
    passes = Log()

    async def hangs(context, _limit):
        passes.append(("hangs", 0))
        async with context.store.session() as db:
            await db.connection.execute("SELECT pg_sleep(600)")

    async def fails(_context, _limit):
        passes.append(("fails", 0))
        raise RuntimeError

    async def times_out(context, limit):
        passes.append(("times_out", 0))
        await asyncio.Event().wait()

    others = [Job(times_out, OFTEN, timeout=OFTEN), Job(fails, OFTEN), *(watched(j, passes, every=SOON) for j in JOBS)]

    def count(name):
        return sum(each == name for each, _ in passes)

    await running(
        context,
        [Job(hangs, OFTEN, timeout=timedelta(minutes=10)), *others],
        passes.until(lambda: all(count(job.name) >= 2 for job in others)),
    )
    assert count("hangs") == 1


async def test_an_exclusive_job_has_one_turn_in_each_period_among_all_schedulers(context, stack):
    passes, hourly = Log(), next(job for job in JOBS if job.name == "create_partitions")
    others = Log()
    schedulers = [watched(hourly, passes)] * 5 + [watched(JOBS[0], others, every=OFTEN)]
    await running(context, schedulers, asyncio.gather(passes.reaches(1), others.reaches(20)))
    assert len(passes) == 1
    stack.clock.move_to(stack.clock.now() + hourly.every)
    await running(context, schedulers, passes.reaches(2))


async def test_each_job_that_takes_rows_is_bounded_and_takes_each_row_once(context, stack):
    """Each kind of row that these jobs handle is there 12 times. Three replicas at once handle 2 each."""
    send_at = stack.clock.now() + timedelta(hours=1)
    async with context.store.session() as db:
        assert not await calls(db, context.clock.now())
    await stack.publish_all("hook.x", ({"id": n, "send_at": send_at.isoformat()} for n in range(12)))
    await stack.routed()
    work = """
        INSERT INTO work (state, share, tenant, provider, lane, destination, received_at, deliveries, size, largest,
            due_at, tried)
        SELECT $1, 's', 'acme', $2, 'normal', '', now(), '', 1, 1, now(), false FROM generate_series(1, 12)
    """
    timers = """
        INSERT INTO timers (due_at, kind, tenant, received_at, ids, held_for, revision)
        SELECT now(), $1, 'acme', now(), '', $2, 0 FROM generate_series(1, 12)
    """
    preparations = {
        "fire_timers": ("SELECT",),
        "fire_page_timers": (timers, "release page", None),
        "wake_outdated_holds": (timers, "none", "silenced"),
        "close_digests": (timers, "digest", None),
        "take_fallbacks": (timers, "link", None),
        "apply_receipts": (
            "INSERT INTO arriving_receipts (provider, fate, external_id, detail, arrived_at, due_at) "
            "SELECT 'mail', 'delivered', n, '', now(), now() FROM generate_series(1, 12) n",
        ),
        "wake_held_work": (work, "held", "hooks"),
        "republish_missing_work": (work, "published", "hooks"),
        "reroute_orphaned_work": (work, "held", "gone"),
        "forget_idle_state": ("INSERT INTO workers SELECT n, now() FROM generate_series(1, 12) n",),
    }
    # These take sealed rows, so real alerts prepare them. When they have lapsed, each owes an event.
    preparations |= dict.fromkeys(("resolve_lapsed_alerts", "publish_alert_events"), ("SELECT",))
    await (await stack.api("publish")).post("/api/v2/alerts", json=[{"labels": {"n": n}} for n in range(12)])
    await stack.routed()
    assert preparations.keys() <= {job.name for job in JOBS}
    stack.clock.move_to(send_at)
    await stack.reaches(1, f"listeners WHERE up_until >= '{send_at}'")
    for job in (job for job in JOBS if job.name in preparations):
        await stack.sql("DELETE FROM work")
        await stack.sql(*preparations[job.name])
        if job.pile:
            async with context.store.session() as db:
                assert job.pile in await calls(db, context.clock.now())
        counts = []
        while not counts or any(counts[-3:]):
            counts += await asyncio.gather(*(job.run(context, 2) for _ in range(3)))
        assert max(counts) == 2, job.name
        assert sum(counts) in (12, 13), job.name  # the router's own lease has run out too


async def test_a_full_pass_is_followed_by_another_at_once(context, stack):
    send_at = stack.clock.now() + timedelta(hours=1)
    await stack.publish_all("hook.x", ({"id": n, "send_at": send_at.isoformat()} for n in range(10)))
    await stack.routed()
    stack.clock.move_to(send_at)
    passes = Log()
    await running(context, [watched(JOBS[0], passes, every=timedelta(days=1), limit=3)], passes.reaches(4))
    assert [count for _, count in passes] == [3, 3, 3, 1]
    await eventually(lambda: stack.count("deliveries WHERE status = 'queued'"))


async def test_a_timer_that_breaks_its_pass_is_put_off_and_holds_up_no_other(context, stack, monkeypatch):
    send_at = stack.clock.now() + timedelta(hours=1)
    await stack.publish_all("hook.x", ({"id": n, "send_at": send_at.timestamp() + n // 3} for n in range(10)))
    await stack.routed()
    propose = jobs.timers.propose

    def faulty(catalogue, state, due, now):
        assert due.event.id != "4"
        return propose(catalogue, state, due, now)

    with monkeypatch.context() as patch:
        patch.setattr(jobs.timers, "propose", faulty)
        stack.clock.move_to(send_at + timedelta(seconds=10))
        await running(context, JOBS[:1], stack.reaches(9, "deliveries WHERE status = 'queued'"))
    assert [d.event_id for d in await stack.deliveries() if d.status == "scheduled"] == ["4"]
    stack.clock.move_to(send_at + timedelta(minutes=5))
    await running(context, JOBS[:1], stack.reaches(10, "deliveries WHERE status = 'queued'"))


async def test_a_recovery_does_not_pass_over_events_whose_catalogue_cannot_be_read(context, stack):
    await context.catalogue.current(context.store)
    stack.env["TOCSIN_KEYS"] = f"{new_key()},{stack.env['TOCSIN_KEYS']}"
    assert (await stack.cli("people", "put", "di", "--tenant", "acme", input=b"{}")).status == 0
    envelope = Envelope("tocsin.events.acme.hook.x", b"{}", {}, ROUTER.stream, ROUTER.name, 1, stack.clock.now())
    with pytest.raises(Unavailable, match="add its key"):
        await Router(context, ROUTER, read_any_event).route([envelope])
