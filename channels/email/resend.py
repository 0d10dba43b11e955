"""Email through Resend."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any

import httpx
from msgspec import Struct, field, structs

from ...domain.events import Attachment
from ...domain.fitting import Part
from ...domain.outcomes import Blame, Outcome, Result
from ...domain.receipts import Fate, Receipt
from ...runtime.egress import EgressPolicy
from ...schema.headers import Secret
from ..callbacks import Callback, Forged, NoCallbacks, require_signature
from ..http import HttpProvider, accepted_as, build, decoded, outcome_of, parsed
from ..provider import Formatted, Request
from ..settings import NO_SECRET, ServiceUrl
from ..webhook.signing import Signer, signing_secret
from .mime import Letter, letter_for, mailbox, notices_for
from .receipts import REFERENCE_TAG, fate_of_bounce, reference_in
from .settings import EmailSettings

_CALLBACK_TOLERANCE = timedelta(minutes=5)  # each retry is signed anew
_QUOTA_PAUSE_SECONDS = 600
_QUOTAS = ("daily_quota_exceeded", "monthly_quota_exceeded")
_ERRORS = {
    *_QUOTAS,
    *("rate_limit_exceeded", "concurrent_idempotent_requests", "invalid_idempotent_request", "validation_error"),
    *("missing_api_key", "invalid_api_key", "restricted_api_key", "invalid_from_address", "invalid_attachment"),
    *("missing_required_field", "invalid_parameter", "security_error", "application_error", "internal_server_error"),
}
_FATES = {
    "email.delivered": Fate.DELIVERED,
    "email.complained": Fate.COMPLAINED,
    "email.failed": Fate.UNDELIVERED,
    "email.suppressed": Fate.UNDELIVERED,
}


@dataclass(frozen=True, kw_only=True)
class ResendSettings(EmailSettings):
    needs = ("api_key",)

    api_key: Secret = NO_SECRET  #: A sending-only key is enough, and passes the preflight.
    #: The webhook's `whsec_...`, for receipts.
    callback_secret: Annotated[Secret, signing_secret("Resend shows it on the webhook's page")] = NO_SECRET
    base_url: ServiceUrl = "https://api.resend.com"  #: Of its API.


class _Answer(Struct):
    id: str = ""
    name: str = ""
    message: str = ""


class _Bounce(Struct, rename="camel"):
    type: str | None = None
    sub_type: str | None = None


class _Data(Struct):
    email_id: str = ""
    tags: Any = None
    bounce: _Bounce = field(default_factory=_Bounce)


class _Event(Struct):
    type: str
    data: _Data


class Resend(HttpProvider[ResendSettings]):
    Settings = ResendSettings
    deduplicates = timedelta(hours=24)

    def __init__(self, settings: ResendSettings, egress: EgressPolicy, callback_url: str | None = None) -> None:
        super().__init__(settings, egress, callback_url)
        self._sender = mailbox(settings.sender)
        self._headers = {"authorization": f"Bearer {settings.api_key.get_secret_value()}"}
        self._signer = Signer(settings.callback_secret) if settings.callback_secret else None

    def format(self, request: Request) -> Formatted[httpx.Request]:
        """Nothing here may depend on the time: a retry is refused unless its payload is the same."""
        letter = _filled_in(letter_for(request))
        email = {
            "from": self._sender.header,
            "to": [letter.recipient.address],
            "subject": letter.subject.text,
            "text": letter.text,
            "html": letter.html,
            "attachments": [_attachment(file) for file in letter.attachments],
            "headers": notices_for(request),
            "tags": [{"name": REFERENCE_TAG, "value": request.reference}],
        }
        headers = {**self._headers, "idempotency-key": request.id}
        given = {name: value for name, value in email.items() if value}
        return Formatted(build("POST", f"{self.settings.base_url}/emails", headers, json=given), letter.parts)

    def read(self, request: Request, response: httpx.Response) -> Outcome:
        answer = parsed(response, _Answer) or _Answer()
        if response.is_success:
            return accepted_as(answer.id, response, request.now)
        return _refusal(response, answer, request.now)

    async def preflight(self, now: datetime) -> Outcome:
        response = await self.ask(build("GET", f"{self.settings.base_url}/domains", self._headers))
        answer = parsed(response, _Answer) or _Answer()
        if response.status_code == 401 and answer.name == "restricted_api_key":
            return Outcome(Result.ACCEPTED, "the key is valid, and may only send")
        return _refusal(response, answer, now)

    async def receipts(self, callback: Callback) -> list[Receipt]:
        if self._signer is None:
            raise NoCallbacks
        id, timestamp, given = (callback.headers.get(f"svix-{name}", "") for name in ("id", "timestamp", "signature"))
        require_signature(self._signer.sign(id, timestamp, callback.body), *given.split())
        if not re.fullmatch(r"[0-9]{1,12}", timestamp) or (event := decoded(callback.body, _Event)) is None:
            raise Forged("not an event of Resend")
        callback.require_recent(int(timestamp), _CALLBACK_TOLERANCE)

        data = event.data
        if event.type == "email.bounced":
            fate, detail = fate_of_bounce(data.bounce.type, data.bounce.sub_type)
        elif event.type in _FATES:
            fate, detail = _FATES[event.type], event.type
        else:
            return []
        if not data.email_id:
            raise Forged("the event names no email")
        return [Receipt(fate, data.email_id, detail, reference_in(data.tags))]


def _filled_in(letter: Letter) -> Letter:
    """Resend refuses an email that lacks a subject or a body."""
    subject = letter.subject if letter.subject.text else Part("subject", "(no subject)")
    has_body = letter.html or letter.text.strip()
    return structs.replace(letter, subject=subject, text=letter.text if has_body else subject.text)


def _attachment(file: Attachment) -> dict[str, str | bytes]:
    # Resend goes by the extension, and is reported to drop an email silently if a stated type disagrees with it.
    stated = {} if "." in file.filename else {"content_type": file.content_type}
    return {"filename": file.filename, "content": file.content, **stated}  # bytes go as base64


def _refusal(response: httpx.Response, answer: _Answer, now: datetime) -> Outcome:
    outcome = outcome_of(response, now)
    if answer.name in _ERRORS:
        outcome = structs.replace(outcome, detail=f"{outcome.detail} {answer.name}")
    if answer.name in _QUOTAS:
        return structs.replace(outcome, retry_after=max(outcome.retry_after or 0, _QUOTA_PAUSE_SECONDS))
    if answer.name == "concurrent_idempotent_requests":
        return structs.replace(outcome, result=Result.TRANSIENT, blame=Blame.ENDPOINT)
    if answer.name == "invalid_idempotent_request":  # it has had this delivery before, in other words
        return structs.replace(outcome, result=Result.UNKNOWN_AFTER_WRITE, blame=Blame.ENDPOINT)
    if outcome.result is Result.PERMANENT:  # only the message tells which field a validation error is about
        if answer.name == "invalid_from_address" or answer.message.startswith(("API key", "Invalid `from`")):
            return structs.replace(outcome, result=Result.AUTH_CONFIG_ERROR)
        if answer.message.startswith("Invalid `to`"):
            return structs.replace(outcome, result=Result.INVALID_RECIPIENT, blame=Blame.ENDPOINT)
    return outcome
