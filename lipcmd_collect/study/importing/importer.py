"""Giving each source file a slot, and storing it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import groupby, islice

from lipcmd_collect.errors import LipcmdError
from lipcmd_collect.files.disk import erase, write_durably
from lipcmd_collect.parallel import in_workers, usable_cores
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.study.compatibility import require_compatible
from lipcmd_collect.study.damage import IMPORT_MARK
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.importing.consent import CONSENT_TEXT, wider_consent
from lipcmd_collect.study.importing.errors import UnusableFileError
from lipcmd_collect.study.importing.known_files import KnownFiles
from lipcmd_collect.study.importing.listing import list_sources
from lipcmd_collect.study.importing.loading import LoadedTake, load_take
from lipcmd_collect.study.importing.options import ImportOptions, require_fitting
from lipcmd_collect.study.importing.recording import CutResult, CutTake, RecordingReader
from lipcmd_collect.study.importing.result import ImportedTake, ImportResult
from lipcmd_collect.study.importing.saving import ReadyTake, clear_interrupted, save_batch
from lipcmd_collect.study.importing.slots import SlotAllocator
from lipcmd_collect.study.importing.sound_file import OtherStimulusError
from lipcmd_collect.study.importing.sources import SourceFile
from lipcmd_collect.study.participants.enrolment import (
    enrol,
    participants,
    require_free_id,
    require_recordable,
)
from lipcmd_collect.study.store import SessionStore, UnsavedTake
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.study.withdrawal.tombstones import Tombstones

_WAITING_THREADS = 2  # Beyond the cores, as some always wait for the disk.
_MAX_AUDIO_THREADS = 8
_WRITING_THREADS = 8  # Their own, so that the next batch is checked while they wait for the disk.
_TONE_CPU_SECONDS, _OTHER_CPU_SECONDS = 0.0015, 0.01  # Of checking one channel of one file.
# Takes that share one flush of the folder and the journal. Clips are large, so theirs is small.
_AUDIO_BATCH, _CLIPS_PER_THREAD = 32, 2
_OVERLAPS = (
    "It overlaps an earlier take, so the same samples could be both learned and tested on. Give "
    "less --context, `reject` that take, or add --keep-faulty."
)
# The take, why there is none, or None if the study has it already.
_Loaded = LoadedTake | OtherStimulusError | str | None


def import_recordings(
    study: Study, options: ImportOptions, progress: ProgressCallback = no_progress
) -> ImportResult:
    """Safe to interrupt: a second run adds what the first did not, in the same slots."""
    require_compatible(study, simulated=False)
    require_fitting(study, options)
    done = ImportResult(list_sources(study, options.folder, options.paths))
    by_person: dict[str, list[SourceFile]] = defaultdict(list)
    for file in done.listing.files:
        by_person[file.participant].append(file)
    protocol, threads = study.protocol, _threads(study)
    load = partial(
        load_take, protocol=protocol, channel=options.channel, keep_faulty=options.keep_faulty
    )
    with (
        in_workers(
            load, len(done.listing.files) * _cpu_seconds(protocol), threads
        ) as load_anywhere,
        ThreadPoolExecutor(threads) as pool,
        ThreadPoolExecutor(_WRITING_THREADS) as writers,
        progress("Importing", len(done.listing.files)) as advance,
    ):
        importer = _Importer(study, options, done, load_anywhere, pool, writers)
        for participant, files in by_person.items():
            for handled in importer.add_person(participant, files):
                advance(handled)
    return done


def _cpu_seconds(protocol: Protocol) -> float:
    """That a file needs of the interpreter. Decoding and tracking video free it."""
    if protocol.has_video:
        return 0
    seconds = _TONE_CPU_SECONDS if protocol.stimulus.one_tone_hz else _OTHER_CPU_SECONDS
    return protocol.channels * seconds


def _threads(study: Study) -> int:
    threads = usable_cores() + _WAITING_THREADS
    return threads if study.protocol.has_video else min(threads, _MAX_AUDIO_THREADS)


class _Importer:
    def __init__(
        self,
        study: Study,
        options: ImportOptions,
        done: ImportResult,
        load: Callable[[CutTake], LoadedTake],
        pool: Executor,
        writers: Executor,
    ) -> None:
        self._study, self._options, self._done, self._pool = study, options, done, pool
        self._load_take, self._writers = load, writers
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
            clear_interrupted(self._study, participant)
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
                        save_batch(store, ready, self._writers)
                    yield len(batch)
                if store and mark:
                    erase(mark)
                    store.next_session()

    def _refusal(self, participant: str) -> str | None:
        try:
            if participant not in self._known:
                require_free_id(self._study, participant)
                alike = (id for id in self._done.enrolled if id.lower() == participant.lower())
                other = next(alike, None)
                return other and f'"{other}" and "{participant}" differ only in case. Give --alias.'
            person = require_recordable(self._study, participant, simulated=False)
        except LipcmdError as error:
            return error.one_line
        stated = self._options
        if refusal := wider_consent(person, stated, self._study.protocol):
            return refusal
        if person.consent != stated.consent or set(stated.covers).difference(person.covers):
            self._done.narrower.append(participant)
        return None

    def _batches(
        self, files: list[SourceFile], refusal: str | None
    ) -> Iterator[list[tuple[SourceFile, _Loaded]]]:
        """Read one batch ahead, and no more, which keeps memory flat."""
        filmed = self._study.protocol.has_video
        size = _CLIPS_PER_THREAD * _threads(self._study) if filmed else _AUDIO_BATCH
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
        if not isinstance(cut := get_cut(), CutTake):
            return cut
        try:
            take = self._load_take(cut)
        except OtherStimulusError as error:
            return error.with_traceback(None)  # Which would keep its samples.
        except UnusableFileError as error:
            return error.one_line
        gone = self._tombstones.of(*take.source.hashes, *(t.sha256 for t in take.tracks.values()))
        if gone and not self._options.new_consent:
            return (
                f"It is a recording of {gone.participant}, who has withdrawn. Delete it, or if "
                "they have consented anew, add --new-consent."
            )
        return take._replace(source=take.source.model_copy(update={"new_consent": bool(gone)}))

    def _place(self, file: SourceFile, loaded: _Loaded, slots: SlotAllocator) -> ReadyTake | None:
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
            done.add(ImportedTake(file, slot, verdict.flags), loaded)
            if file.participant not in self._known and file.participant not in done.enrolled:
                done.enrolled.append(file.participant)
            return UnsavedTake(slot, loaded.tracks, verdict, source=loaded.source), loaded.rates
        return None

    def _open(self, participant: str) -> SessionStore:
        if participant not in self._known:
            level, covers = self._options.consent, self._options.covers
            enrol(self._study, participant, level, covers=covers, text=CONSENT_TEXT)
            self._known.add(participant)
        return SessionStore(self._study, participant, simulated=False, protocol_checked=True)
