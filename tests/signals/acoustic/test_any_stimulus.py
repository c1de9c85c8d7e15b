"""The same verdicts with any stimulus, on every channel. All the sound here is simulated."""

from base64 import b64encode
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.signals.acoustic.checks import check_take
from lipcmd_collect.signals.acoustic.microphones import sample_faults
from lipcmd_collect.signals.acoustic.resample import resample
from tests.support.hands_free import Speaker
from tests.support.injected_faults import CLEAN, clean_take, kinds_for, spoiled_take
from tests.support.random_stimuli import RANDOM_STIMULI
from tests.support.stimuli import WAVEFORM

RATE = 48000


def sweep(low, high, period, **more):
    return {"from_hz": low, "to_hz": high, "period_frames": period, **more}


def waveform(period):
    samples = b64encode(np.ascontiguousarray(period, "<f4").tobytes()).decode()
    return {"waveform": {"period_frames": period.shape[1], "samples": samples}}


SETTINGS = {
    "tone": {},
    "tones": {"tone": {"frequency_hz": list(range(16100, 21001, 350))}},
    "sweeps": {"sweep": [sweep(17000, 19000, 576), sweep(19000, 21000, 576)]},
    "sweep and silence": {"sweep": [sweep(18000, 20500, 3840, sweep_frames=1920)]},
    "codes": waveform(WAVEFORM.T),
    "24 frames": waveform(np.sin(np.outer([9, 10], np.arange(24)) * np.pi / 12).mean(axis=0)[None]),
}
any_stimulus = pytest.mark.parametrize("name", SETTINGS)


def speaker(name, end="fixed", settings=None, channels=2, **room):
    settings = {"sample_rate": RATE, "channels": channels, **(settings or SETTINGS[name])}
    speakers = Protocol(words=["a"], **settings).stimulus.speakers
    room = Room(**{"rate": RATE, "speakers": speakers, "microphones": channels} | room)
    return Speaker(room, ["hello"], end=end, **settings)


def recorded(name, mode="silent", **room):
    """A take's samples, and their stimulus."""
    person = speaker(name, **room)
    return person.take("hello", mode=mode).tracks["audio"].samples, person.protocol.stimulus


@pytest.mark.parametrize(
    ("stimulus", "kind"),
    [
        pytest.param(stimulus, kind, id=f"{stimulus}-{kind.spoil.__name__}")
        for stimulus in RANDOM_STIMULI
        for kind in kinds_for(stimulus)
        if stimulus != "tone" or kind.microphones > 1
    ],
)
def test_a_fault_over_its_limit_is_caught_and_its_channel_named(stimulus, kind):
    rng = np.random.default_rng(3)
    takes = (spoiled_take(kind, rng, kind.limit, stimulus=stimulus) for _ in range(20))
    assert next(found for size, found in takes if size >= kind.limit)


@pytest.mark.parametrize("stimulus", RANDOM_STIMULI)
@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_take_passes_on_several_microphones(stimulus, name):
    rng = np.random.default_rng(3)
    assert [clean_take(name, rng, None, stimulus, 2).advice for _ in range(2)] == ["", ""]


@any_stimulus
@pytest.mark.parametrize("ppm", [0, -120, 400])
def test_drift_is_measured_and_is_no_movement(name, ppm):
    person = speaker(name, clock_ppm=ppm)
    still, moving = (person.take("hello", mode=mode).verdict for mode in ("still", "silent"))
    assert (still.reasons, still.flags, moving.advice) == ((), ("no_movement",), "")
    assert moving.figures["drift_ppm"] == pytest.approx(ppm, abs=1)


@any_stimulus
def test_a_take_ends_in_stillness_at_any_rate_between_two_clocks(name):
    person = speaker(name, "stillness", rate=44100, clock_ppm=100)
    taken = person.take("hello")
    assert (taken.ending, taken.verdict.advice, person.is_cut(taken)) == ("stillness", "", False)


