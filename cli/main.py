"""The command line. Each command imports what it needs when it runs, so that all of them start quickly."""

import atexit
import gc
import io
import os
import re
import sys

import typer

from ..schema.errors import ConfigurationError, Declined, Unavailable
from . import (
    access,
    alerts,
    approvals,
    backtests,
    broadcasts,
    catalogue,
    console,
    contacts,
    dead_letters,
    failures,
    heartbeats,
    inbox,
    incidents,
    interventions,
    keys,
    ledger,
    on_call,
    plugins,
    preferences,
    providers,
    publish,
    reconciliation,
    replay,
    retention,
    service,
    silences,
    starter,
    stats,
    status,
    storms,
    tasks,
    trying,
    waiting,
)
from .overview import Overview, print_version
from .wiring.garbage import collect_seldom

app = typer.Typer(
    help="Tocsin turns events into notifications that arrive once, or into a recorded reason why not.",
    cls=Overview,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(starter.init, service.check, service.keygen, service.run, service.env, service.demo),
    *(publish.publish, trying.simulate, trying.preview),
    *(ledger.explain, ledger.events, ledger.deliveries, ledger.delivery, ledger.attempts),
    *(ledger.suppressions, access.audit),
    *(interventions.cancel, interventions.send_now, interventions.unsuppress),
    *(replay.replay, console.console),
):
    app.command()(command)
for name, group in {"providers": providers.app, "token": access.token, "grant": access.grant}.items():
    app.add_typer(group, name=name)
for module in (
    catalogue,
    alerts,
    broadcasts,
    preferences,
    silences,
    storms,
    inbox,
    on_call,
    contacts,
    heartbeats,
    incidents,
    approvals,
    reconciliation,
    backtests,
    failures,
    dead_letters,
    waiting,
    tasks,
    keys,
    plugins,
    status,
    stats,
    retention,
):
    app.add_typer(module.commands)


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=print_version, help="Show the version and exit."),
) -> None:
    pass


def main() -> None:
    collect_seldom()
    atexit.register(gc.freeze)  # or a fifth of a command goes on collecting what is about to be dropped
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal that is not UTF-8 still gets its answer
    try:
        if any(re.search("[\ud800-\udfff]", argument) for argument in sys.argv):
            raise ConfigurationError("an argument is not valid UTF-8")
        app()
    except ConfigurationError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except (Unavailable, Declined) as error:
        print(error, file=sys.stderr)
        sys.exit(1)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


if __name__ == "__main__":
    main()
