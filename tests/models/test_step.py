"""What makes a step quick. No GPU is at hand, so CUDA's part is played by stand-ins."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import Mock
from warnings import warn

import psutil
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from lipcmd_collect.errors import DeviceError
from lipcmd_collect.models.inputs.kinds import ModelInput
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.registry import NETWORKS
from lipcmd_collect.models.training import threads
from lipcmd_collect.models.training.cuda_graph import CapturedStep
from lipcmd_collect.models.training.distributed import Distributed, single_process
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.models.training.step import TrainingStep
from lipcmd_collect.protocol.signal_settings import SignalSettings
from lipcmd_collect.signals.video.inputs import ClipSize

BOTH = SignalSettings(signals=["audio", "video"])


class NoHostTensors(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        tensors = [e for e in tree_leaves((args, kwargs, result)) if torch.is_tensor(e)]
        assert not any(each.is_cpu and each.numel() > 1 for each in tensors), function
        return result


def step_of(name, device, **options):
    spec, group = NETWORKS[name], Distributed(torch.device(device))
    reads = ModelInput(spec.features, BOTH, ClipSize(4, 16, 16))
    takes = 6 if name == "compact" else 2  # Enough for one outlier.
    with group.device:
        learner = Learner(name, reads.shape, 3, **options)
        batch = [torch.arange(takes) % 3, *(torch.rand(takes, *shape) for shape in reads.shapes)]
    return TrainingStep(learner, spec, TrainOptions().recipe(name, 2), BOTH, 3, group), batch


@pytest.mark.parametrize("name", NETWORKS)
def test_no_step_reads_a_value_or_copies_from_the_host(name):
    """A CUDA graph allows neither. The meta device has no values, so there a read fails."""
    step, batch = step_of(name, "meta", arcface=name == "vivit")
    step.optimiser = Mock(param_groups=[{}])
    with NoHostTensors():
        step(*batch)
    step.optimiser.step.assert_called_once()


@pytest.mark.parametrize("fails", [False, True])
def test_a_step_is_the_same_whether_or_not_compiling_fails(monkeypatch, fails):
    def compile(model, **_):
        return Mock(side_effect=OSError("no compiler\nat all") if fails else model)

    monkeypatch.setattr(torch, "compile", compile)
    losses, said = [], []
    for compiled in (False, True):
        torch.manual_seed(0)
        step, batch = step_of("compact", "cpu")
        if compiled:
            step.compile(said.append)
        step.rate.fill_(0.01)
        step(*batch), step(*batch)
        losses.append(float(step.loss))
    assert losses[0] == losses[1]
    assert said == ["The network runs without compiling: no compiler"] * fails


@pytest.mark.parametrize("trouble", [None, "waits", "breaks"])
def test_each_batch_is_learned_once_whether_or_not_the_step_is_captured(monkeypatch, trouble):
    learned, captured, said, capturing = [], [], [], []

    def step(batch):
        if capturing and trouble == "breaks":
            raise RuntimeError("not permitted")
        if trouble == "waits" and len(learned) < 3:
            warn("called a synchronizing CUDA operation", stacklevel=1)
        captured.append(batch) if capturing else learned.append(int(batch))

    @contextmanager
    def graph(graph, stream):
        capturing.append(True)
        try:
            yield
        finally:
            capturing.clear()

    stand_ins = {
        **dict.fromkeys(("Stream", "current_stream", "set_sync_debug_mode"), Mock()),
        "stream": nullcontext,
        "graph": graph,
        "CUDAGraph": lambda: SimpleNamespace(replay=lambda: learned.append(int(captured[0]))),
        "default_generators": [generator := Mock()],
        "current_device": lambda: 0,
    }
    for name, stand_in in stand_ins.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    run = CapturedStep(step, said.append)
    for number in range(7):
        run(torch.tensor(number))
    assert learned == list(range(7))
    assert (len(captured), len(said)) == ((0, 1) if trouble else (1, 0))
    assert generator.graphsafe_set_state.called == (trouble == "breaks")


def test_a_pytorch_without_cuda_is_named_as_the_cause(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("shutil.which", lambda name: name)
    assert "built without CUDA" in single_process("auto", "train").notes[0]
    with pytest.raises(DeviceError, match="built without CUDA"):
        single_process("cuda", "train")


@pytest.mark.parametrize(("load", "chosen"), [(10, []), (75, [2]), (100, [1])])
def test_a_busy_machine_trains_on_its_idle_cores_only(monkeypatch, load, chosen):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.delattr("os.sched_getaffinity", raising=False)
    monkeypatch.setattr(psutil, "cpu_percent", lambda *_, **__: [load] * 8)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(torch, "set_num_threads", (calls := []).append)
    assert bool(threads.fit_threads.__wrapped__()) == bool(chosen)
    assert calls == chosen
