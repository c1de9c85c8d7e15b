"""The kinds of signal that a protocol can name."""

from typing import Any

from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.base import Signal
from lipcmd_collect.signals.video.video import Video

SIGNALS: dict[str, type[Signal[Any]]] = {Audio.name: Audio, Video.name: Video}
