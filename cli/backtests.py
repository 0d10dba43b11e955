"""Commands that try a configuration out before it is applied: on past events, and on a team's own cases."""

import os
import sys
from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from .inputs import body, open_input
from .options import DEFAULT_CONFIG, ConfigFile, Embedded, InTenant, Json
from .progress import Progress
from .terminal import json_line, show, time

if TYPE_CHECKING:
    from ..operations.calls import Call
    from ..schema.backtests import BacktestReport

commands = Typer(rich_markup_mode=None)


class Listing(StrEnum):
    DIFFERENCES = auto()
    DELIVERIES = auto()


@commands.command()
def backtest(
    config: ConfigFile = DEFAULT_CONFIG,
    since: Annotated[str, Option(metavar="TIME", help="A time, or how long ago.")] = "7d",
    until: Annotated[str | None, Option(metavar="TIME", help="Likewise. [default: now]")] = None,
    warm_up: Annotated[str, Option(metavar="LENGTH", help="Start this much earlier, without counting; or 0.")] = "1d",
    listing: Annotated[Listing | None, Option("--list", help="Print each as a line of JSON, then the report.")] = None,
    fail_on_lost_pages: Annotated[bool, Option("--fail-on-lost-pages", help="Exit with 1 if any is lost.")] = False,
    tenant: InTenant = None,
    as_json: Json = False,
    reveal: Annotated[bool, Option("--reveal", help="Show addresses.")] = False,
    embedded: Embedded = None,
) -> None:
    """Run past events through the current configuration and this file, and tell what would differ. Sends nothing."""
    from ..domain.rehearsal.differences import Effect
    from ..operations import backtests
    from ..schema.backtests import BacktestReport, NewBacktest, ProgressLine
    from ..schema.config_file import MAX_FILE_BYTES
    from . import backtest_text
    from .wiring.calls import run
    from .wiring.garbage import collect_seldom

    with open_input(config) as opened:
        file = str(config), opened.read(MAX_FILE_BYTES + 1)
    listed = listing and listing.value
    wanted = body(NewBacktest, since=since, until=until, warm_up=warm_up, listing=listed, reveal=reveal)

    async def work(call: "Call") -> "BacktestReport":
        collect_seldom()
        with Progress() as progress:
            async for lines in await backtests.backtest(call, wanted, file, os.environ):
                for line in lines:
                    if isinstance(line, ProgressLine):
                        progress.show(line.events, None, f"at {time(line.at)}, {line.share:.0%} of the range")
                    elif isinstance(line, BacktestReport):
                        report = line
                    else:
                        json_line(line)
        return report

    report = run(work, tenant, embedded)
    show([report], backtest_text.reports, as_json or listing is not None)
    if fail_on_lost_pages and (report.events.gone or report.events.replayed) and not report.events.decided:
        print("No event of the range could be read, so nothing was compared.", file=sys.stderr)
        raise Exit(1)
    if fail_on_lost_pages and report.page_changes[Effect.LOST].count:
        raise Exit(1)


@commands.command("test")
def try_cases(
    files: Annotated[list[Path], Argument(help="Files of cases, or folders of files called *.test.yaml.")],
    config: ConfigFile = DEFAULT_CONFIG,
    tenant: Annotated[str | None, Option(help="For files that name none.")] = None,
    as_json: Json = False,
) -> None:
    """Run a team's own cases against a file: events in, expected notifications out. Needs no server and no secret."""
    from ..operations.cases import run_cases
    from . import backtest_text

    reports = run_cases(config, files, tenant, os.environ)
    show(reports, backtest_text.cases, as_json)
    if not all(report.passed for report in reports):
        raise Exit(1)
