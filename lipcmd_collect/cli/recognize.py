"""`recognize`."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.model_options import SIMULATED_MODEL
from lipcmd_collect.cli.options import CommonOptions, RawOption, TakesOption, argument, flag, option
from lipcmd_collect.cli.output import notify
from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.models.recognizer import Recognizer
    from lipcmd_collect.study.importing.pcm import RawFormat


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
    continuous: Annotated[
        bool, flag("--continuous", "Name every word as it comes: live with no beep, or in a file.")
    ] = False,
    raw: RawOption = None,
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
    if raw and not files:
        raise UsageError("--raw describes a file, and none was given.", "Name one, or drop --raw.")
    if (participant or condition) and not (participant and audio.phone):
        raise UsageError(
            "--participant and --condition are for storing takes that are corrected on a phone.",
            "Give --audio phone and --participant ID, or drop them.",
        )
    model = paths.find_model(common.study / "models", common.protocol, model)

    from lipcmd_collect.models.recognizer import Recognizer
    from lipcmd_collect.models.take_files import take_files
    from lipcmd_collect.names import require_name
    from lipcmd_collect.study.importing.pcm import RawFormat

    raw_format = RawFormat.parse(raw) if raw else None
    recognizer = Recognizer(model)
    signals = recognizer.card.signals
    signals = (require_name(signal, signals, "signal"),) if signal else signals
    if "video" in signals:
        require_extra("video", "A model that reads video")
    notify(f"Model: {recognizer.path}, {len(recognizer.card.words)} words.")
    if recognizer.card.simulated:
        notify(SIMULATED_MODEL)
    if gone := paths.withdrawn_from(common.study, model):
        notify(f"Recall this model and train another: {', '.join(gone)} withdrew from its takes.")
    try:
        if not files:
            from lipcmd_collect.cli.event_loop import run
            from lipcmd_collect.cli.recognize_live import LiveRequest, run_live

            request = LiveRequest(recognizer, signals, common, continuous, takes)
            return run(run_live(request, audio, participant, condition), interrupted_status=0)
        found = take_files(files, common.study, signals)
        usable = [
            _from_file(recognizer, path, signals, raw_format, continuous, common) for path in found
        ]
    except BrokenPipeError:  # The reader has had enough. Python would flush once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return None
    raise typer.Exit(0 if all(usable) else 1)


def _from_file(
    recognizer: "Recognizer",
    path: Path,
    signals: Sequence[str],
    raw: "RawFormat | None",
    continuous: bool,
    common: CommonOptions,
) -> bool:
    """Whether it was usable."""
    from lipcmd_collect.cli.recognize_output import describe, describe_utterance
    from lipcmd_collect.models.continuous.recordings import as_one_word, in_file
    from lipcmd_collect.models.continuous.segment import StreamResult
    from lipcmd_collect.study.importing.errors import UnusableFileError

    def show(record: dict[str, object], text: str) -> None:
        common.show({"path": str(path), **record}, text and f"{path}: {text}")

    def notice(text: str) -> None:
        notify(f"{path}: {text}")

    try:
        if continuous:
            result = None
            for named in in_file(recognizer, path, signals, notice, raw):
                show(*describe_utterance(recognizer, result := StreamResult.of(*named)))
            if not result:
                notice("No movement is seen in it.")
        else:
            show(*describe(recognizer, *as_one_word(recognizer, path, signals, raw)))
    except UnusableFileError as error:
        show({"word": None, "error": error.one_line}, "")
        notice(error.one_line)
        return False
    return True
