"""`validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.options import CommonOptions, argument, flag
from lipcmd_collect.cli.output import lines, notify, progress_bar
from lipcmd_collect.errors import UsageError
from lipcmd_collect.names import counted, takes_text

if TYPE_CHECKING:
    from lipcmd_collect.dataset.release.validate import ReleaseValidation
    from lipcmd_collect.dataset.scan import Scan


def validate(
    common: CommonOptions,
    release: Annotated[
        Path | None, argument("RELEASE", "A release's folder. It needs no study.")
    ] = None,
    set_aside: Annotated[
        bool, flag("--set-aside", "Stop using damaged takes, so that they are recorded again.")
    ] = False,
) -> None:
    """Check every file of the study, or of a release."""
    from lipcmd_collect.dataset import validate as checks

    if release:
        raise typer.Exit(_validate_release(release, set_aside, common))
    found = checks.validate(common.open(), progress_bar)
    if set_aside and (solved := checks.set_aside(found)):
        notify(lines(*(f"{'Repaired' if p.journal else 'Set aside'}: {p.path}" for p in solved)))
        found = checks.validate(found.study, progress_bar)
    show_scan(found, common)
    raise typer.Exit(1 if found.problems else 0)


def show_scan(found: "Scan", common: CommonOptions) -> None:
    _show(found, len(found.stored), *missing_slots(found), common)


def missing_slots(found: "Scan") -> tuple[int, str]:
    missing, named = found.missing(), found.study.protocol.name_slots
    said = (
        f"{id} lacks {counted(len(each), 'slot')}: {named(each)}" for id, each in missing.items()
    )
    return sum(map(len, missing.values())), lines(*said)


def _validate_release(release: Path, set_aside: bool, common: CommonOptions) -> int:
    from lipcmd_collect.dataset.release.validate import validate_release

    if set_aside:
        raise UsageError("A release is never changed.", "Leave out --set-aside, or RELEASE.")
    paths = (release, common.study / release, common.study / "releases" / release)
    checked = validate_release(next(filter(Path.exists, paths), release), progress_bar)
    _show(checked, checked.files, checked.missing, f"Release {checked.name}", common)
    if any(problem.path != "." for problem in checked.problems):  # The others have a remedy.
        common.show(None, "A release is never repaired in place. Download or copy it again.")
    return 1 if checked.problems else 0


def _show(
    found: "Scan | ReleaseValidation", files: int, missing: int, heading: str, common: CommonOptions
) -> None:
    record = {
        "ok": not found.problems,
        "takes": len(found.rows),
        "files": files,
        "missing": missing,
        "notices": found.notices,
        "problems": [{"path": each.path, "message": each.message} for each in found.problems],
    }
    problems = (f"{each.path}: {each.message}" for each in found.problems)
    held = takes_text(len(found.rows), any(row.simulated for row in found.rows))
    verdict = counted(len(found.problems), "problem") if found.problems else "no problems"
    summary = f"{held}, {counted(files, 'file')} checked: {verdict}."
    common.show(record, lines(heading, *found.notices, *problems, summary))
