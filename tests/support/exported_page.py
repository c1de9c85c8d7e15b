"""Using an exported page in Chromium, with lips that move in front of the virtual card."""

import asyncio
import signal

import numpy as np
from playwright.async_api import expect

from tests.support.browser import headed
from tests.support.processes import next_json
from tests.support.sound_card import require_program

TONE_HZ, TONE_PEAK = 20000, 10 ** (-12 / 20)


def serve(processes, model, out, *options, **more):
    """The running command, with the page's address as `url`."""
    require_program("npm", "npm")
    process = processes.start(
        "export", model, "--out", out, "--web", "--serve", "--port", 0, "--json", *options, **more
    )
    next_json(process)
    process.url = next_json(process)["url"]
    return process


async def load_and_stop(browser, server, **options):
    page = await browser.open(server.url, **options)
    await headed(page, "Tap Start")
    server.send_signal(signal.SIGINT)
    assert await asyncio.to_thread(server.wait) == 0
    return page


async def start(page):
    await page.get_by_role("button", name="Start").click()
    await expect(page.locator("#hold")).to_be_enabled()


def echo_of(take, rate, card_rate):
    """What moving lips add to the tone in a simulated take. The tone is left to the page."""
    turned = take * np.exp(-2j * np.pi * TONE_HZ * np.arange(len(take)) / rate)
    step = rate // 100
    slow = np.convolve(turned, np.hanning(step), "valid")[:: step // 4]
    ends, phase = np.linspace(0, 1, len(slow)), np.unwrap(np.angle(slow))
    slow = slow * np.exp(-1j * np.polyval(np.polyfit(ends, phase, 1), ends))  # The clocks' drift.
    moving = (slow - np.linspace(slow[0], slow[-1], len(slow))) / np.abs(slow[0])
    times = np.arange(len(take) * card_rate // rate) / card_rate
    smooth = np.interp(times / times[-1], ends, moving)
    return (TONE_PEAK * smooth * np.exp(2j * np.pi * TONE_HZ * times)).real.astype("<f4")


async def press(page):
    await expect(page.locator("#hold")).to_be_enabled()
    await page.hover("#hold")
    await page.mouse.down()
    await headed(page, "Mouth one word")


async def let_go(page):
    """The title and the word that follow."""
    await page.mouse.up()
    await page.wait_for_function("() => !['Mouth one word', 'Reading'].includes(title.textContent)")
    return await page.inner_text("#title"), await page.text_content("#word")


async def mouth(page, card, echo):
    """The button is still held afterwards."""
    await press(page)
    options = (f"--rate={card.rate}", "--format=float32le", "--channels=1", "--latency-msec=300")
    await asyncio.to_thread(card.run, "pacat", "--raw", *options, input=echo.tobytes())
