"""Commands about silences and overrides."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from . import silence_text as text
from .catalogue_items import IfRevision, precondition
from .catalogue_text import warn
from .inputs import body, choice, listed, selector
from .listing import show_listing
from .options import Embedded, InTenant, Json, Limit
from .terminal import show

if TYPE_CHECKING:
    from ..domain.sections import Section
    from ..schema.silences import NewOverride, NewSilence, Terms

_MATCHERS = "Such as disk.* host=db-1 env!=test 'host=~db-[0-9]+' 'severity<=warning'. A bare word is a kind."
_TIME = "Such as 22:00 or '2027-03-01 22:00', in the silence's or the tenant's zone unless it has an offset."

Name = Annotated[str, Argument()]
Matchers = Annotated[list[str] | None, Argument(metavar="MATCHER...", help=_MATCHERS)]
Lasts = Annotated[str | None, Option("--for", "--duration", "-d", metavar="DURATION", help="Such as 2h. At first 1h.")]
From = Annotated[str | None, Option("--from", "--start", metavar="TIME", help=_TIME)]
Until = Annotated[str | None, Option("--until", "--end", metavar="TIME", help="In place of --for.")]
Comment = Annotated[str | None, Option("--comment", "-c", help="Why.")]
Called = Annotated[str | None, Option(help="In place of a random name.")]
During = Annotated[
    list[str] | None, Option(metavar="PERIOD", help="Makes it recur, as in 'sat 22:00-04:00'. Can be repeated.")
]
Zone = Annotated[str | None, Option(metavar="ZONE", help="In place of the tenant's.")]
Everything = Annotated[bool, Option("--everything", help="It is meant to match all events, or all but some.")]
Bypass = Annotated[
    list[str] | None,
    Option(help="preferences, silences, inhibitions, storm_breakers, throttles, digests or quiet_hours; or several."),
]
States = Annotated[list[str] | None, Option(help="active, pending or expired; or several. At first not expired.")]

commands = Typer()


def _group(key: str, name: str, about: str) -> Typer:
    group = Typer(help=about, no_args_is_help=True, rich_markup_mode=None)
    commands.add_typer(group, name=name)

    @group.command("list")
    def list_all(
        matchers: Annotated[list[str] | None, Argument(metavar="MATCHER...", help="Only those with these.")] = None,
        state: States = None,
        tenant: InTenant = None,
        limit: Limit = 50,
        as_json: Json = False,
        embedded: Embedded = None,
    ) -> None:
        """List them, the file's and the API's."""
        from ..domain.noise.spans import SpanState
        from ..operations.silences import list_controls

        states = [choice("--state", word, SpanState) for word in listed(state or ())]
        show_listing(
            lambda call, page: list_controls(call, _section(key), states, matchers or (), page),
            *(text.controls, tenant, limit, as_json, embedded),
        )

    @group.command("show")
    def show_one(name: Name, tenant: InTenant = None, as_json: Json = False, embedded: Embedded = None) -> None:
        """Show one."""
        from ..operations.silences import show_control
        from .wiring.calls import run

        show([run(lambda call: show_control(call, _section(key), name), tenant, embedded)], text.in_full, as_json)

    @group.command("expire", hidden=True)  # as amtool calls it
    @group.command()
    def end(
        names: Annotated[list[str], Argument(metavar="NAME...")],
        tenant: InTenant = None,
        as_json: Json = False,
        embedded: Embedded = None,
    ) -> None:
        """End some now."""
        from ..operations.calls import Call
        from ..operations.silences import end_control
        from .wiring.calls import run

        async def end_each(call: Call) -> None:
            for name in names:
                show([await end_control(call, _section(key), name)], text.ended, as_json)

        run(end_each, tenant, embedded)

    return group


silence = _group("silences", "silence", "Hold back some events, once or in a window that recurs.")
override = _group("overrides", "override", "Let some events bypass noise controls for a while.")


@silence.command("add")
def add_silence(
    matchers: Matchers = None,
    lasts: Lasts = None,
    start: From = None,
    until: Until = None,
    during: During = None,
    timezone: Zone = None,
    comment: Comment = None,
    everything: Everything = False,
    name: Called = None,
    tenant: InTenant = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Make one, and print its name."""
    from ..schema.silences import NewSilence

    terms = _terms(matchers, lasts, start, until, comment)
    wanted = body(NewSilence, **terms, during=during, timezone=timezone, everything=everything, name=name)
    _add("silences", wanted, tenant, as_json, embedded)


