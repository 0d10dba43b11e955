"""A mail server: aiosmtpd, with scripted replies."""

import asyncio
import email
import email.policy
import inspect
from dataclasses import dataclass
from functools import cached_property

from aiosmtpd.smtp import SMTP, AuthResult

from tocsin.testing.waiting import Log

DROP = "drop"  # take the message, then hang up without a reply


@dataclass
class Mail:
    sender: str
    recipients: list
    raw: bytes
    encrypted: bool
    login: tuple | None

    @cached_property
    def message(self):
        return email.message_from_string(self.raw.decode(), policy=email.policy.default)

    @property
    def id(self):
        return self.message["Message-ID"].strip("<>").split("@")[0]

    def text(self, subtype="plain"):
        return self.message.get_body([subtype]).get_content().replace("\r\n", "\n").removesuffix("\n")


class MailReceiver:
    """`on_recipient(address)` and `on_data(mail)` give, or await, a reply; None accepts."""

    host = "127.0.0.1"

    def __init__(self, *, starttls=None, tls=None, password=None, smtputf8=True):
        self.mails = Log()
        self.on_recipient = self.on_data = lambda _: None
        self.port, self.connections = 0, []
        self._tls, self._password = tls, password
        self._options = {"tls_context": starttls, "enable_SMTPUTF8": smtputf8, "hostname": "mail.test"}
        if password:
            self._options |= {"authenticator": self._log_in, "auth_required": True, "auth_require_tls": not tls}

    async def start(self):
        def connection():
            self.connections.append(SMTP(self, **self._options))
            return self.connections[-1]

        self._server = await asyncio.get_running_loop().create_server(connection, self.host, self.port, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def hang_up(self):
        for connection in self.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)

    async def stop(self):
        self._server.close()
        await self.hang_up()

    def settings(self, **changes):
        base = {"type": "smtp", "host": self.host, "port": self.port, "tls": "none", "sender": "alerts@example.com"}
        return base | changes

    async def handle_RCPT(self, _server, _session, envelope, address, _options):  # noqa: N802
        if (reply := self.on_recipient(address)) is None:
            envelope.rcpt_tos.append(address)
        return reply or "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        encrypted = server.transport.get_extra_info("ssl_object") is not None
        mail = Mail(envelope.mail_from, envelope.rcpt_tos, envelope.content, encrypted, session.auth_data)
        reply = self.on_data(mail)
        if reply is None or reply == DROP or inspect.isawaitable(reply):
            self.mails.append(mail)
        reply = await reply if inspect.isawaitable(reply) else reply
        if reply == DROP:
            server.transport.abort()
        return reply or "250 OK"

    def _log_in(self, _server, _session, _envelope, _mechanism, login):
        return AuthResult(success=login.password.decode() == self._password, handled=False, auth_data=tuple(login))
