"""Takes that end when the lips stop, through the capture and on the simulator."""

from dataclasses import replace

import numpy as np
import pytest

from lipcmd_collect.devices.simulator import talker
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.signals.acoustic.utterances import hold_seconds
from lipcmd_collect.study.take_index import read_index
from tests.support.hands_free import Speaker, session_seconds
from tests.support.studies import make_study

WORDS = ["up", "play", "camera", "nice to meet you"]
ROOMS = {
    "plain": Room(),
    "another rate": Room(rate=48000, latency_seconds=0.3),
    "two clocks": Room(clock_ppm=-150),
    "spurs": Room(spur_db=-40),
    "other tones": Room(tones=((19000, 0.08), (20150, 0.08), (17995, 0.08))),
    "long pauses": Room(pause_seconds=0.4),
    "a slow starter": Room(onset_seconds=2),
}


def adding(sound, at_seconds):
    def spoil(block, seconds):
        padded = np.pad(sound, (round(at_seconds * 44100), 6 * 44100))
        part = padded[round(seconds * 44100) :][: block.frames]
        return block._replace(samples=block.samples + part.astype(np.float32))

    return spoil


@pytest.mark.parametrize("room", ROOMS)
def test_a_take_ends_soon_after_its_word_with_no_doubt(room):
    speaker = Speaker(replace(ROOMS[room], take_seconds=6), WORDS)
    for word in WORDS:
        taken = speaker.take(word)
        assert (taken.ending, taken.verdict.advice) == ("stillness", "")
        after = speaker.seconds(taken) - speaker.device.movement_end_seconds
        assert 0.2 < after < hold_seconds(word) + 0.5


@pytest.mark.parametrize("distance_cm", [5, 10, 20, 40])
def test_a_faint_word_is_not_cut(distance_cm):
    speaker = Speaker(Room(take_seconds=5, pause_seconds=0.4), WORDS)
    assert not any(speaker.is_cut(speaker.take(word, distance_cm)) for word in WORDS)


@pytest.mark.parametrize("rate", [44100, 48000])
def test_a_take_ends_at_the_same_frame_however_large_the_blocks(rate):
    def take(block_seconds):
        room = Room(rate=rate, noise_dbfs_per_hz=-200)  # The simulator draws noise block by block.
        speaker = Speaker(room, WORDS, block_seconds=block_seconds)
        speaker.device._rng = talker.seeded("the same word")
        return speaker.take("play")

    takes = [take(seconds) for seconds in (0.007, 0.25, 2.75, 8)]
    assert {taken.ending for taken in takes} == {"stillness"}
    assert len({taken.tracks["audio"].samples.shape for taken in takes}) == 1


def test_a_take_in_which_nothing_moves_runs_its_whole_length():
    speaker = Speaker(Room(), WORDS)
    taken = speaker.take("play", mode="still")
    assert (taken.ending, speaker.seconds(taken)) == ("time", 2.5)
    assert taken.verdict.flags == ("no_movement",)


def test_fixed_takes_still_words_and_takes_with_no_word_keep_their_length():
    fixed, still = Speaker(Room(), ["a"], end="fixed"), Speaker(Room(), [{"text": "a", "still": 1}])
    takes = [fixed.take("a"), still.take("a"), Speaker(Room(), ["a"]).take("a", named=False)]
    assert {(taken.ending, fixed.seconds(taken)) for taken in takes} == {("time", 2.5)}


def test_a_twitch_before_the_word_does_not_end_the_take():
    speaker = Speaker(Room(take_seconds=4, onset_seconds=1.8), WORDS)
    frames = np.arange(round(0.2 * 44100))
    twitch = 0.005 * np.hanning(len(frames)) * np.sin(2 * np.pi * 20008 / 44100 * frames)
    speaker.spoil = adding(twitch, 0.4)
    taken = speaker.take("play")
    assert taken.verdict.figures["movement_start_seconds"] < 0.4
    assert (taken.ending, speaker.is_cut(taken)) == ("stillness", False)


@pytest.mark.parametrize(("vowel_seconds", "ending"), [(0.7, "stillness"), (1.9, "time")])
def test_a_voice_that_outlasts_the_movement_keeps_the_take_running(vowel_seconds, ending):
    speaker = Speaker(Room(), WORDS)
    speaker.spoil = adding(0.02 * talker.voice(44100, vowel_seconds, talker.seeded()), 0.5)
    taken = speaker.take("up")
    assert (taken.ending, taken.verdict.flags) == (ending, ("voice",))


def test_a_take_that_would_be_flagged_as_cut_off_runs_on():
    """A device that starts to slide turns the tone steadily, which the detector takes for drift."""
    speaker = Speaker(Room(take_seconds=3), WORDS)

    def slide(block, seconds):
        time = seconds + np.arange(block.frames) / 44100
        turns = 0.2 * np.clip(time - 1.1, 0, 1)
        spectrum = np.fft.fft(block.samples[0]) * (np.fft.fftfreq(block.frames) > 0)
        turned = 2 * np.fft.ifft(spectrum) * np.exp(2j * np.pi * turns)
        return block._replace(samples=turned.real[None].astype(np.float32))

    speaker.spoil = slide
    taken = speaker.take("up")
    assert (taken.ending, taken.verdict.advice) == ("time", "")


@pytest.mark.parametrize(
    "fault", ["no_tone", "gap", "unflagged_gap", "clipping", "non_finite", "starts_early", "voice"]
)
def test_a_fault_gets_the_same_verdict_as_in_a_fixed_take(fault):
    def codes(end):
        speaker = Speaker(Room(), WORDS, end=end)
        speaker.device.faults.append(fault)
        verdict = speaker.take("camera").verdict
        return verdict.reasons + verdict.flags

    assert codes("stillness") == codes("fixed") != ()


def test_a_long_sentence_is_recorded_whole():
    sentence = ("please turn the kitchen lights on and " * 14)[:500].strip()
    speaker = Speaker(Room(take_seconds=30), [sentence, sentence[:150].strip()])
    for text, least_seconds in zip(speaker.protocol.active_words, (20, 10), strict=True):
        taken = speaker.take(text)
        assert least_seconds < speaker.device.movement_end_seconds < speaker.seconds(taken)
        assert taken.verdict.advice == ""
    assert taken.ending == "stillness"


def test_a_hands_free_session_is_shorter_and_its_journal_says_why(tmp_path):
    seconds = {}
    for end, ending in (("fixed", "time"), ("stillness", "stillness")):
        study = make_study(tmp_path / end, ["stop", "play", "camera"], 2, 2.5, f'end = "{end}"\n')
        seconds[end] = session_seconds(study, "sim01")
        assert [take.record.ending for take in read_index(study, "sim01").takes] == [ending] * 6
    assert seconds["stillness"] < 0.8 * seconds["fixed"]
