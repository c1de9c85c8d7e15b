"""Two stations that do random things to one study, beside a plain account of what each knows."""

import hashlib
import random
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

import soundfile
import torch

from lipcmd_collect import open_dataset
from lipcmd_collect.dataset.publish import publish
from lipcmd_collect.dataset.release.metadata import Publishing
from lipcmd_collect.dataset.scan import scan
from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.models.training.distributed import Distributed
from lipcmd_collect.models.training.loop import Callbacks
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.models.training.runs import TrainJob, train
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.study.corrections.reassignment import reassign
from lipcmd_collect.study.corrections.rename import rename
from lipcmd_collect.study.corrections.reviews import find_takes, review
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.importer import import_recordings
from lipcmd_collect.study.importing.options import ImportOptions
from lipcmd_collect.study.importing.sources import PathOptions
from lipcmd_collect.study.participants.enrolment import change_consent, enrol, participants
from lipcmd_collect.study.store import SessionStore
from lipcmd_collect.study.take_index import read_indexes
from lipcmd_collect.study.withdrawal.erasure import withdraw
from tests.support.studies import audio, copy_of, make_study, merge, read_csv, tone

FRAMES = 11100
STEPS = {
    "record": 4, "bring": 3, "reject": 1, "reassign": 2, "rename": 2,
    "consent": 4, "merge": 4, "withdraw": 1.5, "train": 1, "split": 5,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Consent:
    person: int
    level: str
    voice: bool
    after: frozenset


@dataclass
class Station:
    study: Study
    consents: set = field(default_factory=set)
    withdrawn: set = field(default_factory=set)
    erased: set = field(default_factory=set)  # Samples, by their hash.
    sides: dict = field(default_factory=dict)
    models: dict = field(default_factory=dict)  # The samples that each learned from.
    listed: set = field(default_factory=set)

    def holding(self, person):
        theirs = {each for each in self.consents if each.person == person}
        return theirs.difference(*(each.after for each in theirs))

    def takes(self):
        return [take for _, index in read_indexes(self.study) for take in index.takes]


class Stations:
    def __init__(self, folder, seed):
        self.folder, self.random, self.numbers = folder, random.Random(seed), count()
        study = make_study(folder / "a", ["yes", "no"], 10, 0.25, "[checks]\nmovement = false")
        self.people = {}  # By each id that they have had.
        self.source = {}  # The samples of each published file, by its hash.
        self.voiced, self.reassigned, self.sounds, self.done = set(), set(), [], Counter()
        first = Station(study)
        for person in range(4):
            self.people[id := f"p{next(self.numbers)}"] = person
            enrol(study, id, "release")
            first.consents.add(Consent(person, "release", False, frozenset()))
        self.both = [first, Station(copy_of(study, folder / "b"), set(first.consents))]

    def step(self):
        (name,) = self.random.choices(list(STEPS), list(STEPS.values()))
        station = self.random.choice(self.both)
        with suppress(LipcmdError):
            getattr(self, name)(station)
            self.done[name] += 1
        self.check(station)

    def someone(self, station):
        present = [each.id for each in participants(station.study) if not each.withdrawn]
        return self.random.choice(present or ["p0"])

    def some_take(self, station):
        takes = sorted(station.takes(), key=lambda take: take.record.sha256)
        return self.random.choice(takes).path if takes else "nothing.1"

    def record(self, station):
        with SessionStore(station.study, self.someone(station), simulated=False) as store:
            for slot in self.random.sample(station.study.protocol.slots, 6):
                flags = ("voice",) if self.random.random() < 0.15 else ()
                samples = tone(FRAMES, seed=next(self.numbers))
                take = store.save(slot, audio(samples), Verdict(flags=flags))
                self.voiced.update([take.id] if flags else [])

    def bring(self, station):
        """New sounds, and some that were imported before, as anyone and in another container."""
        (folder := self.folder / f"import-{next(self.numbers)}").mkdir()
        self.sounds += [(word, next(self.numbers)) for word in ("yes", "no") * 2]
        again = self.random.sample(self.sounds, 2)
        for n, (word, seed) in enumerate(self.sounds[-4:] + again):
            suffix = self.random.choice(["wav", "flac"])
            samples = (tone(FRAMES, seed=seed) * 32767).astype("int16")
            soundfile.write(folder / f"{word}_{n}.{suffix}", samples, 44100)
        paths = PathOptions("{word}_{}.{}", self.someone(station))
        import_recordings(station.study, ImportOptions(folder, paths, "release", covers=("voice",)))

    def reject(self, station):
        review(station.study, find_takes(station.study, self.some_take(station)), "reject")

    def reassign(self, station):
        done = reassign(station.study, self.some_take(station), self.someone(station))
        self.reassigned.update(
            t.record.sha256 for t in station.takes() if t.head.session == done.session
        )

    def rename(self, station):
        old, new = self.someone(station), f"p{next(self.numbers)}"
        self.people[new] = self.people.get(old)
        # Two stations that rename one person differently have made two people of them.
        if not any(
            each.id == old and each.renamings
            for other in self.both
            for each in participants(other.study, vacated=True)
        ):
            rename(station.study, old, new)

    def consent(self, station):
        id, voice = self.someone(station), self.random.random() < 0.5
        level = self.random.choice(["record", "release", "release"])
        change_consent(station.study, id, level, ("voice",) if voice else ())
        station.consents.add(Consent(self.people[id], level, voice, frozenset(station.consents)))

    def merge(self, station):
        (other,) = (each for each in self.both if each is not station)
        merge(other.study, station.study)
        station.consents |= other.consents
        station.withdrawn |= other.withdrawn
        station.erased |= other.erased
        for samples, side in other.sides.items():
            if station.sides.setdefault(samples, side) != side:
                station.sides[samples] = "train"
        self.follow_remedies(station)

    def follow_remedies(self, station):
        """Do as `validate` says, and withdraw people on every station, as `withdraw` says."""
        for _ in range(8):
            said = " ".join(problem.message for problem in scan(station.study).problems)
            for command in sorted(set(re.findall(r"`lipcmd-collect ([^`]+)`", said))):
                with suppress(LipcmdError):
                    match command.split():
                        case ["participant", "rename", old, new]:
                            rename(station.study, old, new)
                        case ["participant", "withdraw", id]:
                            self.erase(station, id)
                        case ["reassign", session, *_]:
                            reassign(station.study, session)
            if twice := re.search(r"it is also (\S+) of", said):
                review(station.study, find_takes(station.study, twice[1]), "reject")
            if not said:
                break
        assert not said, f"A remedy does not work: {said}"
        for each in participants(station.study):
            if each.withdrawn:
                self.erase(station, each.id)

    def withdraw(self, station):
        id = self.someone(station)
        theirs = {t.record.sha256 for t in station.takes() if t.head.participant == id}
        self.erase(station, id)
        station.withdrawn.add(self.people[id])
        station.erased |= theirs

    def erase(self, station, id):
        outputs = withdraw(station.study, id).plan.outputs
        station.listed.update(outputs.models, outputs.unsure)

    def train(self, station):
        dataset = open_dataset(station.study.root, station.study.name)
        (fold,) = dataset.folds()
        job = TrainJob(dataset, fold, "compact", TrainOptions(epochs=1))
        folder = train(job, Distributed(torch.device("cpu")), Callbacks()).folder
        station.models[folder.resolve()] = {row.sha256 for row in fold.train}
        for side in ("train", "test"):
            self.use(station, [row.sha256 for row in getattr(fold, side)], side)

    def split(self, station):
        study = station.study
        for take in station.takes():
            with suppress(LipcmdError):
                cleaned = study.protocol.audio.sanitise(take.files[0].read(study.root))
                self.source[hashlib.sha256(cleaned).hexdigest()] = take.record.sha256
        chosen = Publishing.read(study).with_flagged(drop=None, keep=self.random.random() < 0.7)
        release = publish(scan(study, chosen)).release
        for side in ("train", "test"):
            rows = read_csv(release / f"data/{side}.csv")
            for row in rows:
                holding = station.holding(person := self.people[row["participant"]])
                assert person not in station.withdrawn, "without consent"
                assert all(each.level == "release" for each in holding), "without consent"
                covered = all(each.voice for each in holding)
                assert covered or row["id"] not in self.voiced, "without consent"
            self.use(station, [self.source[row["sha256"]] for row in rows], side)

    def use(self, station, hashes, side):
        for samples in set(hashes) - station.erased:  # All that had used those is recalled.
            assert station.sides.setdefault(samples, side) == side, "changed side"

    def check(self, station):
        with suppress(LipcmdError):
            dataset = open_dataset(station.study.root, station.study.name)
            train, test = (
                {row.sha256 for row in side.rows} for side in (dataset.train, dataset.test)
            )
            assert not train & test, "on both sides"
            for side, hashes in {"train": train, "test": test}.items():
                self.use(station, hashes & station.sides.keys(), side)
        # A session that another station found to be someone else's is that person's.
        gone = station.erased - self.reassigned
        for path in station.study.root.rglob("*.wav") if gone else ():
            samples = hashlib.sha256(path.read_bytes()).hexdigest()
            assert self.source.get(samples, samples) not in gone, "remains unlisted"
        for folder, learned in station.models.items():
            assert folder in station.listed or not learned & gone, "remains unlisted"
