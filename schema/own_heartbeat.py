"""The top-level `heartbeat`: a beat that goes through the whole pipeline to an outside URL."""

import base64
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ..domain.access import SYSTEM_TENANT
from ..domain.addresses import Channel, is_web_url
from ..domain.catalogue import Action, Catalogue, Destination, Rule, Tenant
from ..domain.durations import Duration
from ..domain.fields import OrDefault, Validated, short_for
from ..domain.problems import Problem
from .events import subject_for

BEATS_KIND = "tocsin.heartbeat"
BEATS_SUBJECT = subject_for(SYSTEM_TENANT, BEATS_KIND)
BEATS_PROVIDER = "heartbeat"


def _web_url(url: str) -> str:
    if not is_web_url(url := url.strip()):
        raise ValueError("must be an http:// or https:// URL")
    return url


@dataclass(frozen=True)
class OwnHeartbeat(Validated):
    url: Annotated[str, AfterValidator(_web_url)] = field(repr=False)  #: The monitor's. It is kept as a secret.
    every: Annotated[Duration, Field(ge=timedelta(seconds=1))] = timedelta(minutes=1)  #: The time between pings.

    @property
    def provider_settings(self) -> dict[str, Any]:
        """Unless the file has its own. The URL is the credential, so the signature need be no stronger than that."""
        secret = base64.b64encode(hashlib.sha256(self.url.encode()).digest()).decode()
        return {"type": "webhook", "secret": f"whsec_{secret}", "tenants": SYSTEM_TENANT}

    def catalogue(self, deployment: Catalogue) -> Catalogue:
        """What beats are routed by. It is apart, so that no rule or silence meets them, and no API shows the URL."""
        outside = {"outside": Destination(Channel.WEBHOOK, self.url, BEATS_PROVIDER)}
        rule = Rule("heartbeat", (Action(Channel.WEBHOOK, destination="outside", mandatory=True),))
        return replace(deployment, tenants={SYSTEM_TENANT: Tenant(destinations=outside, rules=(rule,))})

    def problems(self, deployment: Catalogue) -> Iterator[Problem]:
        account, through = deployment.providers[BEATS_PROVIDER], f"it goes through the provider {BEATS_PROVIDER}"
        if not account.usable:
            yield Problem(("heartbeat",), f"{through}, which is {account.obstacle}")
        elif not account.serves(SYSTEM_TENANT, Channel.WEBHOOK):
            yield Problem(("heartbeat",), f"{through}, which must send webhooks for the tenant {SYSTEM_TENANT}")
        if refusal := deployment.residency.refusal((Channel.WEBHOOK,), self.url):
            yield Problem(("heartbeat",), refusal.detail.removeprefix("address: "))


OwnHeartbeatSetting = Annotated[OwnHeartbeat | None, short_for("url"), OrDefault]
