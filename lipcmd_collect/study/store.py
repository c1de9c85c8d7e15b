"""Adding one session's takes to a study."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from lipcmd_collect import __version__
from lipcmd_collect.errors import DiskError, UsageError
from lipcmd_collect.files.disk import list_visible, require_room, write_durably
from lipcmd_collect.names import random_id, slug
from lipcmd_collect.protocol.compatibility import ProtocolSnapshot
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.base import Signal, Track
from lipcmd_collect.signals.verdict import Ending, Verdict
from lipcmd_collect.study.compatibility import require_compatible
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import JournalWriter
from lipcmd_collect.study.participants.enrolment import (
    participant_lock,
    require_consent,
    require_recordable,
)
from lipcmd_collect.study.records import (
    Action,
    ImportSource,
    Note,
    Review,
    SessionHead,
    Setup,
    SignalFile,
    TakeRecord,
    timestamp,
)
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import read_index

_SPARE_SHARE = 1.2  # Room for redone and rejected takes.

Write = Callable[[list[tuple[Path, bytes]]], None]


class EncodedTrack(NamedTuple):
    data: bytes
    sha256: str
    frames: int
    start: str | None
    rate: float | None = None

    @classmethod
    def of(cls, signal: Signal[Any], track: Track) -> "EncodedTrack":
        data = signal.encode(track.samples)
        sha256 = hashlib.sha256(data).hexdigest()
        frames, rate = signal.measure(track.samples)
        return cls(data, sha256, frames, timestamp(track.start), rate)


class UnsavedTake(NamedTuple):
    slot: Slot
    tracks: Mapping[str, EncodedTrack]  # By signal, in the protocol's order.
    verdict: Verdict
    redo: bool = False
    source: ImportSource | None = None
    ending: Ending | None = None
    action: Action | None = None  # A decision that was made before it could be stored.


def _write_each(files: list[tuple[Path, bytes]]) -> None:
    for path, data in files:
        write_durably(path, data)


class SessionStore:
    """Holds the participant's folder until it is closed. Nothing is written before a take is."""

    def __init__(
        self,
        study: Study,
        participant_id: str,
        *,
        simulated: bool,
        protocol_checked: bool = False,
        condition_order: Sequence[str] = (),
    ) -> None:
        require_consent(study, participant_id)
        if not protocol_checked:
            require_compatible(study, simulated=simulated)
        self._study, self._condition_order = study, tuple(condition_order)
        self._folder = study.takes_folder(participant_id)
        with ExitStack() as stack:
            stack.enter_context(participant_lock(study, participant_id))
            # Asked again under the lock, since they may have withdrawn just now.
            self.participant = require_recordable(study, participant_id, simulated=simulated)
            self.index = read_index(study, participant_id)  # As the session found it.
            self._lock = stack.pop_all()
        self._enrolment, self._simulated = self.participant.enrolments[0].enrolment, simulated
        self._sessions = self._sessions_so_far()
        self._begin()
        self._attempts: dict[Slot, int] = {}
        self._choices: dict[Slot, int] = {}
        for take in self.index.takes:
            self._remember(take)

    def _begin(self) -> None:
        self._sessions += 1
        self.head = SessionHead(
            participant=self.index.participant,
            session=f"s{self._sessions:03}-{random_id()}",
            enrolment=self._enrolment,
            simulated=self._simulated,
            tool_version=__version__,
            settings=ProtocolSnapshot.of(self._study.protocol),
            condition_order=self._condition_order,
        )
        self.setup: Setup | None = None  # Journalled with the next take.
        self._journalled_setup: Setup | None = None
        self._journal = JournalWriter(self._folder / f"{self.head.session}.jsonl", self.head)
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock, suppress(DiskError):  # The journal itself is safe already.
            self._journal.close()

    def next_session(self) -> None:
        """End this session and begin another, without reading the journals again."""
        self._journal.close()
        self._begin()

    @property
    def folder(self) -> Path:
        """Where the files of this session's takes go."""
        return self._folder / self.head.session

    def require_room_for(self, slots: Iterable[Slot]) -> None:
        size = round(self._study.protocol.bytes_of(slots) * _SPARE_SHARE)
        require_room(self._folder.parent, size, "this session")

    def save(
        self,
        slot: Slot,
        tracks: Mapping[str, Track],
        verdict: Verdict,
        *,
        redo: bool = False,
        ending: Ending | None = None,
        action: Action | None = None,
    ) -> Take:
        """Return once the take would survive a power cut. After a failure, call it again."""
        signals = self._study.protocol.signal
        encoded = {name: EncodedTrack.of(signals[name], track) for name, track in tracks.items()}
        return self.save_all([UnsavedTake(slot, encoded, verdict, redo, None, ending, action)])[0]

    def save_all(self, unsaved: Sequence[UnsavedTake], write: Write = _write_each) -> list[Take]:
        """Save takes of different slots together. `write` makes their files durable."""
        records = [self._record(n, take) for n, take in enumerate(unsaved, self._count + 1)]
        write(
            [
                (self.folder / f"{stored.file}", track.data)
                for record, take in zip(records, unsaved, strict=True)
                for stored, track in zip(record.signal_files, take.tracks.values(), strict=True)
            ]
        )
        # The journal line comes second: a crash may leave spare files, but no record without them.
        setup = self.setup
        new_setup = [setup] if setup and setup is not self._journalled_setup else []
        takes = [Take(record, self.head, setup, self._study) for record in records]
        for take, each in zip(takes, unsaved, strict=True):
            take.review = each.action and Review(
                take=take.id, action=each.action, choice=take.choice
            )
        self._journal.append(*new_setup, *records, *(take.review for take in takes if take.review))
        self._journalled_setup, self._count = setup, self._count + len(records)
        for take in takes:
            self._remember(take)
        return takes

    def decide(self, takes: Sequence[Take], action: Action) -> None:
        """On takes of this session."""
        reviews = [
            Review(take=take.id, action=action, choice=self._choices[take.record.slot] + 1)
            for take in takes
        ]
        if reviews:
            self._journal.append(*reviews)
        for take, review in zip(takes, reviews, strict=True):
            take.review = review
            self._remember(take)

    def copy(self, take: Take, slot: Slot, verdict: Verdict) -> Take:
        """Store the samples of one of this session's takes again, under another slot."""
        tracks = {
            file.signal.name: EncodedTrack(
                file.read(self._study.root), file.sha256, file.frames, stored.start, file.rate
            )
            for file, stored in zip(take.files, take.record.signal_files, strict=True)
        }
        return self.save_all([UnsavedTake(slot, tracks, verdict, ending=take.record.ending)])[0]

    def note(self, take_id: str, text: str) -> None:
        session, _, number = take_id.rpartition(".")
        if session != self.head.session or number not in map(str, range(1, self._count + 1)):
            raise UsageError(
                f'This session has saved no take "{take_id}".',
                "Add the note to a saved take. Practice takes are not saved.",
            )
        self._journal.append(Note(take=take_id, text=text))

    def _record(self, number: int, take: UnsavedTake) -> TakeRecord:
        slot, verdict, signals = take.slot, take.verdict, self._study.protocol.signal
        stem = f"{number:05}_{slug(slot.word)}_{slot.repetition:02}"
        files = {
            name: SignalFile(
                file=stem + signals[name].suffix,
                frames=track.frames,
                rate=track.rate,
                sha256=track.sha256,
                start=track.start,
            )
            for name, track in take.tracks.items()
        }
        return TakeRecord(
            number=number,
            word=slot.word,
            label=self._study.protocol.labels[slot.word],
            condition=slot.condition,
            repetition=slot.repetition,
            attempt=self._attempts.get(slot, 0) + 1,
            choice=self._choices.get(slot, 0) + take.redo,
            status=verdict.status,
            reasons=verdict.reasons,
            flags=verdict.flags,
            figures=verdict.figures,
            more_signals=dict(list(files.items())[1:]),
            **dict(next(iter(files.values()), SignalFile())),
            source=take.source,
            ending=take.ending,
        )

    def _remember(self, take: Take) -> None:
        slot = take.record.slot
        self._attempts[slot] = max(self._attempts.get(slot, 0), take.record.attempt)
        self._choices[slot] = max(self._choices.get(slot, 0), take.choice)

    def _sessions_so_far(self) -> int:
        found = (re.match(r"s(\d+)-", name) for name in list_visible(self._folder))
        return max((int(match[1]) for match in found if match), default=0)
