import pytest

from lipcmd_collect.devices.soundcard.selection import (
    PortAudioDevice,
    SoundCardOptions,
    choose,
    choose_pair,
)
from lipcmd_collect.errors import DeviceError, UsageError


def listing(*names):
    return [
        PortAudioDevice(
            index=index,
            name=name.format(index),
            host_api="ALSA",
            channels={"input": 0 if "HDMI" in name else 2, "output": 2},
            default_for=["input", "output"] if index == 0 else [],
            rate=48000,
        )
        for index, name in enumerate(names)
    ]


def test_the_same_device_is_used_when_the_numbers_shift():
    chosen = choose(listing("USB Audio (hw:{},0)"), None, "input")
    later = listing("Webcam (hw:{},0)", "USB Audio (hw:{},0)")
    assert choose(later, chosen.full_name, "input").index == 1
    with pytest.raises(DeviceError, match='no sound input device named "USB Audio'):
        choose(later[:1], chosen.full_name, "input")


def test_part_of_a_name_will_do_unless_it_fits_several():
    devices = listing("USB Audio", "USB Audio Pro", "HDMI Pro")
    assert choose(devices, "usb audio", "output").index == 0
    assert choose(devices, "pro", "input").index == 1
    with pytest.raises(UsageError, match="HDMI Pro"):
        choose(devices, "pro", "output")
    with pytest.raises(UsageError, match="numbers"):
        choose(devices, "1", "output")


def test_a_device_that_has_gone_is_not_replaced_by_one_that_holds_its_name():
    chosen = SoundCardOptions(input="default, ALSA", output="default, ALSA", pinned=True)
    assert choose_pair(listing("sysdefault", "default"), chosen)[0].index == 1
    with pytest.raises(DeviceError, match="no sound input device"):
        choose_pair(listing("sysdefault"), chosen)


def test_both_devices_come_from_one_host_api():
    names = {"input": "Microphone (USB Audio)", "output": "Speakers (USB Audio)"}
    devices = [
        PortAudioDevice(
            index=0,
            name=name,
            host_api=host_api,
            channels={"input": 0, "output": 0, way: 2},
            default_for=[way] * (host_api == "MME"),
            rate=48000,
        )
        for host_api in ("Windows DirectSound", "MME", "Windows WASAPI")
        for way, name in names.items()
    ]

    def host_apis(**named):
        return {device.host_api for device in choose_pair(devices, SoundCardOptions(**named))}

    assert host_apis() == host_apis(input="usb", output="usb") == {"MME"}
    assert host_apis(input="wasapi", output="usb") == {"Windows WASAPI"}
    with pytest.raises(UsageError, match="cannot share a stream"):
        host_apis(input="wasapi")
