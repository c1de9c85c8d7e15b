"""The page's channels in real Chromium, which grants two at most. More are faked."""

import asyncio
from contextlib import asynccontextmanager
from importlib.resources import files

import numpy as np
import pytest
from playwright.async_api import expect

from lipcmd_collect.devices.channels import ChannelMap
from lipcmd_collect.devices.mixer import RAMP_SECONDS, Mixer
from lipcmd_collect.devices.phone.device import Phone
from lipcmd_collect.errors import DeviceError
from lipcmd_collect.recorder.server.listener import Server
from tests.support.browser import chromium

CLAIMS_EIGHT = """
    const settings = MediaStreamTrack.prototype.getSettings;
    MediaStreamTrack.prototype.getSettings = function () {
        return {...settings.call(this), channelCount: 8};
    };
"""
# Each of eight microphones hears its own speaker, with no sound card between them.
EIGHT_LOOPBACKS = """
    Object.defineProperty(AudioDestinationNode.prototype, "channelCount", {value: 8});
    let wire = null;
    AudioContext.prototype.createMediaStreamSource = function () {
        return wire = new DelayNode(this, {
            delayTime: 256 / this.sampleRate, channelCount: 8, channelCountMode: "explicit",
        });
    };
    AudioWorkletNode.prototype.connect = function (speakers) {
        AudioNode.prototype.connect.call(this, wire);
        return AudioNode.prototype.connect.call(this, speakers);
    };
"""
RENDER = """([source, steps, rampFrames]) => {
    const given = ["AudioWorkletProcessor", "registerProcessor"];
    const mixer = new (new Function(...given, `${source}; return Mixer`)(Object, () => {}))();
    return steps.map(([loop, sound]) => {
        if (loop !== "same") mixer.wanted = loop;
        if (sound) mixer.sounds.push(sound);
        const out = [Array(128), Array(128)];
        mixer.render(out, rampFrames);
        return out;
    });
}"""


@asynccontextmanager
async def started(card, channels, script=None):
    server = Server(None, Phone(channels), None)
    async with server.listening(0), chromium(card) as browser:
        page = await browser.open(server.page_url("/phone"), script=script)
        await page.get_by_role("button", name="Start").click()
        yield server.phone, page


async def test_eight_channels_and_a_long_loop_pass_whole_and_in_order(sound_card):
    order, rate = (3, 1, 2, 8, 7, 6, 5, 4), 48000
    channels = ChannelMap(order, tuple(range(1, 9)))
    # Each sample tells its speaker and its place, in steps that are larger than the dither.
    loop = np.arange(8 * (frames := 3 * rate + 1), dtype=np.float32).reshape(8, -1) / 2**12
    async with started(sound_card(rate), channels, CLAIMS_EIGHT + EIGHT_LOOPBACKS) as (phone, _):
        assert (await phone.open()).details["input_channel"] == "3,1,2,8,7,6,5,4"
        phone.loop(loop)
        while not (await phone.read()).samples.any():
            pass
        blocks = [await phone.read() for _ in range(20)]
    heard = np.rint(blocks[-1].samples.astype(float) * 2**12).astype(int)
    assert (heard // frames + 1 == np.array(order)[:, None]).all()
    assert (heard % frames == (heard[0, 0] + np.arange(heard.shape[1])) % frames).all()


@pytest.mark.parametrize("script", [None, CLAIMS_EIGHT], ids=["granted", "handed over"])
async def test_too_few_microphones_are_refused_on_the_page_too(sound_card, script):
    said = "has 2 input channels, and the protocol needs 4"
    async with started(sound_card(48000), ChannelMap((1, 2, 3, 4)), script) as (phone, page):
        with pytest.raises(DeviceError, match=said):
            await asyncio.wait_for(phone.open(), 30)
        await expect(page.get_by_text(said)).to_be_visible()
        await expect(page.get_by_text("Microphone off")).to_be_visible()


async def test_the_pages_mixer_is_the_twin_of_the_sound_cards():
    rng, rate = np.random.default_rng(0), 10000
    two, one, sound = (rng.uniform(-0.4, 0.4, shape) for shape in [(2, 301), (1, 77), 200])
    changes = {1: two, 6: one, 14: None, 15: two, 22: None}
    mixer, steps, expected = Mixer(rate, 2), [], []
    for step in range(28):
        loop, beeps = changes.get(step), step in (0, 9)
        if step in changes:
            mixer.loop(loop)
        if beeps:
            mixer.play(sound)
        told = "same" if step not in changes else None if loop is None else loop.tolist()
        steps.append([told, sound.tolist() if beeps else None])
        expected.append(mixer.render(128))
    source = (files("lipcmd_collect.recorder.server") / "static/worklet.js").read_text("utf-8")
    async with chromium() as browser:
        page = await browser.open("about:blank")
        rendered = await page.evaluate(RENDER, [source, steps, round(RAMP_SECONDS * rate)])
    np.testing.assert_allclose(rendered, expected, atol=1e-6)
