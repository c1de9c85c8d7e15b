"""Giving each source file a slot, and storing it."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.errors import LipcmdError, UsageError
from lipcmd_collect.files.disk import (
    disk_errors,
    erase,
    require_room,
    sync_folder,
    write_durably,
    write_synced,
)
from lipcmd_collect.names import counted
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.compatibility import require_compatible
from lipcmd_collect.study.damage import IMPORT_MARK, spare_files
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.decoding import RawFormat, UnusableFileError
from lipcmd_collect.study.importing.description import Description, Descriptions
from lipcmd_collect.study.importing.known_files import KnownFiles
from lipcmd_collect.study.importing.sound_file import (
    OtherStimulusError,
    SoundFile,
    name_channel_faults,
    read_sound,
)
from lipcmd_collect.study.importing.sources import (
    LeftOut,
    PathOptions,
    SourceFile,
    SourceListing,
    list_sources,
)
from lipcmd_collect.study.participants.enrolment import (
    enrol,
    participant_lock,
    participants,
    require_free_id,
    require_recordable,
)
from lipcmd_collect.study.records import ConsentLevel, Cover, DeviceInfo, ImportSource, Setup
from lipcmd_collect.study.store import EncodedTrack, SessionStore, UnsavedTake
from lipcmd_collect.study.take_index import TakeIndex, read_index
from lipcmd_collect.study.withdrawal.tombstones import Tombstones

_BATCH = 32  # Takes that share one flush of the folder and the journal.
_THREADS = min(8, (os.cpu_count() or 1) + 2)  # Some always wait for the disk.
_CONSENT_TEXT = (
    "Given elsewhere, for recordings made there. Whoever imported them stated its level."
)


@dataclass(frozen=True)
class ImportOptions:
    folder: Path
    paths: PathOptions
    consent: ConsentLevel
    channel: int | None = None
    keep_faulty: bool = False
    dry_run: bool = False
    new_consent: bool = False  # Of someone who withdrew, to the use of their old files.
    covers: tuple[Cover, ...] = ()
    raw: RawFormat | None = None


@dataclass
class ImportResult:
    listing: SourceListing
    added: list[tuple[str, str, Slot]] = field(default_factory=list)  # Source, participant, slot.
    already: int = 0
    flags: Counter[str] = field(default_factory=Counter)
    enrolled: list[str] = field(default_factory=list)
    narrower: list[str] = field(default_factory=list)  # People whose consent on record is narrower.
    described: Descriptions = field(default_factory=Descriptions)
    one_channel_of: Counter[int] = field(default_factory=Counter)  # Files, by their channels.
    # Of those, the files in which a channel is faulty or a copy, by what is wrong.
    unused_faults: dict[str, list[str]] = field(default_factory=dict)


class _LoadedFile(NamedTuple):
    tracks: dict[str, EncodedTrack]
    verdict: Verdict
    source: ImportSource
    rate: int
    unused_channels: int
    unused_faults: dict[int, str]
    holds: Description | None


# The take, why there is none, or None if the study has it already.
_Loaded = _LoadedFile | OtherStimulusError | str | None


def import_recordings(
    study: Study, options: ImportOptions, progress: ProgressCallback = no_progress
) -> ImportResult:
    """Safe to interrupt: a second run adds what the first did not, in the same slots."""
    require_compatible(study, simulated=False)
    if others := study.protocol.signals[1:]:
        raise UsageError(
            f"Sound files hold no {others[0]}.", "Import into a protocol of audio alone."
        )
    if study.protocol.has_video and not {"video", "face"}.intersection(options.covers):
        raise UsageError(
            "Video is imported only with a consent that covers it.",
            "If the people in it agreed, add --covers video.",
        )
    if options.channel and study.protocol.channels > 1:
        raise UsageError(
            f"--channel picks one, and the protocol has channels = {study.protocol.channels}.",
            "Leave it out, or import into a protocol with channels = 1.",
        )
    done = ImportResult(list_sources(study, options.folder, options.paths))
    by_person: dict[str, list[SourceFile]] = defaultdict(list)
    for file in done.listing.files:
        by_person[file.participant].append(file)
    with (
        ThreadPoolExecutor(_THREADS) as pool,
        progress("Importing", len(done.listing.files)) as advance,
    ):
        importer = _Importer(study, options, done, pool)
        for participant, files in by_person.items():
            for handled in importer.add_person(participant, files):
                advance(handled)
    return done


class _Importer:
    def __init__(
        self, study: Study, options: ImportOptions, done: ImportResult, pool: Executor
    ) -> None:
        self._study, self._options, self._done, self._pool = study, options, done, pool
        self._known_files = KnownFiles(study, done.listing.files)
        self._known = {each.id for each in participants(study)}
        self._tombstones = Tombstones(participants(study))

    def add_person(self, participant: str, files: list[SourceFile]) -> Iterator[int]:
        """Yields how many more files have been dealt with."""
        refusal = self._refusal(participant)
        index = read_index(self._study, participant)
        if participant in self._known and not (refusal or self._options.dry_run):
            _clear_interrupted(self._study, participant)
        slots = _SlotAllocator(self._study, index)
        sessions: dict[str, list[SourceFile]] = defaultdict(list)
        for file in files:
            sessions[file.session].append(file)
        with ExitStack() as stack:
            store = None
            for session in sessions.values():
                mark = None
                for batch in self._batches(session, refusal):
                    ready = [each for pair in batch if (each := self._place(*pair, slots))]
                    if ready and not self._options.dry_run:
                        store = store or stack.enter_context(self._open(participant))
                        if not mark:
                            write_durably(mark := store.folder / IMPORT_MARK, b"")
                        self._save(store, ready)
                    yield len(batch)
                if store and mark:
                    erase(mark)
                    store.next_session()

    def _refusal(self, participant: str) -> str | None:
        try:
            if participant not in self._known:
                require_free_id(self._study, participant)
                twins = (id for id in self._done.enrolled if id.lower() == participant.lower())
                twin = next(twins, None)
                return twin and f'"{twin}" and "{participant}" differ only in case. Give --alias.'
            person = require_recordable(self._study, participant, simulated=False)
        except LipcmdError as error:
            return error.one_line
        stated = self._options
        if person.consent == "release" and stated.consent == "record":
            return (
                f"{participant} has consented to release, so these would be published. Narrow "
                f"that with `participant consent {participant} record`, or use another id."
            )
        if person.consent == "release" and "voice" in set(person.covers).difference(stated.covers):
            return (
                f"The consent of {participant} covers their voice, so it could be published. If "
                "that holds for these files too, add --covers voice. If not, use another id."
            )
        if person.consent != stated.consent or set(stated.covers).difference(person.covers):
            self._done.narrower.append(participant)
        return None

    def _batches(
        self, files: list[SourceFile], refusal: str | None
    ) -> Iterator[list[tuple[SourceFile, _Loaded]]]:
        """Read one batch ahead, and no more, which keeps memory flat."""
        load = partial(self._load, refusal=refusal)
        ahead = self._pool.map(load, files[:_BATCH])
        for start in range(0, len(files), _BATCH):
            loaded, ahead = ahead, self._pool.map(load, files[start + _BATCH : start + 2 * _BATCH])
            yield list(zip(files[start : start + _BATCH], loaded, strict=True))

    def _load(self, file: SourceFile, refusal: str | None) -> _Loaded:
        options, protocol = self._options, self._study.protocol
        try:
            with (path := options.folder / file.path).open("rb", buffering=0) as opened:
                sha256 = hashlib.file_digest(opened, "sha256").hexdigest()
            if self._known_files.holds(file, sha256):
                return None
            if refusal:
                return refusal
            if protocol.has_audio:
                sound = read_sound(
                    path,
                    protocol,
                    options.channel,
                    keep_faulty=options.keep_faulty,
                    raw=options.raw,
                )
            else:
                from lipcmd_collect.study.importing.video_file import read_video

                clip, verdict = read_video(path, Video.of(protocol))
                rate = round(len(clip.times) / clip.seconds)
                sound = SoundFile(clip, verdict, rate, 1, 0, {}, None)  # type: ignore[arg-type]
        except OSError as error:
            return f"It cannot be read: {error.strerror}."
        except OtherStimulusError as error:
            return error.with_traceback(None)  # Which would keep its samples.
        except UnusableFileError as error:
            return error.one_line
        name = protocol.signals[0]
        tracks = {name: EncodedTrack.of(protocol.signal[name], Track(sound.samples))}
        gone = self._tombstones.of(sha256, tracks[name].sha256)
        if gone and not options.new_consent:
            return (
                f"It is a recording of {gone.participant}, who has withdrawn. Delete it, or if "
                "they have consented anew, add --new-consent."
            )
        source = ImportSource(
            path=file.storable_path, sha256=sha256, channel=sound.channel, new_consent=bool(gone)
        )
        return _LoadedFile(
            tracks,
            sound.verdict,
            source,
            sound.rate,
            sound.unused_channels,
            sound.unused_faults,
            sound.holds,
        )

    def _place(
        self, file: SourceFile, loaded: _Loaded, slots: "_SlotAllocator"
    ) -> tuple[UnsavedTake, int] | None:
        done = self._done
        if isinstance(loaded, OtherStimulusError):
            holds = done.described.add(loaded.holds, file.path)
            reason = f"{loaded.mismatch} It holds {holds.summary}."
            done.listing.left_out.append(LeftOut(file.path, reason))
        elif isinstance(loaded, str):
            done.listing.left_out.append(LeftOut(file.path, loaded))
        elif loaded is None or self._known_files.claims(file, loaded.source.sha256):
            done.already += 1
        elif isinstance(slot := slots.claim(file), str):
            done.listing.left_out.append(LeftOut(file.path, slot))
        else:
            verdict = loaded.verdict.in_mode(self._study.protocol.mode_of(slot))
            sha256 = loaded.tracks[self._study.protocol.signals[0]].sha256
            if sha256 in self._known_files.stored:
                verdict = replace(verdict, flags=(*verdict.flags, "duplicate"))
            self._known_files.stored.add(sha256)
            done.added.append((file.path, file.participant, slot))
            done.flags.update(verdict.flags)
            if loaded.holds:
                done.described.add(loaded.holds, file.path)
            if loaded.unused_channels:
                done.one_channel_of[loaded.unused_channels + 1] += 1
            for fault in name_channel_faults(loaded.unused_faults):
                done.unused_faults.setdefault(fault, []).append(file.path)
            if file.participant not in self._known and file.participant not in done.enrolled:
                done.enrolled.append(file.participant)
            take = UnsavedTake(slot, loaded.tracks, verdict, source=loaded.source)
            return take, loaded.rate
        return None

    def _open(self, participant: str) -> SessionStore:
        if participant not in self._known:
            level, covers = self._options.consent, self._options.covers
            enrol(self._study, participant, level, covers=covers, text=_CONSENT_TEXT)
            self._known.add(participant)
        return SessionStore(self._study, participant, simulated=False, protocol_checked=True)

    def _save(self, store: SessionStore, ready: list[tuple[UnsavedTake, int]]) -> None:
        require_room(
            store.folder,
            sum(len(track.data) for take, _ in ready for track in take.tracks.values()),
            "the next files",
        )
        for rate, alike in groupby(ready, key=lambda each: each[1]):
            if not store.setup or store.setup.device.rate != rate:
                store.setup = Setup(device=DeviceInfo(end="import", name="import", rate=rate))
            store.save_all([take for take, _ in alike], self._write_together)

    def _write_together(self, files: list[tuple[Path, bytes]]) -> None:
        with disk_errors(folder := files[0][0].parent):
            list(self._pool.map(lambda file: write_synced(*file), files))
            sync_folder(folder)


class _SlotAllocator:
    """One participant's slots, as they fill."""

    def __init__(self, study: Study, index: TakeIndex) -> None:
        self._study = study
        self._filled = set(index.current(simulated=False))

    def claim(self, file: SourceFile) -> Slot | str:
        most = self._study.protocol.repetitions_in(file.condition)
        wanted = range(1, most + 1) if file.repetition is None else [file.repetition]
        for repetition in wanted:
            slot = Slot(file.word, file.condition, repetition)
            if repetition <= most and slot not in self._filled:
                self._filled.add(slot)
                return slot
        if file.repetition is not None and file.repetition <= most:
            return "Its slot has a take already. `reject` that one first, to replace it."
        return (
            f"The protocol has {counted(most, 'repetition')}, and no slot for it. Raise "
            f"`repetitions` in {self._study.relative(self._study.protocol_path)}, then import "
            "again."
        )


def _clear_interrupted(study: Study, participant: str) -> None:
    """Delete the copies that an interrupted import wrote but did not journal."""
    for mark in study.takes_folder(participant).glob(f"*/{IMPORT_MARK}"):
        with participant_lock(study, participant):
            spare = dict(spare_files(study, read_index(study, participant)))
            for name in (*spare.get(mark.parent.name, ()), IMPORT_MARK):
                erase(mark.parent / name)
            with suppress(OSError):
                mark.parent.rmdir()  # Only if it is empty.
