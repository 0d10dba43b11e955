"""What holds for every email provider."""

import base64
import email
import email.policy
import importlib
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from tests.harness.far_ends import SmtpFarEnd
from tocsin.channels.email.mime import MAX_SUBJECT_LENGTH, build_email, letter_for, mailbox
from tocsin.domain.events import Attachment
from tocsin.testing.far_ends import HttpFarEnd
from tocsin.testing.samples import attempt, checked, event, request

ADA = "ada@example.com"


@pytest.fixture(params=["smtp", "ses", "resend", "mailgun"])
async def far(request, serve):
    """With `files()`: the name and content of each attachment of the first message. And `headers(n)`, as sent."""
    cases = importlib.import_module(f"tests.channels.cases.{request.param}")
    far = (SmtpFarEnd if request.param == "smtp" else HttpFarEnd)(cases.CASE)

    def files():
        if request.param == "resend":
            return [(file["filename"], base64.b64decode(file["content"])) for file in far.got[0].json["attachments"]]
        return [(file.get_filename(), file.get_payload(decode=True)) for file in mail(0).message.iter_attachments()]

    def mail(number):
        return far.got[number] if request.param == "smtp" else cases.mail_in(far.got[number])

    def headers(number):
        if request.param == "resend":
            return far.got[number].json["headers"]
        return dict(email.message_from_bytes(mail(number).raw).raw_items())

    far.files, far.headers = files, headers
    await serve(far.receiver)
    return far


def parsed_email(*files):
    sending = request(ADA, html="<p>Hi</p>", about=structs.replace(event(), attachments=files))
    raw = build_email(sending, mailbox("a@x.org"), letter_for(sending))
    assert raw.isascii()
    assert max(map(len, raw.splitlines())) <= 998
    return email.message_from_bytes(raw, policy=email.policy.default)


async def test_only_a_mail_with_a_link_offers_one_click_unsubscribe_and_the_link_is_not_folded(far, provider):
    built, url = provider(far.settings), "https://tocsin.example/p/" + "a_-" * 200
    await attempt(built, structs.replace(request(ADA), unsubscribe_url=url))
    await attempt(built, request(ADA))
    offered, plain = ({k: v for k, v in far.headers(n).items() if k.startswith("List-")} for n in (0, 1))
    assert offered == {"List-Unsubscribe": f"<{url}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    assert plain == {}


async def test_attachments_arrive_byte_for_byte_under_their_names(far, provider):
    files = [
        ("report.pdf", bytes(range(256)) * 9),
        ('Звіт "за"; 100% 🔥.csv', b"a\n.\r\n"),
        ("日" * 250 + ".txt", b"x"),
    ]
    about = event(attachments=[{"filename": n, "content": base64.b64encode(c).decode()} for n, c in files])
    built, sending = provider(far.settings), request(ADA, html="<p>Body</p>", about=about)
    assert (await attempt(built, sending)).result == "accepted"
    assert far.files() == files
    assert far.case.shown(far.got[0]) == "Subject\nBody"
    assert built.format(sending).parts[-1].text.splitlines() == [name for name, _ in files]


async def test_a_file_name_cannot_disguise_its_extension(far, provider):
    about = event(attachments=[{"filename": name, "content": "eA=="} for name in ("a\u202efdp.exe", "\u202e")])
    await attempt(provider(far.settings), request(ADA, about=about))
    assert [name for name, _ in far.files()] == ["afdp.exe", "attachment"]


@given(st.text(max_size=200), st.binary())
def test_no_file_name_can_add_a_header_or_a_part(name, content):
    message = parsed_email(Attachment(f'{name}\r\nBcc: "b"; x=y.bin', "application/pdf", content))
    [file] = message.iter_attachments()
    assert file.keys() == ["Content-Type", "Content-Disposition", "Content-Transfer-Encoding"]
    assert file.get_filename().endswith('Bcc: "b"; x=y.bin')
    assert file.get_content() == content
    assert not [part.defects for part in message.walk() if part.defects]


def test_an_attachment_is_labelled_so_that_it_can_be_read():
    files = [("text/csv", "Київ".encode()), ("text/csv", "Київ".encode("cp1251")), ("message/rfc822", b"To: x\n\n")]
    message = parsed_email(*(Attachment("f", kind, content) for kind, content in files))
    assert [(part.get_content_type(), part.get_content_charset()) for part in message.walk()] == [
        *[("multipart/mixed", None), ("multipart/alternative", None), ("text/plain", "utf-8"), ("text/html", "utf-8")],
        *[("text/csv", "utf-8"), ("text/csv", None), ("application/octet-stream", None)],
    ]


@pytest.mark.parametrize(("length", "cut"), [(MAX_SUBJECT_LENGTH, False), (MAX_SUBJECT_LENGTH + 1, True)])
async def test_the_subject_is_reported_as_it_is_sent(far, provider, length, cut):
    built, sending = provider(far.settings), request(ADA, "a\r\n" + "b" * (length - 2))
    subject = built.format(sending).parts[0]
    assert (subject.name, subject.cut, len(subject.text)) == ("subject", cut, MAX_SUBJECT_LENGTH)
    await attempt(built, sending)
    assert far.case.shown(far.got[0]) == f"{subject.text}\nBody"


async def test_an_email_with_neither_subject_nor_body_still_goes(far, provider):
    assert (await attempt(provider(far.settings), request(ADA, (), ()))).result == "accepted"
    assert far.case.shown(far.got[0]) == ("(no subject)\n(no subject)" if far.case.type == "resend" else "\n")


async def test_a_comma_adds_no_recipient(far, provider):
    for address in (f"{ADA},eve@example.net", f"Ada <{ADA}>, Eve <eve@example.net>"):
        assert (await attempt(provider(far.settings), request(address))).result == "invalid_recipient"
    assert far.got == []


def test_settings_survive_pickling_and_a_bare_domain_is_no_sender(far):
    def settings(**changes):
        return checked({"providers": {"p": far.settings | changes}})[0].providers["p"]

    assert pickle.loads(pickle.dumps(settings())) == settings()
    assert settings().channels == ("email",)
    assert "bare domain" in settings(sender="example.com").unconfigured
