"""What an import did."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.importing.description import Descriptions
from lipcmd_collect.study.importing.loading import LoadedTake
from lipcmd_collect.study.importing.sound_file import name_channel_faults
from lipcmd_collect.study.importing.sources import SourceFile, SourceListing


class ImportedTake(NamedTuple):
    file: SourceFile
    slot: Slot
    flags: tuple[str, ...]


@dataclass
class ImportResult:
    listing: SourceListing
    takes: list[ImportedTake] = field(default_factory=list)
    already: int = 0
    other_contexts: set[float] = field(default_factory=set)  # That some of those were cut with.
    enrolled: list[str] = field(default_factory=list)
    narrower: list[str] = field(default_factory=list)  # People whose consent on record is narrower.
    described: Descriptions = field(default_factory=Descriptions)
    one_channel_of: Counter[int] = field(default_factory=Counter)  # Files, by their channels.
    # Of those, the files in which a channel is faulty or a copy, by what is wrong.
    unused_faults: dict[str, list[str]] = field(default_factory=dict)

    @property
    def added(self) -> list[tuple[str, str, Slot]]:
        """Each take's source, participant and slot."""
        return [(file.path, file.participant, slot) for file, slot, _ in self.takes]

    @property
    def flags(self) -> Counter[str]:
        return Counter(flag for take in self.takes for flag in take.flags)

    def add(self, take: ImportedTake, loaded: LoadedTake) -> None:
        self.takes.append(take)
        if loaded.holds:
            self.described.add(loaded.holds, take.file.path)
        if loaded.unused_channels:
            self.one_channel_of[loaded.unused_channels + 1] += 1
        for fault in name_channel_faults(loaded.unused_faults):
            self.unused_faults.setdefault(fault, []).append(take.file.path)
