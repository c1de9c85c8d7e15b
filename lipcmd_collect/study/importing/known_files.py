"""Knowing a source file again, by its bytes."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence

from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.sources import SourceFile, Stretch, storable
from lipcmd_collect.study.records import ImportSource
from lipcmd_collect.study.take_index import read_indexes


class KnownFiles:
    """Which sources are in the study, wherever their takes have been moved since."""

    def __init__(self, study: Study, files: Sequence[SourceFile]) -> None:
        self._stored: set[str] = set()  # The hashes of the study's takes, and so of their samples.
        # By a file's hash, where the parts that takes were cut from begin and end, in turn.
        self._edges: dict[str, list[float]] = defaultdict(list)
        self._words: dict[tuple[Hashable, str, str], set[str]] = defaultdict(set)
        self._renamed: Counter[tuple[Hashable, str, str]] = Counter()
        self._contexts: dict[Hashable, float] = {}
        self.other_contexts: set[float] = set()  # That rows which are held were cut with.
        paths = {storable(file.path) for file in files}
        for take in (take for _, index in read_indexes(study) for take in index.takes):
            if take.usable:
                self.add(take.record.sha256, take.record.source)
            if (source := take.record.source) and not take.is_set_aside:
                if source.stretch:
                    self._contexts[_content(source)] = Stretch(*source.stretch).context
                for id in {take.head.participant, *(o.participant for o in take.head.origins)}:
                    self._words[_content(source), id, source.path].add(take.record.word)
                    if source.path not in paths:
                        self._renamed[_content(source), id, take.record.word] += 1

    def holds(self, file: SourceFile, source: ImportSource) -> bool:
        words = self._words.get((_content(source), file.participant, source.path), ())
        # A row whose word was corrected is new, like a file that was renamed for that.
        held = file.word in words if file.line else bool(words)
        if held and file.stretch:
            self.other_contexts.update({self._contexts[_content(source)]} - {file.stretch.context})
        return held

    def claims(self, file: SourceFile, source: ImportSource) -> bool:
        """Whether it was imported under a path that is now gone. Each such take answers once."""
        if found := self._renamed[key := (_content(source), file.participant, file.word)] > 0:
            self._renamed[key] -= 1
        return found

    def shared(self, sha256: str, source: ImportSource) -> tuple[str, ...]:
        """A new take's flag, if an earlier one has all or some of its samples."""
        if sha256 in self._stored:
            return ("duplicate",)
        found = any(_is_covered(self._edges[each], *_span(source)) for each in source.hashes)
        return ("overlap",) if found else ()

    def add(self, sha256: str, source: ImportSource | None) -> None:
        self._stored.add(sha256)
        if source:
            for each in source.hashes:
                _cover(self._edges[each], *_span(source))


def _span(source: ImportSource) -> tuple[float, float]:
    return Stretch(*source.stretch).with_context if source.stretch else source.span


def _content(source: ImportSource) -> Hashable:
    """Without the context: a row is the same utterance with more of that, or less."""
    return source.hashes, source.stretch and source.stretch[:2]


def _is_covered(edges: list[float], start: float, end: float) -> bool:
    """Whether any of it lies in a span. After an odd number of edges, a time does."""
    low = bisect_right(edges, start)
    return low < bisect_left(edges, end) or low % 2 == 1


def _cover(edges: list[float], start: float, end: float) -> None:
    low, high = bisect_right(edges, start), bisect_left(edges, end)
    edges[low:high] = [time for time, at in ((start, low), (end, high)) if at % 2 == 0]
