"""`tocsin publish`."""

import base64
import io
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO

from typer import Argument, Exit, Option

from ..schema.errors import ConfigurationError, Unavailable
from .inputs import open_input, read_data
from .options import Embedded, Json

if TYPE_CHECKING:
    from ..operations.calls import Call


def _field(help: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, show_default=False)


def publish(
    file: Annotated[Path | None, Argument(help="JSON Lines, an event a line; - or a pipe is standard input.")] = None,
    tenant: Annotated[str | None, _field("The tenant, for events that do not name one.")] = None,
    kind: Annotated[str | None, _field("The kind, such as disk.full, likewise.")] = None,
    id: Annotated[str | None, _field("Publishing an id again is harmless. One is made up if none is given.")] = None,
    severity: Annotated[str | None, _field("info, warning, error or critical.")] = None,
    data: Annotated[str | None, _field("Values for templates and webhooks.", metavar="JSON")] = None,
    label: Annotated[list[str] | None, _field("Can be repeated.", metavar="NAME=VALUE")] = None,
    scope: Annotated[str | None, _field("A facility, app or team within the tenant.")] = None,
    resource: Annotated[str | None, _field("What the event is about.")] = None,
    key: Annotated[str | None, _field("Ties a resolve to its firing.")] = None,
    status: Annotated[str | None, _field("firing, acknowledged or resolved.")] = None,
    to: Annotated[list[str] | None, _field("Send directly. Can be repeated.", metavar="CHANNEL:ADDRESS")] = None,
    to_person: Annotated[list[str] | None, _field("Likewise, to a person.", metavar="CHANNEL:PERSON")] = None,
    template: Annotated[str | None, _field("The template of a direct message.")] = None,
    subject: Annotated[str | None, _field("Or its literal subject.")] = None,
    body: Annotated[str | None, _field("And its literal text.")] = None,
    attach: Annotated[list[Path] | None, _field("A file for emails. Can be repeated.", metavar="FILE")] = None,
    send_at: Annotated[str | None, _field("Not before this time.", metavar="TIME")] = None,
    expires_at: Annotated[str | None, _field("Not after this time.", metavar="TIME")] = None,
    category: Annotated[str | None, _field("Of a direct message, for opt-outs.")] = None,
    mandatory: Annotated[bool, _field("Nobody can opt out of this direct message.", "--mandatory")] = False,
    urgent: Annotated[bool, _field("This direct message passes quiet hours.", "--urgent")] = False,
    replaces: Annotated[str | None, _field("Send this in place of an earlier event.", metavar="ID")] = None,
    cancels: Annotated[str | None, _field("Only take an earlier event back.", metavar="ID")] = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Publish an event from options, or many from JSON Lines, and wait until JetStream has them."""
    fields: dict[str, Any] = {
        "id": id,
        "severity": severity,
        "scope": scope,
        "resource": resource,
        "key": key,
        "status": status,
        "template": template,
        "subject": subject,
        "body": body,
        "attachments": [_attachment(path) for path in attach or ()],
        "send_at": send_at,
        "expires_at": expires_at,
        "category": category,
        "mandatory": mandatory,
        "urgent": urgent,
        "replaces": replaces,
        "cancels": cancels,
        "labels": dict(_pairs("--label", label, "=")),
        "to": [{"channel": channel, "address": address} for channel, address in _pairs("--to", to, ":")]
        + [{"channel": channel, "person": person} for channel, person in _pairs("--to-person", to_person, ":")],
    }
    fields = {name: value for name, value in fields.items() if value}
    single = bool(fields) or data is not None or (file is None and sys.stdin.isatty())
    if single and file is not None:
        raise ConfigurationError("give either a file of events or one event's fields, not both")
    if single and not (tenant and kind):
        raise ConfigurationError("an event needs --tenant and --kind")
    source = _one_line(fields, data) if single else open_input(file)
    from .wiring.calls import Needs, known_tenants, run

    named: set[str] = set()
    is_whole = run(
        lambda call: _publish(call, source, kind, named, single=single, as_json=as_json), tenant, embedded, Needs.NATS
    )
    _warn_of_unknown(named, known_tenants(embedded))
    if not is_whole:
        raise Exit(1)


def _warn_of_unknown(named: set[str], known: set[str]) -> None:
    """Afterwards, since publishing must not wait for the database."""
    for name in sorted(named - known) if known else ():
        from ..domain.templating import did_you_mean

        cause = f"the tenant {name} is not in the configuration, so its events become dead letters"
        print(f"warning: {cause}{did_you_mean(name, known)}", file=sys.stderr)


def _pairs(option: str, values: list[str] | None, separator: str) -> list[tuple[str, str]]:
    if any(separator not in value for value in values or ()):
        raise ConfigurationError(f"{option} takes two parts with {separator} between them")
    return [(value.partition(separator)[0], value.partition(separator)[2]) for value in values or ()]


def _one_line(fields: dict[str, Any], data: str | None) -> BinaryIO:
    from ..domain import values

    return io.BytesIO(values.encode(fields if data is None else fields | {"data": read_data(data)}))


def _attachment(file: Path) -> dict[str, str]:
    from ..schema.events import MAX_EVENT_BYTES

    with open_input(file) as opened:  # as much as it takes to refuse one that is too large
        return {"filename": file.name, "content": base64.b64encode(opened.read(MAX_EVENT_BYTES)).decode()}


async def _publish(
    call: "Call", source: BinaryIO, kind: str | None, tenants: set[str], *, single: bool, as_json: bool
) -> bool:
    """A bad line does not stop the others. It adds to `tenants` those that it publishes to."""
    from ..operations.publishing import UNNAMED, publish_events
    from .json_lines import batches

    published = failed = 0
    lacking = [option for option, given in (("tenant", call.tenant), ("kind", kind)) if not given]
    async for lines in batches(source):
        verdicts = await publish_events(call, [line for _, line in lines], kind=kind, tenants=tenants)
        for (line, _), verdict in zip(lines, verdicts, strict=True):
            if verdict.detail is None:
                published, repeat = published + 1, verdict.status == "duplicate"
                if as_json:
                    print(
                        json.dumps({"line": line, "id": verdict.id, "sequence": verdict.sequence, "duplicate": repeat})
                    )
                elif single:
                    print(f"Published {verdict.id}" + (", a repeat" if repeat else ""))
            elif single:
                raise (ConfigurationError if verdict.status == "refused" else Unavailable)(verdict.detail)
            else:
                failed += 1
                if as_json:
                    print(json.dumps({"line": line, "id": verdict.id, "error": verdict.detail}))
                is_lacking = verdict.field in lacking and verdict.detail.endswith(UNNAMED)
                print(f"line {line}: {verdict.detail}" + f", or give --{verdict.field}" * is_lacking, file=sys.stderr)
        if any(verdict.status == "unconfirmed" for verdict in verdicts):
            raise Unavailable(f"stopped after line {lines[-1][0]}; publishing the same ids again is safe")
    if not published and not failed:
        raise ConfigurationError("no events were given: name a file, pipe lines in, or give a field such as --id")
    if not single and not as_json:
        print(f"Published {published} event{'s' * (published != 1)}" + (f"; {failed} refused" if failed else ""))
    return not failed
