"""The side of each take that has been published or learned from. It wins over the split rule.

A side belongs to the samples, and is looked for in every folder. So no rename, reassignment, second
import or merge can change it.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from lipcmd_collect.files.disk import list_visible
from lipcmd_collect.protocol.split_rule import Side, SplitRule
from lipcmd_collect.study.corrections.reviews import record_decisions
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.provenance import registered_outputs, release_provenance
from lipcmd_collect.study.records import Sides, fingerprint
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import decisions_in, read_indexes

_PER_LINE = 10_000  # Far below the limit of a journal's line.


class StoredSides:
    def __init__(self, study: Study, leaving_out: Iterable[str] = ()) -> None:
        """`leaving_out` names folders that are not to be read."""
        self._study = study
        train: set[str] = set()
        test: set[str] = set()
        for name in set(list_visible(study.recordings)).difference(leaving_out):
            for entry in decisions_in(study.takes_folder(name)):
                if entry.kind == "sides":
                    train.update(entry.train)
                    test.update(entry.test)
        # Two stations may have given a take different sides. One that was learned from is no test.
        self.disputed = len(train & test)
        self._sides: dict[str, Side] = dict.fromkeys(test, "test")
        self._sides |= dict.fromkeys(train, "train")

    def of(self, sha256: str) -> Side | None:
        return self._sides.get(fingerprint(sha256)) if self._sides else None

    def store(self, takes: Iterable[tuple[str, str, Side]]) -> None:
        """Each is a participant, a take's hash and its side. Those stored already are skipped."""
        new: dict[tuple[str, Side], list[str]] = defaultdict(list)
        for participant, sha256, side in takes:
            if self._sides.get(mark := fingerprint(sha256)) not in (side, "train"):
                new[participant, side].append(mark)
        entries = defaultdict(list)
        for (participant, side), marks in new.items():
            for at in range(0, len(marks), _PER_LINE):
                entries[participant].append(
                    Sides.model_validate({side: marks[at : at + _PER_LINE]})
                )
        for participant, theirs in entries.items():
            record_decisions(self._study, participant, theirs)


def store_before_move(study: Study, takes: Iterable[Take]) -> None:
    """Format 1 stored no sides, so those of any session that it may have used are stored now."""
    outputs = registered_outputs(study).values()
    newer = {
        Path(each.path).name for each in outputs if each.kind == "release" and each.sides_stored
    }
    older = [
        made_from for name, made_from in release_provenance(study).items() if name not in newer
    ]
    older += (
        o.made_from for o in outputs if o.kind in ("features", "model") and not o.sides_stored
    )
    used = {session for made_from in older for session in made_from.sessions}
    sides, rule_of = StoredSides(study), cache(SplitRule)
    sides.store(
        (
            head.participant,
            record.sha256,
            rule_of(head.settings.split).side(head.participant, record.slot),
        )
        for head, record in ((take.head, take.record) for take in takes)
        if record.file and used.intersection(head.ids) and not sides.of(record.sha256)
    )


def store_before_erasing(study: Study, folders: Iterable[str]) -> None:
    """Store anew any sides of other people's takes that only these folders hold."""
    sides = StoredSides(study)
    takes = (take for _, index in read_indexes(study) for take in index.takes)
    StoredSides(study, leaving_out=folders).store(
        (take.head.participant, take.record.sha256, side)
        for take in takes
        if (side := sides.of(take.record.sha256))
    )
