"""Windows' host APIs, on a stand-in for sounddevice that answers as PortAudio's source does."""

import io
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from lipcmd_collect.devices.pipe import BLOCK_HEADER, HEADER
from lipcmd_collect.devices.soundcard import portaudio
from lipcmd_collect.devices.soundcard.selection import SoundCardOptions

APIS = ("MME", "Windows DirectSound", "Windows WASAPI")
ARRAY, USB = "Microphone Array (Realtek High Definition Audio)", "Microphone (USB Audio)"
SPEAKERS = "Speakers (Realtek High Definition Audio)"
TRUE_RATES = {USB: 44100, "Headset (Hands-Free AG Audio)": 16000, ARRAY: 48000, SPEAKERS: 96000}


class Windows:
    """Its default microphone is the array."""

    PortAudioError = OSError
    default = SimpleNamespace(device={"input": 0, "output": 1})

    def __init__(self):
        aliases = ["Microsoft Sound Mapper - Input", "Speakers - Output"]
        names = [*((0, name) for name in aliases), (1, "Primary Sound Capture Driver")]
        names += [(api, name) for api in range(3) for name in TRUE_RATES]
        self._devices = [
            {
                "index": index,
                "name": name if api else name[:31],
                "hostapi": api,
                "max_input_channels": 2 * ("Speakers" not in name),
                "max_output_channels": 2 * ("Speakers" in name),
                "default_samplerate": TRUE_RATES[name] if api == 2 else 44100,
            }
            for index, (api, name) in enumerate(names)
        ]

    def query_devices(self):
        return self._devices

    def query_hostapis(self):
        last = len(self._devices) - 1
        defaults = {"default_input_device": last - 1, "default_output_device": last}
        return [{"name": name, **defaults} for name in APIS]

    def Stream(self, **options):  # noqa: N802
        return SimpleNamespace(start=lambda: None, **options)


@pytest.mark.parametrize(
    ("name", "rate"),
    [(None, 48000), ("array", 48000), ("usb", 44100), ("headset", 16000), ("primary", 48000)],
)
def test_a_device_opens_at_the_rate_that_wasapi_gives_it(name, rate):
    choice = SoundCardOptions(input=name, output=name and "realtek")
    opened = portaudio.DuplexStream(Windows(), choice)
    assert "WASAPI" not in opened.chosen.input
    assert opened.stream.samplerate == opened.chosen.rate == rate


class Pipe(io.BytesIO):
    """It breaks once the stream has nothing more to deliver."""

    def flush(self):
        if self.stream.captured.empty():
            raise BrokenPipeError


def blocks_from_wasapi(monkeypatch, name, seed, lost_at):
    """Packets of 10 ms, each up to 2 ms late, with no flag ever set. One of them is lost."""
    duplex = portaudio.DuplexStream(Windows(), SoundCardOptions(input=name, output="realtek"))
    rate, frames, rng = duplex.chosen.rate, duplex.stream.blocksize, np.random.default_rng(seed)
    clock = SimpleNamespace(sleep=time.sleep)
    monkeypatch.setattr(portaudio, "time", clock)
    for number in range(1, 200):
        packets = -(-number * frames * 100 // rate) + (number > lost_at)
        clock.perf_counter = partial(float, packets / 100 + rng.uniform(0, 0.002))
        times = SimpleNamespace(currentTime=5, inputBufferAdcTime=5.03)
        buffers = np.zeros((2, frames, 2), np.float32)
        duplex.stream.callback(*buffers, frames, times, 0)
    (pipe := Pipe()).stream = duplex
    duplex.deliver(pipe)
    size = HEADER.size + BLOCK_HEADER.size + 4 * frames
    data = pipe.getvalue()
    return [BLOCK_HEADER.unpack_from(data, at + HEADER.size) for at in range(0, len(data), size)]


@pytest.mark.parametrize("name", [f"{ARRAY}, Windows WASAPI", f"{USB}, Windows WASAPI"])
def test_a_packet_that_wasapi_loses_with_no_flag_is_reported(monkeypatch, name):
    for lost_at in range(130, 145):
        blocks = blocks_from_wasapi(monkeypatch, name, lost_at, lost_at)
        (reported,) = (number for number, (_, gap) in enumerate(blocks) if gap)
        assert 0 <= reported - lost_at < 30
        assert blocks[100][0] == pytest.approx(2, abs=0.002)  # Not when WASAPI says it was.
