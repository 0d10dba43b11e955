import base64
import hashlib
import re
from datetime import timedelta

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from tests.harness.console import browsing, link_for, signed_in
from tocsin.cli.wiring.servers import free_port
from tocsin.testing.receiver import HookReceiver, Reply
from tocsin.web.console.areas import AREAS

OPEN = {"/console/sign-in", "/console/link/{secret}", "/console/oidc/start", "/console/oidc"}
ROUTES = [(method, route.path) for area in AREAS for route in area.router.routes for method in route.methods]


async def status(client, path="/console"):
    return (await client.get(path)).status_code


async def test_every_page_and_action_needs_a_session_and_every_action_its_own_site_and_token(stack, config):
    await stack.start(config)
    stranger, admin = await stack.api("admin"), await signed_in(stack, "admin")
    [token] = set(re.findall(r'name="form_token" value="(\w+)"', (await admin.get("/console")).text))
    for method, path in ((method, re.sub(r"{.*?}", "x", path)) for method, path in ROUTES if path not in OPEN):
        refused = await stranger.request(method, path)
        assert (path, refused.status_code, refused.headers["location"].split("?")[0]) == (path, 303, "/console/sign-in")
        if method == "POST":
            for fields, headers in (
                ({}, {}),
                ({"form_token": token}, {"origin": "http://127.0.0.1:1"}),
                ({"form_token": token}, {"sec-fetch-site": "same-site"}),
            ):
                assert (path, (await admin.post(path, data=fields, headers=headers)).status_code) == (path, 403)
    page = await admin.get("/console")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert await status(admin, "/v1/deliveries") == 401
    assert await status(admin, "/console?tenant=system") == 403


async def test_a_session_ends_with_its_token_its_time_or_signing_out(stack, config):
    await stack.start(config)
    client, token = await stack.api(), await stack.token("viewer")
    client.headers["origin"] = str(client.base_url).rstrip("/")

    async def sign_in(token, **more):
        return await client.post(
            "/console/sign-in", data={"token": f" {token} ", "next": "//elsewhere.example"}, **more
        )

    for wrong in ("tcs" + "x" * 29, await stack.token("publish")):
        assert (await sign_in(wrong)).status_code == 403
    over_http = {"origin": "http://tocsin.example", "host": "tocsin.example"}
    assert "needs HTTPS" in (await sign_in(token, headers=over_http)).text
    cookie = (await sign_in(token, headers=over_http | {"origin": "https://tocsin.example"})).headers["set-cookie"]
    assert all(part in cookie for part in ("__Host-tocsin=", "Secure", "HttpOnly", "SameSite=lax"))
    assert ((await sign_in(token)).headers["location"], await status(client)) == ("/console", 200)
    assert client.cookies["tocsin"] not in str(await stack.sql("SELECT * FROM sign_ins"))
    await stack.sql("UPDATE tokens SET revoked_at = now()")
    assert await status(client) == 303

    leaving, staying, unused = (
        await signed_in(stack, "viewer"),
        await signed_in(stack, "viewer"),
        await link_for(stack, "viewer"),
    )
    copied = leaving.cookies["tocsin"]
    await leaving.act("/sign-out")
    leaving.cookies.set("tocsin", copied)
    assert (await status(leaving), await status(staying)) == (303, 200)
    stack.clock.move_to(stack.clock.now() + timedelta(hours=12))
    assert (await status(staying), (await client.post(unused)).status_code) == (303, 401)


async def test_in_a_browser_by_a_link_by_a_token_and_through_the_issuer(stack, config, serve):
    issuer, key, asked, port = await serve(HookReceiver()), rsa.generate_private_key(65537, 2048), {}, free_port()

    def answer(hook):
        url = httpx.URL(hook.path)
        if url.path == "/authorize":
            asked.update(url.params)
            return Reply(302, headers={"location": f"{asked['redirect_uri']}?code=c0de&state={asked['state']}"})
        if url.path == "/token":
            challenge = base64.urlsafe_b64encode(hashlib.sha256(hook.form["code_verifier"].encode()).digest())
            proof = challenge.decode().rstrip("="), hook.form["code"], hook.headers["authorization"]
            assert proof == (asked["code_challenge"], "c0de", "Basic " + base64.b64encode(b"web:s%3Ac").decode())
            claims = {"iss": issuer.url(""), "aud": "web", "sub": "u1", "exp": 2**32, "nonce": asked["nonce"]}
            claims |= {"roles": ["viewer"], "email": "ada@example.com", "email_verified": True}
            return Reply(200, {"id_token": jwt.encode(claims, key, "RS256")})
        endpoints = {"authorization_endpoint": issuer.url("/authorize"), "token_endpoint": issuer.url("/token")}
        return Reply(
            200, endpoints | {"jwks_uri": issuer.url("/keys"), "keys": [RSAAlgorithm.to_jwk(key.public_key(), True)]}
        )

    issuer.script = answer
    oidc = {"issuer": issuer.url(""), "audience": "api", "tenant": "acme", "client_id": "web", "client_secret": "s:c"}
    config |= {"api": {"oidc": oidc}, "public_url": f"http://127.0.0.1:{port}"}
    await stack.start(config, "--listen", f"127.0.0.1:{port}")
    [link] = (await stack.cli("console", "--as", "ada")).out.split()

    async with browsing(stack) as console:
        page = console.page

        async def sign_out():
            await page.locator(".account summary").click()
            await console.press("Sign out")
            await page.wait_for_url("**/sign-in")

        await page.goto(link)
        await page.reload()
        await console.check("link")
        await console.press("Continue")
        await console.shows("ada")
        await sign_out()
        await page.goto(link)
        await console.press("Continue")
        await console.shows("this link has been used")

        await console.open("?scope=north")
        await page.get_by_label("Token").fill("wrong")
        await console.press("Sign in")
        await console.shows("the token is not known")
        await console.check("sign-in")
        await page.get_by_label("Token").fill(await stack.token("viewer"))
        await page.keyboard.press("Enter")
        await page.wait_for_url("**/console?scope=north")
        await page.keyboard.press("?")
        await console.check("shortcuts")
        await page.keyboard.press("Escape")
        await sign_out()

        await page.get_by_role("link", name="Sign in with your organisation").click()
        await console.shows("ada@example.com")
        assert (await page.goto(f"{console.base}/console/oidc?code=c0de&state={asked['state']}")).status == 401
