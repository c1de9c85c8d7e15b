"""The process that holds the sound card. With no argument it lists the devices.

PortAudio lives apart from the recorder because it can hang in any call, lists devices only as it
starts, and prints to the terminal; and so that no screen or disk competes with its callback.
When the recorder goes, however it goes, standard input ends and the tone fades out.
"""

import json
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import Any, BinaryIO, get_args

import numpy as np

from lipcmd_collect.devices.channels import ChannelMap, Direction
from lipcmd_collect.devices.clock import FrameClock
from lipcmd_collect.devices.mixer import RAMP_SECONDS, Mixer
from lipcmd_collect.devices.pipe import BLOCK_HEADER, HEADER, PacketKind, run_device_process, send
from lipcmd_collect.devices.soundcard.loss_detector import LossDetector
from lipcmd_collect.devices.soundcard.selection import (
    PortAudioDevice,
    SoundCardOptions,
    choose_pair,
)
from lipcmd_collect.devices.soundcard.sound_server import likely_rate, server_channels
from lipcmd_collect.devices.soundcard.windows import (
    MIXER_PERIODS_PER_SECOND,
    RESAMPLING_APIS,
    WASAPI,
    true_rate,
)
from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.signals.acoustic.units import Samples

# Short buffers glitch under load, and latency costs nothing: the beep is found in the recording.
BLOCK_FRAMES = 1024
LATENCY_SECONDS = 0.1
# One step of 16 bits. Without it, a digital loopback's takes are all copies of one another.
_DITHER = 2**-15
_BACKLOG_BLOCKS = 1000  # About 20 s. A recorder that far behind has been frozen.


class DuplexStream:
    def __init__(self, sd: Any, choice: SoundCardOptions) -> None:
        devices = _wasapi_devices(sd) if choice.exclusive else list_devices(sd)
        if choice.exclusive and not devices:
            raise UsageError("--exclusive is for Windows' sound devices.", "Drop it.")
        microphone, speaker = choose_pair(devices, choice)
        rate = choice.rate or microphone.rate
        names = {"input": microphone.full_name, "output": speaker.full_name}
        self.chosen = choice.model_copy(update={**names, "rate": rate, "pinned": True})
        self.mixer = Mixer(rate, len(choice.channels.outputs))
        self.captured = queue.Queue[tuple[Samples, bool, float, float]](_BACKLOG_BLOCKS)
        self._losses, self._clock = LossDetector(rate), FrameClock(rate)
        self._input_columns = [channel - 1 for channel in choice.channels.inputs]
        self._output_columns = [channel - 1 for channel in choice.channels.outputs]
        self._overrun, self._rng = False, np.random.default_rng()
        self._knows_age = microphone.host_api != WASAPI  # Its capture times lie in the future.
        try:
            self.stream = sd.Stream(
                samplerate=rate,
                blocksize=_block_frames(microphone, rate),
                device=(microphone.index, speaker.index),
                channels=(
                    _channels(microphone, "input", choice.channels),
                    _channels(speaker, "output", choice.channels),
                ),
                dtype="float32",
                latency=LATENCY_SECONDS,
                dither_off=True,
                extra_settings=sd.WasapiSettings(exclusive=True) if choice.exclusive else None,
                callback=self._move_samples,
            )
            self.stream.start()
        except sd.PortAudioError as error:
            raise DeviceError(
                f'"{microphone.full_name}" will not open at {rate} Hz: {error.args[0]}.',
                "Close other programs that use it, or try another --device-rate or device.",
            ) from None

    def _move_samples(
        self, heard: Samples, played: Samples, frames: int, times: Any, status: Any
    ) -> None:
        arrived = time.perf_counter()
        played.fill(0)
        sound = self.mixer.render(frames)
        sound += (sound != 0) * self._rng.uniform(-_DITHER, _DITHER, frames).astype(np.float32)
        played[:, self._output_columns] = sound.T
        try:
            block = heard.T[self._input_columns]
            age = times.currentTime - times.inputBufferAdcTime if self._knows_age else 0
            self.captured.put_nowait((block, bool(status) or self._overrun, arrived, age))
            self._overrun = False
        except queue.Full:
            self._overrun = True
            self.mixer.loop(None)

    def handle(self, commands: BinaryIO) -> None:
        while len(header := commands.read(HEADER.size)) == HEADER.size:
            kind, length = HEADER.unpack(header)
            if len(payload := commands.read(length)) < length:
                break
            samples = np.frombuffer(payload, np.float32)
            if kind == PacketKind.PLAY:
                self.mixer.play(samples)
            else:
                self.mixer.loop(samples.reshape(len(self._output_columns), -1) if length else None)
        self.mixer.loop(None)
        time.sleep(RAMP_SECONDS + 2 * LATENCY_SECONDS)

    def deliver(self, pipe: BinaryIO) -> None:
        with suppress(OSError):  # The recorder has gone, and `handle` is fading out.
            while True:
                samples, flagged, arrived, age = self.captured.get()
                frames = samples.shape[1]
                gap = self._losses.detect_loss(frames, arrived, flagged=flagged) or flagged
                captured = self._clock.time_of(frames, arrived, gap=gap, age=age)
                send(pipe, PacketKind.BLOCK, BLOCK_HEADER.pack(captured, gap) + samples.tobytes())


