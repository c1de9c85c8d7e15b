"""Checking what was cut from a recording, and encoding it as a take."""

from typing import NamedTuple

from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.base import Track
from lipcmd_collect.signals.verdict import Verdict
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.importing.description import Description
from lipcmd_collect.study.importing.recording import CutTake
from lipcmd_collect.study.importing.sound_file import check_sound
from lipcmd_collect.study.records import ImportSource
from lipcmd_collect.study.store import EncodedTrack

_SAME_LENGTH_SECONDS = 0.2  # Beyond one frame.


class LoadedTake(NamedTuple):
    tracks: dict[str, EncodedTrack]
    verdict: Verdict
    source: ImportSource
    rates: dict[str, int]  # The source's own, by signal.
    unused_channels: int
    unused_faults: dict[int, str]
    holds: Description | None

    @property
    def sha256(self) -> str:
        """Of its first signal, as a take's record has it."""
        return next(iter(self.tracks.values())).sha256


def load_take(
    cut: CutTake, protocol: Protocol, channel: int | None, *, keep_faulty: bool
) -> LoadedTake:
    take = LoadedTake({}, Verdict(), cut.source, {}, 0, {}, None)
    if cut.sound:
        sound = check_sound(cut.sound, protocol, channel, keep_faulty=keep_faulty)
        take = LoadedTake(
            {Audio.name: EncodedTrack.of(protocol.audio, Track(sound.samples))},
            sound.verdict,
            cut.source.model_copy(update={"channel": sound.channel}),
            {Audio.name: sound.rate},
            sound.unused_channels,
            sound.unused_faults,
            sound.holds,
        )
    if cut.video:
        video = Video.of(protocol)
        take.tracks[video.name] = EncodedTrack.of(video, Track(cut.video.clip))
        take.rates[video.name] = cut.video.rate
        take = take._replace(verdict=take.verdict | cut.video.check(video) | _check_lengths(cut))
    return take


def _check_lengths(cut: CutTake) -> Verdict:
    """Nothing else shows whether two files began together."""
    if cut.sound and cut.video and cut.source.video_path:
        (samples, rate, _), (clip, fps, _) = cut.sound, cut.video
        if abs(samples.shape[1] / rate - clip.seconds) > _SAME_LENGTH_SECONDS + 1 / fps:
            return Verdict(flags=("lengths_differ",))
    return Verdict()
