"""The TUI against a recorder that films."""

import re

import pytest

from lipcmd_collect.study.participants.enrolment import change_consent, require_consent
from lipcmd_collect.tui.widgets.camera import CameraImage
from tests.support.filming import filming_recorder
from tests.support.footage import BOTH, VIDEO, make_video_study
from tests.support.recorder import until
from tests.support.studies import NO_PRACTICE
from tests.tui.test_session import controller_at

OF_SOUND = re.compile("sound|microphone|level|waterfall|live|last take|dBFS", re.I)


@pytest.mark.parametrize("signals", [VIDEO, BOTH])
async def test_the_mouth_is_shown_and_sound_is_named_only_if_there_is_some(study, signals):
    study = make_video_study(study.root, signals, extra=NO_PRACTICE)
    async with (
        filming_recorder(study, 1.5) as (served, camera),
        controller_at(served.url, "p01") as driver,
    ):
        await driver.sees("GET READY")
        image = driver.app.screen.query_one(CameraImage)
        await until(lambda: image.jpeg)
        assert image.size.width >= 20 and image.size.height >= 10
        await driver.press("space")
        await driver.sees("✓ Saved")
        camera.scene.participant = None
        await driver.sees("No face is seen.")
        camera.scene.participant = "p01"
        for keys, title in (("w", "PLACE THE"), ("wp", "PAUSED"), ("?", "End the take early")):
            await driver.press(*keys)
            await driver.sees(title)
            assert bool(OF_SOUND.search(driver.text())) == (signals == BOTH), driver.text()


async def test_video_and_face_are_agreed_to_one_by_one_and_never_by_default(study):
    change_consent(study := make_video_study(study.root, VIDEO), "p01", "record")
    async with (
        filming_recorder(study, 1, real=True) as (served, _),
        controller_at(served.url) as driver,
    ):
        await driver.sees("record, no video")
        await driver.press("enter", "enter", "tab", "tab", "enter")
        await driver.sees("Nothing is ticked")
        await driver.press("escape", "e", *"p07")
        await driver.sees("[ ] face")
        await driver.press("tab", "tab", "tab", "tab", "enter")
        await driver.sees("release, no video")
        await driver.press("enter", "space")
        await driver.sees("[x] video")
        await driver.press("tab", "tab", "enter")
        await until(lambda: driver.app.screen.query("#people"))
        await driver.press("enter")
        await until(lambda: served.recorder.state.participant == "p07")
    assert require_consent(study, "p01").covers == ()
    assert require_consent(study, "p07").covers == ("video",)
