import asyncio
import email
import email.policy
import socket

import aiosmtpd.smtp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.harness.mail import DROP, MailReceiver
from tocsin.channels.email.mime import build_email, letter_for, mailbox
from tocsin.domain.outcomes import Blame
from tocsin.testing.samples import attempt, checked, preflight, request

ADA = "ada@example.com"


@pytest.fixture
def smtp(provider, authority):
    def build(receiver, trust=True, **settings):
        return provider(receiver.settings(**settings), egress={"ca_file": str(authority.file)} if trust else {})

    return build


async def test_text_and_html_in_any_language(smtp, mail):
    subject, text, html = "Диск заповнено: 日本語 🔥 " * 8 + "end", "Grüße\n.\n" + "x" * 2000, "<p>سلام</p>"
    sent = request("Åda Lovelace <ada@bücher.example>", subject, text, html)
    assert (await attempt(smtp(mail, sender="Тосин <alerts@example.com>"), sent)).result == "accepted"
    [got] = mail.mails
    assert (got.sender, got.recipients) == ("alerts@example.com", ["ada@xn--bcher-kva.example"])
    assert (got.message["Subject"], got.text(), got.text("html")) == (subject, text, html)
    assert got.message["From"].addresses[0].display_name == "Тосин"
    assert got.message["To"].addresses[0].display_name == "Åda Lovelace"
    assert got.message["Message-ID"] == f"<{sent.id}@example.com>"
    assert got.raw.isascii()
    assert max(map(len, got.raw.splitlines())) <= 998


@given(st.text(), st.text(min_size=1), st.none() | st.text(min_size=1))
def test_no_text_can_add_a_header_or_change_on_the_way(subject, text, html):
    sending = request(ADA, f"a{subject}\r\nBcc: b@example.net =?utf-8?q?x?=", text, html)
    raw = build_email(sending, mailbox("a@x.org"), letter_for(sending))
    message = email.message_from_bytes(raw, policy=email.policy.default)
    assert message.keys()[:6] == ["From", "To", "Subject", "Date", "Message-ID", "Auto-Submitted"]
    assert set(message.keys()[6:]) <= {"MIME-Version", "Content-Type", "Content-Transfer-Encoding"}
    assert message["Subject"].endswith("Bcc: b@example.net =?utf-8?q?x?=")
    for subtype, sent in (("plain", text), ("html", html))[: 2 if html else 1]:
        assert message.get_body([subtype]).get_content().replace("\r\n", "\n") == sent.replace("\r\n", "\n")


async def test_an_address_cannot_add_a_recipient(smtp, mail):
    outcome = await attempt(smtp(mail), request(f"{ADA}\r\nBcc: b@example.net"))
    assert (outcome.result, mail.connections) == ("invalid_recipient", [])


async def test_a_local_part_that_is_not_ascii_needs_smtputf8(smtp, mail, serve):
    assert (await attempt(smtp(mail), request("ада@example.com"))).result == "accepted"
    assert (mail.mails[0].recipients, mail.mails[0].message["To"]) == (["ада@example.com"], "ада@example.com")
    old = await serve(MailReceiver(smtputf8=False))
    assert (await attempt(smtp(old), request("ада@example.com"))).result == "permanent"


@pytest.mark.filterwarnings("ignore:Requiring AUTH")  # aiosmtpd does not know that its socket has TLS
@pytest.mark.parametrize("tls", ["starttls", "tls"])
async def test_tls_and_login(smtp, serve, authority, tls):
    server = await serve(MailReceiver(**{tls: authority.server}, password="right"))

    async def result(password="right", trust=True):
        return (await attempt(smtp(server, trust, tls=tls, username="u", password=password), request(ADA))).result

    assert [await result("wrong"), await result(trust=False), await result()] == [
        *["auth_config_error"] * 2,
        "accepted",
    ]
    assert [(mail.encrypted, mail.login) for mail in server.mails] == [(True, (b"u", b"right"))]


@pytest.mark.filterwarnings("ignore:Requiring AUTH")
@pytest.mark.parametrize("tls", ["starttls", "tls"])
async def test_a_preflight_logs_in_and_leaves_without_sending(smtp, serve, authority, tls):
    server, quits = await serve(MailReceiver(**{tls: authority.server}, password="right")), []

    async def on_quit(_server, session, _envelope):
        quits.append(session.authenticated)
        return "221 Bye"

    async def result(password="right", trust=True):
        return (await preflight(smtp(server, trust, tls=tls, username="u", password=password))).result

    server.handle_QUIT = on_quit
    assert (await result(), quits, server.mails) == ("accepted", [True], [])
    assert [await result("wrong"), await result(trust=False)] == ["auth_config_error"] * 2
    await server.stop()
    assert await result() == "transient"


