"""Adding one session's takes to a study."""

import hashlib
import re
from collections import Counter
from contextlib import ExitStack
from typing import Self

from lipcmd_collect import __version__
from lipcmd_collect.dsp.units import Samples
from lipcmd_collect.dsp.verdict import Verdict
from lipcmd_collect.errors import UsageError
from lipcmd_collect.study import wav
from lipcmd_collect.study.drift import refuse_drift, settings_of
from lipcmd_collect.study.files import need_room, visible, write_durably
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import JournalWriter
from lipcmd_collect.study.ledger import Take, read_ledger
from lipcmd_collect.study.names import random_id, slug
from lipcmd_collect.study.participants import consenting, writing
from lipcmd_collect.study.protocol import Slot
from lipcmd_collect.study.records import Note, SessionHead, SetUp, TakeRecord

_SPARE_SHARE = 1.2  # Room for redone and rejected takes.


class Store:
    """Holds the participant's folder until it is closed. Nothing is written before a take is."""

    def __init__(self, study: Study, participant_id: str, *, simulated: bool) -> None:
        participant = consenting(study, participant_id)
        if participant.simulated and not simulated:
            raise UsageError(
                f"{participant_id} is a simulated person, and cannot consent to a real recording.",
                "Enrol the participant under an id of their own.",
            )
        refuse_drift(study, simulated=simulated)
        self._study = study
        self._folder = study.takes_folder(participant_id)
        with ExitStack() as stack:
            stack.enter_context(writing(study, participant_id))
            self.ledger = read_ledger(study, participant_id)  # As the session found it.
            self._lock = stack.pop_all()
        self.head = SessionHead(
            participant=participant_id,
            session=f"s{self._sessions_so_far() + 1:03}-{random_id()}",
            enrolment=participant.enrolments[0].enrolment,
            simulated=simulated,
            tool_version=__version__,
            settings=settings_of(study.protocol),
        )
        self.setup: SetUp | None = None  # Journalled with the next take.
        self._journalled_setup: SetUp | None = None
        self._journal = JournalWriter(self._folder / f"{self.head.session}.jsonl", self.head)
        self._count = 0
        self._attempts: Counter[Slot] = Counter()
        self._choices: Counter[Slot] = Counter()
        for take in self.ledger.takes:
            self._count_in(take)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._lock.close()

    def need_room_for(self, takes: int) -> None:
        take_bytes = self._study.protocol.take_frames * wav.BYTES_A_FRAME
        need_room(self._folder.parent, round(takes * take_bytes * _SPARE_SHARE), "this session")

    def save(
        self, slot: Slot, samples: Samples | None, verdict: Verdict, *, redo: bool = False
    ) -> Take:
        """Return once the take would survive a power cut. After a failure, call it again."""
        protocol, number = self._study.protocol, self._count + 1
        name, sha256 = None, ""
        if samples is not None:
            name = f"{number:05}_{slug(slot.word)}_{slot.repetition:02}.wav"
            data = wav.encode(samples, protocol.sample_rate)
            sha256 = hashlib.sha256(data).hexdigest()
            write_durably(self._folder / self.head.session / name, data)
        record = TakeRecord(
            number=number,
            word=slot.word,
            label=protocol.labels[slot.word],
            condition=slot.condition,
            repetition=slot.repetition,
            attempt=self._attempts[slot] + 1,
            choice=self._choices[slot] + redo,
            status="accepted" if verdict.accepted else "rejected",
            reasons=verdict.reasons,
            flags=verdict.flags,
            figures=verdict.figures,
            file=name,
            frames=0 if samples is None else len(samples),
            sha256=sha256,
        )
        # The journal line comes second: a crash may leave a spare WAV, but no record without audio.
        setup = self.setup
        news = [setup] if setup and setup is not self._journalled_setup else []
        self._journal.append(*news, record)
        self._journalled_setup, self._count = setup, number
        self._count_in(take := Take(record, self.head, setup, self._study.name))
        return take

    def note(self, take_id: str, text: str) -> None:
        session, _, number = take_id.rpartition(".")
        if session != self.head.session or number not in map(str, range(1, self._count + 1)):
            raise UsageError(
                f'This session has saved no take "{take_id}".',
                "Add the note to a saved take. Practice takes are not saved.",
            )
        self._journal.append(Note(take=take_id, text=text))

    def _count_in(self, take: Take) -> None:
        slot = take.record.slot
        self._attempts[slot] = max(self._attempts[slot], take.record.attempt)
        self._choices[slot] = max(self._choices[slot], take.choice)

    def _sessions_so_far(self) -> int:
        found = (re.match(r"s(\d+)-", name) for name in visible(self._folder))
        return max((int(match[1]) for match in found if match), default=0)
