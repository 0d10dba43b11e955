"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_CONFIG = Path("tocsin.yaml")

ConfigFile = Annotated[Path, Option("--config", "-c", envvar="TOCSIN_CONFIG", help="The configuration file.")]
Embedded = Annotated[
    Path | None, Option(metavar="DIR", help="The folder of an embedded instance, if several are running.")
]
Tenant = Annotated[str | None, Option(help="Only this tenant's.")]
Kind = Annotated[str | None, Option(help="Only those of this kind of event.")]
Json = Annotated[bool, Option("--json", help="One JSON object a line.")]
Limit = Annotated[int, Option(min=0, help="At most this many, newest first; 0 lists all.")]
Reveal = Annotated[bool, Option("--reveal", help="Decrypt and show addresses and content.")]
