"""What a rehearsal needs to know that is in neither the catalogue nor the events."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime

from ..addresses import Channel
from ..erasure.tombstones import Tombstones
from ..preferences import Choices, Subject


class Surroundings:
    """As they are here, nobody has chosen anything and every address works."""

    has_choices = False
    tombstones: Mapping[str, Tombstones] = {}  # by tenant

    def choices_of(self, subject: Subject, now: datetime) -> Choices | None:
        """As they were on record then. If there were none yet, it may give the first that were."""
        return None

    def is_suppressed(self, channel: Channel, endpoint: str, now: datetime) -> bool:
        return False

    def hash(self, *parts: str) -> bytes:
        return hashlib.blake2b(repr(parts).encode(), digest_size=16).digest()


class ChoicesSoFar(Mapping[Subject, Choices]):
    """Those that had been made by a rehearsal's time. They are found by their subject, and cannot be listed."""

    def __init__(self, surroundings: Surroundings, now: Callable[[], datetime]) -> None:
        self._surroundings, self._now = surroundings, now

    def __getitem__(self, subject: Subject) -> Choices:
        now = self._now()
        if (choices := self._surroundings.choices_of(subject, now)) is None:
            raise KeyError(subject)
        made = tuple(each for each in choices.made if each.at <= now)
        return replace(choices, made=made, keywords=tuple(each for each in choices.keywords if each.at <= now))

    def __bool__(self) -> bool:
        return self._surroundings.has_choices

    def __iter__(self) -> Iterator[Subject]:
        raise TypeError("choices are stored under a hash of their subject")

    def __len__(self) -> int:
        raise TypeError("choices are stored under a hash of their subject")
