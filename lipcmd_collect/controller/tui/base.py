"""What the controller and the review have in common."""

from textual import events
from textual.app import App
from textual.widgets import Input, OptionList, Select

from lipcmd_collect.controller.tui.held_keys import HeldKeys


class BaseApp(App[None]):
    TITLE = "lipcmd-collect"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._held_keys = HeldKeys()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            held = self._held_keys.repeats(event.key, event.time)
            if held and not (event.is_printable and self._typing()):
                return
        await super().on_event(event)

    def _typing(self) -> bool:
        focused = self.focused
        searching = isinstance(focused, OptionList) and isinstance(focused.parent, Select)
        return searching or isinstance(focused, Input)
