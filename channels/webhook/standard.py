"""Webhooks, signed as the Standard Webhooks specification says."""

import base64
import binascii
import hmac
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Literal

import httpx
from pydantic import AfterValidator, Field, SecretStr

from ...domain.addresses import Channel, address_problem
from ...domain.catalogue import OneOrMore
from ...domain.deliveries import Lane
from ...domain.outcomes import Blame, Outcome, Result
from ...domain.reasons import Refusal
from ...runtime.egress import EgressPolicy
from ...runtime.http import TRUSTED, Transport
from ...schema.config import ProviderSettings
from ..http import call, outcome_of
from ..provider import Provider, Request, Undeliverable
from .body import BodyTemplate, custom_body, standard_body

_MIN_KEY_BYTES = 16
_OWN_HEADERS = re.compile(r"webhook-(id|timestamp|signature)|host|content-length|transfer-encoding|connection")


def _key(secret: SecretStr) -> bytes:
    try:
        text = secret.get_secret_value().strip().removeprefix("whsec_")
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) < _MIN_KEY_BYTES:
        raise ValueError("must be whsec_ and then 16 or more bytes in base64; `tocsin keygen --webhook` makes one")
    return key


def _secret(secret: SecretStr) -> SecretStr:
    _key(secret)
    return secret


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
        raise ValueError("not a header name")
    if _OWN_HEADERS.fullmatch(name.lower()):
        raise ValueError("Tocsin sets this header itself")
    return name.lower()


def _header_value(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[\t\x20-\x7e]*", text := value.get_secret_value().strip()):
        raise ValueError("a header's value must be one line of ASCII")
    return SecretStr(text)


HeaderName = Annotated[str, AfterValidator(_header_name)]
HeaderValue = Annotated[SecretStr, AfterValidator(_header_value)]


@dataclass(frozen=True, kw_only=True)
class WebhookSettings(ProviderSettings):
    channels: OneOrMore[Literal[Channel.WEBHOOK]] = (Channel.WEBHOOK,)
    # Several during a rotation: each one signs.
    secret: Annotated[OneOrMore[Annotated[SecretStr, AfterValidator(_secret)]], Field(min_length=1)]
    headers: dict[HeaderName, HeaderValue] = field(default_factory=dict)
    body: BodyTemplate = None


@lru_cache(maxsize=4096)
def _url(address: str) -> httpx.URL:
    try:
        if not (problem := address_problem(Channel.WEBHOOK, address)):
            return httpx.URL(address)
    except (httpx.InvalidURL, UnicodeError):
        problem = "not a valid URL"
    raise Undeliverable(Outcome(Result.INVALID_RECIPIENT, f"address: {problem}"))


class Webhook(Provider[WebhookSettings, httpx.Request]):
    Settings = WebhookSettings
    deduplicates = True
    many_hosts = True
    slots = 1024

    def __init__(self, settings: WebhookSettings, egress: EgressPolicy) -> None:
        super().__init__(settings, egress)
        self._signers = [hmac.new(_key(secret), digestmod="sha256") for secret in settings.secret]
        self._headers = {name.encode(): value.get_secret_value().encode() for name, value in settings.headers.items()}
        self._transports = {lane: Transport(egress, settings.timeout, lane) for lane in Lane}

    def format(self, request: Request) -> httpx.Request:
        url, trusted = _url(request.addressee.address), request.addressee.trusted
        body = self._body(request)
        id, timestamp = request.id.encode(), b"%d" % request.now.timestamp()
        signatures = []
        for signer in self._signers:
            signer = signer.copy()
            signer.update(b"%s.%s.%s" % (id, timestamp, body))
            signatures.append(b"v1," + base64.b64encode(signer.digest()))
        headers = {
            b"content-type": b"application/json",
            b"webhook-id": id,
            b"webhook-timestamp": timestamp,
            b"webhook-signature": b" ".join(signatures),
        }
        # They often hold a token, which must not go to any host that an event cares to name.
        if self._headers and (trusted or self.egress.lists(url.host)):
            headers |= self._headers
        stream = httpx.ByteStream(body)
        return httpx.Request("POST", url, headers=list(headers.items()), stream=stream, extensions={TRUSTED: trusted})

    async def send(self, request: Request, payload: httpx.Request) -> Outcome:
        answer = await call(self._transports[request.lane], payload)
        return answer if isinstance(answer, Outcome) else outcome_of(answer, request.now, blame=Blame.EITHER)

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _body(self, request: Request) -> bytes:
        if self.settings.body is not None:
            try:
                return custom_body(self.settings.body, request)
            except Refusal as refusal:
                if request.lane is not Lane.PAGE:
                    outcome = Outcome(Result.PERMANENT, f"body: {refusal.detail}", refusal.reason)
                    raise Undeliverable(outcome) from None
        return standard_body(request)
