"""The main job in a minute, on the simulator."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from lipcmd_collect.cli.dataset import split
from lipcmd_collect.cli.options import HeadlessOption, JsonOption, ProtocolOption
from lipcmd_collect.cli.output import notify, progress_bar
from lipcmd_collect.errors import UsageError

_WATCHABLE_SPEED = 3
_HEADLESS_SPEED = 200


def demo(
    headless: HeadlessOption = False,
    study: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Default: a new demo-study folder."),
    ] = None,
    protocol: ProtocolOption = None,
    json: JsonOption = False,
) -> None:
    """Run a short simulated study, from first prompt to release."""
    from lipcmd_collect.cli.controlling import ControllerOptions, has_terminal
    from lipcmd_collect.cli.device_options import DeviceOptions
    from lipcmd_collect.cli.running import collect_with, run
    from lipcmd_collect.recorder.simulate import enrol_simulated, simulate
    from lipcmd_collect.study.folder import Study
    from lipcmd_collect.study.take_index import read_indexes

    made = Study.create(study or _new_folder(), protocol or "demo")
    if any(index.has_real_takes for index in read_indexes(made)):
        raise UsageError(
            f"{made.root} has real takes of {made.name}, and the demo would publish them.",
            "Leave out --study, and the demo makes a folder of its own.",
        )
    headless = headless or json or not has_terminal()
    notify(f"Recording a simulated participant in {made.root}. No sound is played.")
    enrol_simulated(made, ["sim01"])
    audio = DeviceOptions("simulated", speed=_HEADLESS_SPEED if headless else _WATCHABLE_SPEED)
    control = ControllerOptions(
        "sim01", None, headless, hands_free=True, takes=None, as_json=json, quit_when_done=True
    )
    run(collect_with(made, audio, control))
    notify("Simulating the rest of three participants, then publishing.")
    simulate(made, 3, progress=progress_bar)
    split(study=made.root, protocol=made.name, json=json)


def _new_folder() -> Path:
    names = (Path("demo-study" if number == 1 else f"demo-study-{number}") for number in count(1))
    folder = next(name for name in names if not name.exists())
    folder.mkdir()
    (folder / ".gitignore").write_text("*\n")
    return folder


COMMANDS = (demo,)
