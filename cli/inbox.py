"""Commands about people's inboxes."""

import sys
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from .inputs import body, choice
from .listing import show_listing
from .options import Embedded, InTenant, Json, Limit
from .terminal import show, table, time

if TYPE_CHECKING:
    from ..operations.calls import Call
    from ..schema.inbox import InboxMessage, Unread

commands = Typer(rich_markup_mode=None)
app = Typer(help="Read and mark a person's inbox, or sign them in to it.", no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(app, name="inbox")

Person = Annotated[str, Argument(help="The person's id, exactly.")]
MessageId = Annotated[str, Argument(metavar="ID", help="From `tocsin inbox list`.")]


@app.command()
def token(
    person: Person,
    tenant: InTenant = None,
    expires_in: Annotated[str, Option(metavar="DURATION", help="At most 1h.")] = "15m",
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Print a short-lived token for a person's inbox."""
    from ..operations.inbox import sign_in
    from ..schema.inbox import NewInboxToken
    from .wiring.calls import run

    wanted = body(NewInboxToken, person=person, expires_in=expires_in)
    made = run(lambda call: sign_in(call, wanted), tenant, embedded)
    show([made], lambda _: made.token, as_json)


@app.command("list")
def list_messages(
    person: Person,
    tenant: InTenant = None,
    view: Annotated[str, Option(help="active, unread or archived.")] = "active",
    limit: Limit = 50,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """List a person's messages, the last seen first."""
    from ..domain.inbox import View
    from ..operations.inbox import list_inbox

    chosen = choice("--view", view, View)
    show_listing(
        lambda call, page: list_inbox(call, chosen, page, person=person), _messages, tenant, limit, as_json, embedded
    )


@app.command()
def unread(person: Person, tenant: InTenant = None, as_json: Json = False, embedded: Embedded = None) -> None:
    """Count a person's unread messages."""
    from ..operations.inbox import count_unread
    from .wiring.calls import run

    show([run(lambda call: count_unread(call, person=person), tenant, embedded)], _unread, as_json)


@app.command()
def mark(
    person: Person,
    id: MessageId,
    archive: Annotated[bool, Option("--archive", help="Archive it instead.")] = False,
    tenant: InTenant = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Mark a message as read."""
    from ..domain.inbox import ReadState
    from ..operations.inbox import mark_message
    from .wiring.calls import run

    state = ReadState.ARCHIVED if archive else ReadState.READ
    show([run(lambda call: mark_message(call, id, state, person=person), tenant, embedded)], _messages, as_json)


@app.command()
def mark_all(person: Person, tenant: InTenant = None, as_json: Json = False, embedded: Embedded = None) -> None:
    """Mark all of a person's messages as read, and count those that came meanwhile."""
    from ..operations.inbox import mark_all_read
    from .wiring.calls import run

    show([run(lambda call: mark_all_read(call, person=person), tenant, embedded)], _unread, as_json)


@app.command()
def opened(person: Person, delivery_id: str, tenant: InTenant = None, embedded: Embedded = None) -> None:
    """Note that a person opened an inbox message or a push notification."""
    from ..operations.inbox import report_opened
    from .wiring.calls import run

    run(lambda call: report_opened(call, delivery_id, person=person), tenant, embedded)
    print("It is in the delivery's history.")


@app.command()
def follow(
    person: Person,
    tenant: InTenant = None,
    after: Annotated[int | None, Option(min=0, metavar="VERSION", help="Start after this, and not now.")] = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Print a person's messages as they arrive or change, until interrupted."""
    from ..operations.inbox import Followers, follow_inbox
    from .wiring.calls import run

    async def print_each(call: "Call") -> None:
        async for update in await follow_inbox(call, Followers(), after, person=person):
            if update and update.messages:
                show(update.messages, _messages, as_json)
                sys.stdout.flush()

    run(print_each, tenant, embedded)


@app.command()
def component() -> None:
    """Print the <tocsin-inbox> web component, for your application to serve."""
    sys.stdout.buffer.write((files("tocsin.web") / "tocsin-inbox.js").read_bytes())


def _messages(messages: Sequence["InboxMessage"]) -> str:
    rows = [(m.id, time(m.last_seen_at), m.state, str(m.count), m.kind, m.subject or m.body) for m in messages]
    return table(("ID", "LAST SEEN", "STATE", "COUNT", "KIND", "SUBJECT"), rows)


def _unread(counts: Sequence["Unread"]) -> str:
    return str(counts[0].unread)
