"""Filling a protocol with simulated people, through the same session, checks and store."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from lipcmd_collect.devices.simulator.device import Simulator
from lipcmd_collect.devices.simulator.room import Room
from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.files.disk import require_room
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.recorder.effects import Effect
from lipcmd_collect.recorder.runner import SessionRunner
from lipcmd_collect.signals.acoustic import wav
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol, participants
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.wire import Open

_MAX_THREADS = 4  # More would only queue for the interpreter.


def room_for(study: Study, seed: str, rate: int | None = None) -> Room:
    protocol = study.protocol
    return Room(rate=rate or protocol.sample_rate, take_seconds=protocol.take.seconds, seed=seed)


def simulate(
    study: Study, people: int, seed: int = 0, progress: ProgressCallback = no_progress
) -> int:
    """Fill the slots that sim01, sim02, ... still lack, and count the takes."""
    ids = [f"sim{number:02}" for number in range(1, people + 1)]
    slots = set(study.protocol.slots)
    missing = sum(
        len(slots.difference(read_index(study, id).current(simulated=True))) for id in ids
    )
    require_room(
        study.root, missing * study.protocol.take_frames * wav.BYTES_PER_FRAME, "the simulation"
    )
    enrol_simulated(study, ids)
    stop = threading.Event()
    threads = min(_MAX_THREADS, os.cpu_count() or 1)
    with progress("Simulating", missing) as advance, ThreadPoolExecutor(threads) as pool:

        def fill(participant: str) -> int:
            takes = 0
            for filled in _run_session(study, participant, seed):
                takes += 1
                advance(filled)
                if stop.is_set():
                    break
            return takes

        try:
            return sum(pool.map(fill, ids))
        finally:
            stop.set()


def enrol_simulated(study: Study, ids: list[str]) -> None:
    enrolled = {participant.id: participant for participant in participants(study)}
    for participant_id in ids:
        if participant_id not in enrolled:
            enrol(study, participant_id, "release", simulated=True)
        elif not enrolled[participant_id].simulated:
            raise UsageError(
                f"{participant_id} is a real participant, or has withdrawn.",
                "Simulate in another study: `lipcmd-collect init DIR`.",
            )


def _run_session(study: Study, participant: str, seed: int) -> Iterator[int]:
    """One whole session. After each take, yields how many slots it filled."""
    # The count of earlier takes keeps a resumed person from repeating their first takes exactly.
    earlier = len(read_index(study, participant).takes)
    end = Simulator(room_for(study, f"{seed}\n{participant}\n{earlier}"))
    take_frames = round((study.protocol.take.seconds + 0.25) * end.room.rate)
    with SessionRunner(study, end, Open(participant=participant)) as runner:
        session = runner.session
        runner.attach(end.device)
        effect: Effect | None = None
        while session.phase != "done":
            if save := runner.carry_out(effect):
                filled = session.progress.filled
                runner.save(save)
                session.saved()
                effect = None
                yield session.progress.filled - filled
            elif session.paused_for:
                cause, _, advice = session.paused_for.message.partition("\n")
                raise DeviceError(f"Simulating {participant}: {cause}", advice)
            elif session.phase == "prompt" and session.prompt:
                effect = session.start(session.prompt)
            else:
                frames = end.room.rate // 2 if session.phase == "checking" else take_frames
                effect = session.feed(end.capture(frames))
