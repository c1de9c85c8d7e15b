"""`recognize`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions, TakesOption, argument, option
from lipcmd_collect.cli.output import notify
from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.models.recognizer import Answer, Recognizer
    from lipcmd_collect.signals.verdict import Verdict


def recognize(
    common: CommonOptions,
    audio: DeviceOptions,
    files: Annotated[
        list[Path] | None, argument("[FILE]...", "Sound or video files, or folders of them.")
    ] = None,
    model: Annotated[
        Path | None,
        option("PATH", "A path, or a kind such as compact or tuned. Default: train's newest."),
    ] = None,
    signal: Annotated[
        str | None, option("NAME", "audio or video: read only one of a model's two signals.")
    ] = None,
    takes: TakesOption = None,
    participant: Annotated[
        str | None, option("ID", "With a phone: store the takes that this person corrects on it.")
    ] = None,
    condition: Annotated[
        str | None, option("NAME", "That of the stored takes, if the protocol has several.")
    ] = None,
) -> None:
    """Name the word in files or, with none, live."""
    from lipcmd_collect.extras import require_extra
    from lipcmd_collect.models import paths

    require_extra("recognize", "`recognize`")
    if files and (takes or audio != DeviceOptions()):
        raise UsageError(
            "Files were given, and so were options for live recording.", "Drop one or the other."
        )
    if (participant or condition) and not (participant and audio.phone):
        raise UsageError(
            "--participant and --condition are for storing takes that are corrected on a phone.",
            "Give --audio phone and --participant ID, or drop them.",
        )
    model = paths.find_model(common.study / "models", common.protocol, model)

    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.models.recognizer import Recognizer
    from lipcmd_collect.models.take_files import take_files
    from lipcmd_collect.names import require_name

    recognizer = Recognizer(model)
    signals = recognizer.card.signals
    signals = (require_name(signal, signals, "signal"),) if signal else signals
    if "video" in signals:
        require_extra("video", "A model that reads video")
    notify(f"Model: {recognizer.path}, {len(recognizer.card.words)} words.")
    if recognizer.card.simulated:
        notify("It learned from simulated takes, so it cannot read real lips.")
    if gone := paths.withdrawn_from(common.study, model):
        notify(f"Recall this model and train another: {', '.join(gone)} withdrew from its takes.")
    if not files:
        live = _live(recognizer, signals, audio, takes, common, participant, condition)
        run(live, interrupted_status=0)
        return
    found = take_files(files, common.study, signals)
    named = [_from_file(recognizer, signals, path, common) for path in found]
    raise typer.Exit(0 if all(named) else 1)


def _from_file(
    recognizer: "Recognizer", signals: Sequence[str], path: Path, common: CommonOptions
) -> bool:
    from lipcmd_collect.study.importing.decoding import UnusableFileError

    try:
        held, verdict = recognizer.read(path, signals)
    except UnusableFileError as error:
        common.show({"path": str(path), "word": None, "error": error.one_line})
        notify(f"{path}: {error.one_line}")
        return False
    record, text = _describe(recognizer, recognizer.answer(held, verdict), verdict)
    if len(recognizer.card.signals) > 1:
        record["signals"] = list(held)
        text += "" if len(held) > 1 else f"  [{next(iter(held))} alone]"
    common.show({"path": str(path), **record}, f"{path}: {text}")
    return True


async def _live(
    recognizer: "Recognizer",
    signals: Sequence[str],
    options: DeviceOptions,
    takes: int | None,
    common: CommonOptions,
    participant: str | None,
    condition: str | None,
) -> None:
    from contextlib import AsyncExitStack

    from lipcmd_collect.cli.event_loop import standalone_device
    from lipcmd_collect.models.correction_store import CorrectionStore
    from lipcmd_collect.models.live import ABANDONED, check_setup, recognize_live
    from lipcmd_collect.models.live_screen import LiveScreen
    from lipcmd_collect.recorder.capture.capture import Capture

    protocol = recognizer.card.protocol_of(signals)
    if options.camera and not protocol.has_video:
        raise UsageError(
            "No video is read, so --camera has no use.", "Drop it, or name another --model."
        )
    options.require_use_in(protocol)

    def on_cue() -> None:
        if not protocol.has_audio:  # So there is no beep.
            notify("Now.")

    async with AsyncExitStack() as stack:
        store = None
        if participant:
            store = CorrectionStore(common.open(), participant, condition, recognizer.card, signals)
            stack.enter_context(store)
        devices: dict[str, Any] = {}
        if protocol.has_audio:
            devices["audio"] = await stack.enter_async_context(standalone_device(protocol, options))
        sound = devices.get("audio")
        if protocol.has_video:
            devices["video"] = options.create_camera(protocol, sound)
            stack.push_async_callback(devices["video"].close)
        notify(f"Keep still while the {'sound' if sound else 'picture'} is checked.")
        capture = Capture(devices[signals[0]], protocol, devices)
        screen = LiveScreen(capture, recognizer.card.words, store, notify)
        await check_setup(capture)
        cue = "beep" if sound else '"Now"'
        notify(f"After each {cue}, mouth one word. {screen.note} Ctrl-C stops.")
        async for number, verdict, answer, mouthed, abandoned in recognize_live(
            recognizer, capture, takes, on_cue, screen
        ):
            record, text = _describe(recognizer, answer, verdict)
            if mouthed:
                record, text = {"mouthed": mouthed, **record}, f'simulated "{mouthed}": {text}'
            common.show({"take": number, **record}, f"{number:>3}  {text}")
            if abandoned:
                notify(ABANDONED)


def _describe(
    recognizer: "Recognizer", answer: "Answer", verdict: "Verdict"
) -> tuple[dict[str, object], str]:
    from lipcmd_collect.signals.verdict import FILE_ADVICE

    record: dict[str, object] = {
        "word": None,
        "probability": None,
        "top": [each._asdict() for each in answer.candidates],
        "reasons": verdict.reasons,
        "flags": verdict.flags,
        "simulated": recognizer.card.simulated,
    }
    doubts = f"  [{', '.join(verdict.flags)}]" if verdict.flags else ""
    if not answer.candidates:
        why = FILE_ADVICE["no_movement"] if verdict.imported else verdict.advice
        return record, f"no word. {why}{doubts}"
    best, *others = answer.candidates
    if not answer.known:
        return record, f"no word. It is none of the model's words; {best.word} is nearest.{doubts}"
    runners_up = ", ".join(f"{each.word} {each.probability:.0%}" for each in others)
    return record | best._asdict(), f"{best.word} {best.probability:.0%}  ({runners_up}){doubts}"
