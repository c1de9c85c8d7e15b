"""Giving each source file a slot, and storing it."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from lipcmd_collect.errors import LipcmdError, UsageError
from lipcmd_collect.extras import require_extra
from lipcmd_collect.files.disk import (
    disk_errors,
    erase,
    require_room,
    sync_folder,
    write_durably,
    write_synced,
)
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.model import Slot
from lipcmd_collect.study.compatibility import require_compatible
from lipcmd_collect.study.damage import IMPORT_MARK, spare_files
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.decoding import RawFormat, UnusableFileError
from lipcmd_collect.study.importing.description import Descriptions
from lipcmd_collect.study.importing.known_files import KnownFiles
from lipcmd_collect.study.importing.listing import list_sources
from lipcmd_collect.study.importing.loading import LoadedTake, load_take
from lipcmd_collect.study.importing.recording import CutResult, CutTake, RecordingReader
from lipcmd_collect.study.importing.slots import SlotAllocator
from lipcmd_collect.study.importing.sound_file import (
    OtherStimulusError,
    name_channel_faults,
)
from lipcmd_collect.study.importing.sources import (
    PathOptions,
    SourceFile,
    SourceListing,
)
from lipcmd_collect.study.participants.enrolment import (
    enrol,
    participant_lock,
    participants,
    require_free_id,
    require_recordable,
)
from lipcmd_collect.study.records import ConsentLevel, Cover, DeviceInfo, Setup
from lipcmd_collect.study.store import SessionStore, UnsavedTake
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.study.withdrawal.tombstones import Tombstones

_VIDEO_THREADS = (os.cpu_count() or 1) + 2  # Some always wait for the disk.
_AUDIO_THREADS = min(8, _VIDEO_THREADS)
# Takes that share one flush of the folder and the journal. Clips are large, so theirs is small.
_AUDIO_BATCH, _VIDEO_BATCH = 32, 2 * _VIDEO_THREADS
_MIN_FPS, _MAX_FPS = 1, 1000
_COVER_NAMES = {"voice": "their voice", "face": "their whole face"}
_OVERLAPS = (
    "It overlaps an earlier take, so the same samples could be both learned and tested on. Give "
    "less --context, `reject` that take, or add --keep-faulty."
)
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
    fps: float | None = None  # Of folders of frames.


class ImportedTake(NamedTuple):
    file: SourceFile
    slot: Slot
    flags: tuple[str, ...]


@dataclass
class ImportResult:
    listing: SourceListing
    takes: list[ImportedTake] = field(default_factory=list)
    already: int = 0
    other_contexts: set[float] = field(default_factory=set)  # That some of those were cut with.
    enrolled: list[str] = field(default_factory=list)
    narrower: list[str] = field(default_factory=list)  # People whose consent on record is narrower.
    described: Descriptions = field(default_factory=Descriptions)
    one_channel_of: Counter[int] = field(default_factory=Counter)  # Files, by their channels.
    # Of those, the files in which a channel is faulty or a copy, by what is wrong.
    unused_faults: dict[str, list[str]] = field(default_factory=dict)

    @property
    def added(self) -> list[tuple[str, str, Slot]]:
        """Each take's source, participant and slot."""
        return [(file.path, file.participant, slot) for file, slot, _ in self.takes]

    @property
    def flags(self) -> Counter[str]:
        return Counter(flag for take in self.takes for flag in take.flags)


# The take, why there is none, or None if the study has it already.
_Loaded = LoadedTake | OtherStimulusError | str | None
_Ready = tuple[UnsavedTake, dict[str, int]]  # With its source's rates.


def import_recordings(
    study: Study, options: ImportOptions, progress: ProgressCallback = no_progress
) -> ImportResult:
    """Safe to interrupt: a second run adds what the first did not, in the same slots."""
    require_compatible(study, simulated=False)
    _require_fit(study, options)
    done = ImportResult(list_sources(study, options.folder, options.paths))
    by_person: dict[str, list[SourceFile]] = defaultdict(list)
    for file in done.listing.files:
        by_person[file.participant].append(file)
    with (
        ThreadPoolExecutor(_VIDEO_THREADS if study.protocol.has_video else _AUDIO_THREADS) as pool,
        progress("Importing", len(done.listing.files)) as advance,
    ):
        importer = _Importer(study, options, done, pool)
        for participant, files in by_person.items():
            for handled in importer.add_person(participant, files):
                advance(handled)
    return done


