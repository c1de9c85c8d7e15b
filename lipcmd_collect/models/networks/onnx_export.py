"""A trained network as one ONNX file, with its card inside and no distillation heads."""

import copy
import logging
import warnings

import numpy as np
import torch
from torch import Tensor, nn

from lipcmd_collect.models.card import METADATA_KEY, ModelCard
from lipcmd_collect.models.networks.learner import Learner, as_floats

_OPSET = 18


class _Exported(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, parts: list[Tensor]) -> tuple[Tensor, Tensor]:
        logits: Tensor = self.network(*map(as_floats, parts))
        probabilities = logits.softmax(dim=1)
        return probabilities, probabilities.amax(dim=1) > 0


def to_onnx(learner: Learner, card: ModelCard) -> bytes:
    """From a batch of any size for each part of the input to `probabilities` and `known`."""
    network, reads = _Exported(copy.deepcopy(learner.network)).eval(), card.input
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
