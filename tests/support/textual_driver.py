"""Reading and typing at a Textual app."""

import asyncio

import pytest

from lipcmd_collect.tui.held_keys import FIRST_REPEAT_SECONDS
from tests.support.recorder import until


class AppDriver:
    def __init__(self, pilot):
        self.app, self.press = pilot.app, pilot.press

    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def sees(self, text):
        try:
            await until(lambda: text in self.text(), 20)
        except TimeoutError:
            pytest.fail(f"{text!r} is not on the screen:\n{self.text()}")

    async def space(self):
        await asyncio.sleep(FIRST_REPEAT_SECONDS)
        await self.press("space")
