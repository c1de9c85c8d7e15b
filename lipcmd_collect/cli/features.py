"""`features`."""

from enum import StrEnum
from typing import Annotated

import typer

from lipcmd_collect.cli.model_options import DataOptions, OutOption
from lipcmd_collect.cli.options import CommonOptions
from lipcmd_collect.cli.output import progress_bar, takes_text


class FeatureKind(StrEnum):
    GRADIENT = "gradient"
    SCALED_GRADIENT = "scaled-gradient"
    FREQUENCY = "frequency"
    BASEBAND = "baseband"


def features(
    common: CommonOptions,
    source: DataOptions,
    kind: Annotated[
        FeatureKind,
        typer.Option(
            case_sensitive=False,
            help="The networks read scaled-gradient, but compact reads baseband.",
        ),
    ] = FeatureKind.GRADIENT,
    out: OutOption = None,
) -> None:
    """Export the gradient matrices and labels as NumPy files."""
    from lipcmd_collect.models.inputs.export import FILES, export_features

    dataset = source.open(common)
    folder, shape = export_features(dataset, kind.value, out, progress_bar)
    takes = takes_text(shape[0], dataset.simulated)
    common.show(
        {
            "path": str(folder.absolute()),
            "kind": kind,
            "takes": shape[0],
            "shape": shape,
            "dataset": dataset.name,
            "simulated": dataset.simulated,
        },
        f"Wrote the {kind} features of {takes}, {' x '.join(map(str, shape[1:]))} each, to\n"
        f"{folder}: {', '.join(FILES)}",
    )
