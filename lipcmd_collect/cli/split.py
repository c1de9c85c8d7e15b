"""`split`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.options import CommonOptions, flag, option
from lipcmd_collect.cli.output import notify, progress_bar, table
from lipcmd_collect.cli.validate import missing_slots, show_scan
from lipcmd_collect.errors import DataError
from lipcmd_collect.names import counted, short_list, takes_text

if TYPE_CHECKING:
    from lipcmd_collect.dataset.publish import SplitResult
    from lipcmd_collect.dataset.scan import Scan
    from lipcmd_collect.dataset.split import TrainTest

SchemesOption = Annotated[
    list[str] | None,
    option(
        "NAME",
        "Write this scheme's table too: participants, sessions, conditions, "
        "conditions-from-NAME or sizes. These and paper may end in +validation, and the first "
        "four in +all. May be repeated.",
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
    drop_flagged: Annotated[
        bool | None,
        typer.Option(help="Leave out every flagged take, of models too. The choice is kept."),
    ] = None,
    keep_flagged: Annotated[
        bool | None,
        typer.Option(
            help="Publish takes with no movement, and voices that a consent covers. The choice "
            "is kept."
        ),
    ] = None,
    keep_audible: Annotated[
        bool, flag("--keep-audible", "Publish the audible band too, if every consent covers voice.")
    ] = False,
    keep_faces: Annotated[
        bool, flag("--keep-faces", "Publish whole frames too, if every consent covers face.")
    ] = False,
) -> None:
    """Validate, split into train and test, and publish a release."""
    from lipcmd_collect.dataset.publish import InvalidStudyError, publish
    from lipcmd_collect.dataset.release.metadata import Publishing
    from lipcmd_collect.dataset.scan import scan

    chosen = Publishing.read(study := common.open())
    chosen = chosen.with_flagged(drop=drop_flagged, keep=keep_flagged)
    found = scan(study, chosen if licence is None else chosen.with_licence(licence))
    try:
        done = publish(
            found,
            schemes=schemes or (),
            release=release,
            keep_audible=keep_audible,
            keep_faces=keep_faces,
            progress=progress_bar,
        )
    except InvalidStudyError as error:
        show_scan(error.found, common)
        raise
    except DataError:
        for notice in found.notices:  # They may say why there are too few takes.
            notify(notice)
        raise
    _show(found, done, common)


def _show(found: "Scan", done: "SplitResult", common: CommonOptions) -> None:
    sides = done.released or done.tables
    flagged = sum(row.id in found.doubts for row in (*found.rows, *found.dropped))
    missing, lacking = missing_slots(found)
    said = [lacking] if lacking else []
    said += _flag_lines(flagged, found, done)
    notices = [*found.notices, *done.notices]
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
        "dropped": len(found.dropped),
        "left_out": done.left_out,
        "voices_withheld": done.spoken,
        "videos_withheld": done.filmed,
        "no_face": done.faceless,
        "missing": missing,
        "withheld": done.withheld,
        "removed": done.removed,
        "notices": notices,
    }
    common.show(record, "\n".join([*said, *notices, *_release_lines(done)]))


def _flag_lines(flagged: int, found: "Scan", done: "SplitResult") -> Iterator[str]:
    released = [*done.released.train, *done.released.test] if done.released else []
    takes, kept = counted(flagged, "take"), sum(row.id in found.doubts for row in released)
    if found.dropped:
        yield f"{takes} flagged, and left out."
    elif done.left_out:
        yield f"{takes} flagged, of which {kept:,} are in the release."
    else:
        yield f"{takes} flagged{', and kept; --drop-flagged leaves them out' if flagged else ''}."
    remedies = {
        "voice": "--keep-flagged publishes those whose consent covers voice.",
        "no_movement": "`restore` overrules the flag, and --keep-flagged publishes them all.",
    }
    for name, number in done.left_out.items():
        yield f"Left out of the release: {counted(number, 'take')} flagged {name}. {remedies[name]}"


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
    for cover, kind, takes in (("voice", "spoken", done.spoken), ("video", "filmed", done.filmed)):
        if takes:
            yield (
                f"In the tables only, with no consent that covers {cover}: "
                f"{counted(sum(takes.values()), f'{kind} take')} of {', '.join(takes)}."
            )
    if done.faceless:
        yield (
            f"In the tables only, as no face is seen in {counted(len(done.faceless), 'take')}: "
            f"{short_list(done.faceless)}"
        )
    for what, names in done.removed.items():
        yield f"Listed as removed: {what}, from {', '.join(names)}."
    if done.licence:
        yield f"Licence: {done.licence}"
    yield f"Release: {done.release}{'' if done.new else ' (nothing has changed since it was made)'}"
