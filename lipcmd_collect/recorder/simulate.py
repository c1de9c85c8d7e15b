"""Filling a protocol with simulated people, through the same session, checks and store."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path

from lipcmd_collect.devices.simulator.rig import SimulatedRig
from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.files.disk import require_room, write_durably
from lipcmd_collect.parallel import parallel_steps
from lipcmd_collect.progress import ProgressCallback, no_progress
from lipcmd_collect.recorder.capture.capture import Capture
from lipcmd_collect.recorder.runner import SessionRunner
from lipcmd_collect.signals.video.video import Video
from lipcmd_collect.study.folder import Study
from lipcmd_collect.study.participants.enrolment import enrol, participants
from lipcmd_collect.study.rehearsals import has_real_takes, remember_protocol
from lipcmd_collect.study.take_index import read_index
from lipcmd_collect.wire import Open

_BYTES_PER_CPU_SECOND = 30e6  # Of takes, roughly: it only tells a long job from a short one.


def simulate(
    study: Study, people: int, seed: int = 0, progress: ProgressCallback = no_progress
) -> int:
    """Fill the slots that sim01, sim02, ... still lack, and count the takes."""
    ids = [f"sim{number:02}" for number in range(1, people + 1)]
    slots = set(study.protocol.slots)
    missing = size = 0
    for id in ids:
        lacking = slots.difference(read_index(study, id).current(simulated=True))
        missing, size = missing + len(lacking), size + study.protocol.bytes_of(lacking)
    require_room(study.root, size, "the simulation")
    if missing and study.protocol.has_video and not Video.of(study.protocol).fixed_box:
        from lipcmd_collect.signals.video.face_models import load_face_models

        load_face_models()  # Or the first time, every worker would download them.
    enrol_simulated(study, ids)
    remember_protocol(study, simulated=True)
    takes: list[int] = []
    with progress("Simulating", missing) as advance:

        def count_take(filled: int) -> None:
            takes.append(filled)
            advance(filled)

        session = partial(_run_session, study, seed=seed)
        parallel_steps(session, ids, count_take, size / _BYTES_PER_CPU_SECOND)
    return len(takes)


def create_demo(root: Path | None, protocol: str) -> Study:
    """A study with one simulated participant: in `root`, or else in a new folder."""
    if root is None:
        names = (Path("demo-study" if n == 1 else f"demo-study-{n}") for n in count(1))
        root = next(name for name in names if not name.exists())
        write_durably(root / ".gitignore", b"*\n")
    if has_real_takes(study := Study.create(root, protocol)):
        raise UsageError(
            f"{study.root} has real takes of {study.name}, and the demo would publish them.",
            "Leave out --study, and the demo makes a folder of its own.",
        )
    enrol_simulated(study, ["sim01"])
    return study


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
    rig = SimulatedRig(study.protocol, f"{seed}\n{participant}\n{earlier}")
    capture = Capture(rig.devices[study.protocol.signals[0]], study.protocol, rig.devices)
    for name, device in rig.devices.items():
        capture.attach(device.info, capture.sensors[name])
    with closing(SessionRunner(study, capture, Open(participant=participant))) as runner:
        session = runner.session
        runner.update()
        while session.phase != "done":
            if write := session.due:
                filled = session.progress.filled
                runner.write(write)
                session.saved()
                yield session.progress.filled - filled
            elif pause := session.paused_for:
                raise DeviceError(f"Simulating {participant}: {pause.cause}", pause.remedy)
            elif session.phase == "prompt" and session.prompt:
                session.start(session.prompt)
            else:
                word = session.prompt and session.prompt.word
                seconds = study.protocol.seconds_of(word) + 0.25 if word else 0.5
                for name, block in rig.capture(seconds):
                    if event := capture.feed(block, capture.sensors[name]):
                        runner.update(event)