@any_stimulus
def test_the_place_in_the_loop_lines_the_stimulus_up_with_the_take(name):
    samples, stimulus = recorded(name, slope_db_per_khz=0)
    for first in (0, 1, 333):
        late = np.pad(samples[:1, first:], ((0, 0), (first, 0)))  # As a file that starts early.
        start = check_take(late, RATE, stimulus).figures["loop_start_seconds"]
        at = round(start * RATE) + np.arange(8000, 20000)
        played = stimulus.loop(RATE)[0].take(at, mode="wrap")
        assert np.corrcoef(played, late[0, 8000:20000])[0, 1] > 0.75


@any_stimulus
def test_a_file_at_another_rate_may_start_and_end_without_the_stimulus(name):
    samples, stimulus = recorded(name)
    quiet = np.random.default_rng(0).normal(0, 1e-4, (2, 55000)).astype(np.float32)
    file = resample(np.hstack([quiet, samples, quiet[:, :30000]]), RATE, 44100)
    verdict, whole = check_take(file, 44100, stimulus), check_take(samples, RATE, stimulus)
    assert verdict.advice == ""
    start, usual = (each.figures["movement_start_seconds"] for each in (verdict, whole))
    assert start == pytest.approx(usual + 55000 / RATE, abs=0.1)


@any_stimulus
@pytest.mark.parametrize("frames", [0, 1, 100, 700, 4000, 9000, 14000])
def test_any_length_gets_a_verdict_with_finite_figures(name, frames):
    stimulus = Protocol(words=["a"], sample_rate=RATE, **SETTINGS[name]).stimulus
    played = stimulus.loop(RATE).sum(axis=0).take(np.arange(frames), mode="wrap")
    for gains in ([1, 1], [0, 0], [0, 1]):
        verdict = check_take(np.outer(np.float32(gains), played), RATE, stimulus)
        assert np.isfinite(list(verdict.figures.values())).all()
        assert verdict.accepted == all(gains) or frames < 9000


@pytest.mark.parametrize("name", ["sweeps", "codes"])
@pytest.mark.parametrize("room", [{"tones": ((19313.7, 0.01),)}, {"spur_db": -40}], ids=str)
def test_a_whine_or_a_spur_changes_no_verdict_on_a_period(name, room):
    person = speaker(name, **room)
    assert person.take("hello", mode="still").verdict.flags == ("no_movement",)
    assert person.take("hello").verdict.advice == ""


def test_a_loud_voice_is_no_movement_in_a_faint_sweep():
    verdict = speaker("sweeps", gain_db=-40, noise_dbfs_per_hz=-130, echo_db=-200).take(
        "hello", mode="voiced"
    )
    assert verdict.verdict.flags == ("no_movement", "voice")


@pytest.mark.parametrize("other", [575, 577, 580, 480])
def test_another_period_is_not_the_stimulus(other):
    samples, stimulus = recorded("sweeps")
    assert "no_tone" in check_take(samples, RATE, replace(stimulus, period_frames=other)).reasons


@pytest.mark.parametrize("name", ["tones", "sweeps"])
def test_one_tone_is_not_the_stimulus(name):
    samples, _ = recorded("tone", settings={"tone": {"frequency_hz": 17500}})
    assert check_take(samples, RATE, speaker(name).protocol.stimulus).reasons == ("no_tone",)


def test_tones_may_be_very_uneven():
    person = speaker("tones", slope_db_per_khz=-7, gain_db=-25, noise_dbfs_per_hz=-110)
    assert person.take("hello").verdict.advice == ""
    assert person.take("hello", mode="still").verdict.flags == ("no_movement",)


def test_two_speakers_that_play_the_same_are_not_taken_for_one_dead_one():
    person = speaker("", settings=waveform(WAVEFORM.T[[0, 0]]))
    assert person.take("hello").verdict.advice == ""


