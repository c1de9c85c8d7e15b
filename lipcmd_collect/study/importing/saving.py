"""Storing imported takes in batches, each with one flush of its folder and its journal."""

from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from lipcmd_collect.files.disk import disk_errors, erase, require_room, sync_folder, write_synced
from lipcmd_collect.study.damage import IMPORT_MARK, spare_files
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import participant_lock
from lipcmd_collect.study.records import DeviceInfo, Setup
from lipcmd_collect.study.store import SessionStore, UnsavedTake
from lipcmd_collect.study.take_index import read_index

ReadyTake = tuple[UnsavedTake, dict[str, int]]  # With its source's rates.


def save_batch(store: SessionStore, ready: list[ReadyTake], pool: Executor) -> None:
    require_room(
        store.folder,
        sum(len(track.data) for take, _ in ready for track in take.tracks.values()),
        "the next files",
    )
    for rates, alike in groupby(ready, key=lambda each: each[1]):
        more = {n: DeviceInfo(end="import", name="import", rate=r) for n, r in rates.items()}
        first, setup = more.pop(next(iter(more))), store.setup
        if not setup or (setup.device, setup.more_devices) != (first, more):
            store.setup = Setup(device=first, more_devices=more)
        store.save_all([take for take, _ in alike], partial(_write_together, pool))


def _write_together(pool: Executor, files: list[tuple[Path, bytes]]) -> None:
    with disk_errors(folder := files[0][0].parent):
        list(pool.map(lambda file: write_synced(*file), files))
        sync_folder(folder)


def clear_interrupted(study: Study, participant: str) -> None:
    """Delete the copies that an interrupted import wrote but did not journal."""
    for mark in study.takes_folder(participant).glob(f"*/{IMPORT_MARK}"):
        with participant_lock(study, participant):
            spare = dict(spare_files(study, read_index(study, participant)))
            for name in (*spare.get(mark.parent.name, ()), IMPORT_MARK):
                erase(mark.parent / name)
            with suppress(OSError):
                mark.parent.rmdir()  # Only if it is empty.
