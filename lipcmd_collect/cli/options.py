"""The options that several commands share."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import printable

if TYPE_CHECKING:
    from lipcmd_collect.study.folder import Study


class ConsentChoice(StrEnum):
    RECORD = "record"
    RELEASE = "release"


def _protocols(context: typer.Context, incomplete: str) -> list[str]:
    folder = Path(context.params.get("study") or ".") / "protocols"
    return sorted(
        path.stem for path in folder.glob("[!.]*.toml") if path.stem.startswith(incomplete)
    )


def _participants(context: typer.Context, incomplete: str) -> list[str]:
    folder = Path(context.params.get("study") or ".") / "recordings"
    return sorted(path.name for path in folder.glob("[!.]*/") if path.name.startswith(incomplete))


@dataclass(frozen=True)
class CommonOptions:
    """Every command has these."""

    study: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="The study's folder.")
    ] = Path()
    protocol: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            autocompletion=_protocols,
            help="A file in protocols/. Default: the one that has takes, or else lipcmd.",
        ),
    ] = None
    json: Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")] = False

    def open(self) -> "Study":
        from lipcmd_collect.study.folder import Study

        return Study(self.study, self.protocol)

    def show(self, record: Mapping[str, object] | None, text: str = "") -> None:
        """Print the record or the text, as `--json` says."""
        if self.json and record is not None:
            print(dumps(record), flush=True)
        elif text and not self.json:
            print(printable(text), flush=True)


def require_suffix(path: Path | None, *suffixes: str) -> None:
    """So that a slip of the hand cannot write over a recording or a protocol."""
    if path and path.suffix.lower() not in suffixes:
        raise UsageError(
            f"Cannot save as {path}.", f"Give a file name that ends in {' or '.join(suffixes)}."
        )


ConsentOption = Annotated[
    ConsentChoice,
    typer.Option(
        case_sensitive=False, help="record: for the lab's own use. release: may be published."
    ),
]
ParticipantArgument = Annotated[
    str, typer.Argument(metavar="ID", autocompletion=_participants, help="A code, never a name.")
]
ParticipantOption = Annotated[
    str | None, typer.Option(metavar="ID", autocompletion=_participants, help="Who is recorded.")
]
HeadlessOption = Annotated[
    bool, typer.Option("--headless", help="No screen: hands-free, with no practice or breaks.")
]
TakesOption = Annotated[int | None, typer.Option(metavar="N", min=1, help="Stop after N attempts.")]
