"""Checking every file of a study against its journal."""

from lipcmd_collect.dataset.manifest import stale_tables
from lipcmd_collect.dataset.problems import Problem
from lipcmd_collect.dataset.scan import Scan, scan
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.study.corrections.reviews import find_takes, record_decisions, review
from lipcmd_collect.study.damage import SET_ASIDE
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import restore_from_copy
from lipcmd_collect.study.participants.enrolment import participant_lock
from lipcmd_collect.study.records import Dismissal
from lipcmd_collect.study.take import check_files


def validate(study: Study, progress: ProgressCallback = no_progress) -> Scan:
    """The scan, with every problem that the files' bytes add."""
    found = scan(study)
    checked = check_files(study.root, found.stored, progress)
    for file, problem in zip(found.stored, checked, strict=True):
        if problem:
            found.problems.append(
                Problem(file.path, f"{problem} {SET_ASIDE}", file.path.split("/")[1], file.path)
            )
    if stale := stale_tables(study, found.rows):
        found.notices.append(
            f"Out of date: {', '.join(stale)}. `lipcmd-collect split` writes the tables again."
        )
    return found


def set_aside(found: Scan) -> list[Problem]:
    """Give up what is damaged, which puts its slots back on the schedule. No take is erased."""
    solvable = [each for each in found.problems if each.take or each.damage or each.journal]
    for participant in {problem.participant for problem in solvable if problem.participant}:
        theirs = [problem for problem in solvable if problem.participant == participant]
        with participant_lock(found.study, participant):
            for journal in {each.journal for each in theirs if each.journal}:
                restore_from_copy(journal)
            dismissals = [Dismissal(damage=each.damage) for each in theirs if each.damage]
            record_decisions(found.study, participant, dismissals)
        if damaged := [each.take for each in theirs if each.take]:
            review(found.study, find_takes(found.study, *damaged), "set_aside")
    return solvable
