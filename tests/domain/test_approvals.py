from dataclasses import replace
from datetime import timedelta

import msgspec
import pytest

from tests.harness.hooks import SECRET
from tocsin.domain import approval_messages as messages
from tocsin.domain.approval_templates import SHIPPED
from tocsin.domain.approvals import ApprovalStatus, Ruling
from tocsin.domain.catalogue import Group
from tocsin.domain.decide import decide
from tocsin.domain.events import Actor
from tocsin.domain.review_templates import template_errors
from tocsin.domain.state import State
from tocsin.domain.templating import plain
from tocsin.schema.approvals import NewApproval, read_approval, report_of
from tocsin.schema.errors import Invalid
from tocsin.testing.samples import NOW, checked, request

ID = "0123456789abcdef" * 2
TOKEN = "resume-me"


def catalogue_with(top=None, **own):
    tenant = {
        "people": {"ada": {"email": "ada@example.com", "name": "Ada"}, "bo": {}, "cy": {"email": "cy@example.com"}},
        "groups": {"leads": {"people": ["ada", "bo"]}, "alone": {"people": ["cy"]}},
        "schedules": {"duty": {"layers": {"people": ["bo", "cy"], "rotate": "daily", "starts_at": "2027-01-01 00:00"}}},
    }
    mail = {"type": "smtp", "host": "mail.example.com", "sender": "tocsin@example.com"}
    providers = {"mail": mail, "hooks": {"type": "webhook", "secret": SECRET}}
    return checked({"providers": providers, "tenants": {"acme": tenant | own}, **(top or {})})[0].catalogue()


CATALOGUE = catalogue_with()
TENANT = CATALOGUE.tenants["acme"]


def asked(**fields):
    usual = {"form": "Release", "reference": 42, "stage": "prod", "approvers": "ada", "resume_token": TOKEN}
    return read_approval(msgspec.convert(usual | fields, NewApproval), "acme", TENANT, "r42", NOW)


def told(event, catalogue=CATALOGUE):
    deliveries = decide(catalogue, State(), event, NOW).deliveries
    return {(d.addressee.person, str(d.channel)): d for d in deliveries}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"approvers": ["ada", "di"]}, r"approvers\[1\]: the tenant has no person"),
        ({"approvers": {"group": "leads", "person": "ada"}}, "give one of person, group and schedule"),
        ({"approvers": {"group": "alone"}, "requester": "cy"}, "nobody, apart from the requester"),
        ({"requester": "di"}, "requester: the tenant has none"),
        ({"policy": "nag"}, "policy: the tenant has none"),
        ({"form": " "}, "form: must not be blank"),
        ({"link": "javascript:alert(1)"}, "link: must be a web address"),
        ({"expires_in": "91d"}, "within the next 90 days"),
        ({"expires_at": "2026-01-01T00:00:00Z"}, "expires_at: must be within"),
        ({"expires_in": "1d", "expires_at": "2027-01-02T00:00:00Z"}, "not both"),
        ({"reply": {}}, "give one of subject, webhook and destination"),
        ({"reply": {"webhook": "ftp://example.com"}}, "http or https"),
        *(
            ({"reply": {"subject": subject}}, "must be tocsin.approvals.acme. and then")
            for subject in (
                *("tocsin.events.acme.disk.full", "tocsin.approvals.acme2.x", "tocsin.approvals.acme."),
                *("tocsin.approvals.acme.>", "tocsin.approvals.acme.a b", "tocsin.approvals.acme.a..b"),
            )
        ),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(fields, cause):
    with pytest.raises(Invalid, match=cause):
        asked(**fields)


def test_the_approvers_are_those_who_were_asked_and_still_would_be():
    approval = asked(approvers=[{"group": "leads"}, {"schedule": "duty"}])
    assert approval.approvers == ("ada", "bo")
    regrouped = replace(TENANT, groups={"leads": Group(("cy",))})
    assert [approval.is_for(regrouped, id) for id in ("ada", "bo", "cy", None)] == [False, True, False, False]
    assert not approval.is_for(replace(TENANT, people={}), "bo")


def test_a_requester_approves_only_if_named_in_person():
    assert asked(approvers={"group": "leads"}, requester="ada").approvers == ("bo",)
    assert asked(approvers=["ada"], requester="ada").approvers == ("ada",)


