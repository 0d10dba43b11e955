"""Tokens, JWTs, grants, limits and the audit log."""

import asyncio
import time
from datetime import timedelta

import asyncpg
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt.algorithms import ECAlgorithm, RSAAlgorithm

from tocsin.operations.oidc import Issuer
from tocsin.runtime.egress import EgressPolicy
from tocsin.schema.api import OidcSettings
from tocsin.schema.egress import EgressSettings
from tocsin.testing.receiver import HookReceiver, Reply


async def status(client, path="/v1/deliveries", **options):
    return (await client.get(path, **options)).status_code


async def test_a_token_is_hashed_expires_and_is_revoked_at_once(stack, config):
    await stack.start(config)
    made = await stack.cli("token", "create", "--tenant", "acme", "--role", "viewer", "--expires-in", "1h")
    [token] = made.out.split()
    client, lasting = await stack.api(token=token), await stack.api("viewer", expires_in="never")
    assert token not in str(await stack.sql("SELECT * FROM tokens")) + (await stack.cli("token", "list")).out
    assert (await status(client), await status(await stack.api(), auth=("anyone", token))) == (200, 200)
    assert await status(await stack.api(token=token[:-1] + "!")) == 401

    stack.clock.move_to(stack.clock.now() + timedelta(hours=1))
    assert ((await client.get("/v1/deliveries")).json()["detail"], await status(lasting)) == (
        "the token has expired",
        200,
    )
    [id] = [row["id"] for row in (await stack.cli("token", "list", "--json")).rows if row["expires_at"] is None]
    assert (await stack.cli("token", "revoke", id)).status == 0
    assert await status(lasting) == 401
    for wrong in (
        ("--role", "root"),
        ("--role", "viewer", "--tenant", "acne"),
        ("--role", "viewer", "--expires-in", "7"),
    ):
        assert (await stack.cli("token", "create", *wrong)).status == 2


async def test_content_is_a_right_of_its_own_and_every_reading_and_change_is_audited(stack, config):
    await stack.start(config)
    await stack.publish("mail.x", id="a", data={"secret": "private-words"})
    await stack.settled()
    admin, reader = await stack.api("admin"), await stack.api("content")
    for path in ("/v1/deliveries", "/v1/events/a"):
        assert not {"ada@example.com", "private-words"} & set((await admin.get(path)).text.replace('"', " ").split())
        assert await status(admin, path, params={"reveal": True}) == 403
        assert "private-words" in (await reader.get(path, params={"reveal": True, "address": "ada@example.com"})).text
    await admin.get("/v1/people/ada")
    await stack.cli("deliveries", "--tenant", "acme", "--reveal")

    log = (await admin.get("/v1/audit")).json()["items"]
    assert [(entry["action"], entry["caller"].partition(":")[0]) for entry in log] == [
        ("content.read", "cli"),
        *[("content.read", "token")] * 3,
        *[("token.create", "cli")] * 2,
        ("catalogue.load", "file"),
    ]
    assert "ada@example.com" not in str(log)
    assert len((await stack.cli("audit", "--action", "token.create", "--json")).rows) == 2
    with pytest.raises(asyncpg.RaiseError, match="append-only"):
        await stack.sql("DELETE FROM audit")


async def test_another_tenant_takes_a_grant_whose_every_use_is_audited(stack, config):
    config["tenants"]["globex"] = {}
    await stack.start(config)
    await stack.publish("mail.x")
    await stack.settled()
    host, guest = await stack.api("admin"), await stack.api("admin", tenant="globex")
    name = "token:" + (await guest.get("/v1/tokens")).json()["items"][0]["id"]
    guest.params = {"tenant": "acme"}
    assert (
        await status(guest)
        == (await guest.post("/v1/grants", json={"to": name, "roles": ["admin"]})).status_code
        == 403
    )

    assert (
        await stack.cli("grant", "create", name, "--tenant", "acme", "--role", "viewer", "--expires-in", "1h")
    ).status == 0
    assert (len((await guest.get("/v1/deliveries")).json()["items"]), await status(guest, "/v1/tokens")) == (1, 403)
    uses = (await host.get("/v1/audit?action=grant.use")).json()["items"]
    assert [(use["caller"], use["detail"]["asked"]) for use in uses] == [
        (name, "GET /v1/tokens"),
        (name, "GET /v1/deliveries"),
    ]
    await host.post("/v1/grants", json={"to": name, "roles": ["admin"], "expires_in": "1h"})
    for path, more in (("/v1/tokens", {}), ("/v1/grants", {"to": name})):
        assert (await guest.post(path, json={"roles": ["admin"], **more})).status_code == 403
    stack.clock.move_to(stack.clock.now() + timedelta(hours=1))
    assert await status(guest) == 403


