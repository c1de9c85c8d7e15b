"""Small studies, and takes put into them without a recorder."""

import csv
import json
import shutil
import zlib

import numpy as np

from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import change_consent, participants
from lipcmd_collect.study.store import SessionStore

WORDS = ("help", "play", "good bye")
LOOPBACK = "[checks]\nmovement = false\n"  # No lips move on a virtual card.
NO_PRACTICE = "[session]\npractice_takes = 0\n"


def make_study(root, words=WORDS, repetitions=5, seconds=1.0, extra="", name="mini"):
    Study.create(root)
    (root / "protocols" / f"{name}.toml").write_text(
        f"words = {json.dumps(list(words), ensure_ascii=False)}\nrepetitions = {repetitions}\n"
        f"[take]\nseconds = {seconds}\nprompt_seconds = 0.05\n{extra}",
        encoding="utf-8",
    )
    return Study(root, name)


def edit_protocol(study, old, new):
    """The study as it is opened after the edit."""
    text = study.protocol_path.read_text("utf-8")
    assert old in text
    study.protocol_path.write_text(text.replace(old, new), "utf-8")
    return Study(study.root, study.name)


def tone(frames, rate=44100, frequency_hz=20000, level=0.1, seed=0):
    noise = np.random.default_rng(seed).normal(0, 1e-4, frames)
    wave = level * np.sin(2 * np.pi * frequency_hz * np.arange(frames) / rate)
    return (wave + noise).astype(np.float32)


def audio(samples):
    """A take's tracks, from one channel."""
    return {"audio": Track(samples[None])}


def record(study, participant="p01", slots=None, *, simulated=False, redo=False, **verdict):
    """One session with a take for each slot. `verdict` may give `reasons` or `flags`."""
    with SessionStore(study, participant, simulated=simulated) as store:
        seed = len(store.index.takes) + zlib.crc32(f"{study.root.name}/{participant}".encode())
        return [
            store.save(
                slot,
                audio(tone(study.protocol.take_frames, seed=seed + n)),
                Verdict(**verdict),
                redo=redo,
            )
            for n, slot in enumerate(study.protocol.slots if slots is None else slots)
        ]


def journal_of(study, take):
    return study.takes_folder(take.head.participant) / f"{take.head.session}.jsonl"


def as_after_a_crash(journal):
    """The journal of a session that was never closed."""
    journal.with_suffix(".closed").unlink()
    return journal


def audio_of(study, participant):
    return {path.read_bytes() for path in (study.recordings / participant).rglob("*.wav")}


def merge(source, target):
    shutil.copytree(source.recordings, target.recordings, dirs_exist_ok=True)


def copy_of(study, folder):
    return Study(shutil.copytree(study.root, folder), study.name)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def files_in(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def publishing_file(study):
    return study.root / "publishing" / f"{study.name}.toml"


def write_publishing(study, text):
    publishing_file(study).parent.mkdir(exist_ok=True)
    publishing_file(study).write_text(text, "utf-8")


def cover_voices(study):
    for person in participants(study):
        if person.consent == "release" and not person.covers:
            change_consent(study, person.id, "release", ("voice",))