async def test_a_preflight_gives_up_on_a_server_that_never_greets(smtp, mail):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert (await preflight(smtp(mail, port=mute.getsockname()[1], timeout="100ms"))).result == "transient"


@pytest.mark.parametrize(
    ("login", "lack"),
    [
        ({"username": "u"}, "it has no password"),
        ({"username": "u", "password": " "}, "it has no password"),
        ({"username": " ", "password": "p"}, "it has no username"),
        ({"username": "", "password": ""}, None),
    ],
)
def test_half_a_login_leaves_it_unconfigured(login, lack):
    config, _ = checked({"providers": {"p": {"type": "smtp", "host": "127.0.0.1", "sender": ADA, **login}}})
    assert config.providers["p"].unconfigured == lack


async def test_by_default_nothing_is_sent_in_the_clear(smtp, mail):
    assert ((await attempt(smtp(mail, tls=None), request(ADA))).result, mail.mails) == ("auth_config_error", [])


async def test_connections_are_pooled_and_a_stale_one_costs_no_attempt(smtp, mail):
    provider = smtp(mail)
    for _ in range(5):
        await attempt(provider, request(ADA))
    assert len(mail.connections) == 1
    await mail.hang_up()
    assert ((await attempt(provider, request(ADA))).result, len(mail.mails)) == ("accepted", 6)


@pytest.mark.parametrize(
    ("step", "reply", "result", "blame"),
    [
        ("on_recipient", f"550 5.1.1 <{ADA}> unknown", "invalid_recipient", None),
        ("on_recipient", "550 5.7.1 refused by policy", "permanent", None),
        ("on_recipient", "452 4.2.2 mailbox full", "transient", Blame.ENDPOINT),
        ("on_recipient", "451 4.3.0 lookup failed", "transient", Blame.EITHER),
        ("on_recipient", "421 closing down", "transient", Blame.DESTINATION),
        ("on_recipient", "530 5.7.0 log in first", "auth_config_error", Blame.DESTINATION),
        ("on_recipient", f"554 5.7.1 <{ADA}>: Relay access denied", "auth_config_error", Blame.EITHER),
        ("on_recipient", "550 relay not permitted", "auth_config_error", Blame.EITHER),
        ("on_recipient", "550 5.1.0 <a@x.org>: Sender address rejected", "auth_config_error", Blame.EITHER),
        ("on_recipient", "553 5.1.8 no such domain", "auth_config_error", Blame.EITHER),
        ("on_recipient", "550 5.1.10 recipient not found", "invalid_recipient", None),
        ("on_data", "554 Message rejected: Email address is not verified.", "auth_config_error", Blame.EITHER),
        ("on_data", "550 5.4.5 Daily user sending limit exceeded.", "throttled", Blame.DESTINATION),
        ("on_data", "451 try again", "transient", Blame.EITHER),
        ("on_data", "454 Throttling failure: Maximum sending rate exceeded", "throttled", Blame.DESTINATION),
        ("on_data", f"554 {ADA} looks like spam", "permanent", None),
        ("on_data", DROP, "unknown_after_write", Blame.DESTINATION),
    ],
)
async def test_replies(smtp, mail, step, reply, result, blame):
    setattr(mail, step, lambda _: reply)
    outcome = await attempt(smtp(mail), request(ADA))
    assert (outcome.result, blame and outcome.blame) == (result, blame)
    assert ADA not in outcome.detail
    assert not outcome.gone


async def test_a_connection_that_breaks_before_the_message_is_written_is_safe_to_retry(smtp, mail, monkeypatch):
    async def hang_up(connection, _argument):
        connection.transport.abort()

    monkeypatch.setattr(aiosmtpd.smtp.SMTP, "smtp_DATA", hang_up)
    assert (await attempt(smtp(mail), request(ADA))).result == "transient"


async def test_silence_after_the_message_is_unknown_and_a_server_that_is_down_is_not(smtp, mail):
    mail.on_data = lambda _: asyncio.Event().wait()
    assert (await attempt(smtp(mail, timeout="300ms"), request(ADA))).result == "unknown_after_write"
    await mail.stop()
    assert (await attempt(smtp(mail), request(ADA))).result == "transient"