async def test_each_caller_has_its_own_rate(stack, config):
    await stack.start(config | {"api": {"rate": "5/m"}})
    busy, other = await stack.api("viewer"), await stack.api("viewer")
    answers = await asyncio.gather(*(busy.get("/v1/deliveries") for _ in range(3)))
    assert sorted((a.status_code, "retry-after" in a.headers) for a in answers) == [
        (200, False),
        (429, True),
        (429, True),
    ]
    assert await status(other) == 200
    stack.clock.move_to(stack.clock.now() + timedelta(seconds=12))
    assert await status(busy) == 200


async def test_jwts_of_the_issuer_and_no_others(stack, config, serve):
    issuer, keys = await serve(HookReceiver()), {"old": rsa.generate_private_key(65537, 2048)}

    def publish(hook):
        if hook.path == "/.well-known/openid-configuration":
            return Reply(200, {"jwks_uri": issuer.url("/keys")})
        algorithms = {"old": RSAAlgorithm, "new": ECAlgorithm}
        return Reply(
            200, {"keys": [algorithms[id].to_jwk(key.public_key(), True) | {"kid": id} for id, key in keys.items()]}
        )

    issuer.script = publish
    claims, roles = {"roles": "realm.groups"}, {"sre": ["viewer", "publish"]}
    await stack.start(
        config | {"api": {"oidc": {"issuer": issuer.url(""), "audience": "tocsin", "claims": claims, "roles": roles}}}
    )
    for scope in ("north", "south"):
        await stack.publish("hook.x", scope=scope)
    await stack.settled()

    async def ask(id="old", key=None, algorithm="RS256", **changes):
        claims = {"iss": issuer.url(""), "aud": "tocsin", "sub": "ada", "exp": time.time() + 600, "tenant": "acme"}
        claims = {
            name: value
            for name, value in (claims | {"realm": {"groups": ["sre"]}} | changes).items()
            if value is not None
        }
        token = jwt.encode(claims, None if algorithm == "none" else key or keys[id], algorithm, {"kid": id})
        answer = await (await stack.api(token=token)).get("/v1/deliveries")
        return len(answer.json()["items"]) if answer.is_success else answer.status_code

    assert [
        await ask(),
        await ask(tocsin_scopes=["north"]),
        await ask(tocsin_scopes=[]),
        await ask(tenant="globex"),
    ] == [2, 1, 0, 0]
    assert await ask(realm={"groups": ["admin"]}) == 403
    for wrong in (
        *(
            {"aud": "another"},
            {"iss": "https://example.com"},
            {"exp": time.time() - 100},
            {"exp": None},
            {"exp": "soon"},
        ),
        *({"nbf": time.time() + 600}, {"tenant": None}, {"algorithm": "none"}, {"algorithm": "HS256", "key": "k" * 32}),
        *({"key": rsa.generate_private_key(65537, 2048)}, {"id": "unknown", "key": keys["old"]}),
    ):
        assert await ask(**wrong) == 401, wrong
    assert len(issuer.hooks) == 2

    keys["new"] = ec.generate_private_key(ec.SECP256R1())
    stack.clock.move_to(stack.clock.now() + timedelta(seconds=11))
    assert await ask("new", algorithm="ES256") == 2


def test_without_a_mapping_only_a_roles_exact_name_counts():
    issuer = Issuer(OidcSettings("https://login.example", "tocsin"), EgressPolicy(EgressSettings()))
    assert issuer._roles(("billing admin", "viewer", "content-team")) == {"viewer"}