def _require_fit(study: Study, options: ImportOptions) -> None:
    protocol = study.protocol
    if protocol.has_video:
        require_extra("video", "Importing video")
        if not {"video", "face"}.intersection(options.covers):
            raise UsageError(
                "Video is imported only with a consent that covers it. Nothing was written.",
                "If everyone in it has agreed, add --covers "
                f"{','.join([*options.covers, 'video'])}.",
            )
    if options.fps is not None and not _MIN_FPS <= options.fps <= _MAX_FPS:
        raise UsageError(f"--fps must be from {_MIN_FPS} to {_MAX_FPS}.", "Give frames a second.")
    for name, given, signal in (
        ("--channel", options.channel, "audio"),
        ("--raw", options.raw, "audio"),
        ("--fps", options.fps, "video"),
    ):
        if given and signal not in protocol.signals:
            raise UsageError(
                f'{name} is for {signal}, and "{study.name}" has none.',
                "Leave it out, or name another --protocol.",
            )
    if options.channel and protocol.channels > 1:
        raise UsageError(
            f"--channel picks one, and the protocol has channels = {protocol.channels}.",
            "Leave it out, or import into a protocol with channels = 1.",
        )


class _Importer:
    def __init__(
        self, study: Study, options: ImportOptions, done: ImportResult, pool: Executor
    ) -> None:
        self._study, self._options, self._done, self._pool = study, options, done, pool
        self._known_files = KnownFiles(study, done.listing.files)
        done.other_contexts = self._known_files.other_contexts
        self._reader = RecordingReader(
            options.folder, study.protocol, options.raw, options.fps, self._known_files.holds
        )
        self._known = {each.id for each in participants(study)}
        self._tombstones = Tombstones(participants(study))

    def add_person(self, participant: str, files: list[SourceFile]) -> Iterator[int]:
        """Yields how many more files have been dealt with."""
        refusal = self._refusal(participant)
        index = read_index(self._study, participant)
        if participant in self._known and not (refusal or self._options.dry_run):
            _clear_interrupted(self._study, participant)
        slots = SlotAllocator(self._study, index, files)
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
        protocol, wider = self._study.protocol, set(person.covers).difference(stated.covers)
        for cover, held in (("voice", protocol.has_audio), ("face", protocol.has_video)):
            if person.consent == "release" and held and cover in wider:
                return (
                    f"The consent of {participant} covers {_COVER_NAMES[cover]}, so it could be "
                    "published. If that holds for these files too, add --covers "
                    f"{','.join([*stated.covers, cover])}. If not, use another id."
                )
        if person.consent != stated.consent or set(stated.covers).difference(person.covers):
            self._done.narrower.append(participant)
        return None

    def _batches(
        self, files: list[SourceFile], refusal: str | None
    ) -> Iterator[list[tuple[SourceFile, _Loaded]]]:
        """Read one batch ahead, and no more, which keeps memory flat."""
        size = _VIDEO_BATCH if self._study.protocol.has_video else _AUDIO_BATCH
        cuts = self._cuts(files, refusal)
        ahead = self._pool.map(self._load, islice(cuts, size))
        for start in range(0, len(files), size):
            loaded, ahead = ahead, self._pool.map(self._load, islice(cuts, size))
            yield list(zip(files[start : start + size], loaded, strict=True))

    def _cuts(
        self, files: list[SourceFile], refusal: str | None
    ) -> Iterator[Callable[[], CutResult]]:
        for _, group in groupby(files, key=lambda file: file.paths):
            recording = self._reader.open(alike := list(group), refusal)
            yield from (partial(recording.take, number) for number in range(len(alike)))

    def _load(self, get_cut: Callable[[], CutResult]) -> _Loaded:
        options, protocol = self._options, self._study.protocol
        if not isinstance(cut := get_cut(), CutTake):
            return cut
        try:
            take = load_take(cut, protocol, options.channel, keep_faulty=options.keep_faulty)
        except OtherStimulusError as error:
            return error.with_traceback(None)  # Which would keep its samples.
        except UnusableFileError as error:
            return error.one_line
        gone = self._tombstones.of(*take.source.hashes, *(t.sha256 for t in take.tracks.values()))
        if gone and not options.new_consent:
            return (
                f"It is a recording of {gone.participant}, who has withdrawn. Delete it, or if "
                "they have consented anew, add --new-consent."
            )
        return take._replace(source=take.source.model_copy(update={"new_consent": bool(gone)}))

    def _place(self, file: SourceFile, loaded: _Loaded, slots: SlotAllocator) -> _Ready | None:
        done = self._done
        if isinstance(loaded, OtherStimulusError):
            holds = done.described.add(loaded.holds, file.path)
            done.listing.leave_out(file, f"{loaded.mismatch} It holds {holds.summary}.")
        elif isinstance(loaded, str):
            done.listing.leave_out(file, loaded)
        elif loaded is None or self._known_files.claims(file, loaded.source):
            done.already += 1
        elif (shared := self._known_files.shared(loaded.sha256, loaded.source)) == (
            "overlap",
        ) and not self._options.keep_faulty:
            done.listing.leave_out(file, _OVERLAPS)
        elif isinstance(slot := slots.claim(file), str):
            done.listing.leave_out(file, slot)
        else:
            verdict = loaded.verdict.in_mode(self._study.protocol.mode_of(slot))
            self._known_files.add(loaded.sha256, loaded.source)
            verdict = replace(verdict, flags=(*verdict.flags, *shared))
            done.takes.append(ImportedTake(file, slot, verdict.flags))
            if loaded.holds:
                done.described.add(loaded.holds, file.path)
            if loaded.unused_channels:
                done.one_channel_of[loaded.unused_channels + 1] += 1
            for fault in name_channel_faults(loaded.unused_faults):
                done.unused_faults.setdefault(fault, []).append(file.path)
            if file.participant not in self._known and file.participant not in done.enrolled:
                done.enrolled.append(file.participant)
            return UnsavedTake(slot, loaded.tracks, verdict, source=loaded.source), loaded.rates
        return None

    def _open(self, participant: str) -> SessionStore:
        if participant not in self._known:
            level, covers = self._options.consent, self._options.covers
            enrol(self._study, participant, level, covers=covers, text=_CONSENT_TEXT)
            self._known.add(participant)
        return SessionStore(self._study, participant, simulated=False, protocol_checked=True)

    def _save(self, store: SessionStore, ready: list[_Ready]) -> None:
        require_room(
            store.folder,
            sum(len(track.data) for take, _ in ready for track in take.tracks.values()),
            "the next files",
        )
        for rates, alike in groupby(ready, key=lambda each: each[1]):
            more = {n: DeviceInfo(end="import", name="import", rate=r) for n, r in rates.items()}
            first, setup = more.pop(next(iter(more))), store.setup
            if not setup or (setup.device, setup.more_devices) != (first, more):
                store.setup = Setup(device=first, more_devices=more)
            store.save_all([take for take, _ in alike], self._write_together)

    def _write_together(self, files: list[tuple[Path, bytes]]) -> None:
        with disk_errors(folder := files[0][0].parent):
            list(self._pool.map(lambda file: write_synced(*file), files))
            sync_folder(folder)


def _clear_interrupted(study: Study, participant: str) -> None:
    """Delete the copies that an interrupted import wrote but did not journal."""
    for mark in study.takes_folder(participant).glob(f"*/{IMPORT_MARK}"):
        with participant_lock(study, participant):
            spare = dict(spare_files(study, read_index(study, participant)))
            for name in (*spare.get(mark.parent.name, ()), IMPORT_MARK):
                erase(mark.parent / name)
            with suppress(OSError):
                mark.parent.rmdir()  # Only if it is empty.
