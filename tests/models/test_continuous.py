"""Finding the utterances of a stream. No model is asked: a stand-in notes what it would read."""

import asyncio
import tracemalloc
from contextlib import aclosing
from itertools import chain, islice, pairwise

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from lipcmd_collect.cli import recognize_live
from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.devices.simulator.camera import CameraTiming
from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.free_talker import FIDGETS
from lipcmd_collect.devices.simulator.rig import SimulatedRig
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.errors import DataError, DeviceError, LipcmdError, UsageError
from lipcmd_collect.models.card import ModelCard, signal_keys
from lipcmd_collect.models.continuous.lips import LEAD_SECONDS
from lipcmd_collect.models.continuous.live import LiveStream
from lipcmd_collect.models.inputs.kinds import input_of
from lipcmd_collect.models.live_screen import LiveScreen
from lipcmd_collect.models.recognizer import Answer, Candidate, Recognizer
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.camera_delay import keep_delay
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.signals.acoustic.resample import resample
from tests.support import synchrony
from tests.support.media import write_video
from tests.support.stimuli import STIMULI, study_with
from tests.support.streams import in_turn, sound_of
from tests.support.studies import tone

WORDS = ("music", "up", "camera")
RATE = 44100
MODELS = {("audio",): "compact", ("video",): "compact-video", ("audio", "video"): "compact-fused"}


def protocol_of(*signals, words=WORDS, **more):
    video = {"video": {"view": "mouth", "size": [96, 64], "fps": 15}} if "video" in signals else {}
    return Protocol.model_validate(
        {"words": words, "signals": signals or ["audio"], **video, **more}
    )


class StandIn:
    """It answers with `words` in turn, and after those with the first of the protocol's."""

    stream = Recognizer.stream

    def __init__(self, protocol=None, words=()):
        protocol = protocol or protocol_of()
        reads = input_of(model := MODELS[tuple(protocol.signals)], protocol)
        self.card = ModelCard(
            **signal_keys(protocol, protocol.signals),
            model=model,
            words=[each.text for each in protocol.words],
            dataset="",
            take=protocol.take,
            features=reads.kind,
            settings=reads.settings,
            simulated=True,
            seed=0,
        )
        self.held, self._words = None, iter(words)

    def answer(self, held, verdict):
        if not (held and verdict.accepted):
            return Answer([], known=False)
        self.held, word = held, next(self._words, self.card.words[0])
        return Answer([Candidate(word, 1)], known=word is not None)


def assert_found(results, acts, shift=0, within=0.15):
    results = list(results)
    np.testing.assert_allclose(
        [(each.start_seconds, each.end_seconds) for each in results],
        [(each.start_seconds + shift, each.end_seconds + shift) for each in acts],
        atol=within,
    )
    assert all(each.word for each in results)
    return results


@pytest.fixture(scope="module")
def spoken():
    return (acts := in_turn(WORDS)), sound_of(protocol_of(), acts)[0]


@pytest.mark.parametrize("kind", STIMULI)
def test_each_word_is_found_with_any_stimulus_on_two_clocks(tmp_path, kind):
    protocol, acts = study_with(tmp_path, kind, WORDS, seconds=2.5).protocol, in_turn(WORDS)
    rig = SimulatedRig(protocol, "")
    rig.sound = Simulator(Room(48000, rig.sound.speakers, 2, clock_ppm=40))
    blocks = (block.samples for _, block in rig.perform("sim01", acts, 7))
    assert_found((model := StandIn(protocol)).stream(blocks), acts)
    assert len(model.held["audio"]) == 2


@settings(max_examples=15)
@given(st.lists(st.integers(0, 7 * RATE), max_size=60))
def test_the_blocks_sizes_do_not_matter(spoken, edges):
    acts, samples = spoken
    assert_found(StandIn().stream(np.split(samples, sorted(edges))), acts)


def test_a_word_comes_within_0_6_s_of_the_lips_stopping():
    samples, fed = sound_of(protocol_of(), acts := in_turn(WORDS, first=3))[0], []
    blocks = (fed.append(at) or samples[at - 1024 : at] for at in range(1024, len(samples), 1024))
    for _, act in zip(StandIn().stream(blocks), acts, strict=True):
        assert 0 < fed[-1] / RATE - act.end_seconds < 0.55


