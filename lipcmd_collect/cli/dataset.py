"""Commands that read a study's takes: from progress to a release."""

from pathlib import Path
from typing import Annotated

import typer

from lipcmd_collect.cli import findings
from lipcmd_collect.cli.options import HERE, JsonOption, ProtocolOption, StudyOption, open_study
from lipcmd_collect.cli.output import notify, progress_bar, show
from lipcmd_collect.errors import DataError, UsageError

SchemesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--scheme",
        metavar="NAME",
        help="Write this scheme's table too: participants, sessions, conditions, "
        "conditions-from-NAME or sizes. These and paper may end in +validation. May be repeated.",
    ),
]
LicenceOption = Annotated[
    str | None,
    typer.Option(
        "--licence",
        "--license",
        metavar="ID|FILE",
        help="Such as CC-BY-4.0, a text file of your own terms, or none. "
        "It is kept for later releases.",
    ),
]


def status(
    study: StudyOption = HERE, protocol: ProtocolOption = None, json: JsonOption = False
) -> None:
    """Show how far each participant has come."""
    from lipcmd_collect.dataset.status import status

    opened = open_study(study, protocol)
    findings.show_status(opened, status(opened), json)


def manifest(
    study: StudyOption = HERE, protocol: ProtocolOption = None, json: JsonOption = False
) -> None:
    """Write the table of each slot's current take."""
    from lipcmd_collect.dataset.manifest import write_rows
    from lipcmd_collect.dataset.scan import scan

    found = scan(open_study(study, protocol))
    found.refuse_problems()
    path = write_rows(found.study, "manifest", found.rows)
    record = {"manifest": path, "takes": len(found.rows), "simulated": found.simulated}
    show(
        json, record, f"Wrote {findings.takes(len(found.rows), found.simulated)} to {study / path}."
    )


def validate(
    release: Annotated[
        Path | None,
        typer.Argument(metavar="RELEASE", help="A release's folder. It needs no study."),
    ] = None,
    set_aside: Annotated[
        bool,
        typer.Option("--set-aside", help="Give up damaged takes, so that they are recorded again."),
    ] = False,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Check every file of the study, or of a release."""
    from lipcmd_collect.dataset import validate as checks

    if release:
        raise typer.Exit(_validate_release(release, study, set_aside, json))
    found = checks.validate(open_study(study, protocol), progress_bar)
    if set_aside and (solved := checks.set_aside(found)):
        notify("\n".join(f"{'Mended' if p.journal else 'Set aside'}: {p.path}" for p in solved))
        found = checks.validate(found.study, progress_bar)
    findings.show_survey(found, json)
    raise typer.Exit(1 if found.problems else 0)


def _validate_release(release: Path, study: Path, set_aside: bool, as_json: bool) -> int:
    from lipcmd_collect.dataset.release.validate import validate_release

    if set_aside:
        raise UsageError("A release is never changed.", "Leave out --set-aside, or RELEASE.")
    places = (release, study / release, study / "releases" / release)
    checked = validate_release(next(filter(Path.exists, places), release), progress_bar)
    findings.show_release(checked, as_json)
    return 1 if checked.problems else 0


def split(
    schemes: SchemesOption = None,
    licence: LicenceOption = None,
    release: Annotated[
        bool, typer.Option(help="Publish a release, or write the tables only.")
    ] = True,
    drop_flagged: Annotated[
        bool, typer.Option("--drop-flagged", help="Leave out doubted takes.")
    ] = False,
    keep_audible: Annotated[
        bool,
        typer.Option("--keep-audible", help="Publish the audible band too, with any voices in it."),
    ] = False,
    study: StudyOption = HERE,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Validate, split into train and test, and publish a release."""
    from lipcmd_collect.dataset.publish import publish
    from lipcmd_collect.dataset.release.metadata import choose_licence
    from lipcmd_collect.dataset.scan import scan
    from lipcmd_collect.dataset.take_files import DamagedTakeError
    from lipcmd_collect.dataset.validate import validate

    opened = open_study(study, protocol)
    if licence is not None:
        choose_licence(opened, licence)
    found = scan(opened)
    try:
        done = publish(
            found,
            schemes=schemes or (),
            release=release,
            drop_flagged=drop_flagged,
            keep_audible=keep_audible,
            progress=progress_bar,
        )
    except DataError as error:
        damaged = found.problems or isinstance(error, DamagedTakeError)
        if not (damaged and (found := validate(opened, progress_bar)).problems):
            raise
        findings.show_survey(found, json)
        notify("Nothing was published: the study is not valid.")
        raise typer.Exit(1) from None
    findings.show_published(found, done, json, drop_flagged=drop_flagged)


COMMANDS = (status, manifest, validate, split)
