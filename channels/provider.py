"""The provider interface."""

from abc import ABC, abstractmethod
from datetime import datetime, timedelta
from typing import ClassVar, Generic, TypeVar

from msgspec import Struct

from ..domain.deliveries import Addressee, Lane
from ..domain.messages import Message
from ..domain.outcomes import Outcome
from ..runtime.egress import EgressPolicy
from ..schema.config import ProviderSettings

S = TypeVar("S", bound=ProviderSettings)
Payload = TypeVar("Payload")


class Request(Struct, frozen=True):
    """One attempt at one delivery."""

    id: str  # the same on every attempt: the idempotency key
    addressee: Addressee
    message: Message
    lane: Lane
    now: datetime


class Undeliverable(Exception):
    """Raised by `format` for a request that no attempt could deliver."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class Provider(ABC, Generic[S, Payload]):
    Settings: ClassVar[type[ProviderSettings]]

    deduplicates: ClassVar[bool] = False  # the far end can drop a second copy by the request's id
    many_hosts: ClassVar[bool] = False  # each address names its own host, and no one host gets every slot
    slots: ClassVar[int] = 16  # sends at once, in each lane of each worker, unless `concurrency` is set

    def __init__(self, settings: S, egress: EgressPolicy) -> None:
        self.settings = settings
        self.egress = egress

    @property
    def longest_attempt(self) -> timedelta:
        """One `timeout` to get ready, such as by looking up or connecting, and one for the message itself."""
        return 2 * self.settings.timeout

    @abstractmethod
    def format(self, request: Request) -> Payload:
        """Escapes and fits the message for this provider. Pure."""

    @abstractmethod
    async def send(self, request: Request, payload: Payload) -> Outcome:
        """Makes one attempt, and ends within `longest_attempt`."""

    async def close(self) -> None:
        """Lets go of any connections."""
