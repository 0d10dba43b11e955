"""What every operation is given, and the check that stands before each."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar

from ..domain.access import SYSTEM_TENANT, Caller, Right, roles_with
from ..domain.templating import did_you_mean
from ..runtime.clock import Clock
from ..schema.errors import ConfigurationError, Forbidden, Invalid, Unavailable
from ..schema.reports import Page
from ..schema.requests import Paging

if TYPE_CHECKING:  # a command imports only the parts that it uses
    from ..bus.publisher import Publisher
    from ..bus.streams import Streams
    from ..domain.catalogue import Catalogue
    from ..schema.config import Config
    from ..store.catalogue import Latest, Revision
    from ..store.database import Session, Store
    from ..store.pages import Sight

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    """The service has them all. A command opens those that it needs."""

    clock: Clock = field(default_factory=Clock)
    config: "Config | None" = None
    store: "Store | None" = None
    latest: "Latest | None" = None  # with a store
    publisher: "Publisher | None" = None
    streams: "Streams | None" = None  # a command's is only for reading them
    absent: dict[str, str] = field(default_factory=dict)  # why one of those above could not be opened


@dataclass(frozen=True)
class Call:
    services: Services
    caller: Caller
    tenant: str | None  # None for a command that is about all of them

    @property
    def now(self) -> datetime:
        return self.services.clock.now()

    @property
    def store(self) -> "Store":
        return _present(self.services.store, "the database", self.services.absent.get("store"))

    @property
    def config(self) -> "Config":
        return _present(self.services.config, "the configuration file")

    @property
    def publisher(self) -> "Publisher":
        return _present(self.services.publisher, "NATS")

    @property
    def streams(self) -> "Streams":
        return _present(self.services.streams, "NATS", self.services.absent.get("streams"))

    @property
    def sight(self) -> "Sight":
        from ..store.pages import Sight

        return Sight.of(self.caller, self.tenant)

    async def catalogue(self) -> "Catalogue":
        """The one in force, or with no database the file's."""
        if self.services.latest is None:
            return self.config.catalogue()
        return (await self.services.latest.current(self.store)).catalogue

    async def tenant_names(self) -> Collection[str]:
        if self.services.latest is None:
            return self.config.tenants
        return await self.services.latest.tenant_names(self.store)

    async def revision(self) -> "Revision":
        return await _present(self.services.latest, "the database").current(self.store)

    async def one_tenant(self) -> str:
        """A command may leave it out if there is only one."""
        if self.caller.tenant is not None:
            return self.caller.tenant
        tenants = await self.tenant_names()
        ordinary = [name for name in tenants if name != SYSTEM_TENANT]
        if self.tenant is None and len(ordinary) > 1:
            raise ConfigurationError(f"choose a tenant with --tenant: {', '.join(tenants)}")
        tenant = self.tenant or next(iter(ordinary), SYSTEM_TENANT)
        return tenant if tenant == SYSTEM_TENANT else known(tenant, tenants, "tenant")

    def require(self, right: Right) -> None:
        if not self.caller.may(right):
            roles = " or ".join(roles_with(right))
            raise Forbidden(f"this needs the role {roles}" if roles else "this needs a person's inbox token")

    async def audit(self, db: "Session", action: str, *, tenant: str | None = None, **detail: Any) -> None:
        """In the transaction that makes the change. The detail holds no address, content or secret."""
        from ..store import audit

        given = {name: value for name, value in detail.items() if value is not None}
        await audit.add(db, self.now, tenant or self.tenant or SYSTEM_TENANT, self.caller.name, action, given)

    async def note_reading(self, what: str, **detail: Any) -> None:
        """Audits the reading of content, where there is no transaction to do it in."""
        async with self.store.session() as db:
            await self.audit(db, "content.read", of=what, **detail)


class Operation(Generic[P, T]):
    """One thing that a user can ask. It needs a route in `web/` and a command in `cli/`."""

    def __init__(
        self, run: Callable[Concatenate[Call, P], Awaitable[T]], right: Right, whole_tenant: bool, system: bool
    ) -> None:
        self.__wrapped__, self.right, self.whole_tenant, self.system = run, right, whole_tenant, system
        self.name, self.__doc__ = run.__name__, run.__doc__

    def check(self, call: Call) -> None:
        call.require(self.right)
        if self.system and call.caller.tenant not in (None, SYSTEM_TENANT):
            raise Forbidden(f"this concerns the whole deployment, and needs a token of the tenant {SYSTEM_TENANT}")
        if self.whole_tenant and call.caller.is_limited:
            raise Forbidden("this concerns the whole tenant, and the token is limited to some scopes or kinds")

    async def __call__(self, call: Call, *arguments: P.args, **options: P.kwargs) -> T:
        self.check(call)
        return await self.__wrapped__(call, *arguments, **options)


def operation(
    right: Right, *, whole_tenant: bool = False, system: bool = False
) -> Callable[[Callable[Concatenate[Call, P], Coroutine[Any, Any, T]]], Operation[P, T]]:
    """Unless it is for the `whole_tenant`, the operation itself keeps to the caller's scopes and kinds."""
    return lambda run: Operation(run, right, whole_tenant or system, system)


async def every_item(
    read: Callable[[Paging], Awaitable[Page[T]]], limit: int = 0, at_once: int = 2000
) -> AsyncIterator[T]:
    """Goes from page to page, in constant memory. A limit of 0 is none."""
    cursor, count = None, 0
    while not limit or count < limit:
        page = await read(Paging(min(at_once, limit - count) if limit else at_once, cursor))
        for item in page.items:
            yield item
        if (cursor := page.next) is None:
            return
        count += len(page.items)


def known(name: str, names: Collection[str], what: str) -> str:
    if name not in names:
        raise Invalid((what, f"no {what} is called {name!r}{did_you_mean(name, names)}"))
    return name


def _present(service: T | None, name: str, cause: str | None = None) -> T:
    if service is None:
        raise Unavailable(cause or f"this needs {name}")
    return service
