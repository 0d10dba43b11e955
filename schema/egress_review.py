"""Finds what a configuration names and its own sealed policy would refuse. It looks up no name."""

import re
from collections.abc import Iterator
from typing import Any

from pydantic import SecretStr

from ..domain.addresses import host_of
from ..domain.egress import Admission
from ..domain.problems import Place, Problem
from ..domain.templating import is_template
from .config import Config

_UNLISTED = "is in neither egress.allow nor egress.allow_configured"
_CONSEQUENCES = {
    Admission.REFUSED: "so it will be refused",
    Admission.BY_ADDRESS: "so it will be refused unless it resolves into a range that is",
}
_ADDRESS_KEYS = {"address", "chat", "devices"}
_URL_IN_ADDRESS = re.compile(r'\s*(?:[\w-]+:)?(?:\{.*"endpoint"\s*:\s*")?(https?://[^\s"]+)', re.I | re.S)


def refusals(config: Config, written: dict[str, Any]) -> Iterator[Problem]:
    """`written` is the file as plain data. Warnings are logged, so only a service's host is named in one."""
    if not config.egress.sealed:
        return
    perimeter = config.egress.perimeter()
    for place, target in (*_services(config), *_addresses(written.get("tenants"), ("tenants",))):
        text = target if isinstance(target, str) else target.get_secret_value()
        host = host_of(text) if "/" in text else text
        if host and (consequence := _CONSEQUENCES.get(perimeter.verdict(host, trusted=True))):
            yield Problem(place, f"{host if isinstance(target, str) else 'its host'} {_UNLISTED}, {consequence}")


def _services(config: Config) -> Iterator[tuple[Place, str | SecretStr]]:
    oidc = config.api.oidc
    found: dict[Place, str | SecretStr | None] = {
        ("heartbeat",): SecretStr(config.heartbeat.url) if config.heartbeat else None,
        ("tracing", "endpoint"): config.tracing.endpoint,
        ("api", "oidc", "issuer"): oidc.issuer if oidc and (oidc.client_id or not oidc.jwks_url) else None,
        ("api", "oidc", "jwks_url"): oidc.jwks_url if oidc else None,
    }
    for name in config.usable_providers:
        provider, place = config.providers[name], ("providers", name)
        found |= {(*place, key): target for key, target in provider.far_ends.items()}
        for key, subscriber in provider.roster.subscribers.items() if provider.roster else ():
            found[*place, "subscribers", key] = SecretStr(subscriber.host or "")
    return ((place, target) for place, target in found.items() if target)


def _addresses(part: Any, place: Place) -> Iterator[tuple[Place, SecretStr]]:
    """Those that are URLs, be it after a provider's name or inside a browser's subscription."""
    if isinstance(part, dict | list):
        for step, inner in part.items() if isinstance(part, dict) else enumerate(part):
            yield from _addresses(inner, (*place, step))
    elif (
        _ADDRESS_KEYS.intersection(place[3:]) and (url := _URL_IN_ADDRESS.match(str(part))) and not is_template(url[1])
    ):
        yield place, SecretStr(url[1])
