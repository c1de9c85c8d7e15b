"""Naming the word in files, or live from an end."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lipcmd_collect.cli import options as o
from lipcmd_collect.cli.device_options import DeviceOptions
from lipcmd_collect.cli.option_groups import with_option_groups
from lipcmd_collect.cli.output import notify, show
from lipcmd_collect.errors import UsageError

if TYPE_CHECKING:
    from lipcmd_collect.devices.base import AudioDevice
    from lipcmd_collect.models.recognizer import Recognizer
    from lipcmd_collect.signals.acoustic.units import Samples

_REST_SECONDS = 1.0  # Between live takes: time to read the last word.
_MAX_STILL = 10  # In a row: nobody is there, and the tone should not play to an empty room.


@with_option_groups
def recognize(
    audio: DeviceOptions,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="Sound files, or folders of WAV files."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A path, or a kind such as compact or tuned. Default: train's newest.",
        ),
    ] = None,
    takes: o.TakesOption = None,
    study: o.StudyOption = o.HERE,
    protocol: o.ProtocolOption = None,
    json: o.JsonOption = False,
) -> None:
    """Name the word in files or, with none, live."""
    from lipcmd_collect.models import paths
    from lipcmd_collect.models.extras import require_extra

    require_extra("recognize", "recognize")
    if files and (takes or audio != DeviceOptions()):
        raise UsageError(
            "Files were given, and so were options for live audio.", "Drop one or the other."
        )
    model = paths.find_model(study / "models", protocol, model)

    from lipcmd_collect.cli.running import run
    from lipcmd_collect.models.recognizer import Recognizer

    recognizer = Recognizer(model)
    notify(
        f"Model: {recognizer.path}, {len(recognizer.card.words)} words."
        + "\nIt learned from simulated takes, so it cannot read real lips."
        * recognizer.card.simulated
    )
    if gone := paths.withdrawn_from(study, model):
        notify(f"Recall this model and train another: {', '.join(gone)} withdrew from its takes.")
    if not files:
        run(_live(recognizer, audio, takes, json), interrupted_status=0)
    elif not all([_from_file(recognizer, path, json) for path in _expanded(files, study)]):  # noqa: C419
        raise typer.Exit(1)


def _expanded(typed: Sequence[Path], study: Path) -> list[Path]:
    """A folder with no WAV file stays, to be refused in its turn."""
    # The manifest's paths are relative to the study.
    paths = [
        study / path if (study / path).exists() and not path.exists() else path for path in typed
    ]
    inside = (sorted(path.rglob("[!.]*.[wW][aA][vV]")) if path.is_dir() else [] for path in paths)
    return [file for path, found in zip(paths, inside, strict=True) for file in found or [path]]


def _from_file(recognizer: "Recognizer", path: Path, as_json: bool) -> bool:
    from lipcmd_collect.study.importing.sound_file import UnusableError

    try:
        samples, flags = recognizer.read(path)
    except UnusableError as error:
        show(as_json, {"path": str(path), "word": None, "error": str(error)}, "")
        notify(f"{path}: {error}")
        return False
    _tell(recognizer, samples, flags, {"path": str(path)}, f"{path}: ", as_json)
    return True


async def _live(
    recognizer: "Recognizer", audio: DeviceOptions, takes: int | None, as_json: bool
) -> None:
    from tempfile import TemporaryDirectory

    from lipcmd_collect.cli.running import standalone_device
    from lipcmd_collect.study.folder import Study

    # An end is made for a study, and a model may be far from its own.
    with TemporaryDirectory() as folder:
        study = Study.create(Path(folder))
        study.protocol = recognizer.card.protocol
        async with standalone_device(study, audio) as end:
            await _listen(recognizer, end, takes, as_json)


async def _listen(
    recognizer: "Recognizer", end: "AudioDevice", takes: int | None, as_json: bool
) -> None:
    from lipcmd_collect.recorder.listener import Listener

    words = recognizer.card.words
    notify("Keep still while the tone is checked.")
    await (listener := Listener(end, recognizer.card.protocol)).open()
    notify("After each beep, mouth one word. Nothing is stored. Ctrl-C stops.")
    takes = takes or (len(words) if end.simulated else None)
    still = 0
    for number in range(1, takes + 1) if takes else count(1):
        await listener.wait(_REST_SECONDS)
        facts: dict[str, object] = {"take": number}
        lead = f"{number:>3}  "
        if end.simulated:
            facts["mouthed"] = word = words[(number - 1) % len(words)]
            lead += f'simulated "{word}": '
            end.on_prompt("sim01", word, {})
        samples, verdict = await listener.take()
        still = still + 1 if "no_movement" in verdict.flags else 0
        if samples is None or still:
            record = {"word": None, "reasons": verdict.reasons, "flags": verdict.flags}
            show(as_json, facts | record, lead + verdict.advice)
        else:
            _tell(recognizer, samples, verdict.flags, facts, lead, as_json)
        if still == _MAX_STILL:
            notify(f"Nothing moved in {still} takes, so the tone is off.")
            return


def _tell(
    recognizer: "Recognizer",
    samples: "Samples",
    flags: Sequence[str],
    facts: dict[str, object],
    lead: str,
    as_json: bool,
) -> None:
    best, *others = guesses = recognizer.recognize(samples)
    record = {
        **best._asdict(),
        "top": [guess._asdict() for guess in guesses],
        "flags": flags,
        "simulated": recognizer.card.simulated,
    }
    runners_up = ", ".join(f"{each.word} {each.probability:.0%}" for each in others)
    doubts = f"  [{', '.join(flags)}]" * bool(flags)
    show(
        as_json, facts | record, f"{lead}{best.word} {best.probability:.0%}  ({runners_up}){doubts}"
    )
