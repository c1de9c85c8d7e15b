"""A study, as the review's screen sees it."""

from lipcmd_collect.cli.output import printable
from lipcmd_collect.dataset.review import decide
from lipcmd_collect.dataset.take_list import Card, cards, shades_of_take
from lipcmd_collect.errors import UsageError, suggest
from lipcmd_collect.protocol.model import tidy_word
from lipcmd_collect.signals.acoustic.image import Shades
from lipcmd_collect.signals.verdict import FLAGS, REASONS
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.advice import FINDINGS
from lipcmd_collect.study.take_index import Ledger, Take, ledgers, read_ledger
from lipcmd_collect.tui.review.model import Decision, Listed, Wanted

_TAGS = ("current", "replaced", "doubted", "rejected", "rejected in review", "set aside", "noted")
_ALREADY = {"reject": ("rejected in review", "set aside"), "restore": ("current",)}


class StudyShelf:
    def __init__(self, study: Study) -> None:
        self.name = study.name
        self._study = study
        self._stored: dict[str, Take] = {}
        self._by_participant: dict[str, list[Listed]] = {}
        for ledger in ledgers(study):
            self._take_in(ledger)
        self.takes = self._all()

    def wanted(self, participant: str | None, word: str | None, flag: str | None) -> Wanted:
        """Filters as they were typed, in the study's own spelling."""
        tags = [
            *_TAGS,
            *FLAGS,
            *REASONS,
            *FINDINGS,
            *{tag for take in self.takes for tag in take.tags},
        ]
        return Wanted(
            _spelling(participant, "participant", list(self._by_participant)),
            _spelling(word, "word", list(self._study.protocol.labels)),
            _spelling(flag, "flag", tags),
        )

    def path_of(self, take: Listed) -> str | None:
        return self._stored[take.id].path

    def shades(self, take: Listed) -> Shades:
        return shades_of_take(self._study, self._stored[take.id])

    def decide(self, take: Listed, decision: Decision) -> str:
        name = f"{take.word} #{take.repetition} of {take.participant}"
        if take.fate == "rejected":
            return f"The checks rejected {name}, and that stands."
        if take.fate in _ALREADY[decision]:
            return f"{name} is already {take.fate}."
        ((_, current),) = decide(self._study, [take.id], decision)
        self._take_in(read_ledger(self._study, take.participant))
        self.takes = self._all()
        if decision == "restore":
            return f"Restored {name}. It is the slot's current take."
        if current:
            return f"Rejected {name}. Another take fills its slot. U restores it."
        return f"Rejected {name}. Its slot is back on the schedule. U restores it."

    def _take_in(self, ledger: Ledger) -> None:
        self._stored |= {take.id: take for take in ledger.takes}
        self._by_participant[ledger.participant] = list(map(_listed, cards(ledger)))

    def _all(self) -> list[Listed]:
        return [take for takes in self._by_participant.values() for take in takes]


def _listed(card: Card) -> Listed:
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
        return tidy_word(text.replace("_", " ")).casefold()

    if found := next((each for each in known if plain(each) == plain(typed)), None):
        return found
    remedy = suggest(typed, known) or f"Leave out --{kind}."
    raise UsageError(f'This study has no {kind} "{typed}".', remedy)
