"""What stays of a person who withdrew, by which their recordings are known again."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from lipcmd_collect.study.participants.participant import Participant
from lipcmd_collect.study.records import ImportSource, Withdrawal, fingerprint
from lipcmd_collect.study.take import Take


class Tombstones:
    def __init__(self, people: Iterable[Participant], *more: Withdrawal) -> None:
        tombstones = (*more, *(each for person in people for each in person.all(Withdrawal)))
        self._by_fingerprint = {mark: each for each in tombstones for mark in each.fingerprints}
        self._stretches: dict[str, list[tuple[float, float, Withdrawal]]] = defaultdict(list)
        for tombstone in tombstones:
            for mark, start, end in tombstone.stretches:
                self._stretches[mark].append((start, end, tombstone))

    def of(self, *hashes: str) -> Withdrawal | None:
        """The tombstone of whoever made a recording with one of these hashes."""
        tombstones = (self._by_fingerprint.get(fingerprint(each)) for each in hashes)
        return next(filter(None, tombstones), None)

    def copies_among(self, takes: Iterable[Take], root: Path) -> dict[str, list[Take]]:
        """Their recordings that were imported with no new consent, and are still on the disk."""
        copies = defaultdict(list)
        for take in takes if self._by_fingerprint else ():
            record = take.record
            hashes = (each.sha256 for each in record.signal_files)
            tombstone = record.source and (self.of(*hashes) or self._of_part(record.source))
            if not (record.source and tombstone):
                continue
            since, consented = tombstone.new_consent_from, record.source.new_consent
            if consented is None:
                consented = since is not None and record.time >= since
            if not consented and (root / f"{take.path}").exists():
                copies[tombstone.participant].append(take)
        return copies

    def _of_part(self, source: ImportSource) -> Withdrawal | None:
        """Where a table gave only parts of a file to them, the rest is other people's."""
        start, end = source.span
        for sha256 in source.hashes:
            tombstone, parts = self.of(sha256), self._stretches.get(fingerprint(sha256), [])
            if tombstone and all(tombstone.participant != owner.participant for *_, owner in parts):
                return tombstone
            for first, last, owner in parts:
                if first < end and start < last:
                    return owner
        return None
