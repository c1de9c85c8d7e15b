"""The work of `split`: check every file, publish the next release, write the tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lipcmd_collect.dataset.manifest import Row, write_rows
from lipcmd_collect.dataset.release.build import build_release
from lipcmd_collect.dataset.release.contents import ReleaseContents
from lipcmd_collect.dataset.release.data_card import DataCard
from lipcmd_collect.dataset.release.metadata import PublisherMetadata, licence_of, read_metadata
from lipcmd_collect.dataset.scan import Scan
from lipcmd_collect.dataset.schemes import PAPER, Fold, encode_scheme, folds_of, scheme_named
from lipcmd_collect.dataset.split import TrainTest, require_both_sides, split_rows
from lipcmd_collect.dataset.validate import validate
from lipcmd_collect.errors import DataError, UsageError
from lipcmd_collect.files.disk import erase, list_visible, write_durably
from lipcmd_collect.files.table_output import write_table
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.take import DamagedTakeError, StoredFile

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
    removed: dict[str, list[str]] = field(default_factory=dict)  # With the releases that held them.


def publish(
    found: Scan,
    *,
    schemes: Iterable[str] = (),
    release: bool = True,
    drop_flagged: bool = False,
    keep_audible: bool = False,
    progress: ProgressCallback = no_progress,
) -> SplitResult:
    """Each file is read once, and nothing appears until all have been checked."""
    if found.problems:
        raise InvalidStudyError(validate(found.study, progress))
    study, metadata = found.study, read_metadata(found.study)
    asked = {scheme_named(name, study.protocol) for name in (*metadata.schemes, *schemes)}
    rows = [row for row in found.rows if not (drop_flagged and row.flags)]
    tables = split_rows(rows, study.protocol.split)
    require_both_sides(tables, f'"{study.name}"')
    folds = {name: folds_of(rows, study.protocol, name) for name in sorted(asked - {PAPER})}
    done = SplitResult(tables, folds)
    try:
        if release:
            done = _release(done, found, metadata, keep_audible, progress)
        else:
            _check_files(study, found.stored, progress)
    except DamagedTakeError:  # There may be more.
        raise InvalidStudyError(validate(study, progress)) from None
    _write_tables(found, rows, tables, folds)
    return done


def _release(
    whole: SplitResult,
    found: Scan,
    metadata: PublisherMetadata,
    keep_audible: bool,
    progress: ProgressCallback,
) -> SplitResult:
    study = found.study
    agreed = {person.id for person in found.people if person.consent == "release"}
    withheld = tuple(sorted({row.participant for side in whole.tables for row in side} - agreed))
    sides, schemes = _without(withheld, whole, study)
    licence = licence_of(study, metadata)
    contents = ReleaseContents(DataCard(found, sides, schemes, metadata, licence, keep_audible))
    inside = {
        file.path: file for row in contents.rows for file in row.files
    }  # These are checked as they are published.
    _check_files(study, [file for file in found.stored if file.path not in inside], progress)
    folder, new, removed = build_release(contents, progress)
    if not new:
        _check_files(study, list(inside.values()), progress)
    name = licence.name if licence else None
    return SplitResult(whole.tables, schemes, sides, folder, new, name, withheld, removed)


def _without(
    withheld: Sequence[str], whole: SplitResult, study: Study
) -> tuple[TrainTest, Schemes]:
    """The folds are made anew, or their names and sizes would tell of those who are left out."""
    if not withheld:
        return whole.tables, whole.schemes
    sides = TrainTest(
        *([r for r in side if r.participant not in withheld] for side in whole.tables)
    )
    if not (rows := sides.train + sides.test):
        raise DataError(
            "Nobody with takes has agreed to their release.",
            "Split for the lab's own use with --no-release, or record a new consent with "
            "`lipcmd-collect participant consent ID release`.",
        )
    require_both_sides(sides, "those who agreed to a release")
    try:
        return sides, {name: folds_of(rows, study.protocol, name) for name in whole.schemes}
    except DataError as error:
        raise DataError(
            f"{error.cause} Only those who agreed to a release count.",
            f"{error.remedy} For the lab's own use, give --no-release.",
        ) from None


def _check_files(study: Study, files: Sequence[StoredFile], progress: ProgressCallback) -> None:
    parallel_map(lambda file: len(file.read(study.root)), files, "Checking", progress)


def _write_tables(found: Scan, rows: list[Row], tables: TrainTest, schemes: Schemes) -> None:
    study = found.study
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
