"""A network as one ONNX file, with its card and calibration, and no distillation heads."""

import logging
import warnings
from collections.abc import Sequence

import numpy as np
import torch

from lipcmd_collect.models.card import METADATA_KEY, ModelCard
from lipcmd_collect.models.networks.calibration import CalibratedNetwork, Calibration, Embedder
from lipcmd_collect.models.networks.learner import Learner

_OPSET = 18


def to_onnx(learner: Learner, card: ModelCard, calibrations: Sequence[Calibration] = ()) -> bytes:
    """From a batch of any size for each part of the input to `probabilities` and `known`."""
    embedder, reads = Embedder(learner.network, len(card.words)), card.input
    network = CalibratedNetwork(embedder, calibrations, len(card.words))
    parts = [
        torch.from_numpy(np.zeros((2, *shape), part.dtype))
        for part, shape in zip(reads.parts, reads.shapes, strict=True)
    ]
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (parts,),
            input_names=reads.names,
            output_names=["probabilities", "known"],
            dynamic_shapes=([{0: "takes"}] * len(parts),),
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter leaves stack traces, with the paths of the trainer's own machine.
    for each in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        each.ClearField("metadata_props")
    model.metadata_props.add(key=METADATA_KEY, value=card.model_dump_json())
    return bytes(model.SerializeToString())
