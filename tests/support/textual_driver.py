"""Reading and typing at a Textual app."""

import asyncio
import time
from collections import defaultdict
from xml.etree import ElementTree

from lipcmd_collect.tui.held_keys import FIRST_REPEAT_SECONDS

_SVG_TEXT = "{http://www.w3.org/2000/svg}text"
_CELL_WIDTH = 12.2  # In Rich's screenshots.


class AppDriver:
    def __init__(self, pilot):
        self.app, self.press = pilot.app, pilot.press

    def text(self):
        """What is on the screen, from a screenshot."""
        rows = defaultdict(str)
        for run in ElementTree.fromstring(self.app.export_screenshot()).iter(_SVG_TEXT):
            column = round(float(run.get("x")) / _CELL_WIDTH)
            rows[run.get("y")] = rows[run.get("y")].ljust(column) + (run.text or "").strip("\n")
        return "\n".join(rows.values()).replace("\xa0", " ")

    async def sees(self, text):
        deadline = time.monotonic() + 20
        while text not in (shown := self.text()):
            assert time.monotonic() < deadline, f"{text!r} is not on the screen:\n{shown}"
            await asyncio.sleep(0.03)

    async def space(self):
        await asyncio.sleep(FIRST_REPEAT_SECONDS)
        await self.press("space")
