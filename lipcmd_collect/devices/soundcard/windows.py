"""What lies behind Windows' host APIs, of which only WASAPI tells a device's true rate."""

from lipcmd_collect.devices.soundcard.selection import USUAL_RATES, PortAudioDevice

WASAPI = "Windows WASAPI"
# They accept any rate and resample it, so PortAudio reports the first that it tries: 44100 Hz.
RESAMPLING_APIS = ("MME", "Windows DirectSound")
MIXER_PERIODS_PER_SECOND = 100


def true_rate(device: PortAudioDevice, wasapi: list[PortAudioDevice]) -> int:
    """That of the same device under WASAPI, whose `default_for` must be WASAPI's own.

    MME cuts names at 31 characters. A name with no match is an alias of the default device.
    """
    alike = [each for each in wasapi if _has_input(each) == _has_input(device)]
    matches = (
        [each for each in alike if each.name == device.name]
        or [each for each in alike if each.name.startswith(device.name)]
        or [each for each in alike if each.default_for]
    )
    return matches[0].rate if matches else USUAL_RATES[0]


def _has_input(device: PortAudioDevice) -> bool:
    return device.channels["input"] > 0