def test_a_file_may_start_and_end_with_a_word_at_any_rate_on_any_channel(spoken, tmp_path):
    acts, samples = spoken
    fast = resample(samples[round(0.8 * RATE) : -round(0.85 * RATE)], RATE, 96000)
    soundfile.write(path := tmp_path / "a.flac", np.stack([0 * fast, fast], axis=1), 96000)
    assert_found((model := StandIn()).stream(path), acts, -0.8)
    assert model.held["audio"].shape[1] == pytest.approx(1.6 * RATE, rel=0.2)


@pytest.mark.parametrize("zeros_seconds", [0, 0.5])
@pytest.mark.parametrize("after_seconds", [0.4, 1])
def test_takes_that_were_joined_give_their_words_and_not_their_seams(zeros_seconds, after_seconds):
    parts, acts, start = [], [], 0
    for number, word in enumerate(["music", "go", "camera"] * 2):
        (act,) = in_turn([word], first=0.3)
        take = sound_of(protocol_of(), [act], 3)[0, 3 * number :]
        take = take[: round((act.end_seconds + after_seconds) * RATE)]
        parts += [take, np.zeros(round(zeros_seconds * RATE), np.float32)]
        acts.append(act._replace(start_seconds=start + act.start_seconds))
        start += len(take) / RATE + zeros_seconds
    results = assert_found(StandIn().stream(parts), acts)
    assert not any("gap" in each.verdict.flags for each in results)


def test_a_gap_flags_the_word_that_it_lies_in_and_is_no_word_itself(spoken):
    acts, samples = spoken
    gaps = [round(seconds * RATE) for seconds in (0.3, acts[1].start_seconds + 0.3)]
    results = assert_found(StandIn().stream(np.delete(samples, gaps)), acts)
    assert ["gap" in each.verdict.flags for each in results] == [False, True, False]


@pytest.mark.parametrize("between", [0, np.nan, 1e-3])
def test_a_stimulus_that_comes_late_and_breaks_off_gets_one_message(spoken, caplog, between):
    acts, samples = spoken
    hole = between * np.random.default_rng(0).normal(size=8 * RATE)
    results = list(StandIn().stream([hole, samples, hole, samples, hole[:RATE]]))
    assert_found(results[:3], acts, 8)
    assert_found(results[3:], acts, 16 + len(samples) / RATE)
    (message,) = caplog.messages
    assert message.startswith(f"The sound is not read from {7.9 + len(samples) / RATE:.1f} s on")


