"""Reads one sealed column from end to end, a batch at a time. No index can say which rows mention somebody.

Its statements are put together here, since they differ only in the names of the table and its columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ...domain.erasure.scrubbing import Scrubber
from ..database import Row, Session
from ..sealed import Column
from ..sealed_columns import BY_NAME, SealedColumn
from ..vault import Unopenable
from .deliveries import Reach

_LEAST_ROWS, _MOST_ROWS = 16, 2000  # that one batch passes over, other tenants' included
_BYTES = 64 * 1024  # that it opens

Fix = Callable[[Scrubber, Any, Row], Any]  # gives the same object if nothing changes, and None if the row must go


def _scrubbed(scrub: Scrubber, value: Any, _row: Row) -> Any:
    return scrub(value)


@dataclass(frozen=True)
class Holder:
    table: str
    key: str  # its columns, in the order of an index
    column: Column[Any]
    only: str = "true"  # a condition, which can use `until` and `last_revision`
    also: str = ""  # more columns, for `fix` or to say in an export where it is
    field: str = "sealed"
    fix: Fix = _scrubbed
    by_tenant: bool = False  # its index starts with the tenant
    is_state: bool = False  # decisions change it, under the tenant's lock

    @property
    def columns(self) -> str:
        return ", ".join(filter(None, (self.key, self.also, f"ROW({', '.join(self._sealed.reads)}) AS bound_to")))

    def bound_to(self, row: Row) -> bytes:
        return self._sealed.row(*row["bound_to"])

    @cached_property
    def _sealed(self) -> SealedColumn:
        return BY_NAME[f"{self.table}.{self.field}"]


class Mention(NamedTuple):
    row: Row
    value: Any


class Scanned(NamedTuple):
    mentions: list[Mention]
    read: int
    place: list[Any] | None  # None at the end
    trouble: Unopenable | None


async def find(db: Session, holder: Holder, reach: Reach, scrub: Scrubber, place: Sequence[Any] | None) -> Scanned:
    """Needs a transaction.

    PostgreSQL weighs every row up to the limit, however few of them fit. So a place is a limit that suited the last
    batch, and then that batch's last key.
    """
    limit, *after = place or [_MOST_ROWS]
    conditions = ["tenant <> '' AND tenant = $1"] if holder.by_tenant else ["true"]
    if after:  # the first is for an index that has only that column
        conditions += f"{holder.key.partition(',')[0]} >= $4", f"({holder.key}) > ({_parameters(4, len(after))})"
    statement = f"""
        SELECT * FROM (
            SELECT *, sum(octet_length(content)) OVER (
                ORDER BY {holder.key} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
            ) AS bytes_before
            FROM (
                SELECT {holder.columns}, CASE WHEN tenant = $1 AND ({holder.only}) THEN {holder.field} END AS content
                FROM {holder.table}, (SELECT $2::timestamptz AS until, $3::integer AS last_revision) bounds
                WHERE {" AND ".join(conditions)} ORDER BY {holder.key} LIMIT {limit:d}
            ) batch
        ) weighed WHERE coalesce(bytes_before, 0) < {_BYTES} ORDER BY {holder.key}
    """
    tenant, mentions, trouble = reach.marks.tenant, [], None
    await db.run("plan_each_search")
    rows = await db.connection.fetch(statement, tenant, reach.until, reach.revision, *after)
    own = [row for row in rows if row["content"] is not None]
    for row in own:
        try:
            value = holder.column.open(db.keyring, row["content"], tenant, holder.bound_to(row))
        except Unopenable as error:
            trouble = error
        else:
            if holder.fix(scrub, value, row) is not value:
                mentions.append(Mention(row, value))
    limit = min(max(2 * len(rows), _LEAST_ROWS), _MOST_ROWS)
    return Scanned(mentions, len(own), [limit, *_key_of(holder, rows[-1])] if rows else None, trouble)


async def erase(db: Session, holder: Holder, tenant: str, scrub: Scrubber, found: Sequence[Row]) -> None:
    """It reads the rows again, under a lock. Needs a transaction that may change what is append-only."""
    keys = [(tenant, *_key_of(holder, row)) for row in found]
    where = f"WHERE tenant = $1 AND ({holder.key}) = ({_parameters(2, len(keys[0]) - 1)})"
    locking = f"SELECT {holder.columns}, {holder.field} AS content FROM {holder.table} {where} FOR NO KEY UPDATE"
    await db.run("plan_as_usual")
    gone, changed = [], []
    for row in await db.connection.fetchmany(locking, keys):
        if row["content"] is None:
            continue
        key, bound_to = (tenant, *_key_of(holder, row)), holder.bound_to(row)
        if (new := holder.fix(scrub, holder.column.open(db.keyring, row["content"], tenant, bound_to), row)) is None:
            gone.append(key)
        else:
            changed.append((*key, holder.column.seal(db.keyring, new, tenant, bound_to)))
    if gone:
        await db.connection.executemany(f"DELETE FROM {holder.table} {where}", gone)
    if changed:
        change = f"UPDATE {holder.table} SET {holder.field} = ${len(changed[0])} {where}"
        await db.connection.executemany(change, changed)


def _key_of(holder: Holder, row: Row) -> list[Any]:
    return [row[name] for name in holder.key.split(", ")]


def _parameters(first: int, count: int) -> str:
    return ", ".join(f"${number}" for number in range(first, first + count))
