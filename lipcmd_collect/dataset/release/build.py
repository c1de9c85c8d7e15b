"""Numbering a release, and making it appear whole or not at all."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.dataset.release import history
from lipcmd_collect.dataset.release.bag import Bag
from lipcmd_collect.dataset.release.changes import removed
from lipcmd_collect.dataset.release.contents import ReleaseContents
from lipcmd_collect.dataset.release.history import ReleaseRecord
from lipcmd_collect.dataset.release.layout import ReleaseInfo
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import (
    disk_errors,
    make_folder,
    replace,
    require_room,
    sync_folder,
    write_durably,
)
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.take_index import read_index

_BYTES_PER_LISTING = 6000  # A take's lines in every table, and the unused end of its last block.


class BuildResult(NamedTuple):
    folder: Path
    new: bool  # False if the latest release already held exactly this.
    removed: dict[str, list[str]]  # Who is gone, with the earlier releases that held them.


def build_release(contents: ReleaseContents, progress: ProgressCallback) -> BuildResult:
    study = contents.study
    with history.release_lock(study):
        issues = history.release_records(study)
        latest = max(issues, default=0)
        known = [issue for issue in issues.values() if issue]
        head, last = contents.head(latest), issues.get(latest)
        if last and last.fingerprint == head.fingerprint:
            if (folder := study.releases / head.name).exists():
                _refuse_lost_consent(study, head)
                return BuildResult(folder, False, removed(head, known))
            # Its folder was deleted. It keeps its number only if every byte comes out the same.
            if _build(contents, head, known[:-1], progress, last):
                return BuildResult(folder, True, removed(head, known))
        _build(contents, head := contents.head(latest + 1), known, progress)
        return BuildResult(study.releases / head.name, True, removed(head, known))


def _build(
    contents: ReleaseContents,
    head: ReleaseInfo,
    earlier: Sequence[ReleaseInfo],
    progress: ProgressCallback,
    before: ReleaseRecord | None = None,
) -> bool:
    study, partial = contents.study, history.partial_folder(contents.study)
    needed = sum(row.frames * wav.BYTES_PER_FRAME + _BYTES_PER_LISTING for row in contents.rows)
    try:
        with disk_errors(study.releases / head.name):
            make_folder(partial)
            require_room(study.releases, needed, "the release")
            contents.fill(bag := Bag(partial), head, earlier, progress)
            seal = bag.seal({"External-Identifier": head.name}, progress)
            if before and before.seal != seal:
                return False
            _commit(contents, ReleaseRecord(**dict(head), seal=seal), recorded=before is not None)
            return True
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _commit(contents: ReleaseContents, issue: ReleaseRecord, *, recorded: bool) -> None:
    """Consent is read again on both sides of the rename. So a change either stops the release,
    or comes after it and finds it on record."""
    study = contents.study
    partial, folder = history.partial_folder(study), study.releases / issue.name
    record = history.record_path(study, issue.name)
    _refuse_lost_consent(study, issue)
    try:
        write_durably(record, issue.model_dump_json().encode())
        replace(partial, folder)
        _refuse_lost_consent(study, issue)
        _refuse_reassigned(contents)
    except BaseException:
        if not partial.exists():
            replace(folder, partial)
        if not recorded:
            record.unlink(missing_ok=True)
        raise
    finally:
        sync_folder(study.releases)


def _refuse_lost_consent(study: Study, head: ReleaseInfo) -> None:
    agreed = {
        each.id for each in participants(study) if each.consent == "release" and not each.fault
    }
    if lost := sorted(head.participants.keys() - agreed):
        raise DataError(
            f"The consent of {', '.join(lost)} changed during the split. Nothing was published.",
            "Run `lipcmd-collect split` again.",
        )


def _refuse_reassigned(contents: ReleaseContents) -> None:
    """The session may now be that of someone who never agreed."""
    held = {(row.participant, row.session) for row in contents.rows}
    for participant in {participant for participant, _ in held}:
        for move in read_index(contents.study, participant).moves:
            if (participant, move.session) in held:
                raise DataError(
                    f"{move.session} was reassigned during the split. Nothing was published.",
                    "Run `lipcmd-collect split` again.",
                )
