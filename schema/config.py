"""The shape of `tocsin.yaml`. The catalogue's own classes are in `domain.catalogue`."""

import re
import ssl
from dataclasses import dataclass, field
from datetime import timedelta
from ipaddress import ip_network
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, ByteSize, Field, FilePath

from ..domain.addresses import Channel
from ..domain.catalogue import Catalogue, Code, Name, OneOrMore, Template, Tenant, Validated
from ..domain.durations import Duration
from ..domain.limits import Limits, Rate
from ..domain.retry import OnUnknown, RetryPolicy
from .sources import Source

_HOST_NAME = re.compile(r"(\*\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*")


def _network_or_host(entry: str) -> str:
    entry = entry.strip().lower().strip("[]")
    if not _HOST_NAME.fullmatch(entry):
        try:
            ip_network(entry, strict=False)
        except ValueError:
            raise ValueError("must be an IP address, a range such as 10.0.0.0/8, or a host name") from None
    return entry


def _certificates(path: FilePath) -> FilePath:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError:
        raise ValueError("not a readable file of PEM certificates") from None
    return path


@dataclass(frozen=True, kw_only=True)
class ProviderSettings(Validated):
    """What every provider takes. Each provider's file adds its own."""

    stand_in: ClassVar[bool] = False  # it never takes a channel's work from a real provider

    type: str
    channels: OneOrMore[Channel]
    timeout: Duration = timedelta(seconds=15)
    concurrency: Annotated[int, Field(ge=1)] | None = None
    rate: Rate | None = None
    on_unknown: OnUnknown | None = None

    @property
    def limits(self) -> Limits:
        return Limits(self.concurrency, self.rate)


@dataclass(frozen=True)
class EgressSettings(Validated):
    allow: OneOrMore[Annotated[str, AfterValidator(_network_or_host)]] = ()
    ca_file: Annotated[FilePath, AfterValidator(_certificates)] | None = None


@dataclass(frozen=True)
class StreamSettings(Validated):
    max_bytes: Annotated[ByteSize, Field(ge=1024 * 1024)] = field(default=ByteSize(1024**3))
    keep: Duration = timedelta(days=7)
    replicas: Annotated[int, Field(ge=1, le=5)] | None = None


@dataclass(frozen=True)
class Config(Validated):
    providers: dict[Name, Any] = field(default_factory=dict)  # each becomes its own type's settings
    egress: EgressSettings = field(default_factory=EgressSettings)
    retry: RetryPolicy = field(default_factory=RetryPolicy)
    streams: StreamSettings = field(default_factory=StreamSettings)
    sources: dict[Name, Source] = field(default_factory=dict)
    templates: dict[Code, Template] = field(default_factory=dict)
    tenants: dict[Name, Tenant] = field(default_factory=dict)

    def catalogue(self) -> Catalogue:
        in_order = sorted(self.providers.items(), key=lambda entry: entry[1].stand_in)
        providers = {
            channel: names
            for channel in Channel
            if (names := tuple(name for name, settings in in_order if channel in settings.channels))
        }
        return Catalogue(self.tenants, self.templates, providers, self.retry.expire_after)
