"""Knowing a source file again, by its bytes."""

from collections import Counter
from collections.abc import Sequence

from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.sources import SourceFile
from lipcmd_collect.study.take_index import read_indexes


class KnownFiles:
    """Which sources are in the study, wherever their takes have been moved since."""

    def __init__(self, study: Study, files: Sequence[SourceFile]) -> None:
        self.stored: set[str] = set()  # The hashes of the study's takes, and so of their samples.
        self._exact: set[tuple[str, str, str]] = set()
        self._renamed: Counter[tuple[str, str, str]] = Counter()
        paths = {file.storable_path for file in files}
        for take in (take for _, index in read_indexes(study) for take in index.takes):
            if take.usable:
                self.stored.add(take.record.sha256)
            if (source := take.record.source) and not take.is_set_aside:
                for id in {take.head.participant, *(o.participant for o in take.head.origins)}:
                    self._exact.add((source.sha256, id, source.path))
                    if source.path not in paths:
                        self._renamed[source.sha256, id, take.record.word] += 1

    def holds(self, file: SourceFile, sha256: str) -> bool:
        return (sha256, file.participant, file.storable_path) in self._exact

    def claims(self, file: SourceFile, sha256: str) -> bool:
        """Whether it was imported under a path that is now gone. Each such take answers once."""
        if found := self._renamed[key := (sha256, file.participant, file.word)] > 0:
            self._renamed[key] -= 1
        return found
