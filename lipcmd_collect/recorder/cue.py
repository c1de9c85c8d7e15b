"""What the participant is told in each state. Every screen shows these words."""

import re
from functools import partial

from lipcmd_collect.protocol.model import Protocol
from lipcmd_collect.recorder.pauses import instruction_of
from lipcmd_collect.wire import Cue, Pause, Prompt, State

_PAUSE_TITLES = {"break": "Break", "setup": "Change the set-up", "fault": "Stopped"}
# By mode: what to get ready for, the order at the cue, and how it is done.
_ORDERS = {
    "silent": ("", "Mouth it", "Lips only, with no voice"),
    "whispered": (" to whisper", "Whisper it", "Under your breath"),
    "voiced": (" to say it aloud", "Say it aloud", "In your usual voice"),
    "still": (" to keep still", "Keep still", "Do not move your lips"),
}
_CHECKS = {"audio": "listening to the echo", "video": "looking for your lips"}


def waits_for_lips(prompt: Prompt | None, protocol: Protocol) -> bool:
    return prompt is not None and protocol.take.start == "lips" and prompt.mode != "still"


def cue_for(state: State, protocol: Protocol, *, finished: bool, refused: bool) -> Cue:
    """`finished`: the last session ran to its end. `refused`: the device will not do."""
    if state.pause:
        cue = _pausing(state, state.pause, protocol)
    elif state.prompt:
        return _prompting(state, state.prompt, protocol)
    elif state.phase == "checking":
        doing = " and ".join(filter(None, map(_CHECKS.get, protocol.signals))).capitalize()
        cue = Cue(title="Keep still", detail=f"Take your place. {doing}…")
    elif state.phase == "saving":
        cue = Cue(title="Saving")
    elif state.phase == "done" or (finished and not refused):
        cue = Cue(look="done", title="Finished", detail=_thanks(state))
    elif refused and state.message:
        cue = Cue(look="fault", title="Cannot record", detail=state.message)
    else:
        cue = Cue(title="Waiting", detail=state.message or "No session is open.")
    # Remedies mark their commands for a terminal.
    return cue.model_copy(update={"detail": re.sub("`(lipcmd-collect[^`]*)`", r"\1", cue.detail)})


def _pausing(state: State, pause: Pause, protocol: Protocol) -> Cue:
    # The device's absence may be the pause's very cause.
    parts = list(dict.fromkeys((pause.message, state.message)))
    if state.condition and pause.kind not in ("setup", "fault") and not pause.pick:
        name = state.condition
        parts.append(f'The set-up is "{name}".\n{instruction_of(protocol, name)}')
    return Cue(
        look="fault" if pause.kind == "fault" else "rest",
        title=_PAUSE_TITLES.get(pause.kind, "Paused"),
        detail="\n\n".join(filter(None, parts)).strip(),
    )


def _prompting(state: State, prompt: Prompt, protocol: Protocol) -> Cue:
    # A still word is a label, and not to be mouthed.
    cue = partial(Cue, word=f"({prompt.word})" if prompt.mode == "still" else prompt.word)
    ready_for, order, how = _ORDERS[prompt.mode]
    if state.phase == "speak":
        title = order if protocol.has_audio else f"Now: {order.lower()}"
        starts = ". The take starts as your lips open" if state.waits_for_lips else ""
        return cue(look="speak", title=title, detail=how + starts)
    if state.phase == "saving":
        return cue(look="ready", title="Saving")
    if prompt.why in ("again", "doubt", "redo"):
        advice = prompt.advice.replace("`", "")
        return cue(look="again", title=f"Again: get ready{ready_for}", detail=advice)
    if prompt.why == "practice":
        when = "After the beep" if protocol.has_audio else "When the screen turns green"
        detail = f"{when}, {order.lower()}. {how}."
        return cue(look="ready", title=f"Practice: get ready{ready_for}", detail=detail)
    # The last word is not named: a second word on the screen could be mouthed by mistake.
    saved = any(take.counts for take in state.recent[-1:])
    parts = ("✓ Saved" if saved else "", "" if protocol.has_audio else "Wait for green")
    return cue(look="ready", title=f"Get ready{ready_for}", detail=" · ".join(filter(None, parts)))


def _thanks(state: State) -> str:
    if not state.session:
        return "Thank you!"
    if left := state.progress.total - state.progress.filled:
        return f"Thank you!\n{left} skipped; the next session will ask for them."
    return "Thank you!\nEvery slot is filled."
