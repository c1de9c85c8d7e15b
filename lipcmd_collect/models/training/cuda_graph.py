"""Replaying a training step on a GPU, which otherwise waits for Python to launch each kernel."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP_STEPS = 3  # In which cuDNN chooses its kernels, and the optimiser makes its state.


class CapturedStep:
    """The first calls run `step` itself. Then it is captured, unless that cannot be done."""

    def __init__(self, step: Callable[..., None], slowed: Callable[[str], None]) -> None:
        self._step, self._slowed = step, slowed
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._graph: torch.cuda.CUDAGraph | None = None
        self._batch: list[Tensor] = []
        self._calls = 0

    def __call__(self, *batch: Tensor) -> None:
        self._calls += 1
        if self._graph:
            for held, new in zip(self._batch, batch, strict=True):
                held.copy_(new)
            self._graph.replay()
        elif self._calls > WARM_UP_STEPS:
            self._step(*batch)
        else:
            waits = self._warm_up(batch)
            # A capture that breaks off leaves PyTorch in an odd state, so it is not even tried.
            if self._calls == WARM_UP_STEPS and (why := waits or self._capture(batch)):
                self._slowed(f"The step runs without a CUDA graph: {why}")

    def _warm_up(self, batch: tuple[Tensor, ...]) -> str | None:
        """A real step, on the stream of the capture. It tells whether the host had to wait."""
        self._stream.wait_stream(main := torch.cuda.current_stream())
        with warnings.catch_warnings(record=True, action="always") as said:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                with torch.cuda.stream(self._stream):
                    self._step(*batch)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        main.wait_stream(self._stream)
        waited = any("called a synchronizing" in str(each.message) for each in said)
        return "it makes the host wait for the GPU." if waited else None

    def _capture(self, batch: tuple[Tensor, ...]) -> str | None:
        """Nothing is computed here. Each replay takes the seed that was last set."""
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
        state, graph = generator.clone_state(), torch.cuda.CUDAGraph()
        self._batch = [each.clone() for each in batch]
        try:
            # After an error `graph` restores neither the stream nor the generator.
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, stream=self._stream):
                self._step(*self._batch)
        except RuntimeError as error:
            generator.graphsafe_set_state(state)
            return str(error).partition("\n")[0]
        self._graph = graph
        return None
