import numpy as np
import pytest
import soundfile

from lipcmd_collect.study.importing.decoding import read_sound
from lipcmd_collect.study.importing.sound_file import check_sound
from tests.support.stimuli import study_with


@pytest.mark.parametrize("kind", ["tones", "sweeps"])
def test_a_file_that_opens_on_zeros_has_the_loop_start_of_its_first_frame(tmp_path, kind):
    protocol = study_with(tmp_path, kind).protocol
    loop = protocol.stimulus.loop(48000).take(np.arange(123, 48123), axis=1, mode="wrap")
    heard = loop + np.random.default_rng(0).normal(0, 1e-4, (2, 48000))
    heard[:, :5000] = 0
    soundfile.write(path := tmp_path / "late.wav", heard.T, 48000)
    figures = check_sound(read_sound(path), protocol, None, keep_faulty=False).verdict.figures
    assert figures["loop_start_seconds"] * 48000 == pytest.approx(123, abs=1)
