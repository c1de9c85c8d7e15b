"""One ONNX model from samples to words: the features and the checks, around a trained network."""

import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from lipcmd_collect import __version__
from lipcmd_collect.models.card import METADATA_KEY, ModelCard
from lipcmd_collect.models.exporting import graph
from lipcmd_collect.models.exporting.checks import GraphFindings, check_channels, min_frames
from lipcmd_collect.models.exporting.features import FEATURES
from lipcmd_collect.models.exporting.graph import Value, constant, if_else, op
from lipcmd_collect.models.exporting.interference import without_other_tones
from lipcmd_collect.models.inputs.kinds import EchoInput
from lipcmd_collect.signals.acoustic.audio import Audio
from lipcmd_collect.signals.acoustic.inputs import Extractor
from lipcmd_collect.signals.acoustic.response import demodulator

_OPSET, _IR_VERSION = 18, 9
_MAX_ENERGY = 1e15  # Far over that of any sound, even in 16-bit units. More would overflow float32.
_NETWORK = "network/"


def front_end(audio: Audio, features: Extractor) -> tuple[Value, GraphFindings]:
    """From the input `samples` to its features, and to what the checks find."""
    given = graph.begin("samples")
    length, least = given.length(), min_frames(audio)
    usable = (length >= least) & (op("ReduceSumSquare", given, keepdims=0) < _MAX_ENERGY)  # No NaN.
    silence = constant(np.zeros((audio.channels, 1)))
    recorded = if_else(usable, lambda: given[0], lambda: silence.pad(0, least - 1))
    reader = demodulator(audio.stimulus, audio.rate)
    channels = [recorded[at] for at in range(audio.channels)]
    if not reader.periodic:
        channels = [without_other_tones(each, audio.rate, reader.hz) for each in channels]
    return FEATURES[features](recorded, channels, audio), check_channels(channels, audio)


def with_front_end(network: onnx.ModelProto, card: ModelCard, *, reasons: bool) -> onnx.ModelProto:
    """With `reasons`, the findings are outputs too, after `probabilities` and `known`."""
    echo = card.input.parts[0]
    assert isinstance(echo, EchoInput)
    features, findings = front_end(Audio.of(card), echo.function)
    sound, *others = ((1, *shape) for shape in card.input.shapes)
    # A network takes zeros for a signal that is missing.
    parts = [features.reshape(*sound), *(constant(np.zeros(each), np.uint8) for each in others)]
    inner = compose.add_prefix_graph(network.graph, _NETWORK)
    probabilities, *limit = (each.name for each in inner.output)  # Format 1 has no limit.
    moved = findings.moved[None]
    flags = {name: each[None] for name, each in findings._asdict().items() if reasons}
    before, constants = graph.sources([*parts, moved, *flags.values()])
    nodes = [
        *before,
        *(
            helper.make_node("Identity", [part.name], [fed.name])
            for part, fed in zip(parts, inner.input, strict=True)
        ),
        *inner.node,
        helper.make_node("Identity", [probabilities], ["probabilities"]),
        helper.make_node("And", [moved.name, *(limit or [moved.name])], ["known"]),
        *(helper.make_node("Identity", [each.name], [name]) for name, each in flags.items()),
    ]
    describe = helper.make_tensor_value_info
    whole = helper.make_graph(
        nodes,
        card.model,
        [describe("samples", TensorProto.FLOAT, [1, card.channels, "frames"])],
        [
            describe("probabilities", TensorProto.FLOAT, [1, len(card.words)]),
            *(describe(name, TensorProto.BOOL, [1]) for name in ("known", *flags)),
        ],
        [*constants, *inner.initializer],
    )
    model = helper.make_model(
        whole,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        producer_name="lipcmd-collect",
        producer_version=__version__,
    )
    model.metadata_props.add(key=METADATA_KEY, value=card.model_dump_json())
    return model
