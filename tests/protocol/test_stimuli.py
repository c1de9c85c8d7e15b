import numpy as np
import pytest
import soundfile

from lipcmd_collect.dataset.release.layout import encode_protocol
from lipcmd_collect.errors import ProtocolError
from lipcmd_collect.protocol.compatibility import ProtocolSnapshot
from lipcmd_collect.protocol.loading import read_protocol
from lipcmd_collect.protocol.model import Slot
from tests.support.stimuli import STIMULI, WAVEFORM, write_waveform

SWEEP = "[[sweep]]\nfrom_hz = 18000\nto_hz = 21000\nperiod_frames = 576\n"
FILE = '[waveform]\nfile = "mine.wav"'


def read(folder, text):
    (folder / "mine.toml").write_text(f'words = ["a"]\n{text}', "utf-8")
    return read_protocol(folder / "mine.toml")


@pytest.mark.parametrize("kind", STIMULI)
def test_a_release_and_a_journal_hold_the_whole_stimulus(tmp_path, kind):
    write_waveform(tmp_path)
    protocol = read(tmp_path, STIMULI[kind])
    (tmp_path / "mine.wav").unlink()
    (tmp_path / "copy.toml").write_bytes(encode_protocol(protocol))
    assert read_protocol(tmp_path / "copy.toml") == protocol
    stored = ProtocolSnapshot.model_validate_json(ProtocolSnapshot.of(protocol).model_dump_json())
    assert stored.audio == protocol.audio


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[tone]\nfrequency_hz = [9000, 20000]", "9000 Hz is audible"),
        ("[tone]\nfrequency_hz = [20000, 20100]", "150 Hz apart"),
        ("[tone]\nfrequency_hz = [20000, 22000]", "carries up to 21550"),
        ("[tone]\nfrequency_hz = []", "1 to 32 tones"),
        ('[tone]\nfrequency_hz = "20 kHz"', "whole number"),
        (f"[tone]\n{SWEEP}", "one stimulus"),
        (SWEEP * 2, "overlap"),
        (SWEEP.replace("18000", "12000"), "12000 Hz is audible"),
        (SWEEP.replace("21000", "23000"), "carries up to 21550"),
        (SWEEP.replace("21000", "18000"), "too short for its band"),
        (SWEEP.replace("576", "10_000_000_000"), "too slow"),
        (SWEEP + SWEEP.replace("576", "600"), "same period_frames"),
        (SWEEP + "level_dbfs = 0", r"\A.*level_dbfs.*\nCorrect"),
        ("sweep = []", "at least one"),
        (SWEEP + "period = 1", 'Did you mean "period_frames"'),
        ("channels = 9", "channels"),
        ("[waveform]", "waveform.file: missing"),
        (FILE, "there is no file"),
        ('[waveform]\nfile = "mine.toml"', "no sound file"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_stimulus_that_cannot_be_played_is_explained(tmp_path, text, said):
    with pytest.raises(ProtocolError, match=said):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("samples", "more", "said"),
    [
        (WAVEFORM + 0.2 * np.sin(np.arange(len(WAVEFORM)))[:, None], "", "audible"),
        (WAVEFORM * [1, 0], "", "channel 2 is silent"),
        (WAVEFORM * np.nan, "", "not numbers"),
        (np.pad(WAVEFORM, ((0, 9000), (0, 0))), "", "too slow"),
        (np.zeros(0), "", "0 frames"),
        (np.sin(2 * np.pi * np.arange(12) * 5 / 12), "", "frequency_hz = 20000"),
        (np.tile(WAVEFORM, (20, 1))[:-7], "", "whole periods"),
        (WAVEFORM, "sample_rate = 44100\n", "Set sample_rate = 48000"),
    ],
)
def test_so_is_a_waveform(tmp_path, samples, more, said):
    soundfile.write(tmp_path / "mine.wav", samples, 48000, "FLOAT")
    with pytest.raises(ProtocolError, match=said):
        read(tmp_path, more + FILE)


def test_a_waveform_is_played_as_it_is_even_from_a_file_of_many_periods(tmp_path):
    write_waveform(tmp_path, np.tile(WAVEFORM, (50, 1)))
    period = read(tmp_path, FILE).stimulus.period
    np.testing.assert_allclose(period / period.max(), WAVEFORM.T / WAVEFORM.max(), atol=2e-4)


def test_takes_of_another_waveform_do_not_fit(tmp_path):
    snapshots = []
    for samples in (WAVEFORM, WAVEFORM[::-1]):
        write_waveform(tmp_path, samples)
        snapshots.append(ProtocolSnapshot.of(read(tmp_path, FILE)))
    (conflict,) = snapshots[1].conflicts(snapshots[0], Slot("a", "default", 1), 0)
    assert conflict.startswith("the stimulus was the waveform")