def list_devices(sd: Any) -> list[PortAudioDevice]:
    devices, wasapi = _described(sd, sd.default.device), _wasapi_devices(sd)
    for device in devices:
        if device.host_api in RESAMPLING_APIS:
            device.rate = true_rate(device, wasapi)
    return devices


def _described(sd: Any, defaults: dict[Direction, int]) -> list[PortAudioDevice]:
    host_apis = sd.query_hostapis()
    return [
        _describe(device, host_apis[device["hostapi"]]["name"], defaults)
        for device in sd.query_devices()
    ]


def _describe(device: Any, host_api: str, defaults: dict[Direction, int]) -> PortAudioDevice:
    name, directions = device["name"], get_args(Direction)
    served = {way: server_channels(name, host_api, way) for way in directions}
    claimed = {way: device[f"max_{way}_channels"] for way in directions}
    return PortAudioDevice(
        index=device["index"],
        name=name,
        host_api=host_api,
        channels={way: min(served[way] or count, count) for way, count in claimed.items()},
        default_for=[way for way in directions if defaults[way] == device["index"]],
        rate=likely_rate(name, host_api, round(device["default_samplerate"])),
        remixes=all(served.values()),
    )


def _wasapi_devices(sd: Any) -> list[PortAudioDevice]:
    for api in sd.query_hostapis():
        if api["name"] == WASAPI:
            defaults = api["default_input_device"], api["default_output_device"]
            devices = _described(sd, {"input": defaults[0], "output": defaults[1]})
            return [device for device in devices if device.host_api == api["name"]]
    return []


def _block_frames(device: PortAudioDevice, rate: int) -> int:
    """Windows' mixer delivers every 10 ms. Only if a block is whole periods of that do blocks
    arrive evenly enough for `LossDetector`, and WASAPI tells of a loss in no other way."""
    mixed = device.host_api in (WASAPI, *RESAMPLING_APIS)
    return 2 * rate // MIXER_PERIODS_PER_SECOND if mixed else BLOCK_FRAMES


def _channels(device: PortAudioDevice, direction: Direction, wanted: ChannelMap) -> int:
    present = device.channels[direction]
    if shortage := wanted.shortage(direction, present, f'"{device.full_name}"'):
        raise UsageError(*shortage)
    # A mono stream would be spread over both speakers, or mixed from both microphones.
    if device.remixes:
        return max(2, present)
    return max(*wanted.of(direction), min(2, present))


def _load_portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        raise DeviceError(
            "PortAudio, the sound library, is not installed.",
            "Install it (on Debian and Ubuntu, `sudo apt install libportaudio2`), "
            "or rehearse with --audio simulated.",
        ) from None
    return sounddevice


def _run(pipe: BinaryIO, arguments: list[str]) -> None:
    sd = _load_portaudio()
    if not arguments:
        listing = [each.model_dump() for each in list_devices(sd)]
        send(pipe, PacketKind.DEVICES, json.dumps(listing).encode())
        return
    duplex = DuplexStream(sd, SoundCardOptions.model_validate_json(arguments[0]))
    send(pipe, PacketKind.OPENED, duplex.chosen.model_dump_json().encode())
    threading.Thread(target=duplex.deliver, args=[pipe], daemon=True).start()
    duplex.handle(sys.stdin.buffer)


if __name__ == "__main__":
    run_device_process(_run)
