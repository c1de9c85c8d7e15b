import sys

import pytest

if sys.platform != "linux":
    pytest.skip("the harness needs Linux's prlimit", allow_module_level=True)

from tests.faults.harness import FAULTS, FaultHarness


async def test_no_fault_loses_or_mislabels_an_acknowledged_take(tmp_path):
    counts = await FaultHarness(tmp_path, seed=1).run([*FAULTS, *reversed(FAULTS)] * 2)
    assert counts["acknowledged takes"] > 24


async def test_no_fault_loses_a_takes_video_or_gives_it_anothers(tmp_path):
    counts = await FaultHarness(tmp_path, seed=1, video=True).run(FAULTS)
    assert counts["acknowledged takes"] > 5


async def test_a_session_outlives_its_sound_server_and_its_recorder(tmp_path, sound_card):
    counts = await FaultHarness(tmp_path, 1, sound_card(48000)).run(
        ["stop_sound_server", "kill_recorder"]
    )
    assert counts["acknowledged takes"] >= 2
