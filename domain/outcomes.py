"""How one attempt to send went."""

from enum import StrEnum

from msgspec import Struct

from .reasons import Reason


class Result(StrEnum):
    ACCEPTED = "accepted"
    TRANSIENT = "transient"
    THROTTLED = "throttled"
    INVALID_RECIPIENT = "invalid_recipient"
    PERMANENT = "permanent"
    AUTH_CONFIG_ERROR = "auth_config_error"
    UNKNOWN_AFTER_WRITE = "unknown_after_write"


class Outcome(Struct, frozen=True):
    result: Result
    detail: str  # stored and logged in the clear, so never the far end's own words
    reason: Reason | None = None  # where there is a better one than the result's name
    retry_after: float | None = None  # seconds
    endpoint_only: bool = False  # the trouble says nothing about others at the same destination


WORKER_LOST = Outcome(Result.UNKNOWN_AFTER_WRITE, "the worker stopped during the send", Reason.WORKER_LOST)
