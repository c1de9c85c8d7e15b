"""Running an export, and the graph in front of its network."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from lipcmd_collect.models.exporting import graph
from lipcmd_collect.models.exporting.model import front_end


def session_of(model):
    """On one thread. `model` is a path or bytes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def run(session, samples):
    return session.run(None, {"samples": np.asarray(samples, np.float32)[None]})


def front_end_session(audio, features):
    """It gives the features, `heard`, `moved` and `unbroken`."""
    values, findings = front_end(audio, features)
    nodes, constants = graph.sources(outputs := [values, *findings])
    given = helper.make_tensor_value_info("samples", TensorProto.FLOAT, [1, audio.channels, "n"])
    found = [helper.make_empty_tensor_value_info(each.name) for each in outputs]
    whole = helper.make_graph(nodes, "front end", [given], found, constants)
    model = helper.make_model(whole, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    return session_of(model.SerializeToString())
