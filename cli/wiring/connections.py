"""Connections for commands that only read the ledger."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path

from ...store.database import Store
from .instance import find_settings


def open_ledger(embedded: Path | None) -> AbstractAsyncContextManager[Store]:
    settings = find_settings(embedded, "database_url")
    return Store.open(settings.require("database_url"), settings.require("keys"))
