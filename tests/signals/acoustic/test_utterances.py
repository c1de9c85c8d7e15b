from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lipcmd_collect.signals.acoustic.response import ResponseStream
from lipcmd_collect.signals.acoustic.stimulus import Tones
from lipcmd_collect.signals.acoustic.utterances import (
    PHRASE_HOLD_SECONDS,
    WORD_HOLD_SECONDS,
    UtteranceDetector,
    hold_seconds,
    rest_level_db,
)
from tests.support.studies import tone


def response(*spans, seconds=6, echo=0.03, drift_hz=0, paths=1):
    """A simulated response whose last path has an echo that turns during each span."""
    time, rng = np.arange(100 * seconds) / 100, np.random.default_rng(0)
    moving = sum(((start <= time) & (time < end) for start, end in spans), np.zeros_like(time))
    steady = np.exp(2j * np.pi * rng.random((paths, 1))) + np.zeros_like(time)
    steady[-1] += echo * np.exp(2j * np.pi * 6 * np.cumsum(moving) / 100)
    noise = rng.normal(0, 0.001, (paths, len(time), 2)) @ [1, 1j]
    return steady * np.exp(2j * np.pi * drift_hz * time) + noise


def utterances(heard, hold=PHRASE_HOLD_SECONDS):
    return UtteranceDetector(rest_level_db(response(paths=len(heard))), hold).feed(heard)


@pytest.mark.parametrize(("paths", "drift_hz"), [(1, 0), (1, -4), (8, 2)])
def test_each_utterance_of_a_stream_is_found_with_its_times(paths, drift_hz):
    found = utterances(response((1, 2), (3.5, 4.2), echo=0.1, paths=paths, drift_hz=drift_hz))
    np.testing.assert_allclose(found, [(1, 2, 2.8), (3.5, 4.2, 5)], atol=0.06)


def test_a_pause_shorter_than_the_hold_is_part_of_the_utterance():
    heard = response((1, 2), (2.6, 3.5))
    assert [len(utterances(heard, hold)) for hold in (0.8, 0.4)] == [1, 2]


def test_a_faint_utterance_needs_more_stillness():
    (clear,), (faint,) = (utterances(response((1, 2), echo=echo)) for echo in (0.1, 0.006))
    assert 0.2 < faint.closed_seconds - clear.closed_seconds <= 0.5


@pytest.mark.parametrize("echo", [0.0035, 0.008])
def test_faint_movement_that_runs_into_an_utterance_is_not_its_start(echo):
    heard = response((0.5, 4), echo=echo)
    heard[:, 400:] += response((4, 5), echo=0.3)[:, 400:] - response(echo=0.3)[:, 400:]
    (found,) = utterances(heard)
    assert found.start_seconds == pytest.approx(4, abs=0.1)


def test_only_with_no_cue_does_a_brief_word_count():
    rest_db, heard = rest_level_db(response()), response((1, 1.2), echo=0.3)
    found = [UtteranceDetector(rest_db, uncued=each).feed(heard) for each in (False, True)]
    assert list(map(len, found)) == [0, 1]


def test_a_twitch_is_no_utterance_however_strong():
    (found,) = utterances(response((0.5, 0.7), (2, 3), echo=0.3))
    assert found.start_seconds == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize("echo", [0, 0.003])
def test_stillness_and_movement_that_barely_shows_close_nothing(echo):
    assert utterances(response((1, 2), echo=echo, seconds=600)) == []


def test_a_lost_signal_is_not_stillness():
    heard = response((1, 2))
    heard[:, 200:] = 0
    assert utterances(heard) == []


def test_a_baseline_taken_while_fidgeting_gives_way_to_a_calmer_stream():
    (found,) = UtteranceDetector(rest_level_db(response((0, 6)))).feed(response((1, 2)))
    assert found.end_seconds == pytest.approx(2, abs=0.06)


@given(st.lists(st.integers(0, 600), max_size=30))
def test_the_blocks_sizes_do_not_change_the_utterances(edges):
    heard = response((1, 2), (3.5, 4.2))
    detector = UtteranceDetector(rest_level_db(response()))
    blocks = (heard[:, first:stop] for first, stop in pairwise([0, *sorted(edges), 600]))
    assert [found for block in blocks for found in detector.feed(block)] == utterances(heard)


@given(st.lists(st.integers(0, 24000), max_size=30), st.sampled_from([44100, 48000]))
def test_a_steady_tone_gives_a_steady_response_in_blocks_of_any_size(edges, rate):
    samples = tone(24000, rate, 19937) + tone(24000, rate, 18937)
    stream = ResponseStream(rate, Tones((19937,)))
    points = np.hstack([stream.feed(block) for block in np.split(samples, sorted(edges))])
    assert points.shape == (1, 24000 * 100 // rate - 4)
    np.testing.assert_allclose(points, -0.1j, atol=1e-4)


def test_only_what_is_surely_one_word_gets_the_short_hold():
    assert {hold_seconds(text) for text in ("stop", "Größe", "привет")} == {WORD_HOLD_SECONDS}
    others = ("good bye", "check-in", "112", "電気をつけて")
    assert {hold_seconds(text) for text in others} == {PHRASE_HOLD_SECONDS}
