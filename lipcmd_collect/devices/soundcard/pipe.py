"""The packets between the recorder and its PortAudio process: a kind, a length and the bytes."""

import struct
from enum import IntEnum

HEADER = struct.Struct("<BI")
BLOCK_HEADER = struct.Struct("<d?3x")  # Its capture time, and whether a gap came before it.


class PacketKind(IntEnum):
    LOOP = 1  # To the process: float32 samples of each speaker in turn, or none for silence.
    PLAY = 2
    DEVICES = 3  # From the process: JSON.
    OPENED = 4
    FAILED = 5
    BLOCK = 6  # From the process: a `BLOCK_HEADER`, then each microphone's float32 samples.


def packet(kind: PacketKind, payload: bytes) -> bytes:
    return HEADER.pack(kind, len(payload)) + payload