def test_it_expires_at_its_time_whether_or_not_it_has_been_closed():
    approval = asked(expires_in="1h")
    times = (NOW + timedelta(minutes=59), NOW + timedelta(hours=1))
    assert [approval.status_at(at) for at in times] == ["pending", "expired"]


def test_each_approver_is_asked_where_they_can_be_and_the_token_stays_behind():
    approval = asked(approvers={"group": "leads"}, requester="cy", details={"risk": "{{ low }}"}, link="/r/42")
    event = messages.question(CATALOGUE, approval, Actor("api"), ID)
    deliveries = told(event)
    assert sorted(deliveries) == [("ada", "email"), ("ada", "inbox"), ("bo", "inbox")]
    assert plain(deliveries["ada", "email"].message.content.body) == (
        "cy asks for your approval of Release 42 at the stage prod.\n\n"
        "Approve or reject: https://acknowledge.invalid\n\n"
        "It expires Jan 8, 2027, 3:00\u202fAM (UTC).\n\nrisk: {{ low }}\n\nOpen it: /r/42"
    )
    assert deliveries["bo", "inbox"].message.link == "/r/42"
    assert event.key is None
    assert TOKEN not in repr((event, approval, report_of(approval, reveal=True)))


@pytest.mark.parametrize(
    ("status", "subject", "body"),
    [
        ("approved", "Approved", "Ada approved Release 42 at the stage prod.\n\nComment: Why"),
        ("rejected", "Rejected", "Ada rejected Release 42 at the stage prod.\n\nComment: Why"),
        ("expired", "Expired", "Nobody decided on Release 42 at the stage prod in time."),
        (
            "withdrawn",
            "Withdrawn",
            "The request to approve Release 42 at the stage prod was withdrawn.\n\nComment: Why",
        ),
    ],
)
def test_the_requester_is_told_each_outcome(status, subject, body):
    approval = asked(requester="cy")
    approval.verdict = Ruling(ApprovalStatus(status), NOW, Actor("link", "ada"), "Why")
    content = told(messages.news(CATALOGUE, approval, ID, NOW))["cy", "inbox"].message.content
    assert (plain(content.subject), plain(content.body)) == (f"{subject}: Release 42", body)


def test_shipped_templates_pass_the_checks_and_give_way_to_the_files_and_the_tenants():
    assert [problem for template in SHIPPED.values() for problem in template_errors(template, ())] == []
    assert CATALOGUE.templates == {}
    shared = {"templates": {code: {"subject": "Shared"} for code in ("approval.pending", "approval.rejected")}}
    catalogue = catalogue_with(shared, templates={"approval.pending": {"subject": "Own"}})
    codes = ("approval.pending", "approval.rejected", "approval.completed")
    subjects = [catalogue.template(catalogue.tenants["acme"], code).subject for code in codes]
    assert subjects == ["Own", "Shared", SHIPPED["approval.completed"].subject]


async def test_a_reply_by_webhook_passes_silences_sensitive_kinds_and_a_providers_own_body(provider):
    silence = {"everything": True, "starts_at": "2026-12-01T00:00:00Z", "ends_at": "2027-02-01T00:00:00Z"}
    catalogue = catalogue_with(sensitive="*", silences={"all": silence})
    approval = asked(reply={"webhook": "https://example.com/resume"})
    approval.verdict, approval.reply_id = Ruling(ApprovalStatus.APPROVED, NOW, Actor("link", "ada")), ID
    event = messages.by_webhook(approval.return_path, messages.reply_to(approval), ID, NOW)
    [delivery] = told(event, catalogue).values()
    assert (delivery.status, delivery.expires_at) == ("queued", NOW + timedelta(days=7))
    hooks = provider({"type": "webhook", "secret": SECRET, "body": {"text": "{{ subject }}"}})
    sent = hooks.format(msgspec.structs.replace(request("https://example.com/resume"), message=delivery.message))
    data = msgspec.json.decode(sent.parts[0].text)["data"]
    assert (data["id"], data["status"], data["actor"], data["resume_token"]) == (ID, "approved", "ada", TOKEN)
