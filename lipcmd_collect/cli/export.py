"""`export`."""

from functools import cache
from pathlib import Path
from typing import Annotated

from lipcmd_collect.cli.model_options import SIMULATED_MODEL
from lipcmd_collect.cli.options import CommonOptions, argument, flag, option
from lipcmd_collect.cli.output import notify
from lipcmd_collect.cli.web_options import WebOptions


def export(
    common: CommonOptions,
    web: WebOptions,
    model: Annotated[Path, argument("MODEL", "A path, or a kind such as compact or tuned.")],
    out: Annotated[Path, option("DIR", "The folder to write to. No file in it is replaced.")],
    signal: Annotated[
        str | None, option("NAME", "audio: of a model that reads both signals, export the sound.")
    ] = None,
    reasons: Annotated[
        bool, flag("--reasons", "Add the outputs heard, moved and unbroken (no audio was lost).")
    ] = False,
) -> None:
    """Write one ONNX file from samples to words, for any program, or a page for phones."""
    from lipcmd_collect.extras import require_extra
    from lipcmd_collect.models.paths import find_model
    from lipcmd_collect.names import require_name

    require_extra("models", "`export`")
    lan = web.checked_network()
    audio_only = bool(signal and require_name(signal, ("audio",), "signal to export"))
    model = find_model(common.study / "models", common.protocol, model)

    from lipcmd_collect.models.exporting.folder import FACTS_FILE, STIMULUS_FILE, export_model
    from lipcmd_collect.models.recognizer import Recognizer

    card = Recognizer(model).card
    page = cache(lambda: web.files(card))
    path = export_model(
        model,
        out,
        study=common.study,
        audio_only=audio_only,
        reasons=reasons or web.web,
        more_files=page,
    )
    if card.simulated:
        notify(SIMULATED_MODEL)
    record = {"path": str(path.absolute()), "model": str(model.absolute())}
    use = f"Loop {STIMULUS_FILE} while you record. {FACTS_FILE} says how, and lists the words."
    if web.web:
        use = "The folder is a page for a phone's browser."
        use += "" if web.serve else " To open it on one, run this again with --serve --lan."
    common.show(
        record | {"simulated": card.simulated},
        f"Wrote {path}, from {model}. It reads {card.sample_rate} Hz, and knows "
        f"{len(card.words)} words.\n{use}",
    )
    if web.serve:
        web.serve_page(out, [path.name, *page()], lan, common)
