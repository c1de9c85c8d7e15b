"""Checking every file of a study against its journal."""

import hashlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lipcmd_collect.dataset.manifest import stale_tables
from lipcmd_collect.dataset.parallel import in_batches
from lipcmd_collect.dataset.problems import SET_ASIDE, Problem
from lipcmd_collect.dataset.survey import Stored, Survey, survey
from lipcmd_collect.study import wav
from lipcmd_collect.study.files import read_stored
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.journal import mend
from lipcmd_collect.study.participants import writing
from lipcmd_collect.study.progress import Meter, unmetered
from lipcmd_collect.study.reviews import dismiss, review


def validate(study: Study, meter: Meter = unmetered) -> Survey:
    """The survey, with every problem that the files' bytes add."""
    found = survey(study)
    found.problems += in_batches(partial(_check, study.root), found.stored, 64, "Checking", meter)
    if stale := stale_tables(study, found.rows):
        found.notices.append(
            f"Out of date: {', '.join(stale)}. `lipcmd-collect split` writes the tables again."
        )
    return found


def set_aside(found: Survey) -> list[Problem]:
    """Give up what is damaged, which puts its slots back on the schedule. No take is erased."""
    solvable = [each for each in found.problems if each.take or each.damage or each.journal]
    for participant in {problem.participant for problem in solvable if problem.participant}:
        theirs = [problem for problem in solvable if problem.participant == participant]
        with writing(found.study, participant):
            for journal in {each.journal for each in theirs if each.journal}:
                mend(journal)
        review(found.study, participant, {each.take for each in theirs if each.take}, "set_aside")
        dismiss(found.study, participant, [each.damage for each in theirs if each.damage])
    return solvable


def file_fault(path: Path | str, sample_rate: int, frames: int, sha256: str) -> str | None:
    """How a take's file differs from what was promised, if it does."""
    try:
        data = read_stored(path)
    except FileNotFoundError:
        return "The file is missing."
    except OSError as error:
        return f"The file cannot be read: {error.strerror}."
    as_written = len(data) == wav.HEADER_BYTES + frames * wav.BYTES_A_FRAME and data.startswith(
        wav.header(sample_rate, frames)
    )
    if not as_written and (fault := _shape_fault(wav.shape_of(data), sample_rate, frames)):
        return fault
    if hashlib.sha256(data).hexdigest() != sha256:
        return "The file's bytes have changed: its SHA-256 is not the one on record."
    return None


def _shape_fault(shape: wav.Shape | None, sample_rate: int, frames: int) -> str | None:
    if shape is None:
        return "The file is not a PCM WAV file."
    if shape[:3] != (1, 16, sample_rate):
        found = f"{shape.channels} channels of {shape.bits} bits at {shape.rate} Hz"
        return f"The file has {found}, not 1 channel of 16 bits at {sample_rate} Hz."
    if shape.frames != frames:
        return f"The file holds {shape.frames} frames, not {frames}."
    return None


def _check(root: Path, batch: Sequence[Stored]) -> list[Problem]:
    return [
        Problem(each.path, f"{fault} {SET_ASIDE}", each.participant, each.take)
        for each in batch
        if (fault := file_fault(f"{root}/{each.path}", each.sample_rate, each.frames, each.sha256))
    ]
