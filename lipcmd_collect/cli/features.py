"""`features`."""

from enum import StrEnum
from typing import Annotated

import typer

from lipcmd_collect.cli.model_options import (
    DataOptions,
    InputSizeOption,
    OutOption,
    clip_size,
    notify_left_out,
)
from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.output import progress_bar
from lipcmd_collect.names import takes_text


class FeatureKind(StrEnum):
    GRADIENT = "gradient"
    DOPPLER = "doppler"
    PHASE = "phase"
    DIFFERENTIAL_ECHO_PROFILE = "differential-echo-profile"
    ECHO_PROFILE = "echo-profile"
    SCALED_GRADIENT = "scaled-gradient"
    FREQUENCY = "frequency"
    BASEBAND = "baseband"
    MOUTH = "mouth"
    LIPS = "lips"
    SMALL_MOUTH = "small-mouth"


def features(
    common: CommonOptions,
    source: DataOptions,
    kind: Annotated[
        FeatureKind | None,
        typer.Option(
            case_sensitive=False,
            metavar="KIND",
            help="For tones: gradient (default), doppler or phase. For a sweep or a waveform: "
            "differential-echo-profile (default) or echo-profile. What the models read: "
            "scaled-gradient, frequency or baseband; and of video, mouth (default), lips or "
            "small-mouth.",
        ),
    ] = None,
    input_size: InputSizeOption = None,
    out: OutOption = None,
) -> None:
    """Export the takes' features and labels as NumPy files."""
    from lipcmd_collect.models.inputs.export import FILES, default_features, export_features

    dataset = source.open(common)
    kind = kind or FeatureKind(default_features(dataset.protocol))
    folder, shape = export_features(dataset, kind.value, out, progress_bar, clip_size(input_size))
    notify_left_out(len(dataset) - shape[0])
    takes = takes_text(shape[0], dataset.simulated)
    common.show(
        {
            "path": str(folder.absolute()),
            "kind": kind,
            "takes": shape[0],
            "left_out": len(dataset) - shape[0],
            "shape": shape,
            "dataset": dataset.name,
            "simulated": dataset.simulated,
        },
        f"Wrote the {kind} features of {takes}, {' x '.join(map(str, shape[1:]))} each, to\n"
        f"{folder}: {', '.join(FILES)}",
    )
