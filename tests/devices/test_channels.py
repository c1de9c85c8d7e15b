"""The channel options, which every device follows."""

import pytest

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.devices.channels import ChannelMap
from lipcmd_collect.errors import UsageError
from lipcmd_collect.protocol.model import Protocol
from tests.support.processes import cli
from tests.support.stimuli import study_with


def protocol(microphones=1, speakers=1):
    starts = range(15000, 15000 + 800 * speakers, 800)
    sweeps = [{"from_hz": hz, "to_hz": hz + 800, "period_frames": 576} for hz in starts]
    return Protocol(words=["help"], channels=microphones, sweep=sweeps)


@pytest.mark.parametrize(
    ("microphones", "named", "inputs"),
    [(1, [], (1,)), (1, [2], (2,)), (3, [], (1, 2, 3)), (3, [4], (4, 5, 6)), (2, [7, 2], (7, 2))],
)
def test_one_input_channel_is_the_first_and_several_name_each(microphones, named, inputs):
    assert ChannelMap.from_options(protocol(microphones), named).inputs == inputs


@pytest.mark.parametrize("audio", [None, "phone", "simulated"])
@pytest.mark.parametrize(
    ("rows", "named", "speakers"), [(1, None, 1), (1, [1, 2, 4], 3), (2, None, 2), (2, [2, 1], 2)]
)
def test_every_device_has_a_speaker_for_each_output_channel(audio, rows, named, speakers):
    device = DeviceOptions(audio, output_channel=named).create(protocol(speakers=rows))
    assert (device.speakers, device.sound_pending) == (speakers, False)


@pytest.mark.parametrize("audio", [None, "phone", "simulated"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"input_channel": [1, 2, 3]}, "names 3 microphones, and the protocol records 2"),
        ({"input_channel": [2, 2]}, "--input-channel 2 is given more than once"),
        ({"output_channel": [2]}, "names 1 speaker, and the protocol's stimulus is for 2"),
        ({"output_channel": [1, 1]}, "--output-channel 1 is given more than once"),
    ],
)
def test_every_device_refuses_a_wrong_count_or_a_repeated_channel(audio, options, cause):
    with pytest.raises(UsageError, match=cause):
        DeviceOptions(audio, **options).create(protocol(2, 2))


@pytest.mark.parametrize(
    ("direction", "present", "remedy"),
    [
        ("input", 1, "a protocol with channels = 1"),
        ("input", 2, "Drop --input-channel, or keep within channels 1 to 2"),
        ("output", 1, "a stimulus for 1 speaker"),
        ("output", 3, "Drop --output-channel"),
    ],
)
def test_a_device_with_too_few_channels_gets_the_remedy_that_helps(direction, present, remedy):
    channels = ChannelMap.from_options(protocol(2, 2), [2], [3, 4])
    assert remedy in channels.shortage(direction, present, "It")[1]
    assert channels.shortage(direction, 4, "It") is None


def test_the_command_line_takes_a_channel_for_each_microphone(tmp_path):
    study, named = study_with(tmp_path, "sweeps"), ("--input-channel", 1, "--input-channel", 9)
    said = cli("recorder", "--audio", "phone", *named, study=study, status=2).stderr
    assert "8 input channels, so no channel 9" in said
