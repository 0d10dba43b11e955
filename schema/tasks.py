"""Long work, which the scheduler does a step at a time."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum, auto
from typing import Any

from msgspec import Struct


class TaskType(StrEnum):
    REPLAY = auto()
    ERASURE = auto()
    ROTATION = auto()
    RECONCILIATION = auto()
    RECOVERY = auto()
    DISMISS_FAILURES = auto()
    REDRIVE_DEAD_LETTERS = auto()
    DISCARD_DEAD_LETTERS = auto()
    CANCEL_WAITING = auto()
    EXPIRE_WAITING = auto()
    RENDER_WAITING = auto()
    RETENTION = auto()


class TaskStatus(StrEnum):
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


class TaskReport(Struct):
    """It holds no address, content or secret."""

    id: str
    tenant: str
    type: TaskType
    by: str
    about: dict[str, Any]  # what was asked for
    created_at: datetime
    changed_at: datetime
    status: TaskStatus = TaskStatus.RUNNING
    can_cancel: bool = True
    done: int = 0
    total: int | None = None
    counts: dict[str, dict[str, int]] = {}
    notes: list[str] = []
    problem: str | None = None  # with its latest step

    def count(self, group: str, what: str, number: int = 1) -> None:
        if number:
            counts = self.counts.setdefault(group, {})
            counts[what] = counts.get(what, 0) + number

    def count_all(self, numbers: Mapping[tuple[str, str], int]) -> None:
        for (group, what), number in numbers.items():
            self.count(str(group), str(what), number)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
