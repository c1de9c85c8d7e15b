"""`split`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.options import CommonOptions, flag, option
from lipcmd_collect.cli.output import progress_bar, table, takes_text
from lipcmd_collect.cli.validate import missing_slots, show_scan
from lipcmd_collect.names import counted

if TYPE_CHECKING:
    from lipcmd_collect.dataset.publish import SplitResult
    from lipcmd_collect.dataset.scan import Scan
    from lipcmd_collect.dataset.split import TrainTest

SchemesOption = Annotated[
    list[str] | None,
    option(
        "NAME",
        "Write this scheme's table too: participants, sessions, conditions, "
        "conditions-from-NAME or sizes. These and paper may end in +validation. May be repeated.",
        "--scheme",
    ),
]
LicenceOption = Annotated[
    str | None,
    option(
        "ID|FILE",
        "Such as CC-BY-4.0, a text file of your own terms, or none. It is kept for later releases.",
        "--licence",
        "--license",
    ),
]


def split(
    common: CommonOptions,
    schemes: SchemesOption = None,
    licence: LicenceOption = None,
    release: Annotated[
        bool, typer.Option(help="Publish a release, or write the tables only.")
    ] = True,
    drop_flagged: Annotated[bool, flag("--drop-flagged", "Leave out doubted takes.")] = False,
    keep_audible: Annotated[
        bool, flag("--keep-audible", "Publish the audible band too, with any voices in it.")
    ] = False,
) -> None:
    """Validate, split into train and test, and publish a release."""
    from lipcmd_collect.dataset.publish import InvalidStudyError, publish
    from lipcmd_collect.dataset.release.metadata import choose_licence
    from lipcmd_collect.dataset.scan import scan

    study = common.open()
    if licence is not None:
        choose_licence(study, licence)
    found = scan(study)
    try:
        done = publish(
            found,
            schemes=schemes or (),
            release=release,
            drop_flagged=drop_flagged,
            keep_audible=keep_audible,
            progress=progress_bar,
        )
    except InvalidStudyError as error:
        show_scan(error.found, common)
        raise
    _show(found, done, common, drop_flagged=drop_flagged)


def _show(found: "Scan", done: "SplitResult", common: CommonOptions, *, drop_flagged: bool) -> None:
    sides = done.released or done.tables
    flagged = sum(bool(row.flags) for row in found.rows)
    missing, lacking = missing_slots(found)
    said = [lacking] if lacking else []
    fate = "left out" if drop_flagged else "kept; --drop-flagged leaves them out"
    said.append(f"{counted(flagged, 'take')} flagged{f', and {fate}' if flagged else ''}.")
    notices = [*found.notices, *_cautions(done, sides)]
    said += _scheme_lines(done, sides)
    said.append(
        f"{takes_text(len(sides.train), found.simulated)} for training and {len(sides.test):,} for "
        f"testing ({sides.test_fraction:.1%}).\nTables: {found.study.manifests}"
    )
    record = {
        "release": str(done.release.absolute()) if done.release else None,
        "train": len(sides.train),
        "test": len(sides.test),
        "test_fraction": sides.test_fraction,
        "new": done.new,
        "licence": done.licence,
        "schemes": {
            name: [{"fold": fold.name, **fold.counts} for fold in folds]
            for name, folds in done.schemes.items()
        },
        "simulated": found.simulated,
        "flagged": flagged,
        "missing": missing,
        "withheld": done.withheld,
        "removed": done.removed,
        "notices": notices,
    }
    common.show(record, "\n".join([*said, *notices, *_release_lines(done)]))


def _cautions(done: "SplitResult", sides: "TrainTest") -> Iterator[str]:
    if twins := sides.twins:
        yield (
            f"Test takes with the very bytes of a training take: {twins:,}. They flatter any "
            "model; --drop-flagged leaves out those that an import flagged as duplicates."
        )
    if done.release and not done.licence:
        yield (
            "No licence is granted, so others may not use the release. Choose one with "
            "--licence ID, such as CC-BY-4.0; it is kept for later releases."
        )


def _scheme_lines(done: "SplitResult", sides: "TrainTest") -> Iterator[str]:
    from lipcmd_collect.dataset.schemes import without_a_fold

    for name, folds in done.schemes.items():
        parts = [part for part in folds[0].counts if any(fold.counts[part] for fold in folds)]
        rows = [(fold.name, *(fold.counts[part] for part in parts)) for fold in folds]
        yield f"\nschemes/{name}.csv\n{table(('fold', *parts), rows)}"
        if names := without_a_fold(sides.train, name, folds):
            yield f"No fold for {', '.join(names)}: there is no test take yet."
    if done.schemes:
        yield ""


def _release_lines(done: "SplitResult") -> Iterator[str]:
    if not done.release:
        return
    if done.withheld:
        yield f"In the tables only, with no consent to release: {', '.join(done.withheld)}."
    for participant, names in done.removed.items():
        yield f"Listed as removed: {participant}, who was in {', '.join(names)}."
    if done.licence:
        yield f"Licence: {done.licence}"
    yield f"Release: {done.release}{'' if done.new else ' (nothing has changed since it was made)'}"
