"""Giving each imported take a slot."""

from collections.abc import Iterable

from lipcmd_collect.names import counted
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.sources import SourceFile
from lipcmd_collect.study.take_index import TakeIndex


class SlotAllocator:
    """One participant's slots, as they fill."""

    def __init__(self, study: Study, index: TakeIndex, files: Iterable[SourceFile]) -> None:
        self._study = study
        self._filled = set(index.current(simulated=False))
        self._asked_for = {(file.word, file.condition, file.repetition) for file in files}

    def claim(self, file: SourceFile) -> Slot | str:
        most = self._study.protocol.repetitions_in(file.condition)
        wanted = range(1, most + 1) if file.repetition is None else [file.repetition]
        for repetition in wanted:
            slot = Slot(file.word, file.condition, repetition)
            reserved = file.repetition is None and slot in self._asked_for
            if repetition <= most and slot not in self._filled and not reserved:
                self._filled.add(slot)
                return slot
        if file.repetition is not None and file.repetition <= most:
            return "Its slot has a take already. `reject` that one first, to replace it."
        return (
            f"The protocol has {counted(most, 'repetition')}, and no slot for it. Raise "
            f"`repetitions` in {self._study.relative(self._study.protocol_path)}, then import "
            "again."
        )
