"""Carrying out a withdrawal. The tombstone comes first: nothing uses a person after it, and a
second run erases whatever the first could not."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lipcmd_collect.errors import DiskError, explain
from lipcmd_collect.files.disk import erase, make_writable, sync_folder, write_durably
from lipcmd_collect.names import random_id
from lipcmd_collect.study.corrections.moves import Moves
from lipcmd_collect.study.corrections.reviews import review
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import find_participant, participant_lock
from lipcmd_collect.study.participants.participant import write_record
from lipcmd_collect.study.records import Withdrawal, fingerprint
from lipcmd_collect.study.sides import store_before_erasing
from lipcmd_collect.study.take_cache import cache_path
from lipcmd_collect.study.withdrawal.plan import WithdrawalPlan, plan_withdrawal


@dataclass
class Erasure:
    plan: WithdrawalPlan
    left: dict[Path, str] = field(default_factory=dict)  # What could not be erased, and why.

    def erase(self, paths: Iterable[Path]) -> None:
        """Go on past failures. A link stays while its target does, for a second run to find."""
        links = self.plan.links
        for path in paths:
            for link in reversed([each for each in links.ours if each.is_relative_to(path)]):
                if link in links.broken:
                    self.left[link] = f"it leads to {links.ours[link]}, which is not there"
                else:
                    self._erase(links.ours[link], link)
                    self._erase(link, link)
            self._erase(path, path)

    def _erase(self, path: Path, known_as: Path) -> None:
        """All but the links that have to stay."""
        links = self.left.keys() & self.plan.links.ours
        kept = [each for each in links if each.is_relative_to(known_as)]
        try:
            if not kept:
                erase(path)
            elif known_as not in kept:
                for child in path.iterdir():
                    self._erase(child, known_as / child.name)
        except OSError as error:
            self.left[known_as] = (error.strerror or str(error)).lower()


def withdraw(study: Study, participant_id: str) -> Erasure:
    try:
        with participant_lock(study, participant_id):
            done = Erasure(plan := plan_withdrawal(study, participant_id))
            make_writable(home := study.recordings / participant_id)
            _write_tombstones(study, plan)
            _keep_what_others_need(study, plan)
            done.erase((*plan.copies, *plan.own))
            sync_folder(home)
        with study.release_lock() as partial:
            later = Erasure(plan_withdrawal(study, participant_id))  # A `split` may have ended.
            _erase_outputs(study, later, partial)
        # These come last, since a second run finds what was made from them only by their files.
        for path in (study.root / file.path for take in plan.imported for file in take.files):
            done.erase((cache_path(path), path, cache_path(path)))  # It may be written meanwhile.
    except (OSError, DiskError) as error:
        told = explain(error)
        raise DiskError(
            f"{told.cause} The withdrawal of {participant_id} is not finished.", told.remedy
        ) from error
    done.left |= later.left
    return done


def _keep_what_others_need(study: Study, plan: WithdrawalPlan) -> None:
    """Their folders may hold reviews and sides of sessions that have become other people's."""
    folders = {path.relative_to(study.recordings).parts[0] for path in (*plan.own, *plan.copies)}
    for name in study.recorded_protocols():
        opened = study.with_protocol(name)
        Moves.read(opened).apply_late_reviews(
            lambda head: head.session not in plan.provenance.sessions
        )
        store_before_erasing(opened, folders)
        review(
            opened,
            [
                take
                for take in plan.imported
                if take.study.name == name and take.head.session not in plan.provenance.sessions
            ],
            "set_aside",
        )


def _erase_outputs(study: Study, erasure: Erasure, half_built: Path) -> None:
    plan = erasure.plan
    erasure.erase((*plan.outputs.local_releases, half_built))
    for path, entry in plan.outputs.derived.items():
        erasure.erase((path, *path.parent.glob(f".{glob.escape(path.name)}.*.part")))
        if path not in erasure.left:
            erasure.erase([entry])
    for path, data in plan.tables.items():
        try:
            make_writable(path)
            write_durably(path, data)
        except DiskError as error:
            erasure.left[path] = error.cause.rpartition(": ")[2].rstrip(".")
    erasure.erase(list((study.root / "manifests").rglob(".*.csv.*.part")))  # Left by a crash.


def _write_tombstones(study: Study, plan: WithdrawalPlan) -> None:
    """None is ever replaced, so that a merge keeps what each station knew."""
    tombstones = find_participant(study, plan.participant).all(Withdrawal)
    found: dict[str, set[Any]] = {
        "sessions": set(plan.provenance.sessions),
        "releases": set(plan.outputs.releases),
        "takes": {take.id for take in plan.imported},
        "fingerprints": set(map(fingerprint, plan.hashes)),
        "stretches": plan.stretches,
    }
    new = {
        name: sorted(values.difference(*(getattr(tombstone, name) for tombstone in tombstones)))
        for name, values in found.items()
    }
    enrolments = set(plan.provenance.enrolments) - {tombstone.enrolment for tombstone in tombstones}
    if not enrolments and any(new.values()):
        enrolments = {min(plan.provenance.enrolments)}
    for enrolment in sorted(enrolments):
        tombstone = Withdrawal.model_validate(
            {"participant": plan.participant, "enrolment": enrolment, **new}
        )
        write_record(study.recordings / plan.participant, tombstone, f"{enrolment}-{random_id()}")
