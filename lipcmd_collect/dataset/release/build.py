"""Numbering a release, and making it appear whole or not at all."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.dataset.release import history
from lipcmd_collect.dataset.release.bag import Bag
from lipcmd_collect.dataset.release.changes import removed
from lipcmd_collect.dataset.release.contents import Contents
from lipcmd_collect.dataset.release.history import Issue
from lipcmd_collect.dataset.release.layout import Head
from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import (
    make_folder,
    naming,
    need_room,
    replace,
    sync_folder,
    write_durably,
)
from lipcmd_collect.progress import Meter
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participants
from lipcmd_collect.study.take_index import read_ledger

_BYTES_A_LISTING = 6000  # A take's lines in every table, and the unused end of its last block.


class Issued(NamedTuple):
    folder: Path
    new: bool  # False if the latest release already held exactly this.
    removed: dict[str, list[str]]  # Who is gone, with the earlier releases that held them.


def issue_release(contents: Contents, meter: Meter) -> Issued:
    study = contents.study
    with history.no_release_under_way(study):
        issues = history.issues(study)
        latest = max(issues, default=0)
        known = [issue for issue in issues.values() if issue]
        head, last = contents.head(latest), issues.get(latest)
        if last and last.fingerprint == head.fingerprint:
            if (folder := study.releases / head.name).exists():
                _refuse_lost_consent(study, head)
                return Issued(folder, False, removed(head, known))
            # Its folder was deleted. It keeps its number only if every byte comes out the same.
            if _build(contents, head, known[:-1], meter, last):
                return Issued(folder, True, removed(head, known))
        _build(contents, head := contents.head(latest + 1), known, meter)
        return Issued(study.releases / head.name, True, removed(head, known))


def _build(
    contents: Contents,
    head: Head,
    earlier: Sequence[Head],
    meter: Meter,
    before: Issue | None = None,
) -> bool:
    study, partial = contents.study, history.partial_folder(contents.study)
    needed = sum(row.frames * wav.BYTES_A_FRAME + _BYTES_A_LISTING for row in contents.rows)
    try:
        with naming(study.releases / head.name):
            make_folder(partial)
            need_room(study.releases, needed, "the release")
            contents.fill(bag := Bag(partial), head, earlier, meter)
            seal = bag.seal({"External-Identifier": head.name}, meter)
            if before and before.seal != seal:
                return False
            _unveil(contents, Issue(**dict(head), seal=seal), recorded=before is not None)
            return True
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _unveil(contents: Contents, issue: Issue, *, recorded: bool) -> None:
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


def _refuse_lost_consent(study: Study, head: Head) -> None:
    agreed = {
        each.id for each in participants(study) if each.consent == "release" and not each.fault
    }
    if lost := sorted(head.participants.keys() - agreed):
        raise DataError(
            f"The consent of {', '.join(lost)} changed during the split. Nothing was published.",
            "Run `lipcmd-collect split` again.",
        )


def _refuse_reassigned(contents: Contents) -> None:
    """The session may now be that of someone who never agreed."""
    held = {(row.participant, row.session) for row in contents.rows}
    for participant in {participant for participant, _ in held}:
        for move in read_ledger(contents.study, participant).moves:
            if (participant, move.session) in held:
                raise DataError(
                    f"{move.session} was reassigned during the split. Nothing was published.",
                    "Run `lipcmd-collect split` again.",
                )
