"""`tocsin approvals`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from ..schema.errors import ConfigurationError
from .inputs import body, choice, listed, reveals, whom
from .listing import show_listing
from .options import Embedded, InTenant, Json, Limit, Tenant, Titles
from .terminal import printable, show, table, time

if TYPE_CHECKING:
    from ..schema.approvals import ApprovalReport

Id = Annotated[str, Argument(help="From `tocsin approvals`.")]
As = Annotated[str, Option("--as", metavar="PERSON", help="The approver whose answer it is.")]
Comment = Annotated[str | None, Option("--comment", "-m", help="Why.")]

commands, approvals = Typer(), Typer(rich_markup_mode=None)
commands.add_typer(approvals, name="approvals")


@approvals.callback(invoke_without_command=True)
def list_(
    context: Context,
    status: Annotated[str | None, Option(help="pending, approved, rejected, expired or withdrawn.")] = None,
    person: Annotated[str | None, Option("--as", metavar="PERSON", help="Those that wait for this person.")] = None,
    tenant: Tenant = None,
    limit: Limit = 50,
    reveal: Titles = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """List approvals; ask for one, approve, reject or withdraw it."""
    from ..domain.approvals import ApprovalStatus
    from ..operations.approvals import list_approvals, list_own_approvals

    if context.invoked_subcommand is not None:
        if status or person or tenant or reveal or as_json or embedded:
            context.fail(f"put the options after `{context.invoked_subcommand}`")
        return
    standing = choice("--status", status, ApprovalStatus) if status else None
    if person and standing not in (None, ApprovalStatus.PENDING):
        context.fail("--as lists only those that are pending")
    show_listing(
        lambda call, paging: (
            list_own_approvals(call, paging, person=person)
            if person
            else list_approvals(call, standing, paging, reveal=reveals(reveal, as_json))
        ),
        *(_table, tenant, limit, as_json, embedded),
    )


@approvals.command()
def ask(
    form: Annotated[str, Argument(help="What sort of thing it is, such as Deployment.")],
    reference: Annotated[str, Argument(help="Which one.")],
    stage: Annotated[str, Argument(help="The step that needs a decision.")],
    approver: Annotated[list[str], Option("--approver", "--to", help="PERSON, group:NAME or schedule:NAME.")],
    id: Annotated[str | None, Option(help="At first made from all the rest.")] = None,
    requester: Annotated[str | None, Option(metavar="PERSON", help="Who is told the outcome.")] = None,
    detail: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Shown to the approvers.")] = None,
    link: Annotated[str | None, Option(help="Where they can see it.")] = None,
    scope: Annotated[str | None, Option()] = None,
    expires_in: Annotated[str | None, Option(metavar="DURATION", help="At first 7d.")] = None,
    policy: Annotated[str | None, Option(help="An escalation policy that chases an answer.")] = None,
    resume_token: Annotated[str | None, Option(envvar="TOCSIN_RESUME_TOKEN", help="Given back in the reply.")] = None,
    reply_subject: Annotated[str | None, Option(help="Under tocsin.approvals.TENANT.")] = None,
    reply_webhook: Annotated[str | None, Option(metavar="URL")] = None,
    reply_destination: Annotated[str | None, Option(help="A webhook in the catalogue.")] = None,
    tenant: InTenant = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Ask people for a decision."""
    from ..operations.approvals import ask_for_approval
    from ..schema.approvals import NewApproval
    from .wiring.calls import run

    if any("=" not in each for each in detail or ()):
        raise ConfigurationError("--detail takes NAME=VALUE")
    reply = {"subject": reply_subject, "webhook": reply_webhook, "destination": reply_destination}
    wanted = body(
        NewApproval,
        id=id,
        form=form,
        reference=reference,
        stage=stage,
        requester=requester,
        link=link,
        scope=scope,
        expires_in=expires_in,
        policy=policy,
        resume_token=resume_token,
        approvers=[whom(each) for each in listed(approver)],
        details=dict(each.split("=", 1) for each in detail) if detail else None,
        reply=reply if any(place is not None for place in reply.values()) else None,
    )
    show([run(lambda call: ask_for_approval(call, wanted), tenant, embedded)], _table, as_json)


@approvals.command("show")
def show_one(
    id: Id, tenant: Tenant = None, reveal: Titles = None, as_json: Json = False, embedded: Embedded = None
) -> None:
    """Show one approval."""
    from ..operations.approvals import show_approval
    from .wiring.calls import run

    report = run(lambda call: show_approval(call, id, reveal=reveals(reveal, as_json)), tenant, embedded)
    show([report], _in_full, as_json)


@approvals.command()
def approve(
    id: Id, person: As, comment: Comment = None, tenant: Tenant = None, as_json: Json = False, embedded: Embedded = None
) -> None:
    """Approve, as one of its approvers."""
    show([_answer(id, person, comment, tenant, embedded, approves=True)], _table, as_json)


@approvals.command()
def reject(
    id: Id, person: As, comment: Comment = None, tenant: Tenant = None, as_json: Json = False, embedded: Embedded = None
) -> None:
    """Reject with a comment, as one of its approvers."""
    show([_answer(id, person, comment, tenant, embedded, approves=False)], _table, as_json)


@approvals.command()
def withdraw(
    id: Id, comment: Comment = None, tenant: Tenant = None, as_json: Json = False, embedded: Embedded = None
) -> None:
    """Take a request back."""
    from ..operations.approvals import withdraw_approval
    from ..schema.approvals import Comment
    from .wiring.calls import run

    remark = body(Comment, comment=comment)
    show([run(lambda call: withdraw_approval(call, id, remark), tenant, embedded)], _table, as_json)


def _answer(
    id: str, person: str, comment: str | None, tenant: str | None, embedded: Path | None, *, approves: bool
) -> "ApprovalReport":
    from ..operations.approvals import answer_approval
    from ..schema.approvals import Answer
    from .wiring.calls import run

    answer = body(Answer, comment=comment, **{"as": person})
    return run(lambda call: answer_approval(call, id, answer, approves=approves), tenant, embedded)


def _table(reports: "Sequence[ApprovalReport]") -> str:
    rows = [
        (time(r.asked_at), r.tenant, r.id, f"{r.form} {r.reference or ''}".strip(), r.stage, r.status, r.actor or "-")
        for r in reports
    ]
    return table(("ASKED (UTC)", "TENANT", "ID", "FORM", "STAGE", "STATUS", "BY"), rows) if rows else "No approvals."


def _in_full(reports: "Sequence[ApprovalReport]") -> str:
    [r] = reports
    facts = [
        ("Approvers", ", ".join(r.approvers)),
        *(("Requester", r.requester), ("Scope", r.scope), ("Incident", r.incident), ("Link", r.link)),
        ("Closed", f"{time(r.closed_at)} UTC, via {r.via}")
        if r.closed_at
        else ("Expires", f"{time(r.expires_at)} UTC"),
        *(("Comment", r.comment), ("Reply", r.reply_id), *(r.details or {}).items()),
    ]
    return "\n".join((_table(reports), "", *(printable(f"{name}: {fact}") for name, fact in facts if fact)))
