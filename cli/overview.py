"""The top of the command line: its help, by what one has come to do, and the shortcuts that all groups share."""

from typing import Any

from typer import Exit
from typer.core import TyperGroup

from ..domain.sections import EDITABLE

HEADINGS = {
    "Set up and run": "demo init check keygen run apply env console providers token grant",
    "Send": "publish alerts broadcasts approvals inbox",
    "Find out what happened": "explain events deliveries delivery attempts failures dead-letters suppressions stats",
    "Try a change": "simulate preview test backtest",
    "Put it right": "retry replay waiting cancel send-now unsuppress tasks",
    "Be on call": "incidents ack oncall silence override storm",
    "Change the catalogue": f"{' '.join(EDITABLE)} contacts preferences revisions",
    "Look after it": "status doctor audit keys retention reconcile plugins",
}


class Overview(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each with the whole of its first sentence."""
        left, width = dict(self.commands), max(map(len, self.commands))
        sections = {title: {name: left.pop(name) for name in names.split()} for title, names in HEADINGS.items()}
        for title, commands in (sections | {"Other": left}).items():
            if rows := [(name.ljust(width), each.get_short_help_str(200)) for name, each in commands.items()]:
                with formatter.section(title):
                    formatter.write_dl(rows)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """`tocsin failures` is `tocsin failures list`, with or without options."""
        name, command, rest = super().resolve_command(ctx, args)
        lists = isinstance(command, TyperGroup) and "list" in command.commands and not command.invoke_without_command
        if lists and (not rest or (rest[0].startswith("-") and rest[0] != "--help")):
            rest = ["list", *rest]
        return name, command, rest


def print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"tocsin {version('tocsin')}")
        raise Exit
