"""A protocol's lines for each kind of stimulus, with two microphones."""

import numpy as np
import soundfile

from lipcmd_collect.study.folder import Study

_SWEEP = "[[sweep]]\nfrom_hz = {}\nto_hz = {}\nperiod_frames = 576\n"
_HEAD = "sample_rate = 48000\nchannels = 2\n"
STIMULI = {
    "tone": _HEAD,
    "tones": _HEAD + "[tone]\nfrequency_hz = [17200, 17900, 18600, 19300, 20000]\n",
    "sweeps": _HEAD + _SWEEP.format(17000, 19000) + _SWEEP.format(19200, 21200),
    "waveform": _HEAD + '[waveform]\nfile = "mine.wav"\n',
}


def _zadoff_chu(root, length=41, first_bin=175, frames=480):
    spectrum, at = np.zeros(frames // 2 + 1, complex), np.arange(length)
    spectrum[first_bin + at] = np.exp(-1j * np.pi * root * at * (at + 1) / length)
    return 0.5 * (wave := np.fft.irfft(spectrum)) / np.abs(wave).max()


WAVEFORM = np.stack([_zadoff_chu(1), _zadoff_chu(20)], axis=1)  # Two codes in one band.


def write_waveform(folder, samples=WAVEFORM):
    soundfile.write(folder / "mine.wav", samples, 48000)


def study_with(root, kind, words=("help", "play"), repetitions=5, seconds=1.0, extra=""):
    """Its protocol is named after the kind."""
    write_waveform(Study.create(root).protocols)
    (root / "protocols" / f"{kind}.toml").write_text(
        f"words = {list(words)}\nrepetitions = {repetitions}\n{STIMULI[kind]}"
        f"[take]\nseconds = {seconds}\nprompt_seconds = 0.05\n{extra}"
    )
    return Study(root, kind)
