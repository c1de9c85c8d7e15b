"""A study, as the review's screen sees it."""

from lipcmd_collect.cli.output import printable
from lipcmd_collect.dataset.review import decide
from lipcmd_collect.dataset.take_list import ListedTake, list_takes, take_image
from lipcmd_collect.errors import UsageError, suggest
from lipcmd_collect.protocol.model import normalise_text
from lipcmd_collect.signals.acoustic.image import DopplerImage
from lipcmd_collect.signals.verdict import FLAGS, REASONS
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.advice import FILE_ADVICE
from lipcmd_collect.study.take_index import Take, TakeIndex, read_index, read_indexes
from lipcmd_collect.tui.review.model import Decision, Listed, TakeFilter

_TAGS = ("current", "replaced", "doubted", "rejected", "rejected in review", "set aside", "noted")
_ALREADY = {"reject": ("rejected in review", "set aside"), "restore": ("current",)}


class StudyShelf:
    def __init__(self, study: Study) -> None:
        self.name = study.name
        self._study = study
        self._stored: dict[str, Take] = {}
        self._by_participant: dict[str, list[Listed]] = {}
        for index in read_indexes(study):
            self._add(index)
        self.takes = self._all()

    def wanted(self, participant: str | None, word: str | None, flag: str | None) -> TakeFilter:
        """Filters as they were typed, in the study's own spelling."""
        tags = [
            *_TAGS,
            *FLAGS,
            *REASONS,
            *FILE_ADVICE,
            *{tag for take in self.takes for tag in take.tags},
        ]
        return TakeFilter(
            _spelling(participant, "participant", list(self._by_participant)),
            _spelling(word, "word", list(self._study.protocol.labels)),
            _spelling(flag, "flag", tags),
        )

    def path_of(self, take: Listed) -> str | None:
        return self._stored[take.id].path

    def image(self, take: Listed) -> DopplerImage:
        return take_image(self._study, self._stored[take.id])

    def decide(self, take: Listed, decision: Decision) -> str:
        name = f"{take.word} #{take.repetition} of {take.participant}"
        if take.fate == "rejected":
            return f"The checks rejected {name}, and that stands."
        if take.fate in _ALREADY[decision]:
            return f"{name} is already {take.fate}."
        ((_, current),) = decide(self._study, [take.id], decision)
        self._add(read_index(self._study, take.participant))
        self.takes = self._all()
        if decision == "restore":
            return f"Restored {name}. It is the slot's current take."
        if current:
            return f"Rejected {name}. Another take fills its slot. U restores it."
        return f"Rejected {name}. Its slot is back on the schedule. U restores it."

    def _add(self, index: TakeIndex) -> None:
        self._stored |= {take.id: take for take in index.takes}
        self._by_participant[index.participant] = list(map(_listed, list_takes(index)))

    def _all(self) -> list[Listed]:
        return [take for takes in self._by_participant.values() for take in takes]


def _listed(card: ListedTake) -> Listed:
    record, head = card.take.record, card.take.head
    return Listed(
        card.take.id,
        head.participant,
        *record.slot,
        record.time,
        record.frames / head.settings.sample_rate,
        head.simulated,
        card.fate,
        card.verdict,
        tuple(map(printable, card.notes)),
    )


def _spelling(typed: str | None, kind: str, known: list[str]) -> str | None:
    if typed is None or typed in known:
        return typed

    def plain(text: str) -> str:
        return normalise_text(text.replace("_", " ")).casefold()

    if found := next((each for each in known if plain(each) == plain(typed)), None):
        return found
    remedy = suggest(typed, known) or f"Leave out --{kind}."
    raise UsageError(f'This study has no {kind} "{typed}".', remedy)
