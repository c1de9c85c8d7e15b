"""The options that several commands share."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import printable

if TYPE_CHECKING:
    from lipcmd_collect.study.folder import Study


class ConsentChoice(StrEnum):
    RECORD = "record"
    RELEASE = "release"


def option(metavar: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, **more)


def argument(metavar: str, help: str, **more: Any) -> Any:
    return typer.Argument(metavar=metavar, help=help, **more)


def flag(name: str, help: str) -> Any:
    """An option with no value, and no `--no-` form."""
    return typer.Option(name, help=help)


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

    study: Annotated[Path, option("DIR", "The study's folder.", file_okay=False)] = Path()
    protocol: Annotated[
        str | None,
        option(
            "NAME",
            "A file in protocols/. Default: the study's current one; see `use`.",
            autocompletion=_protocols,
        ),
    ] = None
    json: Annotated[bool, flag("--json", "Print JSON, one object a line.")] = False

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
CoversOption = Annotated[
    str, option("LIST", "Any of voice, video and face. Every consent covers the echo.")
]
RawOption = Annotated[
    str | None, option("RATE,CHANNELS,FORMAT", "For files with no header, as in 48000,2,s16le.")
]
ProtocolArgument = Annotated[
    str | None, argument("[NAME]", "A file in protocols/.", autocompletion=_protocols)
]
ParticipantArgument = Annotated[
    str, argument("ID", "A code, never a name.", autocompletion=_participants)
]
ParticipantOption = Annotated[
    str | None, option("ID", "Who is recorded.", autocompletion=_participants)
]
HeadlessOption = Annotated[
    bool, flag("--headless", "No screen: hands-free, with no practice or breaks.")
]
TakesOption = Annotated[int | None, option("N", "Stop after N attempts.", min=1)]
