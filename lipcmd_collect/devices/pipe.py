"""The packets between the recorder and a device's own process: a kind, a length and the bytes."""

import json
import os
import struct
import sys
from collections.abc import Callable
from enum import IntEnum
from typing import BinaryIO, NoReturn

from lipcmd_collect.errors import LipcmdError

HEADER = struct.Struct("<BI")
BLOCK_HEADER = struct.Struct("<d?3x")  # Its capture time, and whether a gap came before it.
FRAME_HEADER = struct.Struct("<dI")  # Its capture time, and its width.


class PacketKind(IntEnum):
    LOOP = 1  # To the process: float32 samples of each speaker in turn, or none for silence.
    PLAY = 2
    DEVICES = 3  # From the process: JSON.
    OPENED = 4
    FAILED = 5
    BLOCK = 6  # From the process: a `BLOCK_HEADER`, then each microphone's float32 samples.
    FRAME = 7  # From the process: a `FRAME_HEADER`, then the picture.


def packet(kind: PacketKind, payload: bytes) -> bytes:
    return HEADER.pack(kind, len(payload)) + payload


def send(pipe: BinaryIO, kind: PacketKind, payload: bytes) -> None:
    pipe.write(packet(kind, payload))
    pipe.flush()


def run_device_process(work: Callable[[BinaryIO, list[str]], None]) -> NoReturn:
    """`work` is given the pipe to the recorder, and the process's arguments."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Or whatever a driver prints would be read as packets.
    try:
        work(pipe, sys.argv[1:])
    except LipcmdError as error:
        failure = json.dumps([error.exit_status, error.cause, error.remedy])
        send(pipe, PacketKind.FAILED, failure.encode())
    finally:
        os._exit(0)  # Closing a device that has frozen never returns.
