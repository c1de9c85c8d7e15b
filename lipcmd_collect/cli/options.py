"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from lipcmd_collect.study.folder import Study

HERE = Path()


class ConsentChoice(StrEnum):
    RECORD = "record"
    RELEASE = "release"


def open_study(folder: Path, protocol: str | None) -> "Study":
    from lipcmd_collect.study.folder import Study

    return Study(folder, protocol)


def _protocols(context: typer.Context, incomplete: str) -> list[str]:
    folder = Path(context.params.get("study") or HERE) / "protocols"
    return sorted(
        path.stem for path in folder.glob("[!.]*.toml") if path.stem.startswith(incomplete)
    )


def _participants(context: typer.Context, incomplete: str) -> list[str]:
    folder = Path(context.params.get("study") or HERE) / "recordings"
    return sorted(path.name for path in folder.glob("[!.]*/") if path.name.startswith(incomplete))


StudyOption = Annotated[
    Path, typer.Option("--study", metavar="DIR", file_okay=False, help="The study's folder.")
]
ProtocolOption = Annotated[
    str | None,
    typer.Option(
        "--protocol",
        metavar="NAME",
        autocompletion=_protocols,
        help="A file in protocols/. Default: the one that has takes, or else lipcmd.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, one object a line.")]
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
ConditionOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Record this condition only.")
]
HeadlessOption = Annotated[
    bool, typer.Option("--headless", help="No screen: hands-free, with no practice or breaks.")
]
HandsFreeOption = Annotated[
    bool, typer.Option("--hands-free", help="Begin hands-free, with no Space for each take.")
]
TakesOption = Annotated[int | None, typer.Option(metavar="N", min=1, help="Stop after N attempts.")]
