"""Every take on record, current or not, for people to look through and decide on."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, get_args

from lipcmd_collect.errors import DataError
from lipcmd_collect.names import require_name
from lipcmd_collect.signals.base import Array
from lipcmd_collect.signals.verdict import FILE_ADVICE, FLAGS, REASONS
from lipcmd_collect.study.corrections.reviews import current_takes, review
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.take import Take
from lipcmd_collect.study.take_index import TakeIndex, read_index, read_indexes

Fate = Literal[
    "current",
    "replaced",
    "redone",
    "still",
    "rejected",
    "rejected in review",
    "set aside",
    "unprompted",
]
Decision = Literal["reject", "restore"]
_ALREADY = {"reject": ("rejected in review", "set aside"), "restore": ("current", "unprompted")}


class ListedTake(NamedTuple):
    take: Take
    fate: Fate

    @property
    def key(self) -> tuple[str, int]:
        return self.take.head.session, self.take.record.number

    @property
    def tags(self) -> tuple[str, ...]:
        """All that it can be found by, beside its participant and word."""
        record = self.take.record
        flags = ("flagged", *record.flags) if record.flags else ()
        return (self.fate, *record.reasons, *flags, *(("noted",) if self.take.notes else ()))

    def facts(self) -> dict[str, object]:
        take = self.take
        return {
            "id": take.id,
            "participant": take.head.participant,
            **take.record.slot._asdict(),
            "simulated": take.head.simulated,
            "fate": self.fate,
            "notes": [note.text for note in take.notes],
        }


class TakeFilter(NamedTuple):
    """None stands for any."""

    participant: str | None = None
    word: str | None = None
    tag: str | None = None

    def among(self, takes: Iterable[ListedTake]) -> list[ListedTake]:
        return [
            each
            for each in takes
            if self.participant in (None, each.take.head.participant)
            and self.word in (None, each.take.record.word)
            and (self.tag is None or self.tag in each.tags)
        ]


def list_takes(index: TakeIndex) -> list[ListedTake]:
    """In the order in which they were recorded."""
    current = {id(t) for kind in (False, True) for t in index.current(simulated=kind).values()}
    return [
        ListedTake(take, "current" if id(take) in current else _fate(take)) for take in index.takes
    ]


def take_image(study: Study, take: Take) -> Array:
    """The map at each microphone, of a take whose protocol has audio."""
    from lipcmd_collect.dataset.filmstrip import padded_maps  # Listing takes needs no numpy.

    if not (files := take.files):
        raise DataError(
            f"Take {take.id} has no audio.", "It was rejected before anything was recorded."
        )
    maps = take.head.settings.audio.preview(files[0].load(study.root))
    return padded_maps(maps, take.seconds) if take.head.settings.has_video else maps


class StudyReview:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._by_participant = {each.id: list_takes(index) for each, index in read_indexes(study)}

    @property
    def takes(self) -> list[ListedTake]:
        return [take for takes in self._by_participant.values() for take in takes]

    def filter(self, participant: str | None, word: str | None, flag: str | None) -> TakeFilter:
        """From filters as they were typed."""
        flag = "flagged" if flag == "doubted" else flag  # Its name in version 0.1.0.
        tags = {*get_args(Fate), "flagged", "noted", *FLAGS, *REASONS, *FILE_ADVICE}
        return TakeFilter(
            participant and require_name(participant, self._by_participant, "participant"),
            word and require_name(word, self.study.protocol.labels, "word"),
            flag and require_name(flag, sorted(tags), "flag"),
        )

    def decide(self, listed: ListedTake, decision: Decision) -> str:
        """Put it on the record, bring `takes` up to date, and say what has come of it."""
        record, participant = listed.take.record, listed.take.head.participant
        name = f"{record.word} #{record.repetition} of {participant}"
        if listed.fate == "rejected":
            return f"The checks rejected {name}, so it cannot be restored."
        if listed.fate in _ALREADY[decision]:
            return f"{name} is already {listed.fate}."
        review(self.study, [listed.take], decision)
        self._by_participant[participant] = list_takes(read_index(self.study, participant))
        if listed.take.is_unprompted:
            return f"`finetune` {'now' if decision == 'restore' else 'no longer'} reads {name}."
        if decision == "restore":
            return f"Restored {name}. It is the slot's current take."
        if current_takes(self.study, [listed.take]) != [None]:
            return f"Rejected {name}. Another take fills its slot. U restores it."
        return f"Rejected {name}. Its slot is back on the schedule. U restores it."


def _fate(take: Take) -> Fate:
    if take.usable:
        return "unprompted" if take.is_unprompted else "replaced" if take.counts else "still"
    if take.record.status == "rejected":
        return "rejected"
    if take.is_redone:
        return "redone"
    return "set aside" if take.is_set_aside else "rejected in review"
