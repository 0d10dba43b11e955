"""Opens what a command needs. Whoever has the database and its keys may do anything, and is audited by name."""

import asyncio
import getpass
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from enum import Flag, auto
from pathlib import Path
from typing import TypeVar

from ...domain.access import Caller
from ...operations.calls import Call, Services
from ...runtime.clock import Clock
from ...schema.errors import ConfigurationError, Unavailable
from .instance import find_settings

T = TypeVar("T")


class Needs(Flag):
    NOTHING = 0
    DATABASE = auto()
    DATABASE_IF_ANY = auto()
    NATS = auto()
    STREAMS = auto()


def run(
    work: Callable[[Call], Awaitable[T]],
    tenant: str | None,
    embedded: Path | None,
    needs: Needs = Needs.DATABASE,
    config: Path | None = None,
) -> T:
    async def with_services() -> T:
        async with AsyncExitStack() as stack:
            return await work(Call(await _open(stack, embedded, needs, config), _operator(), tenant))

    return asyncio.run(with_services())


def run_despite_outages(work: Callable[[Call], Awaitable[T]], embedded: Path | None, config: Path | None = None) -> T:
    """With whatever can be opened, and the reason for each part that cannot."""

    async def with_services() -> T:
        absent: dict[str, str] = {}

        async def part(name: str, needs: Needs, file: Path | None = None) -> Services:
            try:
                return await _open(stack, embedded, needs, file)
            except (ConfigurationError, Unavailable) as cause:
                absent[name] = str(cause)
                return Services()

        async with AsyncExitStack() as stack:
            read, stored, streamed = await asyncio.gather(
                part("config", Needs.NOTHING, config), part("store", Needs.DATABASE), part("streams", Needs.STREAMS)
            )
            services = replace(stored, config=read.config, streams=streamed.streams, absent=absent)
            return await work(Call(services, _operator(), None))

    return asyncio.run(with_services())


def known_tenants(embedded: Path | None) -> set[str]:
    """For a command that needs only NATS. Empty if no database is at hand."""
    if not (settings := find_settings(embedded, "nats_url")).database_url:
        return set()
    from ...store.tenant_names import tenant_names

    return asyncio.run(tenant_names(settings.require("database_url")))


async def _open(stack: AsyncExitStack, embedded: Path | None, needs: Needs, config: Path | None) -> Services:
    services = Services()
    if config is not None:
        from ...operations.checking import load_file

        services = replace(services, config=load_file(config).config)
    if not needs:
        return services
    settings = find_settings(embedded, "nats_url" if needs is Needs.NATS else "database_url")
    if settings.clock_file is not None:
        services = replace(services, clock=Clock(settings.clock_file))
    if Needs.NATS in needs:
        from ...bus.publisher import Publisher, PublishError

        try:
            services = replace(services, publisher=await stack.enter_async_context(Publisher(settings.nats())))
        except PublishError as error:
            raise Unavailable(str(error)) from None
    if Needs.STREAMS in needs:
        from ...bus.connection import connect
        from ...bus.streams import Streams
        from ...schema.config import Config

        connection, known = await connect(settings.nats()), services.config or Config()
        stack.push_async_callback(connection.finish)
        services = replace(services, streams=Streams(connection, known.streams, known.retry.ack_wait))
    if Needs.DATABASE in needs or (Needs.DATABASE_IF_ANY in needs and settings.database_url):
        from ...store.catalogue import Latest
        from ...store.database import Store

        try:
            store = await stack.enter_async_context(Store.open(*map(settings.require, ("database_url", "keys"))))
            services = replace(services, store=store, latest=Latest(keeps_owners=False))
        except Unavailable as trouble:
            if Needs.DATABASE in needs:
                raise
            print(f"warning: going on without the database: {trouble}", file=sys.stderr)
    return services


def _operator() -> Caller:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return Caller(f"cli:{getpass.getuser()}", None)
    return Caller("cli", None)
