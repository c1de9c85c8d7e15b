"""A signal beside the audio. Its part of a take is found by capture times."""

import asyncio
from typing import NoReturn

import numpy as np

from lipcmd_collect.devices.base import Block, Device
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.recorder.capture.cutter import Cut
from lipcmd_collect.signals.base import Signal

_REOPEN_SECONDS = 0.5


class Sensor:
    def __init__(self, signal: Signal, device: Device) -> None:
        self.signal = signal
        self.blocks: list[Block] | None = None  # A list only while a take is being recorded.
        self._device = device

    async def run(self) -> NoReturn:
        """Keep the device open. While it is away, takes are rejected."""
        while True:
            try:
                await self._device.open()
                while True:
                    block = await self._device.read()
                    if self.blocks is not None:
                        self.blocks.append(block)
            except DeviceError:
                await asyncio.sleep(_REOPEN_SECONDS)
            finally:
                await self._device.close()

    def cut(self, start: float, seconds: float) -> Cut | None:
        """Its frames from `start` on, once they are all there."""
        blocks, rate = self.blocks or [], self.signal.rate
        if not blocks or blocks[-1].time + blocks[-1].frames / rate < start + seconds:
            return None
        times = np.concatenate([each.time + np.arange(each.frames) / rate for each in blocks])
        first, stop = np.searchsorted(times, (start, start + seconds))
        samples = np.concatenate([each.samples for each in blocks], axis=-1)[..., first:stop]
        lost = blocks[0].time > start or any(each.gap for each in blocks[1:])
        return Cut(
            samples, frozenset({"gap"} if lost else ()), float(times[min(first, len(times) - 1)])
        )
