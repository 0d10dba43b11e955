"""What HTTP providers share: making the call, and the usual meaning of its answer."""

import math
from datetime import datetime

import httpx

from ..domain.outcomes import Blame, Outcome, Result
from ..domain.reasons import Reason
from ..runtime.egress import EgressRefused
from ..runtime.http import Transport
from ..schema.timestamps import parse_timestamp

_ACCEPTED = {status: Outcome(Result.ACCEPTED, f"HTTP {status}") for status in range(200, 300)}
_RESULTS = {
    401: Result.AUTH_CONFIG_ERROR,
    403: Result.AUTH_CONFIG_ERROR,
    408: Result.TRANSIENT,
    410: Result.INVALID_RECIPIENT,
    425: Result.TRANSIENT,
    429: Result.THROTTLED,
}


async def call(transport: Transport, request: httpx.Request) -> httpx.Response | Outcome:
    """The answer, or the outcome if there was none."""
    try:
        return await transport.handle_async_request(request)
    except EgressRefused:
        detail = "the host is private, loopback or link-local, and is not in egress.allow"
        return Outcome(Result.PERMANENT, detail, Reason.EGRESS_REFUSED)
    except httpx.InvalidURL:
        return Outcome(Result.INVALID_RECIPIENT, "address: not a valid URL")
    except httpx.ConnectError as error:
        return Outcome(Result.TRANSIENT, str(error))
    except httpx.ReadError as error:
        return Outcome(Result.UNKNOWN_AFTER_WRITE, str(error), blame=Blame.EITHER)


def outcome_of(response: httpx.Response, now: datetime, *, blame: Blame) -> Outcome:
    status = response.status_code
    if 200 <= status < 300:
        return _ACCEPTED[status]
    result = _RESULTS.get(status, Result.TRANSIENT if status >= 500 else Result.PERMANENT)
    detail = f"HTTP {status}" + ("; redirects are not followed" if 300 <= status < 400 else "")
    wait = _retry_after(response.headers.get("retry-after"), now) if status in (429, 502, 503, 504) else None
    return Outcome(result if wait is None else Result.THROTTLED, detail, None, wait, blame)


def _retry_after(header: str | None, now: datetime) -> float | None:
    if header is None:
        return None
    try:
        seconds = float(header) if header.replace(".", "", 1).isdigit() else None
        seconds = (parse_timestamp(header) - now).total_seconds() if seconds is None else seconds
    except ValueError:
        return None
    return seconds if 0 < seconds < math.inf else None
