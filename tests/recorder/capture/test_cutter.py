from itertools import cycle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.devices.base import Block
from lipcmd_collect.recorder.capture.cutter import Cutter
from lipcmd_collect.signals.acoustic.beep import beep
from tests.support.contract import envelope
from tests.support.studies import tone

FRAMES = 22050


def stream(rate, latency_frames):
    samples = tone(5 * rate, rate)
    samples[latency_frames : latency_frames + len(beep(rate))] += 0.4 * beep(rate)
    return samples


def cut(samples, rate=44100, sizes=(1024,), cutter=None, gap_at=None):
    cutter, at = cutter or Cutter(rate, 44100, FRAMES), 0
    for size in cycle(sizes):
        assert at < len(samples)
        gap = gap_at is not None and at <= gap_at < at + size
        if found := cutter.feed(Block(samples[None, at : at + size], 100 + at / rate, gap)):
            return found if found.samples is None else found._replace(samples=found.samples[0])
        at += size
    return None


@given(st.integers(0, 2 * 44100), st.lists(st.integers(0, 60_000), max_size=5))
def test_the_take_starts_120_ms_after_the_beep_at_any_latency_and_block_size(latency, sizes):
    samples = stream(44100, latency)
    found = cut(samples, sizes=[*sizes, 701])
    np.testing.assert_array_equal(found.samples, samples[latency + 5292 :][:FRAMES])
    assert not found.faults
    assert found.time == pytest.approx(100 + (latency + 5292) / 44100, abs=1e-6)


@given(st.sampled_from([48000, 88200, 96000]), st.integers(0, 40_000), st.integers(300, 9000))
def test_another_rate_keeps_the_length_and_the_tone_with_no_edge_transient(rate, latency, size):
    samples = cut(stream(rate, latency), rate, [size]).samples
    assert len(samples) == FRAMES
    assert np.abs(20 * np.log10(np.abs(envelope(samples, 44100, 20000)) / 0.1)).max() < 0.5
    # Sample by sample, up to the very edges, it obeys the recurrence of a pure tone.
    rest = samples[2:] + samples[:-2] - 2 * np.cos(2 * np.pi * 20000 / 44100) * samples[1:-1]
    assert np.abs(rest).max() < 2e-3


@pytest.mark.parametrize("latency_seconds", [0.02, 0.4])
def test_movement_180_ms_after_the_beep_starts_is_whole_in_the_take(latency_seconds):
    latency = round(latency_seconds * 44100)
    samples = stream(44100, latency)
    samples[latency + round(0.18 * 44100)] = 0.5
    assert np.argmax(cut(samples).samples) == round(0.06 * 44100)


def test_no_beep_is_a_failed_take_and_never_a_guess():
    found = cut(tone(5 * 44100))
    assert (found.samples, found.faults) == (None, {"no_beep"})


@pytest.mark.parametrize(
    ("value", "fault"), [(np.nan, "non_finite"), (np.inf, "non_finite"), (-1, "clipping")]
)
def test_bad_samples_are_seen_before_resampling_hides_them(value, fault):
    samples = stream(48000, 1000)
    samples[20_000] = value
    found = cut(samples, 48000)
    assert found.faults == {fault}
    assert np.isfinite(found.samples).all()


def test_a_reported_gap_spoils_the_take():
    assert cut(stream(44100, 1000), gap_at=15_000).faults == {"gap"}


def test_a_gap_that_was_over_before_the_take_began_does_not_waste_it():
    assert not cut(stream(44100, 6000), gap_at=500).faults


def test_stop_keeps_the_audio_that_was_still_on_its_way():
    samples, cutter = stream(44100, 4410), Cutter(44100, 44100, 110250)
    assert cutter.feed(Block(samples[None, :44100], 0)) is None
    cutter.stop()
    found = cut(samples[44100:], cutter=cutter)
    np.testing.assert_array_equal(found.samples, samples[4410 + 5292 : 44100 + 4410])
