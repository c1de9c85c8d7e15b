"""`devices`."""

from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.output import notify, table


def devices(common: CommonOptions) -> None:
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
        common.show({"name": each.full_name, **record})
        rows.append((each.full_name, inputs, outputs, each.rate, " and ".join(each.default_for)))
    if not found:
        notify("This machine has no sound device. Plug one in, or rehearse with --audio simulated.")
    else:
        common.show(None, table(("name", "inputs", "outputs", "likely Hz", "default for"), rows))
