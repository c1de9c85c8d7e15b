"""`collect`, `recorder` and `controller`."""

from dataclasses import dataclass
from typing import Annotated

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import (
    CommonOptions,
    HeadlessOption,
    ParticipantOption,
    TakesOption,
    argument,
    flag,
    option,
)

ShareCameraOption = Annotated[
    bool, flag("--share-camera", "Show the live mouth view on the watching link too.")
]


@dataclass(frozen=True)
class ControllerOptions:
    participant: ParticipantOption = None
    condition: Annotated[str | None, option("NAME", "Record this condition only.")] = None
    headless: HeadlessOption = False
    hands_free: Annotated[
        bool, flag("--hands-free", "Begin hands-free, with no Space for each take.")
    ] = False
    takes: TakesOption = None


def collect(
    audio: DeviceOptions,
    control: ControllerOptions,
    common: CommonOptions,
    share_camera: ShareCameraOption = False,
) -> None:
    """Record a session: the recorder and the controller in one."""
    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.cli.session_runner import run_both

    run(run_both(audio, control, common, share_camera=share_camera))


def recorder(
    audio: DeviceOptions, common: CommonOptions, share_camera: ShareCameraOption = False
) -> None:
    """Run the daemon that records, checks and stores the takes."""
    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.cli.session_runner import run_recorder

    run(run_recorder(audio, common, share_camera=share_camera), interrupted_status=0)


def controller(
    url: Annotated[str, argument("URL", "The address that the recorder printed.")],
    control: ControllerOptions,
    common: CommonOptions,
) -> None:
    """Prompt the words, for a recorder that is running."""
    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.cli.session_runner import run_controller

    run(run_controller(url, control, common))
