"""A model for other programs: one ONNX file from samples to words, with its stimulus beside it.

The modules named after those of `signals.acoustic` restate their arithmetic as a graph, with their
constants and kernels. `verification` and the tests hold the two together.
"""

from lipcmd_collect.models.exporting.folder import export_model

__all__ = ["export_model"]
