"""What the participant is told in each state. Each has its own sign, words and frame."""

from dataclasses import dataclass

from lipcmd_collect import wire

_PAUSES: dict[wire.PauseKind, str] = {
    "break": "BREAK",
    "setup": "CHANGE THE SET-UP",
    "fault": "✖  STOPPED  ✖",
}


@dataclass(frozen=True)
class Cue:
    look: str  # A class in app.tcss.
    title: str
    word: str = ""
    detail: str = ""


_POSITIONING = Cue(
    "placing",
    "PLACE THE MICROPHONE",
    detail="Mouth a word, and move the microphone until that lights up the picture\n"
    "while stillness leaves it dark. Up is towards the microphone. W goes back.",
)


def cue_for(state: wire.State, *, connected: bool = True, positioning: bool = False) -> Cue:
    if not connected:
        detail = "The connection to the recorder is lost. Reconnecting…\nEvery saved take is safe."
        return Cue("fault", "✖  NO CONNECTION  ✖", detail=detail)
    if state.pause:
        title = _PAUSES.get(state.pause.kind, "‖  PAUSED  ‖")
        look = "fault" if state.pause.kind == "fault" else "rest"
        way_on = "Press Space to go on." if state.controlling else ""
        cause = "" if state.message.startswith(state.pause.message) else state.pause.message
        parts = (cause, state.message, way_on)
        return Cue(look, title, detail="\n\n".join(filter(None, parts)))
    if positioning and state.phase == "prompt":
        return _POSITIONING
    if state.prompt:
        return _prompting(state, state.prompt)
    if state.phase == "checking":
        return Cue(
            "rest", "KEEP STILL", detail="Take your place and keep still.\nListening to the tone…"
        )
    if state.phase == "done":
        left = state.progress.total - state.progress.filled
        detail = (
            f"{left} skipped; the next session will ask for them."
            if left
            else "Every slot is filled."
        )
        return Cue(
            "done",
            "✔  FINISHED  ✔",
            detail=f"Thank you!\n{detail}\n\nQ quits. Esc goes to the participants.",
        )
    return Cue("again", "WAITING FOR AUDIO", detail=state.message)


def _prompting(state: wire.State, prompt: wire.Prompt) -> Cue:
    if state.phase == "speak":
        return Cue("speak", "●  ●  ●   SPEAK   ●  ●  ●", prompt.word, "with no voice")
    if state.phase == "saving":
        return Cue("ready", "saving…", prompt.word)
    if prompt.why in ("again", "doubt", "redo"):
        return Cue("again", "↻  AGAIN: GET READY  ↻", prompt.word, prompt.advice)
    if prompt.why == "practice":
        return Cue(
            "ready", "○  PRACTICE: GET READY  ○", prompt.word, "After the beep, mouth it silently."
        )
    last = state.recent[-1] if state.recent else None
    saved = f"✔ saved: {last.word}" if last and last.id and last.status == "accepted" else ""
    return Cue("ready", "○  GET READY  ○", prompt.word, saved)
