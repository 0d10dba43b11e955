"""Sending through tinyproxy. Every host here is on loopback."""

import asyncio
import socket
import ssl
from types import SimpleNamespace

import pytest
import trustme

from tests.channels.cases import apns
from tests.channels.test_apns_http2 import Hypercorn
from tests.harness.hooks import SECRET
from tests.harness.mail import DROP, MailReceiver
from tests.harness.proxy import PASSWORD, USERNAME, Tinyproxy, Tripwire
from tocsin.schema.errors import ConfigurationError
from tocsin.testing.receiver import RESET, HookReceiver
from tocsin.testing.samples import attempt, checked, request

WEBHOOK = {"type": "webhook", "secret": SECRET}

every_way = pytest.mark.parametrize("way", ["https", "smtp", "http"])
every_tunnel = pytest.mark.parametrize("way", ["https", "smtp"])


@pytest.fixture
async def proxy(serve, tmp_path):
    return await serve(Tinyproxy(tmp_path))


@pytest.fixture(scope="module")
def bundle(authority, tmp_path_factory):
    """A company's file has several authorities, and the one that matters need not be the first."""
    path = tmp_path_factory.mktemp("bundle") / "ca.pem"
    path.write_bytes(b"# Another\n" + trustme.CA().cert_pem.bytes() + authority.cert_pem.bytes())
    return str(path)


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
async def far(way, serve, provider, authority, bundle):
    """A receiver with a private certificate, and `send`, whose outcome is checked for leaks."""
    is_mail, tls = way == "smtp", None if way == "http" else authority.server
    receiver = await serve(MailReceiver(starttls=tls) if is_mail else HookReceiver(tls))

    async def send(proxy, host="127.0.0.1", port=receiver.port, trusted=True, **egress):
        settings = receiver.settings(host=host, port=port, tls="starttls") if is_mail else WEBHOOK
        built = provider(settings, egress={"proxy": proxy, "ca_file": bundle, **egress})
        address = "ada@example.com" if is_mail else f"{way}://{host}:{port}/hook"
        outcome = await attempt(built, request(address, trusted=trusted))
        assert not [private for private in (USERNAME, PASSWORD, host) if private in repr(outcome)]
        return outcome

    return SimpleNamespace(receiver=receiver, send=send, got=receiver.mails if is_mail else receiver.hooks)


@every_way
async def test_a_message_goes_through_the_proxy_unless_its_host_bypasses_it(way, far, proxy):
    target = f"127.0.0.1:{far.receiver.port}"
    assert (await far.send(proxy.settings(bypass=["10.0.0.0/8", "*.internal"]))).result == "accepted"
    assert (await far.send(proxy.settings(bypass="127.0.0.0/8"))).result == "accepted"
    assert proxy.requests == [f"POST http://{target}/hook" if way == "http" else f"CONNECT {target}"]
    assert len(far.got) == 2
    assert way == "smtp" or not [hook for hook in far.got if "proxy-authorization" in hook.headers]


@every_tunnel
async def test_the_hosts_certificate_is_checked_inside_the_tunnel(far, proxy):
    assert (await far.send(proxy.settings(), ca_file=None)).detail == "the TLS certificate is not trusted"


@every_way
async def test_a_login_that_is_wrong_or_missing_is_a_fault_of_the_configuration(far, proxy):
    missing, wrong = await far.send(proxy.settings()["url"]), await far.send(proxy.settings(password="wrong"))
    assert (missing.result, missing.reason, wrong.result) == ("auth_config_error", "egress_refused", missing.result)
    assert (missing.detail, far.got) == ("the proxy did not accept the credentials of egress.proxy (HTTP 407)", [])


@every_tunnel
async def test_a_tunnel_that_is_forbidden(far, serve, tmp_path, closed_port):
    strict = await serve(Tinyproxy(tmp_path, connect_ports=[closed_port]))
    outcome = await far.send(strict.settings())
    assert (outcome.result, outcome.reason, far.got) == ("auth_config_error", "egress_refused", [])
    assert outcome.detail == "the proxy does not allow this connection (HTTP 403)"


@every_way
async def test_nothing_is_in_doubt_when_the_proxy_or_the_host_is_down(far, proxy, closed_port):
    assert (await far.send(proxy.settings(), port=closed_port)).result == "transient"
    outcome = await far.send(f"127.0.0.1:{closed_port}")
    assert (outcome.result, outcome.detail, far.got) == ("transient", "could not connect to the proxy", [])


