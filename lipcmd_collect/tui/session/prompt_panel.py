"""The part of the screen that the participant watches."""

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from lipcmd_collect import wire
from lipcmd_collect.tui.widgets.big_word import BigWord
from lipcmd_collect.tui.widgets.maps import Waterfall

# Each look has its own sign and frame, not only a colour.
_SIGNS = {"ready": "○", "again": "↻", "speak": "●  ●  ● ", "done": "✔", "fault": "✖"}
_MAX_LINES = 8  # Any more might not fit 24 rows, and are run together.
_OFFLINE = wire.Cue(
    look="fault",
    title="No connection",
    detail="The connection to the recorder is lost. Reconnecting…\nEvery saved take is safe.",
)
_FRAMING = wire.Cue(
    title="Place the camera",
    detail="Move the camera or the chair until the whole mouth is seen, sharp and evenly lit."
    "\n\nW goes back.",
)
_UPWARDS = {"Hz": "Up is towards the microphone.", "cm": "Up is further away."}


class PromptPanel(Vertical):
    _shown: tuple[wire.Cue, str] | None = None

    def compose(self) -> ComposeResult:
        yield Static(id="banner", markup=False)
        yield BigWord()
        yield Waterfall()
        yield Static(id="detail", markup=False)
        yield Static(id="hint")

    def show(self, state: wire.State, *, connected: bool, positioning: bool) -> None:
        cue, keys, has_audio = state.cue, "", "audio" in state.signals
        positioning = positioning and connected and state.phase == "prompt"
        if not connected:
            cue = _OFFLINE
        elif positioning:
            cue = _positioning(self.query_one(Waterfall)) if has_audio else _FRAMING
        elif state.pause and state.controlling:
            keys = _keys_in(state.pause, state.still_takes)
        elif state.phase == "done":
            keys = "Q quits. Esc goes to the participants."
        if (cue, keys) == self._shown:
            return
        self._shown, sign = (cue, keys), _SIGNS.get(cue.look, "")
        look = "positioning" if positioning and has_audio else cue.look
        self.set_classes([look, "worded" if cue.word else "wordless"])
        self.set_class(not has_audio, "beepless")
        self.query_one("#banner", Static).update(f"{sign}  {cue.title.upper()}  {sign[::-1]}")
        many_lines = cue.detail.count("\n") >= _MAX_LINES
        self.query_one("#detail", Static).update(
            " ".join(cue.detail.split()) if many_lines else cue.detail
        )
        (hint := self.query_one("#hint", Static)).update(keys)
        hint.display = bool(keys)
        self.query_one(BigWord).word = cue.word


def _positioning(view: Waterfall) -> wire.Cue:
    count, upwards = len(view.images), _UPWARDS[view.axis.unit if view.axis else "Hz"]
    which = f"microphone {view.microphone + 1} of {count} (keys 1-{count})"
    return wire.Cue(
        title=f"Place {which if count > 1 else 'the microphone'}",
        detail="Mouth a word, and move the microphone until that lights up the picture "
        f"while stillness leaves it dark. {upwards} W goes back.",
    )


def _keys_in(pause: wire.Pause, still_takes: int) -> str:
    if pause.kind == "setup":
        return "Press Y once the set-up is done."
    if pause.kind == "fault" and still_takes:
        return "Press Space to go on, or M if the lips did move: those takes then count."
    return "Press Space to go on."
