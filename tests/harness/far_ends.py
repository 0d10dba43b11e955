"""The far end of SMTP, beside the contract suite's own."""

import asyncio

from tocsin.testing.far_ends import HANG_UP, SILENCE

from .mail import DROP, MailReceiver


class SmtpFarEnd:
    """An `answer` that starts with RCPT is for the recipient, and any other for the message."""

    def __init__(self, case):
        self.case, self.receiver, self.answer, self.got = case, MailReceiver(), None, []
        self.address = case.address
        self.receiver.on_recipient, self.receiver.on_data = self._on_recipient, self._on_data

    def _on_recipient(self, address):
        if self.answer and self.answer.startswith("RCPT "):
            self.got.append(address)
            return self.answer.removeprefix("RCPT ")
        return None

    def _on_data(self, mail):
        self.got.append(mail)
        return asyncio.Event().wait() if self.answer == SILENCE else DROP if self.answer == HANG_UP else self.answer

    @property
    def settings(self):
        return self.case.settings | {"port": self.receiver.port}

    def stalled_at(self, port):
        return self.case.settings | {"port": port}, self.address
