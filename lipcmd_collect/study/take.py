"""A take as the journals have it, and the one reader of its files."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from lipcmd_collect.errors import DataError
from lipcmd_collect.files.disk import read_stored
from lipcmd_collect.parallel import parallel_map
from lipcmd_collect.progress import ProgressCallback
from lipcmd_collect.signals.base import Signal
from lipcmd_collect.signals.verdict import EXPECTED_FLAGS, Verdict
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.records import UNPROMPTED, Note, Review, SessionHead, Setup, TakeRecord

MISSING = "The file is missing."
CHANGED = "The file's bytes have changed: its SHA-256 is not the one on record."


class DamagedTakeError(DataError):
    pass


class StoredFile(NamedTuple):
    """What is on record of one signal's file."""

    signal: Signal[Any]
    path: str  # Relative to the study, or to a release's `data/`.
    frames: int
    sha256: str
    rate: float | None = None  # The mean, of a signal whose frames come unevenly.

    @property
    def seconds(self) -> float:
        return self.frames / (self.rate or self.signal.rate)

    def read(self, root: Path) -> bytes:
        """Only the bytes that are on record."""
        data, problem = self._read(root)
        if problem:
            raise DamagedTakeError(
                f"{self.path} is missing."
                if problem == MISSING
                else f"{self.path} has changed since it was stored. {problem}",
                "Restore it from another copy. `lipcmd-collect validate` lists every such file.",
            )
        return data

    def load(self, root: Path) -> Any:
        return self.signal.decode(self.read(root))

    def problem(self, root: Path) -> str | None:
        """How the file differs from what is on record, if it does."""
        return self._read(root)[1]

    def _read(self, root: Path) -> tuple[bytes, str | None]:
        try:
            data = read_stored(f"{root}/{self.path}")
        except FileNotFoundError:
            return b"", MISSING
        except OSError as error:
            return b"", f"The file cannot be read: {error.strerror}."
        changed = hashlib.sha256(data).hexdigest() != self.sha256
        return data, self.signal.file_problem(data, self.frames) or (CHANGED if changed else None)


def check_files(
    root: Path, files: Sequence[StoredFile], progress: ProgressCallback
) -> list[str | None]:
    """The problem of each, if it has one."""
    return parallel_map(partial(StoredFile.problem, root=root), files, "Checking", progress)


@dataclass(slots=True)
class Take:
    record: TakeRecord
    head: SessionHead
    setup: Setup | None
    study: Study
    review: Review | None = None  # The one that holds.
    notes: tuple[Note, ...] = ()

    @property
    def id(self) -> str:
        """Permanent: SESSION.NUMBER, by the id that the session had at first."""
        return f"{self.head.ids[0]}.{self.record.number}"

    @property
    def aliases(self) -> list[str]:
        """SESSION.NUMBER, by each id that the session has had."""
        return [f"{session}.{self.record.number}" for session in self.head.ids]

    @property
    def folder(self) -> str:
        """Of its files, relative to the study."""
        return f"recordings/{self.head.participant}/{self.study.name}/{self.head.session}"

    @property
    def files(self) -> tuple[StoredFile, ...]:
        """In the order of the protocol's signals. Empty if nothing was cut."""
        pairs = zip(self.head.settings.signal.values(), self.record.signal_files, strict=False)
        folder = self.folder
        return tuple(
            [StoredFile(s, f"{folder}/{f.file}", f.frames, f.sha256, f.rate) for s, f in pairs]
        )

    @property
    def path(self) -> str | None:
        return next((file.path for file in self.files), None)

    @property
    def seconds(self) -> float:
        return next((file.seconds for file in self.files), 0)

    @property
    def verdict(self) -> Verdict:
        record = self.record
        return Verdict(record.reasons, record.flags, record.figures, bool(record.source))

    @property
    def usable(self) -> bool:
        """Rejected neither by the checks nor in review."""
        return self.record.status == "accepted" and (self.review is None or self.is_restored)

    @property
    def is_unprompted(self) -> bool:
        """It was corrected in `recognize`, and only `finetune` reads it."""
        return self.record.repetition == UNPROMPTED

    @property
    def is_restored(self) -> bool:
        """A person has said that they want this very take."""
        return self.review is not None and self.review.action == "restore"

    @property
    def is_redone(self) -> bool:
        return self.review is not None and self.review.action == "redo"

    @property
    def doubts(self) -> set[str]:
        """Its flags, less those that are overruled, or expected of its word or speech mode."""
        if not self.record.flags:
            return set()
        protocol = self.study.protocol
        doubts = set(self.record.flags) - EXPECTED_FLAGS[protocol.mode_of(self.record.slot)]
        overruled = self.is_restored or not protocol.checks.movement
        return doubts - {"no_movement"} if overruled else doubts

    @property
    def counts(self) -> bool:
        """Whether it may fill its slot. In a session, stillness may well be an empty chair."""
        if not self.usable or self.is_unprompted:
            return False
        record = self.record
        if "no_movement" in record.flags and not record.source and self.head.first_format > 1:
            return "no_movement" not in self.doubts
        return True

    @property
    def is_set_aside(self) -> bool:
        """A file of it was damaged, and has been given up."""
        return self.review is not None and self.review.action == "set_aside"

    @property
    def choice(self) -> int:
        """A spare stays behind the slot's other takes until it is reviewed where it is now."""
        if self.review and (self.record.choice >= 0 or self.review.take == self.aliases[-1]):
            return self.review.choice
        return self.record.choice

    @property
    def rank(self) -> tuple[int, int, int, str, int]:
        """Of a slot's usable takes, the highest is current. It depends on no clock."""
        record = self.record
        return self.choice, -len(record.flags), record.attempt, self.head.session, record.number

    def is_overruled_by(self, review: Review) -> bool:
        """A review made after a move outranks one made before. In a tie, a rejection holds."""

        def rank(each: Review) -> tuple[int, int, bool, str]:
            return self.aliases.index(each.take), each.choice, each.action != "restore", each.action

        return self.review is None or rank(review) > rank(self.review)
