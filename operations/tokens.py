"""Tokens, grants between tenants, and the audit log."""

import secrets
import string
from collections.abc import Iterable
from datetime import datetime

from ..domain.access import Right, kind_prefix
from ..domain.durations import parse_duration
from ..domain.kinds import is_kind
from ..schema.errors import Forbidden, Invalid, NotFound
from ..schema.journal import Credential
from ..schema.reports import AuditReport, GrantReport, Page, TokenReport
from ..schema.requests import NewGrant, NewToken, Paging
from ..store import access, audit, revocations
from .calls import Call, operation

TOKEN_PREFIX = "tcs"
_TOKEN_LENGTH = 32  # letters and digits, since tools made for PagerDuty take no other key


@operation(Right.ADMINISTER, whole_tenant=True)
async def create_token(call: Call, wanted: NewToken) -> TokenReport:
    """Make a token. This is the only time that it is shown."""
    require_member(call)
    now, tenant = call.now, await call.one_tenant()
    kinds = wanted.kinds and [kind_prefix(kind) for kind in wanted.kinds]
    if not all(map(is_kind, kinds or ())):
        raise Invalid(("kinds", "each must be the first words of a kind, such as disk or lab.result"))
    limits = _names(wanted.roles), wanted.scopes, kinds
    token = TokenReport(secrets.token_hex(8), tenant, wanted.name, *limits, now, _expiry(wanted.expires_in, now))
    letters = (secrets.choice(string.ascii_letters + string.digits) for _ in range(_TOKEN_LENGTH - len(TOKEN_PREFIX)))
    token.token = secret = TOKEN_PREFIX + "".join(letters)
    async with call.store.transaction() as db:
        await access.add_token(db, token, secret)
        await call.audit(
            db, "token.create", tenant=tenant, id=token.id, roles=token.roles, scopes=token.scopes, kinds=kinds
        )
    return token


@operation(Right.ADMINISTER, whole_tenant=True)
async def list_tokens(call: Call, paging: Paging) -> Page[TokenReport]:
    """List tokens, newest first."""
    async with call.store.transaction() as db:
        return await access.tokens(db, call.tenant, paging)


@operation(Right.ADMINISTER, whole_tenant=True)
async def revoke_token(call: Call, id: str) -> TokenReport:
    """Revoke a token, at once and on every worker."""
    async with call.store.transaction() as db:
        if (token := await access.revoke_token(db, call.tenant, id.removeprefix("token:"), call.now)) is None:
            raise NotFound("there is no token with that id")
        await revocations.note(db, token.tenant, Credential.TOKEN, token.id, call.now)
        await call.audit(db, "token.revoke", tenant=token.tenant, id=token.id)
    return token


@operation(Right.ADMINISTER, whole_tenant=True)
async def grant_access(call: Call, wanted: NewGrant) -> GrantReport:
    """Give roles in this tenant to a caller of another."""
    if not wanted.to.startswith(("token:", "oidc:")):
        raise Invalid(("to", "must be token:<id> or oidc:<subject>"))
    require_member(call)
    now, tenant = call.now, await call.one_tenant()
    grant = GrantReport(tenant, wanted.to, _names(wanted.roles), now, _expiry(wanted.expires_in, now))
    async with call.store.transaction() as db:
        if await access.granted_roles(db, tenant, grant.to, now) - set(wanted.roles):
            await revocations.note(db, tenant, Credential.GRANT, grant.to, now)
        await access.put_grant(db, grant)
        await call.audit(db, "grant.create", tenant=tenant, to=grant.to, roles=grant.roles, expires_at=grant.expires_at)
    return grant


@operation(Right.ADMINISTER, whole_tenant=True)
async def list_grants(call: Call, paging: Paging) -> Page[GrantReport]:
    """List the callers of other tenants that have roles in this one."""
    async with call.store.transaction() as db:
        return await access.grants(db, call.tenant, paging)


@operation(Right.ADMINISTER, whole_tenant=True)
async def revoke_grant(call: Call, to: str) -> None:
    """Take a grant back."""
    tenant = await call.one_tenant()
    async with call.store.transaction() as db:
        if not await access.end_grant(db, tenant, to):
            raise NotFound("there is no grant to that caller")
        await revocations.note(db, tenant, Credential.GRANT, to, call.now)
        await call.audit(db, "grant.revoke", tenant=tenant, to=to)


@operation(Right.ADMINISTER, whole_tenant=True)
async def list_audit(call: Call, action: str | None, paging: Paging) -> Page[AuditReport]:
    """List who changed what, and who read content, newest first."""
    async with call.store.transaction() as db:
        return await audit.entries(db, call.tenant, action, paging)


def require_member(call: Call) -> None:
    if call.caller.is_guest:
        raise Forbidden("a grant does not cover making tokens or grants, which would outlast it")


def _names(roles: Iterable[str]) -> list[str]:
    return sorted(set(map(str, roles)))


def _expiry(expires_in: str, now: datetime) -> datetime | None:
    try:
        return None if expires_in.strip().lower() == "never" else now + parse_duration(expires_in)
    except ValueError as error:
        raise Invalid(("expires_in", f"{error}; or write never")) from None
