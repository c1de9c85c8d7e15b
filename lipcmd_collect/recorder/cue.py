"""What the participant is told in each state. Every screen shows these words."""

from functools import partial

from lipcmd_collect.wire import Cue, Look, Prompt, State

_PAUSE_TITLES = {"break": "Break", "setup": "Change the set-up", "fault": "Stopped"}


def cue_for(state: State) -> Cue:
    if pause := state.pause:
        # The device's absence may be the pause's very cause.
        detail = "\n\n".join(filter(None, dict.fromkeys((pause.message, state.message))))
        look: Look = "fault" if pause.kind == "fault" else "rest"
        return Cue(look=look, title=_PAUSE_TITLES.get(pause.kind, "Paused"), detail=detail)
    if state.prompt:
        return _prompting(state, state.prompt)
    if state.phase == "checking":
        return Cue(title="Keep still", detail="Take your place. Listening to the tone…")
    if state.phase == "done":
        left = state.progress.total - state.progress.filled
        detail = (
            f"{left} skipped; the next session will ask for them."
            if left
            else "Every slot is filled."
        )
        return Cue(look="done", title="Finished", detail=f"Thank you!\n{detail}")
    return Cue(title="Waiting", detail=state.message or "The session has not begun.")


def _prompting(state: State, prompt: Prompt) -> Cue:
    cue = partial(Cue, word=prompt.word)
    if state.phase == "speak":
        return cue(look="speak", title="Speak", detail="With no voice")
    if state.phase == "saving":
        return cue(look="ready", title="Saving")
    if prompt.why in ("again", "doubt", "redo"):
        return cue(look="again", title="Again: get ready", detail=prompt.advice)
    if prompt.why == "practice":
        return cue(
            look="ready", title="Practice: get ready", detail="After the beep, mouth it silently."
        )
    # The last word is not named: a second word on the screen could be mouthed by mistake.
    saved = any(take.id and take.status == "accepted" for take in state.recent[-1:])
    return cue(look="ready", title="Get ready", detail="✓ Saved" if saved else "")
