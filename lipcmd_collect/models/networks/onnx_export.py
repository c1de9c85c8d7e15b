"""A trained network as one ONNX file, with its card inside and no distillation heads."""

import copy
import logging
import warnings

import torch
from torch import nn

from lipcmd_collect.models.card import METADATA_KEY, ModelCard
from lipcmd_collect.models.networks.learner import Learner

_OPSET = 18


def to_onnx(learner: Learner, card: ModelCard) -> bytes:
    """It takes a batch of any size as `features`, and gives `probabilities`."""
    network = nn.Sequential(copy.deepcopy(learner.network), nn.Softmax(dim=1)).eval()
    network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network,
            (torch.zeros(2, *card.input_shape),),
            input_names=["features"],
            output_names=["probabilities"],
            dynamic_shapes=({0: torch.export.Dim("takes")},),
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
