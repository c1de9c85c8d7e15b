from base64 import b64decode
from itertools import count

import numpy as np
import pytest

from lipcmd_collect.devices.base import Block
from lipcmd_collect.recorder import live_view
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.image import preview
from lipcmd_collect.signals.acoustic.resample import resample
from lipcmd_collect.signals.acoustic.stimulus import Tones
from tests.support.echoes import TWO_SWEEPS, heard
from tests.support.studies import tone


def picture(samples, rate, carrier_hz):
    return live_view.picture_of(preview(samples[None], rate, Tones((carrier_hz,)))[0])


def image(picture):
    return np.array([list(b64decode(frame)) for frame in picture])


def test_stillness_is_dark_and_an_echo_lights_its_own_row():
    still = tone(44100)
    assert image(picture(still, 44100, 20000)).max() < 20
    moving = image(picture(still + tone(44100, 44100, 20020, 0.001), 44100, 20000))
    assert moving.shape == (21, 68)
    assert set(moving.argmax(axis=1)) == {34 + 17}
    assert moving.max() == pytest.approx(255 * 30 / 50, abs=3)  # 40 dB under the tone.


@pytest.mark.parametrize("block_frames", [128, 1024, 30000])
def test_the_levels_join_up_into_the_picture_of_the_whole(monkeypatch, block_frames):
    monkeypatch.setattr(live_view.time, "monotonic", count(step=block_frames / 48000).__next__)
    seconds = np.arange(3 * 48000) / 48000
    echo = 0.001 * np.sin(2 * np.pi * (19970 + 10 * seconds) * seconds)
    samples = tone(len(seconds), 48000) + echo.astype(np.float32)
    view = live_view.EchoView(48000, Tones())
    blocks = np.split(samples, range(block_frames, len(samples), block_frames))
    levels = list(filter(None, (view.feed(Block(block[None], 0)) for block in blocks)))
    joined = image([frame for level in levels for frame in level.picture])
    whole = image(picture(samples, 48000, 20000))
    assert len(whole) - 6 <= len(joined) <= len(whole)
    assert np.abs(joined - whole[: len(joined)]).max() <= 2
    assert {round(level.tone_dbfs) for level in levels} == {-20}


@pytest.mark.parametrize("value", [0, np.nan, np.inf, 1e38])
def test_broken_samples_give_a_faint_level_and_no_error(value):
    level = live_view.EchoView(44101, Tones()).feed(
        Block(np.full((1, 44100), value, np.float32), 0)
    )
    assert level.tone_dbfs < -100
    assert image(level.picture).max() == 0


@pytest.mark.parametrize("rate", [48000, 44100, 47999])
@pytest.mark.parametrize("stimulus", [Tones((17200, 17900, 20000)), TWO_SWEEPS], ids=str)
def test_each_microphone_is_shown_live_at_any_rate_of_the_device(monkeypatch, stimulus, rate):
    monkeypatch.setattr(live_view.time, "monotonic", count(step=1024 / rate).__next__)
    samples = heard(stimulus, 2.4, moving=(4, 0.1), clock_ppm=30)
    samples = resample(samples * np.float32([[1], [0]]), 48000, rate)
    view = live_view.EchoView(rate, stimulus)
    blocks = np.split(samples, range(1024, samples.shape[1], 1024), axis=1)
    levels = list(filter(None, (view.feed(Block(block, 0)) for block in blocks)))
    brightest = image([frame for level in levels for frame in level.picture]).max(axis=1)
    assert 48 <= len(brightest) <= 56
    assert max(brightest[1:10].max(), brightest[-5:].max()) < 110
    assert brightest[20:35].max() > 160
    assert not image([frame for level in levels for frame in level.other_pictures[0]]).any()
    last, stored = levels[-1], Audio(48000, stimulus).check(heard(stimulus)[:1], ()).figures
    assert last.tone_dbfs == pytest.approx(stored["tone_dbfs"], abs=0.5)
    assert last.other_dbfs[0] < -100
    assert last.axis.unit == ("cm" if stimulus is TWO_SWEEPS else "Hz")
