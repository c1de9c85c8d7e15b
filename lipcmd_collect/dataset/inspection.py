"""One take of a study or a release, or any sound or video file, with all that can be said of it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipcmd_collect.dataset.filmstrip import Filmstrip, take_filmstrip
from lipcmd_collect.dataset.release import layout
from lipcmd_collect.dataset.review import list_takes
from lipcmd_collect.dataset.sound_inspection import SoundInspection, inspect_sound
from lipcmd_collect.errors import DataError, LipcmdError, UsageError
from lipcmd_collect.files.suffixes import VIDEO_SUFFIXES
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.model import DEFAULT_CONDITION, Slot
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.video import MOUTH, Video, View
from lipcmd_collect.study.corrections.reviews import find_takes
from lipcmd_collect.study.folder import Study, is_study
from lipcmd_collect.study.importing.pcm import RawFormat
from lipcmd_collect.study.provenance import Provenance
from lipcmd_collect.study.take_index import read_index


class TakeOwner(NamedTuple):
    """Whose take it is, so that a withdrawal finds a figure of it."""

    study: Study
    made_from: Provenance


@dataclass(frozen=True)
class Inspection:
    title: str
    path: Path | None  # None: the take was rejected before anything was cut.
    verdict: Verdict
    seconds: float
    sound: SoundInspection | None = None
    film: Filmstrip | None = None
    remarks: tuple[str, ...] = ()  # On what is shown, or is not.
    facts: dict[str, object] = field(default_factory=dict)  # Of a take: its id, slot and so on.
    notes: tuple[str, ...] = ()  # The experimenter's.
    owner: TakeOwner | None = None


def inspect(
    root: Path,
    protocol: str | None,
    name: str,
    carrier_hz: int | None,
    channel: int | None,
    raw: RawFormat | None = None,
    view: View | None = None,
) -> Inspection:
    """`name` is a take's id or path, or any file. `root` is the study or release to look in."""
    suffix = Path(name).suffix.lower()
    if file := next((path for path in (Path(name), root / name) if path.is_file()), None):
        if study := _study_holding(file):
            found = _inspect_take(study, str(file.resolve()))
        elif published := _inspect_published_file(file.resolve()):
            found = published
        else:
            return _inspect_file(file, lambda: inspect_sound(file, carrier_hz, channel, raw), view)
    elif (data := layout.data_folder(root)) and (published := _inspect_published(data, name)):
        found = published
    elif is_study(root) and (
        suffix not in {Audio.suffix, *VIDEO_SUFFIXES} or Path(name).parent.name
    ):
        found = _inspect_take(Study(root, protocol), name)
    else:
        raise UsageError(
            f'There is no file "{name}".', "Check the path. For a take's id, give --study DIR."
        )
    sound = found.sound
    if carrier_hz not in (None, sound and sound.carrier_hz) or channel not in (None, 1) or view:
        raise UsageError(
            f"A take is shown whole, with the {sound.stimulus if sound else 'view'} that its "
            "protocol has.",
            "Leave out --view." if view else "Leave out --carrier and --channel.",
        )
    return found


def _inspect_take(study: Study, reference: str) -> Inspection:
    """With the verdict that it was given then, against that session's baseline."""
    take, *others = find_takes(study, reference)
    if others:
        raise UsageError(
            f'"{reference}" is a whole session.', f"Name one of its takes, such as {take.id}."
        )
    head, settings, sound = take.head, take.head.settings, None
    index = read_index(study, head.participant)
    listed = next(each for each in list_takes(index) if each.take.id == take.id)
    if settings.has_audio:
        nothing = np.zeros((settings.channels, 0), np.float32)
        samples = take.files[0].load(study.root) if take.files else nothing
        sound = SoundInspection(samples, settings.sample_rate, settings.stimulus, take.verdict)
    found = Inspection(
        _title(take.record.slot, head.participant, listed.fate, simulated=head.simulated),
        study.root / take.path if take.path else None,
        take.verdict,
        take.seconds,
        sound,
        facts=listed.facts(),
        notes=tuple(note.text for note in take.notes),
        owner=TakeOwner(study, Provenance.of(study, [head.participant], [take.id])),
    )
    return _with_film(found, lambda: take_filmstrip(take)) if settings.has_video else found


