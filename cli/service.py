"""Commands that set up and run the service."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from ..schema.errors import ConfigurationError
from ..schema.roles import NAMED_ROLES, WorkerRole
from .inputs import listed
from .options import DEFAULT_CONFIG, ConfigFile, Embedded


def check(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Validate a configuration. Needs no server."""
    from ..operations.checking import load_file

    checked, warnings, *_ = load_file(config)
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    if checked.plugins.problems:
        print(f"{config} cannot be served: a requested plug-in is missing or rejected", file=sys.stderr)
        raise Exit(1)
    tenants = checked.tenants.values()
    counts = {
        "provider": sum(not settings.internal for settings in checked.providers.values()),
        "tenant": len(tenants),
        "rule": sum(len(tenant.rules) for tenant in tenants),
        "template": len(checked.templates) + sum(len(tenant.templates) for tenant in tenants),
    }
    print(f"{config} is valid: " + ", ".join(f"{n} {name}{'s' * (n != 1)}" for name, n in counts.items()))


def keygen(
    webhook: Annotated[bool, Option("--webhook", help="Print a webhook signing secret instead.")] = False,
    vapid: Annotated[bool, Option("--vapid", help="Print a Web Push key pair instead: private, then public.")] = False,
) -> None:
    """Print a value for TOCSIN_KEYS."""
    from ..operations.keys import new_key, new_web_push_keys, new_webhook_secret

    print("\n".join(new_web_push_keys()) if vapid else new_webhook_secret() if webhook else new_key())


def run(
    config: ConfigFile = DEFAULT_CONFIG,
    workers: Annotated[int, Option(min=1, max=64, help="How many processes to run.")] = 1,
    listen: Annotated[
        str, Option(metavar="HOST:PORT", help="For the API, health checks, metrics and callbacks.")
    ] = "127.0.0.1:8080",
    role: Annotated[
        list[str] | None,
        Option(help="api, scheduler, or worker (router and dispatcher); repeat it, or use commas. [default: all]"),
    ] = None,
    embedded: Annotated[
        Path | None, Option(metavar="DIR", help="Start NATS and PostgreSQL too, with their data in this folder.")
    ] = None,
) -> None:
    """Run the service, on TOCSIN_NATS_URL, TOCSIN_DATABASE_URL and TOCSIN_KEYS."""
    try:
        roles = frozenset(each for name in listed(role or WorkerRole) for each in NAMED_ROLES[name.strip().lower()])
    except KeyError:
        raise ConfigurationError(f"--role takes {', '.join(NAMED_ROLES)}") from None
    if roles == {WorkerRole.API} and workers > 1:
        raise ConfigurationError("only the first of --workers answers HTTP; for more of the API, run it several times")
    from .wiring import service

    service.run(config, roles, workers, listen, embedded)


def env(embedded: Embedded = None) -> None:
    """Print the NATS URL of a running embedded instance, for other clients: eval "$(tocsin env)"."""
    from .wiring.instance import find_settings

    print(f"export TOCSIN_NATS_URL={shlex.quote(find_settings(embedded, 'nats_url').require('nats_url'))}")


def demo(
    exit: Annotated[bool, Option("--exit", help="Stop after the tour, in place of opening the console.")] = False,
) -> None:
    """Watch the whole pipeline work, on this machine alone, and then look around its console."""
    from .demo.show import show

    show(stays=not exit)
