"""The worker processes after the first. Each is given its plan on a pipe, and reports back on another."""

import asyncio
import os
import pickle
import signal
import sys
import time
from contextlib import suppress
from typing import Any

import uvloop
from prometheus_client import Metric

from ...channels.plugins.loading import load_again
from ...consumers.worker import Worker, open_context
from ...runtime.logs import configure_logs, log
from ...runtime.readings import added_up, counts_of
from ...runtime.tasks import wait
from .process import Plan, Report, prepare_process

_REPORT_SECONDS = 0.5
_SILENCE_SECONDS = 4


class Child:
    """The parent's side: keeps one worker process running."""

    def __init__(self, number: int, plan: Plan) -> None:
        self.number, self._plan = number, plan
        self._report, self._reported_at = Report(["not running"], []), 0.0
        self._inherited: list[Metric] = []  # the counts of its processes that have ended
        self.restarts = 0

    @property
    def metrics(self) -> list[Metric]:
        """They count on across a restart, or what happened between the last scrape and a death would be lost."""
        return added_up([*self._inherited, *self.report.metrics])

    @property
    def report(self) -> Report:
        if self._report.metrics and time.monotonic() - self._reported_at > _SILENCE_SECONDS:
            return Report(self._report.problems or ["not answering"], counts_of(self._report.metrics))
        return self._report

    async def run(self, stopping: asyncio.Event) -> None:
        while not stopping.is_set():
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, str(self.number)),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
            )
            assert process.stdin is not None
            assert process.stdout is not None
            # The plug-ins go first, since the plan holds instances of their classes.
            process.stdin.write(_framed(self._plan.config.plugins.found) + _framed(self._plan))
            # Closing its input tells it to stop, and happens by itself if this process is killed.
            dismissal = asyncio.create_task(stopping.wait())
            dismissal.add_done_callback(lambda _, pipe=process.stdin: pipe.close())  # type: ignore[misc]
            try:
                while report := await _read(process.stdout):
                    self._report, self._reported_at = report, time.monotonic()
            finally:
                dismissal.cancel()
            self._inherited, self._report = counts_of(self.metrics), Report(["not running"], [])
            status = await process.wait()
            if not stopping.is_set():
                log.warning("a worker ended, and will be started again", number=self.number, status=status)
                self.restarts += 1
                await wait(stopping, 0.5)


def _framed(value: object) -> bytes:
    content = pickle.dumps(value)
    return len(content).to_bytes(4) + content


async def _read(pipe: asyncio.StreamReader) -> Any:
    """The next value, or None at the end."""
    try:
        return pickle.loads(await pipe.readexactly(int.from_bytes(await pipe.readexactly(4))))
    except asyncio.IncompleteReadError:
        return None


async def _serve() -> None:
    loop, orders = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    reports, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(os.dup(sys.stdout.fileno()), "wb"))
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a plug-in prints must not pass for a report
    load_again(await _read(orders) or ())
    if (plan := await _read(orders)) is None:
        return
    stopping = prepare_process()
    dismissal = asyncio.create_task(orders.read())
    dismissal.add_done_callback(lambda _: stopping.set())

    async with open_context(plan.config, plan.settings, stopping, plan.roles) as context:
        worker = await Worker.create(context, plan.roles)
        running = asyncio.create_task(worker.run())
        while not running.done():
            report = Report.of(worker)
            if not reports.is_closing() and not reports.get_write_buffer_size():
                reports.write(_framed(report))
            may_pass = report.problems != plan.config.plugins.problems
            await asyncio.wait([running], timeout=0.05 if may_pass else _REPORT_SECONDS)
        await running


if __name__ == "__main__":
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # the first process reloads for all
    configure_logs(worker=int(sys.argv[1]))
    try:
        with suppress(KeyboardInterrupt):
            uvloop.run(_serve())
    except Exception as error:
        log.error("the worker failed", exc_info=error)
        sys.exit(1)