def _inspect_published_file(path: Path) -> Inspection | None:
    """A release's audio is shown as any file is, unless there is video to show beside it."""
    data = path.parents[2] if len(path.parents) > 2 else None
    if not data or layout.data_folder(data) != data:
        return None
    filmed = False
    with suppress(LipcmdError, OSError):
        filmed = read_protocol(data / layout.PROTOCOL_FILE).has_video
    return _inspect_published(data, path.relative_to(data).as_posix()) if filmed else None


def _inspect_published(data: Path, name: str) -> Inspection | None:
    """By its id, or the path of any of its files."""
    from lipcmd_collect.dataset.api import open_dataset

    release = open_dataset(data)
    named = (r for r in release.rows if name in (r.id, *(file.path for file in r.all_files)))
    if not (row := next(named, None)):
        return None
    protocol, verdict, sound = release.protocol, Verdict((), row.flags, imported=True), None
    if protocol.has_audio:
        samples = np.atleast_2d(release.load(row))
        sound = SoundInspection(samples, protocol.sample_rate, protocol.stimulus, verdict)
    owner = None
    if release.study_root:
        study = Study(release.study_root, layout.protocol_of(release.name))
        owner = TakeOwner(study, Provenance.of(study, [row.participant], [row.id]))
    found = Inspection(
        _title(row.slot, row.participant, release.name, simulated=row.simulated),
        data / row.path,
        verdict,
        row.seconds,
        sound,
        facts={"id": row.id, "participant": row.participant, **row.slot._asdict()}
        | {"simulated": row.simulated, "release": release.name},
        owner=owner,
    )
    if not (file := row.video):
        return found
    # Crops have a file of their own only beside whole frames.
    video = Video.of(protocol) if MOUTH in dict(row.extra_files) else Video(view="mouth")
    return _with_film(found, lambda: Filmstrip.of_clip(file.load(data), video))


def _with_film(found: Inspection, read: Callable[[], Filmstrip]) -> Inspection:
    """The rest of a take is shown even if its video cannot be."""
    try:
        film = read()
    except LipcmdError as error:
        return replace(found, remarks=(f"No frames are shown. {error.one_line}",))
    return replace(found, film=film, remarks=(film.note,) if film.note else ())


def _inspect_file(
    path: Path, read_sound: Callable[[], SoundInspection], view: View | None
) -> Inspection:
    """A video's sound track is shown only if it holds a stimulus, or is all that there is."""
    if not (view or path.suffix.lower() in VIDEO_SUFFIXES):
        heard = read_sound()
        return Inspection(path.name, path, heard.verdict, heard.seconds, heard, remarks=heard.notes)
    sound = None
    with suppress(DataError):
        sound = read_sound()
    try:
        found = _inspect_video(path, view)
        sound = sound if sound and sound.holds and sound.holds.stimulus else None
    except DataError as error:
        if not sound:
            raise
        found = Inspection(path.name, path, Verdict(), 0, remarks=(error.cause,))
    if not sound:
        return found
    return replace(
        found,
        sound=sound,
        verdict=replace(sound.verdict | found.verdict, imported=True),
        seconds=sound.seconds,
        remarks=found.remarks + sound.notes,
    )


def _inspect_video(path: Path, view: View | None) -> Inspection:
    from lipcmd_collect.dataset.video_inspection import inspect_video  # It needs the extra.

    film, seconds, verdict, remarks = inspect_video(path, view)
    return Inspection(path.name, path, verdict, seconds, film=film, remarks=remarks)


def _title(slot: Slot, participant: str, state: str, *, simulated: bool) -> str:
    condition = "" if slot.condition == DEFAULT_CONDITION else slot.condition
    parts = (f"{slot.word} #{slot.repetition}", participant, condition, state)
    return " · ".join(filter(None, (*parts, "simulated" if simulated else "")))


def _study_holding(path: Path) -> Study | None:
    """The study whose take this file is: recordings/PARTICIPANT/NAME/SESSION/, and in a journal."""
    path = path.resolve()
    root = path.parents[4] if len(path.parents) > 4 else None
    if not (root and path.parents[3].name == "recordings" and is_study(root)):
        return None
    study = Study(root, name := path.parents[1].name)
    if name not in study.protocol_names():
        return None
    takes = read_index(study, path.parents[2].name).takes
    return study if study.relative(path) in (f.path for take in takes for f in take.files) else None
