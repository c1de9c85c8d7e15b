"""The work of `split`: check every file, publish the next release, write the tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lipcmd_collect.dataset.manifest import Row, write_rows
from lipcmd_collect.dataset.release.build import BuildResult, build_release
from lipcmd_collect.dataset.release.contents import ReleaseContents
from lipcmd_collect.dataset.release.data_card import DataCard
from lipcmd_collect.dataset.release.selection import select_for_release
from lipcmd_collect.dataset.scan import Scan
from lipcmd_collect.dataset.schemes import PAPER, Fold, encode_scheme, folds_of, scheme_named
from lipcmd_collect.dataset.split import TrainTest, imbalances, require_both_sides, split_rows
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import erase, list_visible, write_durably
from lipcmd_collect.files.table_output import write_table
from lipcmd_collect.names import suggest
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.take import DamagedTakeError, StoredFile, check_files

Schemes = dict[str, list[Fold]]


class InvalidStudyError(DataError):
    def __init__(self, found: Scan) -> None:
        super().__init__(
            "Nothing was published: the study is not valid.",
            "Put each of those problems right, then try again.",
        )
        self.found = found


@dataclass(frozen=True)
class SplitResult:
    tables: TrainTest  # Of everyone, for the lab's own use.
    schemes: Schemes  # The release's, if there is one.
    released: TrainTest | None = None
    release: Path | None = None
    new: bool = False  # False if the latest release already holds exactly this.
    licence: str | None = None
    withheld: tuple[str, ...] = ()  # Participants with takes, but no consent to release them.
    left_out: dict[str, int] = field(default_factory=dict)  # Of the release, by flag.
    spoken: dict[str, int] = field(default_factory=dict)  # Whose consent does not cover voice.
    filmed: dict[str, int] = field(default_factory=dict)  # Whose consent does not cover video.
    faceless: tuple[str, ...] = ()  # The ids of takes in which no mouth is found.
    removed: dict[str, list[str]] = field(default_factory=dict)  # With the releases that held them.
    notices: list[str] = field(default_factory=list)


def publish(
    found: Scan,
    *,
    schemes: Iterable[str] = (),
    release: bool = True,
    keep_audible: bool = False,
    keep_faces: bool = False,
    progress: ProgressCallback = no_progress,
) -> SplitResult:
    """Each file is read once, and nothing appears until all have been checked."""
    if keep_faces and not found.study.protocol.has_video:
        raise UsageError("--keep-faces needs video, and nothing is filmed.", "Leave it out.")
    if keep_audible and not found.study.protocol.has_audio:
        raise UsageError("--keep-audible needs audio, and there is only video.", "Leave it out.")
    if found.problems:
        raise InvalidStudyError(validate(found.study, progress))
    study, rows, metadata = found.study, found.rows, found.publishing.metadata
    asked = {scheme_named(name, study.protocol) for name in (*metadata.schemes, *schemes)}
    tables = split_rows(rows, study.protocol.split)
    require_both_sides(tables, f'"{study.name}"')
    folds = {name: folds_of(rows, study.protocol, name) for name in sorted(asked - {PAPER})}
    try:
        if release:
            done = _release(found, tables, folds, progress, keep_audible, keep_faces)
        else:
            _require_whole(study, found.stored, progress)
            done = SplitResult(
                tables, folds, notices=list(imbalances(tables, study.protocol.split))
            )
    except DamagedTakeError:  # There may be more.
        raise InvalidStudyError(validate(study, progress)) from None
    found.publishing.store()
    _write_tables(found, tables, folds)
    return done


def _release(
    found: Scan,
    tables: TrainTest,
    schemes: Schemes,
    progress: ProgressCallback,
    keep_audible: bool,
    keep_faces: bool,
) -> SplitResult:
    study, sides = found.study, tables
    chosen = select_for_release(
        found, keep_audible=keep_audible, keep_faces=keep_faces, progress=progress
    )
    if len(chosen.rows) < len(found.rows):
        sides, schemes = _split_again(chosen.rows, schemes, study)
    licence = found.publishing.licence()
    contents = ReleaseContents(DataCard(found, sides, schemes, licence, keep_audible, keep_faces))
    # These are checked as they are published.
    inside = {file.path: file for row in contents.rows for file in row.files}
    _require_whole(study, [file for file in found.stored if file.path not in inside], progress)
    built = build_release(contents, progress)
    if not built.new:
        _require_whole(study, list(inside.values()), progress)
    return SplitResult(
        tables,
        schemes,
        sides,
        built.folder,
        built.new,
        licence.name if licence else None,
        tuple(sorted(chosen.withheld)),
        dict(chosen.left_out),
        dict(chosen.spoken),
        dict(chosen.filmed),
        tuple(row.id for row in chosen.faceless),
        built.changes.removed(),
        [
            *imbalances(sides, study.protocol.split),
            *_release_notices(contents, built),
            *chosen.notices,
        ],
    )


def _split_again(rows: list[Row], schemes: Schemes, study: Study) -> tuple[TrainTest, Schemes]:
    """The folds are made anew, or their names and sizes would tell of those who are left out."""
    require_both_sides(sides := split_rows(rows, study.protocol.split), "the takes to be released")
    try:
        return sides, {name: folds_of(rows, study.protocol, name) for name in schemes}
    except DataError as error:
        raise DataError(
            f"{error.cause} Only those who agreed to a release count.",
            f"{error.remedy} For the lab's own use, give --no-release.",
        ) from None


def _release_notices(contents: ReleaseContents, built: BuildResult) -> Iterator[str]:
    found = contents.card.found
    if not built.changes.earlier:
        ids = ", ".join(dict.fromkeys(row.participant for row in contents.rows))
        yield (
            f"These ids become public with the release: {ids}. If one says who a person is, "
            "`lipcmd-collect participant rename` it, split again, and share only that release."
        )
    if own := sorted({key for word in found.study.protocol.words for key in word.attributes}):
        yield f"The words' own columns are in the release: {', '.join(own)}."
    known = {key for person in found.people for key in person.attributes}
    for key in (key for key in found.publishing.metadata.attributes if key not in known):
        yield f'{found.publishing.path}: nobody has the attribute "{key}". {suggest(key, known)}'
    if contents.card.keep_faces:
        yield "This release shows whole faces. The next will only if --keep-faces is given again."
    if not contents.card.licence:
        yield (
            "No licence is granted, so others may not use the release. Choose one with "
            "--licence ID, such as CC-BY-4.0; it is kept for later releases."
        )


def _require_whole(study: Study, files: Sequence[StoredFile], progress: ProgressCallback) -> None:
    if any(check_files(study.root, files, progress)):
        raise InvalidStudyError(validate(study, progress))


def _write_tables(found: Scan, tables: TrainTest, schemes: Schemes) -> None:
    study, rows = found.study, found.rows
    present = {each.id for each in participants(study) if not each.withdrawn}
    if gone := sorted({row.participant for row in found.rows} - present):
        raise DataError(
            f"{', '.join(gone)} withdrew during the split.", "Run `lipcmd-collect split` again."
        )
    for name, table in {"manifest": found.rows, **tables._asdict()}.items():
        write_rows(study, name, table)
    missing = ((id, *slot) for id, slots in found.missing().items() for slot in slots)
    write_table(study.manifests / "missing.csv", ("participant", *Slot._fields), missing)
    # The table of a scheme that was asked for before is brought up to date, or else deleted.
    folder = study.manifests / "schemes"
    before = {name.removesuffix(".csv") for name in list_visible(folder) if name.endswith(".csv")}
    for name in sorted(before | schemes.keys()):
        path = folder / f"{name}.csv"
        try:
            folds = schemes.get(name) or folds_of(rows, study.protocol, name)
        except UsageError:
            continue  # A file of the lab's own.
        except DataError:
            erase(path)
        else:
            write_durably(path, encode_scheme(rows, folds))
