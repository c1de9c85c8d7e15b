"""Numbering a release, and making it appear whole or not at all."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.dataset.manifest import provenance_of
from lipcmd_collect.dataset.release import history
from lipcmd_collect.dataset.release.bag import Bag
from lipcmd_collect.dataset.release.changes import Changes
from lipcmd_collect.dataset.release.contents import ReleaseContents
from lipcmd_collect.dataset.release.history import ReleaseRecord
from lipcmd_collect.dataset.release.layout import ReleaseInfo
from lipcmd_collect.dataset.release.validate import seal_of
from lipcmd_collect.dataset.split import store_sides
from lipcmd_collect.errors import DataError, DiskError, LipcmdError, ReleaseBlockedError, explain
from lipcmd_collect.files.disk import (
    disk_errors,
    erase,
    make_folder,
    replace,
    require_room,
    sync_folder,
    write_durably,
)
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.provenance import register_output
from lipcmd_collect.study.take_index import moved_sessions

_BYTES_PER_LISTING = 6000  # A file's lines in every table, and the unused end of its last block.


class BuildResult(NamedTuple):
    folder: Path
    new: bool  # False if the latest release already held exactly this.
    changes: Changes


def build_release(contents: ReleaseContents, progress: ProgressCallback) -> BuildResult:
    study = contents.study
    with study.release_lock() as partial:
        records = history.release_records(study)
        latest = max(records, default=0)
        earlier = [record for record in records.values() if record]
        info, last = contents.info(latest), records.get(latest)
        changes = Changes(contents.card.found, info, earlier)
        if last and last.fingerprint == info.fingerprint:
            if (folder := study.releases / info.name).exists():
                _require_unchanged(contents)
                return BuildResult(folder, False, changes)
            # Its folder was deleted. It keeps its number only if every byte comes out the same.
            if _fill(partial, contents, info, earlier[:-1], progress) == last.seal:
                _commit(partial, contents, last)
                return BuildResult(folder, True, changes)
        info = contents.info(latest + 1)
        seal = _fill(partial, contents, info, earlier, progress)
        _commit(partial, contents, ReleaseRecord(**dict(info), seal=seal))
        return BuildResult(study.releases / info.name, True, changes)


def _fill(
    partial: Path,
    contents: ReleaseContents,
    info: ReleaseInfo,
    earlier: Sequence[ReleaseInfo],
    progress: ProgressCallback,
) -> str:
    """Write the release into `partial`, and give its seal."""
    if seal := seal_of(partial, info, progress):  # An earlier run could not move it.
        return seal
    with disk_errors(partial):
        erase(partial)
    files = (file for row in contents.rows for file in row.files)
    is_raw = contents.card.is_raw
    sizes = (file.signal.release_size(file.frames, raw=is_raw(file.signal.name)) for file in files)
    needed = sum(size + _BYTES_PER_LISTING for size in sizes)
    with disk_errors(contents.study.releases / info.name):
        make_folder(partial)
        require_room(contents.study.releases, needed, "the release")
        contents.fill(bag := Bag(partial), info, earlier, progress)
        return bag.seal({"External-Identifier": info.name}, progress)


def _commit(partial: Path, contents: ReleaseContents, record: ReleaseRecord) -> None:
    """Consent is read again on both sides of the rename. So a change either stops the release,
    or comes after it and finds it on record."""
    study = contents.study
    folder, path = study.releases / record.name, history.record_path(study, record.name)
    recorded_before = path.exists()
    _require_unchanged(contents)
    with disk_errors(folder):
        try:
            register_output(study, folder, "release", provenance_of(study, contents.rows))
            store_sides(study, contents.rows)
            write_durably(path, record.model_dump_json().encode())
            replace(partial, folder)
            _require_unchanged(contents)
        except BaseException as error:
            if not partial.exists():
                _take_back(folder, partial)
            if not recorded_before:
                erase(path)
            if isinstance(error, (OSError, DiskError)):
                raise _blocked(record.name, explain(error, folder)) from error
            raise
        finally:
            sync_folder(study.releases)


def _take_back(folder: Path, partial: Path) -> None:
    try:
        replace(folder, partial)
    except OSError:
        erase(folder)


def _blocked(name: str, error: LipcmdError) -> ReleaseBlockedError:
    return ReleaseBlockedError(
        f"{name} is built and kept, but it is not published yet. {error.cause}",
        f"{error.remedy} A virus scanner lets go by itself, in time. The same command then "
        "publishes the release without building it again.",
    )


def _require_unchanged(contents: ReleaseContents) -> None:
    """A consent may have ended, or a session may now be that of someone who never agreed."""
    study, again = contents.study, "Run `lipcmd-collect split` again."
    people = {each.id: each for each in participants(study) if not each.fault}
    sessions = {(row.participant, row.session) for row in contents.rows}
    covers = {each.id: set(each.covers) for each in contents.card.found.people}
    for id in sorted({id for id, _ in sessions}):
        if (
            id not in people
            or people[id].consent != "release"
            or covers[id].difference(people[id].covers)
        ):
            raise DataError(
                f"The consent of {id} changed during the split. Nothing was published.", again
            )
        for session in (each for each in moved_sessions(study, id) if (id, each) in sessions):
            raise DataError(
                f"{session} was reassigned during the split. Nothing was published.", again
            )
