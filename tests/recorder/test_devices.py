import pytest

from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.recorder.ends.devices import SoundDevice, choose


def listing(*names):
    return [
        SoundDevice(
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