def test_endless_movement_is_no_word_and_the_words_after_it_are_found():
    waves = in_turn(["wave"] * 14, pause=0.07, first=2, kind="fidget")
    words = in_turn(WORDS, first=waves[-1].end_seconds + 1)
    rig = SimulatedRig(protocol_of(), "")
    rig.sound = Simulator(Room(latency_seconds=0))
    rig.sound.loop(protocol_of().stimulus.loop(RATE))
    rig.sound.capture(RATE)
    rig.sound.scene.perform("sim01", waves + words)
    blocks = (
        rig.sound.capture(RATE // 20).samples for _ in range(20 * int(words[-1].end_seconds + 2))
    )
    *endless, first, second, third = StandIn().stream(blocks)
    assert_found([first, second, third], words)
    assert {each.verdict.reasons for each in endless} == {("too_long",)}
    assert len(endless) <= waves[-1].end_seconds / 10 + 1


@pytest.mark.parametrize(("before_db", "after_db"), [(0, 4), (0, 8), (-25, 0), (8, -10)])
def test_stillness_is_measured_afresh_when_the_noise_changes(before_db, after_db):
    rig, acts = SimulatedRig(protocol_of(), ""), in_turn(["music", "camera"] * 2, first=40)
    rig.sound = Simulator(Room(noise_dbfs_per_hz=-97 + before_db))
    blocks = (block.samples for _, block in rig.perform("sim01", acts, 50))

    def changed():
        rig.sound.room = Room(noise_dbfs_per_hz=-97 + after_db)
        yield from blocks

    results = StandIn().stream(chain(islice(blocks, 20), changed()))
    assert_found([each for each in results if each.start_seconds > 30], acts, within=0.25)


@pytest.mark.parametrize(
    ("phrase", "answers", "named"),
    [
        ("up there", [None, "up there"], ["up there"]),
        ("up there", ["up", "up there"], ["up there"]),
        ("up there", ["up", None, "music"], ["up", "music"]),  # The two together are no phrase.
        ("good bye", ["up", "music"], ["up", "music"]),
        ("november", [None, "music"], [None, "music"]),
    ],
)
def test_only_what_may_begin_a_phrase_is_joined_to_what_follows(phrase, answers, named):
    protocol = protocol_of(words=(*WORDS, phrase))
    acts = in_turn(["up", "there"], pause=0.55)
    results = list(StandIn(protocol, answers).stream(sound_of(protocol, acts, 5)))
    assert [each.word for each in results] == named
    span = results[0].start_seconds, results[-1].end_seconds
    assert span == pytest.approx((acts[0].start_seconds, acts[1].end_seconds), abs=0.15)


def test_memory_stays_flat(spoken):
    samples, sizes = spoken[1][: len(spoken[1]) // 441 * 441], []
    tracemalloc.start()
    try:
        for _ in StandIn().stream(samples for _ in range(30)):
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert len(sizes) == 90
    assert min(sizes[-20:]) - min(sizes[10:30]) < 30_000  # A second of sound has 176,000 bytes.


@pytest.mark.parametrize(
    ("blocks", "rate", "message"),
    [
        (iter(lambda: np.zeros(4410).tolist(), None), None, "silence"),  # It never ends.
        ([tone(RATE * 4, 48000)], None, "Read at 44100 Hz.* tone at 18375"),
        ([tone(RATE * 4)], 16000, "cannot carry"),
        ([tone(RATE * 4, level=1.0)], None, "clipped"),
        ([np.zeros((2, RATE))], None, "several channels"),
        ([tone(100)], None, "too short"),
        ([], None, "too short"),
    ],
)
def test_blocks_that_cannot_be_read_are_refused(blocks, rate, message):
    with pytest.raises(LipcmdError, match=message):
        list(StandIn().stream(blocks, rate))


@pytest.fixture(scope="module")
def footage():
    """Two words with a nod between them: the acts, the pictures, and the sound at 48 kHz."""
    acts = in_turn(["music", "camera"], pause=3.5)
    nod = in_turn(["nod"], first=acts[0].end_seconds + 0.7, kind="fidget", seed=2)
    rig = SimulatedRig(protocol_of("audio", "video", sample_rate=48000), "")
    stream = list(rig.perform("sim01", [acts[0], *nod, acts[1]], 8))
    pictures = [
        av.VideoFrame.from_ndarray(each.picture.yuv, "yuv420p").to_ndarray(format="rgb24")
        for name, each in stream
        if name == "video"
    ]
    sound = np.hstack([each.samples[0] for name, each in stream if name == "audio"])
    return [acts[0], *nod, acts[1]], pictures, sound


@pytest.mark.parametrize("track", ["echo", "first half", "noise", None])
def test_a_video_is_read_with_the_echo_where_its_sound_track_has_it(footage, tmp_path, track):
    acts, pictures, sound = footage
    noise = np.random.default_rng(0).normal(0, 1e-3, len(sound)).astype(np.float32)
    half = np.where(np.arange(len(sound)) < 2.6 * 48000, sound, noise)
    sound = {"echo": sound, "first half": half, "noise": noise}.get(track)
    path = write_video(tmp_path / "a.mkv", pictures, 15, sound=track and [(sound, 0)])
    results = list(StandIn(protocol_of("audio", "video")).stream(path))
    if track == "echo":  # Only the echo finds the nod, and the camera shows that it is no word.
        nod = results.pop(1)
        assert (nod.word, nod.verdict.flags) == (None, ("no_movement",))
    assert_found(results, acts[::2], within=0.3)
    both, alone = ("audio", "video"), ("video",)
    wanted = {"echo": [both] * 2, "first half": [both, alone]}.get(track, [alone] * 2)
    assert [each.signals for each in results] == wanted


def test_with_no_face_the_echo_is_read_alone_or_the_file_is_refused(footage, tmp_path):
    acts, pictures, sound = footage
    walls = [np.full_like(pictures[0], 90)] * len(pictures)
    path = write_video(tmp_path / "a.mkv", walls, 15, sound=[(sound, 0)])
    results = assert_found(StandIn(protocol_of("audio", "video")).stream(path), acts, within=0.3)
    assert {each.signals for each in results} == {("audio",)}
    with pytest.raises(DataError, match="No face"):
        list(StandIn(protocol_of("video")).stream(path))


def test_a_video_that_is_cut_short_gives_its_words_and_then_says_so(footage, tmp_path):
    acts, pictures, _ = footage
    data = (path := write_video(tmp_path / "a.mkv", pictures, 15)).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    results = StandIn(protocol_of("audio", "video")).stream(path)
    assert_found([next(results)], acts[:1], within=0.3)
    with pytest.raises(DataError, match="cut short"):
        next(results)


def test_every_fidget_begins_and_ends_at_rest_and_none_is_twice_alike():
    acts = in_turn([*FIDGETS] * 2, kind="fidget")
    assert all(not each.echo.shifts_m[:, [0, -1]].any() for each in acts)
    assert len({each.echo.shifts_m.tobytes() for each in acts}) == len(acts)


class LooseCable(Simulator):
    """It is lost after so many seconds, and then for so many openings."""

    max_absence_seconds = 0.7

    def __init__(self, seconds, openings):
        super().__init__(Room(), speed=100)
        self._left, self._openings = seconds, openings

    async def open(self):
        if self._left <= 0:
            self._openings -= 1
            if self._openings >= 0:
                raise DeviceError("No such device.", "")
            self._left = np.inf
        return await super().open()

    def capture(self, frames):
        self._left -= frames / RATE
        if self._left <= 0:
            raise DeviceError("It was unplugged.", "Plug it in.")
        return super().capture(frames)


def test_a_lost_device_is_opened_again_and_the_times_go_on(caplog):
    results = list(islice(StandIn().stream(audio=(device := LooseCable(4.5, 1))), 4))
    assert caplog.messages == ["It was unplugged. Trying again for 0.7 s."]
    assert all(a.end_seconds < b.start_seconds for a, b in pairwise(results))
    assert not device._playing


def test_a_device_that_stays_away_ends_the_stream_after_the_words_that_it_heard():
    results = StandIn().stream(audio=LooseCable(4.5, 99))
    assert next(results).word
    with pytest.raises(DeviceError, match="unplugged"):
        list(results)


def test_a_device_that_comes_back_with_its_volume_down_is_not_called_lost():
    results = StandIn().stream(audio=(device := LooseCable(4.5, 0)))
    loop = device.loop
    device.loop = lambda samples: loop(None if device._left == np.inf else samples)
    with pytest.raises(DeviceError, match="Turn the volume up"):
        list(results)


@pytest.mark.parametrize("measured", [True, False])
async def test_live_the_picture_is_lined_up_by_the_cameras_measured_delay(measured):
    protocol, notices = protocol_of("audio", "video"), []
    sound, camera = synchrony.devices(protocol, CameraTiming(0.3))
    if measured:
        keep_delay(camera.info, sound.info, 0.3)
    capture = Capture(sound, protocol, {"video": camera})
    async with (
        asyncio.timeout(60),
        aclosing(LiveStream(StandIn(protocol), capture, notices.append).results()) as results,
    ):
        segment, _ = await anext(results)
    crops, times = segment.held["video"]
    change = np.abs(np.diff(crops.astype(int), axis=0)).mean(axis=(1, 2))
    middle = np.average(times[1:], weights=(change - np.median(change[:3])).clip(0))
    late = middle - (LEAD_SECONDS + (segment.end - segment.start) / 2)
    assert late == pytest.approx(0 if measured else 0.3, abs=0.14)
    assert ["not measured" in each for each in notices] == [True] * (not measured)


async def test_a_simulated_face_is_never_stored_as_a_real_persons_correction():
    protocol, options = protocol_of("audio", "video"), DeviceOptions("phone", camera="simulated")
    request = recognize_live.LiveRequest(
        StandIn(protocol), protocol.signals, CommonOptions(), False, takes=1
    )
    with pytest.raises(UsageError, match="camera is simulated"):
        await recognize_live.run_live(request, options, "p01", None)


async def test_recognition_after_a_beep_applies_the_measured_delay_too():
    protocol = protocol_of("audio", "video")
    sound, camera = synchrony.devices(protocol, CameraTiming(0.3))
    keep_delay(camera.info, sound.info, 0.3)
    capture = Capture(sound, protocol, {"video": camera})
    request = recognize_live.LiveRequest(
        StandIn(protocol), protocol.signals, CommonOptions(), False, takes=1
    )
    await recognize_live._after_cues(request, capture, LiveScreen(capture, WORDS))
    assert camera.delay_seconds == 0.3
