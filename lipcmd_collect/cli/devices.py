"""`devices`."""

from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.output import notify, table
from lipcmd_collect.errors import DeviceError, UsageError


def devices(common: CommonOptions) -> None:
    """List this machine's sound devices and cameras."""
    tables, errors = [], []
    for listing in (_sound_devices, _cameras):
        try:
            tables.append(listing(common))
        except DeviceError as error:  # A study may need only the other kind.
            errors.append(error)
    common.show(None, "\n\n".join(filter(None, tables)))
    for failure in errors:
        if failure is errors[-1] and not any(tables):
            raise failure
        notify(str(failure))


def _sound_devices(common: CommonOptions) -> str:
    import asyncio

    from lipcmd_collect.devices.soundcard.device import sound_devices

    rows = []
    for each in asyncio.run(sound_devices()):
        inputs, outputs = each.channels["input"], each.channels["output"]
        record = {
            "inputs": inputs,
            "outputs": outputs,
            "rate": each.rate,
            "default_for": each.default_for,
        }
        common.show({"name": each.full_name, "kind": "sound", **record})
        rows.append((each.full_name, inputs, outputs, each.rate, " and ".join(each.default_for)))
    if not rows:
        notify("This machine has no sound device. Plug one in, or rehearse with --audio simulated.")
    return table(("name", "inputs", "outputs", "likely Hz", "default for"), rows) if rows else ""


def _cameras(common: CommonOptions) -> str:
    import asyncio

    from lipcmd_collect.extras import require_extra

    try:
        require_extra("video", "Listing cameras")
    except UsageError as error:
        notify(str(error))
        return ""
    from lipcmd_collect.devices.camera.device import cameras

    found = asyncio.run(cameras())
    for each in found:
        # With a sound device's keys too, for scripts that read those of every line.
        silent = {"inputs": 0, "outputs": 0, "rate": 0, "default_for": []}
        common.show({"name": each.name, "kind": "camera", "address": each.address, **silent})
    if not found:
        notify("This machine has no camera. To film, plug one in, or give --camera simulated.")
    return table(("camera", "address"), [(c.name, c.address) for c in found]) if found else ""
