"""`tocsin tasks`, and what the commands that start one share."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from ..schema.tasks import TaskReport, TaskStatus, TaskType
from .listing import show_listing
from .options import Embedded, Json, Limit, Tenant
from .progress import Progress
from .terminal import printable, show, table, time

if TYPE_CHECKING:
    from ..operations.calls import Call

commands = Typer()
app = Typer(help="Follow and stop long work, such as a replay.", no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(app, name="tasks")

TaskId = Annotated[str, Argument(help="From `tocsin tasks list`.")]
Detach = Annotated[bool, Option("--detach", help="Print the task and return, without waiting for its end.")]

_LOOK_SECONDS = 0.1
_UNATTENDED = timedelta(seconds=5)


@app.command("list")
def list_(
    type: Annotated[TaskType | None, Option(help="Only those of this type.")] = None,
    tenant: Tenant = None,
    limit: Limit = 50,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """List tasks with their progress, newest first."""
    from ..operations.tasks import list_tasks

    show_listing(lambda call, page: list_tasks(call, type, page), _table, tenant, limit, as_json, embedded)


@app.command("show")
def show_(
    id: TaskId,
    wait: Annotated[bool, Option("--wait", help="Follow it to its end.")] = False,
    tenant: Tenant = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Show a task's progress and counts."""
    from ..operations.tasks import show_task
    from .wiring.calls import run

    async def look(call: "Call") -> TaskReport:
        return await follow(call, await show_task(call, id), detach=not wait)

    conclude(run(look, tenant, embedded), as_json)


@app.command()
def cancel(id: TaskId, tenant: Tenant = None, as_json: Json = False, embedded: Embedded = None) -> None:
    """Stop a task. What it has done stays done."""
    from ..operations.tasks import cancel_task
    from .wiring.calls import run

    show([run(lambda call: cancel_task(call, id), tenant, embedded)], in_full, as_json)


def run_task(
    start: "Callable[[Call], Awaitable[TaskReport]]",
    tenant: str | None,
    embedded: Path | None,
    *,
    detach: bool,
    as_json: bool,
) -> None:
    conclude(started(start, tenant, embedded, detach=detach), as_json)


def started(
    start: "Callable[[Call], Awaitable[TaskReport]]", tenant: str | None, embedded: Path | None, *, detach: bool
) -> TaskReport:
    """Its report at its end, or with `detach` at its start."""
    from .wiring.calls import run

    async def start_and_follow(call: "Call") -> TaskReport:
        return await follow(call, await start(call), detach=detach)

    return run(start_and_follow, tenant, embedded)


async def follow(call: "Call", report: TaskReport, *, detach: bool) -> TaskReport:
    import asyncio

    from ..operations.tasks import show_task

    try:
        with Progress() as progress:
            while not detach and report.status is TaskStatus.RUNNING:
                is_unattended = report.changed_at == report.created_at < call.now - _UNATTENDED
                progress.show(report.done, report.total, "is `tocsin run` up?" if is_unattended else report.problem)
                await asyncio.sleep(_LOOK_SECONDS)
                report = await show_task(call, report.id)
    except asyncio.CancelledError:
        print(f"It goes on. See `tocsin tasks show {report.id}`, or `tocsin tasks cancel`.", file=sys.stderr)
        raise
    return report


def conclude(report: TaskReport, as_json: bool) -> None:
    show([report], in_full, as_json)
    if report.status in (TaskStatus.FAILED, TaskStatus.CANCELLED):
        raise Exit(1)


def _progress(task: TaskReport) -> str:
    return f"{task.done:,}" + (f" of {task.total:,}" if task.total is not None else "")


def _table(tasks: Sequence[TaskReport]) -> str:
    rows = [(time(t.created_at), t.id, t.tenant, t.type, t.status, _progress(t), t.by) for t in tasks]
    return table(("STARTED (UTC)", "ID", "TENANT", "TYPE", "STATUS", "PROGRESS", "BY"), rows) if rows else "No tasks."


def in_full(tasks: Sequence[TaskReport]) -> str:
    [task] = tasks
    counts = [(group, what, f"{n:,}") for group, each in task.counts.items() for what, n in sorted(each.items())]
    trial = " (a dry run: nothing is sent or changed)" if task.about.get("dry_run") else ""
    lines = [f"{task.type} {task.id}: {task.status}, {_progress(task)}{trial}"]
    lines += [table(counts[0], counts[1:])] if counts else []
    return "\n".join([*lines, *map(printable, filter(None, (*task.notes, task.problem)))])
