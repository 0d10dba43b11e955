"""The tenants' names, for a command that must stay quick: it takes no keys, and loads no catalogue."""

import asyncio

import asyncpg

from ..schema.errors import ConfigurationError, Unavailable
from .connection import Connector
from .queries import QUERIES

_SECONDS = 2


async def tenant_names(url: str) -> set[str]:
    """Empty if the database does not tell."""
    try:
        async with asyncio.timeout(_SECONDS):
            connection = await Connector(url, {})()
            try:
                return {name for (name,) in await connection.fetch(QUERIES["tenant_names"].text)}
            finally:
                connection.terminate()
    except (ConfigurationError, Unavailable, OSError, asyncpg.PostgresError, asyncpg.InterfaceError):
        return set()
