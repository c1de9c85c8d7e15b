"""Commands that record: the daemon, the controller, and both at once."""

from typing import Annotated

import typer

from lipcmd_collect.cli import options as o
from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.option_groups import with_option_groups
from lipcmd_collect.cli.output import notify, show, table


def devices(
    study: o.StudyOption = o.HERE, protocol: o.ProtocolOption = None, json: o.JsonOption = False
) -> None:
    """List this machine's sound devices."""
    import asyncio

    from lipcmd_collect.devices.soundcard.device import sound_devices

    found = asyncio.run(sound_devices())
    rows = []
    for each in found:
        inputs, outputs = each.channels["input"], each.channels["output"]
        record = {
            "inputs": inputs,
            "outputs": outputs,
            "rate": each.rate,
            "default_for": each.default_for,
        }
        show(json, {"name": each.full_name, **record}, "")
        rows.append((each.full_name, inputs, outputs, each.rate, " and ".join(each.default_for)))
    if not found:
        notify("This machine has no sound device. Plug one in, or rehearse with --audio simulated.")
    elif not json:
        show(json, {}, table(("name", "inputs", "outputs", "likely Hz", "default for"), rows))


@with_option_groups
def recorder(
    audio: DeviceOptions,
    study: o.StudyOption = o.HERE,
    protocol: o.ProtocolOption = None,
    json: o.JsonOption = False,
) -> None:
    """Run the daemon that plays the tone and stores the takes."""
    from lipcmd_collect.cli.running import run, serve

    run(serve(o.open_study(study, protocol), audio, json), interrupted_status=0)


def controller(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="The address that the recorder printed.")
    ],
    participant: o.ParticipantOption = None,
    condition: o.ConditionOption = None,
    headless: o.HeadlessOption = False,
    hands_free: o.HandsFreeOption = False,
    takes: o.TakesOption = None,
    study: o.StudyOption = o.HERE,
    protocol: o.ProtocolOption = None,
    json: o.JsonOption = False,
) -> None:
    """Prompt the words, for a recorder that is running."""
    from lipcmd_collect.cli.controlling import ControllerOptions
    from lipcmd_collect.cli.running import run

    run(
        ControllerOptions(
            participant, condition, headless, hands_free, takes, json, protocol=protocol
        ).at(url)
    )


@with_option_groups
def collect(
    audio: DeviceOptions,
    participant: o.ParticipantOption = None,
    condition: o.ConditionOption = None,
    headless: o.HeadlessOption = False,
    hands_free: o.HandsFreeOption = False,
    takes: o.TakesOption = None,
    study: o.StudyOption = o.HERE,
    protocol: o.ProtocolOption = None,
    json: o.JsonOption = False,
) -> None:
    """Record a session: the recorder and the controller in one."""
    from lipcmd_collect.cli.controlling import ControllerOptions
    from lipcmd_collect.cli.running import collect_with, run

    control = ControllerOptions(participant, condition, headless, hands_free, takes, json)
    run(collect_with(o.open_study(study, protocol), audio, control))


COMMANDS = (devices, collect, recorder, controller)