@every_tunnel
@pytest.mark.parametrize(
    ("answer", "detail"),
    [
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n", "the proxy could not reach the host (HTTP 502)"),
        (b"SSH-2.0\r\n\r\n", "the proxy gave no answer in HTTP"),
        (b"", "the proxy gave no answer in HTTP"),
    ],
)
async def test_nothing_is_in_doubt_when_no_tunnel_opens(far, serve, answer, detail):
    outcome = await far.send((await serve(Tripwire(answer))).url)
    assert (outcome.result, outcome.detail) == ("transient", detail)


@every_way
async def test_a_message_that_arrived_and_got_no_answer_is_in_doubt(far, proxy):
    far.receiver.script, far.receiver.on_data = lambda _: RESET, lambda _: DROP
    assert ((await far.send(proxy.settings())).result, len(far.got)) == ("unknown_after_write", 1)


@pytest.mark.parametrize("way", ["http"])
async def test_a_forwarded_request_is_in_doubt_after_a_bad_gateway(far, serve):
    other = await serve(Tripwire(b"HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n"))
    assert (await far.send(other.url)).result == "unknown_after_write"


async def test_forwarded_requests_do_not_meet_a_connection_that_the_proxy_is_closing(provider, proxy, hooks):
    built = provider(WEBHOOK, egress={"proxy": proxy.settings()})
    assert {(await attempt(built, request(hooks.url()))).result for _ in range(30)} == {"accepted"}


@pytest.mark.parametrize("way", ["https", "http"])
async def test_an_address_from_an_event_is_checked_before_the_proxy_hears_of_it(far, proxy):
    for host in ("127.0.0.1", "0x7f.1", "localhost"):
        outcome = await far.send(proxy.settings(), host, trusted=False)
        assert (outcome.result, outcome.reason, proxy.requests) == ("permanent", "egress_refused", [])
    outcome = await far.send(proxy.settings(), "localhost", trusted=False, allow=["127.0.0.1", "::1"])
    assert (outcome.result, len(proxy.requests)) == ("accepted", 1)


@every_way
async def test_a_proxy_is_no_way_around_a_seal_and_need_not_be_listed(far, proxy):
    assert ((await far.send(proxy.settings(), sealed=True)).reason, proxy.requests) == ("egress_refused", [])
    assert (await far.send(proxy.settings(), "localhost", sealed=True, allow="localhost")).result == "accepted"


async def test_http2_shares_one_tunnel(provider, proxy, serve, authority):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    tls.set_alpn_protocols(["h2", "http/1.1"])
    server = await serve(Hypercorn(tls, together=10))
    egress = {"proxy": f"{USERNAME}:{PASSWORD}@127.0.0.1:{proxy.port}", "ca_file": str(authority.file)}
    built = provider(apns.CASE.settings_at(f"https://127.0.0.1:{server.port}"), egress=egress)
    outcomes = await asyncio.gather(*(attempt(built, request(apns.CASE.address)) for _ in range(10)))
    assert ({o.result for o in outcomes}, {s["http_version"] for s in server.scopes}) == ({"accepted"}, {"2"})
    assert proxy.requests == [f"CONNECT 127.0.0.1:{server.port}"]


@pytest.mark.parametrize(
    "written",
    [
        " HTTP://ada:p%40ss%2F@Proxy.Internal:3128/\n",
        "ada:p@ss%2f@proxy.internal:3128",
        {"url": "proxy.internal:3128", "username": "ada", "password": "p@ss/\n"},
    ],
)
def test_ways_to_write_one_proxy(written):
    egress = checked({"egress": {"proxy": written}})[0].egress
    proxy = egress.proxy
    assert (proxy.host, proxy.port, proxy.authorization) == ("proxy.internal", 3128, "Basic YWRhOnBAc3Mv")
    assert "ada" not in repr(egress)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("https://ada:hush@proxy.internal", "must start with http://"),
        ("http://ada:hush/hush@proxy.internal", "goes under `password`"),
        ("http://ada:hush", "must be like"),
        ("http://ada:[hush]@proxy.internal:99999", "must be like"),
        ({"url": "http://ada:hush@proxy.internal", "username": "ada"}, "both in its url and beside it"),
        ({"url": "proxy.internal", "password": "hush"}, "no username"),
        ({"url": "proxy.internal", "bypass": "http://hooks.internal"}, "no scheme or port"),
    ],
)
def test_a_mistake_is_named_without_the_password(written, cause):
    with pytest.raises(ConfigurationError, match=cause) as refusal:
        checked({"egress": {"proxy": written}})
    assert "hush" not in str(refusal.value)
