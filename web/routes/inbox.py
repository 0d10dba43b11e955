"""A person's inbox, and the tokens that open one."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

import msgspec
from fastapi import Header, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask
from starlette.types import ASGIApp, Receive, Scope, Send

from ...domain.inbox import ReadState, View
from ...operations import inbox
from ...operations.calls import Call
from ...schema.errors import Unavailable
from ...schema.inbox import InboxMessage, InboxUpdate, Unread
from ...schema.reports import Page
from ..api import Api, Paged

api = Api("Inbox")

api.forward("POST /inbox-tokens", inbox.sign_in, status=201, name="create_inbox_token")


@api.route("GET /inbox/messages", inbox.list_inbox)
async def list_inbox(call: Call, paging: Paged, view: View = View.ACTIVE) -> Page[InboxMessage]:
    return await inbox.list_inbox(call, view, paging)


api.forward("GET /inbox/unread", inbox.count_unread)


@api.route("POST /inbox/messages/{id}/read", inbox.mark_message)
async def mark_read(call: Call, id: str) -> InboxMessage:
    """Mark a message as read."""
    return await inbox.mark_message(call, id, ReadState.READ)


@api.route("POST /inbox/messages/{id}/archive", inbox.mark_message)
async def archive_message(call: Call, id: str) -> InboxMessage:
    """Archive a message. Its next repeat is a new one."""
    return await inbox.mark_message(call, id, ReadState.ARCHIVED)


api.forward("POST /inbox/read", inbox.mark_all_read)
api.forward("POST /inbox/deliveries/{id}/opened", inbox.report_opened, status=204)


@api.route("GET /inbox/stream", inbox.follow_inbox)
async def follow_inbox(
    call: Call, request: Request, last_event_id: Annotated[int | None, Header(ge=0)] = None
) -> Response:
    """Follow an inbox as Server-Sent Events, until the token expires."""
    updates = await inbox.follow_inbox(call, request.app.state.followers, last_event_id)
    first = await anext(updates)  # while a refusal can still have its own status

    async def events() -> AsyncIterator[bytes]:
        yield _as_events(first)
        with suppress(Unavailable):  # the client comes back, and resumes
            async for update in updates:
                yield _as_events(update)

    async def leave() -> None:
        await updates.aclose()

    unbuffered = {"x-accel-buffering": "no"}  # for nginx
    return StreamingResponse(events(), 200, unbuffered, "text/event-stream", BackgroundTask(leave))


def _as_events(update: InboxUpdate | None) -> bytes:
    if update is None:
        return b":\n\n"
    events: list[tuple[bytes, int, object]] = [(b"message", message.version, message) for message in update.messages]
    events.append((b"unread", update.version, Unread(update.unread)))
    return b"".join(
        b"event: %s\nid: %d\ndata: %s\n\n" % (name, id, msgspec.json.encode(data)) for name, id, data in events
    )


class FromAnyOrigin:
    """Lets any page call a person's routes. They take no cookie, so a page can do only what its own token allows."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._cors = CORSMiddleware(app, ["*"], ["GET", "POST"], ["authorization", "last-event-id"], max_age=7200)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_persons = scope.get("path", "").startswith(("/v1/inbox/", "/v1/contacts/"))
        await (self._cors if is_persons else self._app)(scope, receive, send)
