"""The kinds of signal that a protocol can name."""

from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.base import Signal

SIGNALS: dict[str, type[Signal]] = {Audio.name: Audio}
