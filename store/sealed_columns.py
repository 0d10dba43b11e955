"""Every sealed column, and how each of its values is bound to its row. A rotation goes through them in this order."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .broadcasts import part_row
from .database import HASH_KEY_ROW
from .incidents import entry_row
from .items import item_row
from .members import member_row
from .sealed import audit_row, binding, event_row, letter_row

_ID_OF_RUN = "(SELECT id FROM broadcasts WHERE number = broadcast_audiences.run)"


def _plain(value: bytes | str | int = b"") -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


class SealedColumn(NamedTuple):
    table: str
    column: str
    reads: tuple[str, ...]  # SQL for the arguments of the next two
    bound_to: Callable[..., bytes]  # for the keyring
    row: Callable[..., bytes]  # for its Column, which adds the rest

    @property
    def name(self) -> str:
        return f"{self.table}.{self.column}"


def _by(name: str, *reads: str, row: Callable[..., bytes] = _plain, label: str | None = None) -> SealedColumn:
    """`name` is a table, or `table.column` if that is not `sealed`. `label` is its Column's, if not the table."""
    table, _, column = name.partition(".")

    def bound_to(tenant: str, *values: Any) -> bytes:
        return binding((label or table).encode(), tenant, row(*values))

    return SealedColumn(table, column or "sealed", ("tenant", *reads), bound_to, lambda _, *values: row(*values))


SEALED_COLUMNS = (
    _by("approvals", "id"),
    _by("audit", "at", "action", row=audit_row),
    _by("broadcast_audiences", _ID_OF_RUN, "start", row=part_row),
    _by("broadcasts", "id"),
    _by("calendar_feeds", "id"),
    _by("catalogue_items", "section", "key", "revision", row=item_row),
    _by("dead_letters", "stream", "sequence", row=letter_row),
    _by("deliveries", "id"),
    _by("deliveries.handling", "id", label="handling"),
    _by("episodes", "id"),
    _by("episodes.sealed_firings", "id", label="episodes.firings"),
    _by("events", "kind", "event_id", row=event_row),
    _by("handoffs"),
    _by("heartbeats.miss", "name"),
    _by("inbox_items", "owner"),
    _by("incident_changes", "position"),
    _by("incidents", "id"),
    _by("keys", "key"),
    _by("links", "id"),
    _by("members", "incident", "key", row=member_row),
    _by("messages", "id"),
    _by("notices", "id"),
    _by("outbox", "id"),
    _by("preferences", "subject"),
    _by("former_preferences", "subject", label="preferences"),  # copied from there, so it comes after
    _by("sign_ins", "hash"),
    _by("suppressions", "delivery_id", label="deliveries"),  # copied from there, so it comes after
    _by("tallies", "id"),
    _by("tasks", "id"),
    _by("tenant_revisions", "revision"),
    _by("timelines", "incident", "number", row=entry_row),
    _by("verifications", "person"),
    # Last: no process starts without the key of this one, so until here none can go without the old key.
    SealedColumn("secrets", "sealed", (), lambda: HASH_KEY_ROW, _plain),
)
BY_NAME = {column.name: column for column in SEALED_COLUMNS}
