"""The main job in a minute, on the simulator."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Annotated

from lipcmd_collect.cli.collect import ControllerOptions
from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions, HeadlessOption, flag, option
from lipcmd_collect.cli.output import has_terminal, notify, notify_next, progress_bar
from lipcmd_collect.cli.split import split

_WATCHABLE_SPEED = 3
_HEADLESS_SPEED = 200


def demo(
    headless: HeadlessOption = False,
    study: Annotated[
        Path | None, option("DIR", "Default: a new demo-study folder.", file_okay=False)
    ] = None,
    protocol: Annotated[str, option("NAME", "A bundled protocol.")] = "demo",
    json: Annotated[bool, flag("--json", "Print JSON, one object a line.")] = False,
) -> None:
    """Run a short simulated study, from first prompt to release."""
    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.cli.session_runner import run_both
    from lipcmd_collect.recorder.simulate import create_demo, simulate

    made = create_demo(study, protocol)
    common = CommonOptions(made.root, made.name, json)
    headless = headless or json or not has_terminal()
    notify(f"Recording a simulated participant in {made.root}. No sound is played.")
    audio = DeviceOptions("simulated", speed=_HEADLESS_SPEED if headless else _WATCHABLE_SPEED)
    run(
        run_both(
            audio,
            ControllerOptions("sim01", None, headless, hands_free=True),
            common,
            quit_when_done=True,
        )
    )
    notify("Simulating the rest of three participants, then publishing.")
    simulate(made, 3, progress=progress_bar)
    split(common)
    notify("\nThat was a whole study of three simulated people: recorded, checked and published.")
    # `make demo` runs the command from an environment that it cannot activate for the user.
    if sys.prefix != sys.base_prefix and not shutil.which("lipcmd-collect"):
        activate = Path(sysconfig.get_path("scripts"), "activate")
        line = f'"{activate}"' if os.name == "nt" else f'source "{activate}"'
        notify(f"To go on in this terminal, first run: {line}")
    notify_next({"review": "look at its takes", "report": "see it on one page"}, made.root)
    notify("To begin a study of your own: lipcmd-collect init my-study")