def test_a_device_that_is_moved_is_neither_noise_nor_a_gap():
    stimulus = Protocol(words=["a"], sample_rate=RATE, sweep=[sweep(18000, 21000, 1920)]).stimulus
    time, (hz, (sizes,)) = np.arange(3 * RATE) / RATE, stimulus.spectrum
    way = 0.15 * np.sin(np.pi * np.clip(time - 0.5, 0, 2)) ** 2 / 343
    period = np.fft.irfft(np.pad(sizes, (round(hz[0] / 25), 0)), 1920 * 64, norm="forward") / 2
    heard = np.interp(time - way, np.arange(len(period)) / RATE / 64, period, period=0.04)
    heard += np.random.default_rng(0).normal(0, 1e-3, len(time))
    verdict = check_take(heard.astype(np.float32), RATE, stimulus)
    assert (verdict.advice, verdict.figures["margin_db"] > 55) == ("", True)
    span = [verdict.figures[f"movement_{edge}_seconds"] for edge in ("start", "end")]
    assert span == pytest.approx([0.5, 2.5], abs=0.1)


def test_every_faulty_channel_of_eight_is_named():
    samples, stimulus = recorded("sweeps", channels=8)
    samples[[1, 4, 7]] = 0
    assert check_take(samples, RATE, stimulus).advice.startswith("Channels 2, 5 and 8: it is pure")


def in_16_bits(samples):
    return np.float32(np.rint(samples * 32768) / 32768)


@any_stimulus
def test_a_channel_that_jumps_to_a_rail_under_full_scale_is_corrupt(name):
    samples, stimulus = recorded(name)
    samples *= 0.1 / np.abs(samples).max()
    rng = np.random.default_rng(0)
    for count, rail in product((6, 40, 400), (0.5, 0.9, 0.98)):
        spoiled = samples.copy()
        spoiled[1, rng.integers(samples.shape[1], size=count)] = rng.choice([-rail, rail], count)
        verdict = check_take(in_16_bits(spoiled), RATE, stimulus)
        assert verdict.numbers_with("corrupt") == [2]
        assert verdict.advice.startswith("Channel 2:")


@any_stimulus
def test_a_channel_that_clips_under_full_scale_is_clipped(name):
    samples, stimulus = recorded(name)
    for over, rail, sides in product((1.1, 1.5, 5), (0.05, 0.9, 0.98), ([-1, 1], [-0.5, np.inf])):
        spoiled = samples.copy()
        driven = over * samples[1] / np.quantile(np.abs(samples[1]), 0.999)
        spoiled[1] = rail * np.clip(driven, *sides)
        verdict = check_take(in_16_bits(spoiled), RATE, stimulus)
        assert verdict.numbers_with("clipping") == [2]


@any_stimulus
def test_a_peak_that_a_loopback_or_coarse_steps_repeat_is_no_rail(name):
    samples, stimulus = recorded(name)
    played = stimulus.loop(RATE).take(np.arange(RATE), axis=1, mode="wrap")
    dither = np.random.default_rng(0).triangular(-1, 0, 1, RATE) / 32768
    for clean, gain in product((played, samples), (1, 0.37, 0.01, 0.002)):
        rounded = in_16_bits(gain * clean)
        dithered = in_16_bits(gain * clean[:, :RATE] + dither)
        for each in (gain * clean, rounded, rounded / gain, dithered):
            assert sample_faults(each) == set()


@pytest.mark.parametrize("hz", [15625, 19300, 21500])
@pytest.mark.parametrize("under_db", [10, 16, 30])
def test_a_sweep_is_found_beside_a_loud_whine(hz, under_db):
    samples, stimulus = recorded("sweeps")
    size = 2**0.5 * samples.std() * 10 ** (-under_db / 20)
    whine = size * np.sin(2 * np.pi * hz / RATE * np.arange(samples.shape[1]))
    assert check_take(np.float32(samples + whine), RATE, stimulus).reasons == ()


def test_a_file_names_its_dead_speaker():
    stimulus = speaker("sweeps").protocol.stimulus
    played = stimulus.loop(RATE)[0].take(np.arange(RATE), mode="wrap")
    heard = played + np.random.default_rng(0).normal(0, 1e-4, RATE)
    verdict = replace(check_take(np.float32(heard), RATE, stimulus), imported=True)
    assert verdict.advice == "Speaker 2: no channel holds what it should play."
