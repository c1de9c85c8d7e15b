"""`recognize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.options import CommonOptions, TakesOption, argument, option
from lipcmd_collect.cli.output import notify
from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.models.recognizer import Candidate, Recognizer
    from lipcmd_collect.signals.verdict import Verdict


def recognize(
    common: CommonOptions,
    audio: DeviceOptions,
    files: Annotated[
        list[Path] | None, argument("[FILE]...", "Sound files, or folders of WAV files.")
    ] = None,
    model: Annotated[
        Path | None,
        option("PATH", "A path, or a kind such as compact or tuned. Default: train's newest."),
    ] = None,
    takes: TakesOption = None,
) -> None:
    """Name the word in files or, with none, live."""
    from lipcmd_collect.extras import require_extra
    from lipcmd_collect.models import paths

    require_extra("recognize", "`recognize`")
    if files and (takes or audio != DeviceOptions()):
        raise UsageError(
            "Files were given, and so were options for live audio.", "Drop one or the other."
        )
    model = paths.find_model(common.study / "models", common.protocol, model)

    from lipcmd_collect.cli.event_loop import run
    from lipcmd_collect.models.recognizer import Recognizer, sound_files

    recognizer = Recognizer(model)
    notify(f"Model: {recognizer.path}, {len(recognizer.card.words)} words.")
    if recognizer.card.simulated:
        notify("It learned from simulated takes, so it cannot read real lips.")
    if gone := paths.withdrawn_from(common.study, model):
        notify(f"Recall this model and train another: {', '.join(gone)} withdrew from its takes.")
    if not files:
        run(_live(recognizer, audio, takes, common), interrupted_status=0)
        return
    named = [_from_file(recognizer, path, common) for path in sound_files(files, common.study)]
    raise typer.Exit(0 if all(named) else 1)


def _from_file(recognizer: "Recognizer", path: Path, common: CommonOptions) -> bool:
    from lipcmd_collect.study.importing.decoding import UnusableFileError

    try:
        samples, verdict = recognizer.read(path)
    except UnusableFileError as error:
        common.show({"path": str(path), "word": None, "error": error.one_line})
        notify(f"{path}: {error.one_line}")
        return False
    record, text = _describe(recognizer, recognizer.candidates(samples, verdict), verdict)
    common.show({"path": str(path), **record}, f"{path}: {text}")
    return True


async def _live(
    recognizer: "Recognizer", audio: DeviceOptions, takes: int | None, common: CommonOptions
) -> None:
    from lipcmd_collect.cli.event_loop import standalone_device
    from lipcmd_collect.models.live import ABANDONED, check_setup, recognize_live
    from lipcmd_collect.recorder.capture.capture import Capture

    async with standalone_device(protocol := recognizer.card.protocol, audio) as device:
        notify("Keep still while the sound is checked.")
        await check_setup(capture := Capture(device, protocol))
        notify("After each beep, mouth one word. Nothing is stored. Ctrl-C stops.")
        async for number, verdict, candidates, mouthed, abandoned in recognize_live(
            recognizer, capture, takes
        ):
            record, text = _describe(recognizer, candidates, verdict)
            if mouthed:
                record, text = {"mouthed": mouthed, **record}, f'simulated "{mouthed}": {text}'
            common.show({"take": number, **record}, f"{number:>3}  {text}")
            if abandoned:
                notify(ABANDONED)


def _describe(
    recognizer: "Recognizer", candidates: list["Candidate"], verdict: "Verdict"
) -> tuple[dict[str, object], str]:
    from lipcmd_collect.signals.verdict import FILE_ADVICE

    record: dict[str, object] = {
        "word": None,
        "probability": None,
        "top": [each._asdict() for each in candidates],
        "reasons": verdict.reasons,
        "flags": verdict.flags,
        "simulated": recognizer.card.simulated,
    }
    doubts = f"  [{', '.join(verdict.flags)}]" if verdict.flags else ""
    if not candidates:
        why = FILE_ADVICE["no_movement"] if verdict.imported else verdict.advice
        return record, f"no word. {why}{doubts}"
    best, *others = candidates
    runners_up = ", ".join(f"{each.word} {each.probability:.0%}" for each in others)
    return record | best._asdict(), f"{best.word} {best.probability:.0%}  ({runners_up}){doubts}"
