"""Putting decisions about earlier takes on the record."""

from collections.abc import Collection, Iterable
from typing import Literal

from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import JournalWriter
from lipcmd_collect.study.ledger import read_ledger
from lipcmd_collect.study.names import random_id
from lipcmd_collect.study.participants import writing
from lipcmd_collect.study.protocol import Slot
from lipcmd_collect.study.records import Dismissal, Entry, Review, ReviewHead


def review(
    study: Study,
    participant: str,
    take_ids: Collection[str],
    action: Literal["reject", "restore", "set_aside"],
) -> None:
    with writing(study, participant):
        takes = read_ledger(study, participant).takes
        choices: dict[Slot, int] = {}
        for take in takes:
            choices[take.record.slot] = max(take.choice, choices.get(take.record.slot, 0))
        decisions = [
            Review(take=take.id, action=action, choice=choices[take.record.slot] + 1)
            for take in takes
            if take.id in take_ids
        ]
        _record(study, participant, decisions)


def dismiss(study: Study, participant: str, damage_keys: Iterable[str]) -> None:
    with writing(study, participant):
        _record(study, participant, [Dismissal(damage=key) for key in damage_keys])


def _record(study: Study, participant: str, decisions: Collection[Entry]) -> None:
    if decisions:
        path = study.takes_folder(participant) / f"review-{random_id()}.jsonl"
        JournalWriter(path, ReviewHead(participant=participant)).append(*decisions)
