"""Real headless Chromium, as the phone and as the participant's screen."""

import os
import shutil
from contextlib import asynccontextmanager

from playwright.async_api import async_playwright, expect

from tests.support.sound_card import require_program

PHONE = {"width": 390, "height": 800}
DESKTOP = {"width": 1280, "height": 720}

expect.set_options(timeout=30_000)


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self.complaints = []  # Uncaught errors, and breaches of the content security policy.

    async def open(self, url, viewport=PHONE, script=None, **options):
        """`script` runs before the page's own."""
        page = await self._chromium.new_page(viewport=viewport, ignore_https_errors=True, **options)
        page.on("pageerror", lambda error: self.complaints.append(error.message))
        page.on("console", self._heard)
        if script:
            await page.add_init_script(script)
        await page.goto(url)
        return page

    async def phone(self, url, **options):
        page = await self.open(url, **options)
        await page.get_by_role("button", name="Start").click()
        await expect(page.get_by_text("Microphone on")).to_be_visible()
        await expect(page.get_by_role("heading")).not_to_have_text("Starting")
        return page

    def _heard(self, message):
        if "Content Security Policy" in message.text:
            self.complaints.append(message.text)


async def headed(page, title):
    await expect(page.get_by_role("heading")).to_contain_text(title)


@asynccontextmanager
async def chromium(card=None):
    """Its speaker and microphone are `card`'s."""
    require_program("chromium", "chromium")
    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[
                "--use-fake-ui-for-media-stream",
                "--disable-gpu",
                "--disable-quic",
                "--no-proxy-server",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ],
            ignore_default_args=["--mute-audio"] if card else [],
            env={**os.environ, **(card.env if card else {})},
        )
        browser = Browser(launched)
        try:
            yield browser
        finally:
            await launched.close()
        assert browser.complaints == []