@silence.command("change")
def change_silence(
    name: Name,
    matchers: Matchers = None,
    lasts: Lasts = None,
    start: From = None,
    until: Until = None,
    during: During = None,
    timezone: Zone = None,
    comment: Comment = None,
    everything: Everything = False,
    if_revision: IfRevision = None,
    tenant: InTenant = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Change what is given, and keep the rest. --for counts from now."""
    from ..schema.silences import SilenceTerms

    terms = _terms(matchers, lasts, start, until, comment)
    wanted = body(SilenceTerms, **terms, during=during, timezone=timezone, everything=everything or None)
    _change("silences", name, wanted, if_revision, tenant, as_json, embedded)


@override.command("add")
def add_override(
    matchers: Matchers = None,
    bypass: Bypass = None,
    lasts: Lasts = None,
    start: From = None,
    until: Until = None,
    comment: Comment = None,
    name: Called = None,
    tenant: InTenant = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Make one, and print its name."""
    from ..schema.silences import NewOverride

    wanted = body(NewOverride, **_terms(matchers, lasts, start, until, comment), bypass=_controls(bypass), name=name)
    _add("overrides", wanted, tenant, as_json, embedded)


@override.command("change")
def change_override(
    name: Name,
    matchers: Matchers = None,
    bypass: Bypass = None,
    lasts: Lasts = None,
    start: From = None,
    until: Until = None,
    comment: Comment = None,
    if_revision: IfRevision = None,
    tenant: InTenant = None,
    as_json: Json = False,
    embedded: Embedded = None,
) -> None:
    """Change what is given, and keep the rest. --for counts from now."""
    from ..schema.silences import OverrideTerms

    wanted = body(OverrideTerms, **_terms(matchers, lasts, start, until, comment), bypass=_controls(bypass))
    _change("overrides", name, wanted, if_revision, tenant, as_json, embedded)


def _terms(
    matchers: list[str] | None, lasts: str | None, start: str | None, until: str | None, comment: str | None
) -> dict[str, Any]:
    match = selector(matchers) if matchers else None
    return {"match": match, "for": lasts, "starts_at": start, "ends_at": until, "comment": comment}


def _controls(bypass: list[str] | None) -> list[str] | None:
    return bypass and [word.replace("-", "_") for word in listed(bypass)]


def _section(key: str) -> "Section":
    from ..domain.sections import Section

    return Section(key)


def _add(
    key: str, wanted: "NewSilence | NewOverride", tenant: str | None, as_json: bool, embedded: Path | None
) -> None:
    from ..operations.silences import add_control
    from .wiring.calls import run

    made = run(lambda call: add_control(call, _section(key), wanted), tenant, embedded)
    warn(made.warnings)
    show([made], lambda _: made.name, as_json)
    if not as_json:
        print(f"It is {text.state(made)}.", file=sys.stderr)


def _change(
    key: str, name: str, terms: "Terms", revision: int | None, tenant: str | None, as_json: bool, embedded: Path | None
) -> None:
    from ..operations.silences import change_control
    from .wiring.calls import run

    changed = run(
        lambda call: change_control(call, _section(key), name, terms, precondition(revision)), tenant, embedded
    )
    warn(changed.warnings)
    show([changed], text.in_full, as_json)
