"""The camera's live view, through real sockets."""

import asyncio
import io
import json
from base64 import b64decode

import pytest
from PIL import Image

from lipcmd_collect.controller.client import Client
from lipcmd_collect.controller.headless import HeadlessController, Notice
from lipcmd_collect.signals.verdict import FLAGS, REASONS
from lipcmd_collect.study.participants.enrolment import change_consent, require_consent
from lipcmd_collect.wire import Cue, TakeResult
from tests.support.filming import filming_recorder
from tests.support.footage import BOTH, VIDEO, make_video_study
from tests.support.network import relay_to
from tests.support.recorder import raw_controller
from tests.support.studies import edit_protocol


async def heard_until(controller, **last):
    messages = []
    async with asyncio.timeout(30):
        while not (messages and last.items() <= messages[-1].items()):
            messages.append(json.loads(await controller.socket.recv()))
    return messages


def frames_among(messages):
    return [each for each in messages if each["type"] == "camera"]


def size_of(view):
    return Image.open(io.BytesIO(b64decode(view["image"]))).size


@pytest.mark.parametrize("signals", [VIDEO, BOTH])
async def test_the_mouth_is_sent_in_a_session_and_its_pauses_but_not_in_a_take(study, signals):
    study = make_video_study(study.root, signals)
    async with filming_recorder(study) as (served, _), raw_controller(served.url) as controller:
        await asyncio.sleep(0.4)
        await controller.send("open", participant="p01")
        assert not frames_among(await heard_until(controller, participant="p01"))
        prompt = (await controller.phase("prompt"))["prompt"]
        assert size_of(await controller.hear("camera", shows="mouth")) == (96, 96)
        await controller.send("start", prompt=prompt)
        await controller.phase("speak")
        assert not frames_among(await heard_until(controller, phase="saving"))
        await controller.send("pause")
        message = (await controller.phase("paused"))["pause"]["message"]
        assert "camera stays on" in message
        assert ("sound" in message) == (signals == BOTH)
        await controller.hear("camera")
        await controller.send("close")
        await controller.phase("idle")
        await asyncio.sleep(0.4)
        await controller.send("people")
        assert not frames_among(await heard_until(controller, type="people"))


async def test_with_no_face_the_whole_picture_comes_with_the_checks_words(study):
    study = make_video_study(study.root, VIDEO)
    async with filming_recorder(study) as (served, camera), raw_controller(served.url) as lab:
        await lab.open()
        camera.scene.participant = None
        view = await lab.hear("camera", shows="picture")
        assert (size_of(view), view["advice"]) == ((160, 120), str(REASONS["no_face"]))
        camera.scene.participant = "p01"
        await lab.hear("camera", shows="mouth", advice="")


async def test_a_dark_mouth_is_said_to_be_dark(study):
    study = make_video_study(study.root, VIDEO, video='view = "mouth"')
    async with filming_recorder(study) as (served, camera), raw_controller(served.url) as lab:
        camera.faults.append("dark")
        await lab.open()
        await lab.take()
        await lab.hear("camera", shows="mouth", advice=str(FLAGS["dark"]))


@pytest.mark.parametrize("share_camera", [False, True])
async def test_the_watching_token_sees_the_camera_only_if_it_is_shared(study, share_camera):
    study = make_video_study(study.root, VIDEO)
    async with filming_recorder(study, share_camera=share_camera) as (served, _):
        page = served.server.page_url("/watch").replace("http:", "ws:")
        async with (
            raw_controller(served.url) as controller,
            raw_controller(page) as watching_page,
            raw_controller(page.replace("/watch", "/")) as watching_program,
        ):
            await controller.open()
            await controller.hear("camera")
            await controller.send("close")
            for watcher in (watching_page, watching_program):
                assert bool(frames_among(await heard_until(watcher, phase="idle"))) == share_camera


async def test_a_stalled_link_has_one_frame_at_most_ahead_of_its_next_state(study):
    study = make_video_study(study.root, VIDEO)
    async with (
        filming_recorder(study) as (served, _),
        raw_controller(served.url) as controller,
        relay_to(served.url) as relay,
        raw_controller(relay.url) as slow,
    ):
        relay.stall(60)
        await controller.open()
        for _ in range(6):
            await controller.hear("camera")
        await controller.send("pause")
        await controller.phase("paused")
        relay.stall(0)
        assert len(frames_among(await heard_until(slow, phase="paused"))) == 1


async def test_a_take_that_the_lips_start_says_so(study):
    study = edit_protocol(make_video_study(study.root, VIDEO), "[take]", '[take]\nstart = "lips"')
    async with filming_recorder(study) as (served, _), raw_controller(served.url) as controller:
        prompt = await controller.open()
        assert controller.state["cue"]["detail"] == "Wait for green"
        await controller.send("start", prompt=prompt)
        state = await controller.phase("speak")
    assert state["waits_for_lips"]
    assert "starts as your lips open" in state["cue"]["detail"]


async def test_agreeing_to_video_keeps_the_rest_of_a_consent(study):
    change_consent(study := make_video_study(study.root, VIDEO), "p01", "record", ("voice",))
    async with filming_recorder(study, real=True) as (served, _), raw_controller(served.url) as lab:
        await lab.send("people")
        assert (await lab.hear("people"))["people"][0]["needs_video_consent"]
        await lab.send("cover", participant="p01", covers=["video"])
        listing = await lab.hear("people")
        assert not listing["people"][0]["needs_video_consent"]
    (consent,) = require_consent(study, "p01").consents
    assert (consent.level, consent.covers) == ("record", ("voice", "video"))
    assert consent.text == listing["consent_text"]


async def test_a_headless_session_with_no_beep_gives_the_cue_itself(study):
    change_consent(study := make_video_study(study.root, VIDEO), "p01", "record", ("video",))
    async with filming_recorder(study, real=True) as (served, _), Client(served.url) as client:
        events = [event async for event in HeadlessController("p01", None, 1).run(client)]
    cue, take = (each for each in events if isinstance(each, Cue | TakeResult))
    assert (cue.look, cue.word) == ("speak", take.word)
    assert sum("no beep" in each.text for each in events if isinstance(each, Notice)) == 1
