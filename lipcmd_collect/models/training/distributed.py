"""The processes that train together, and the device that each one uses."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn

from lipcmd_collect.errors import DeviceError, UsageError
from lipcmd_collect.models.training.threads import fit_threads

T = TypeVar("T")

_FEATURES_SHARE = 0.4  # Of a GPU's free memory.
_NO_CUDA = (
    "This PyTorch was built without CUDA, as PyPI's wheel for Windows is.",
    "Install a CUDA build of torch and torchvision from pytorch.org, or give --device cpu.",
)


@dataclass(frozen=True)
class Distributed:
    device: torch.device
    rank: int = 0
    size: int = 1
    notes: tuple[str, ...] = ()  # Why it is slower than the machine could be.

    @property
    def is_main(self) -> bool:
        """Only the main process prints and writes."""
        return self.rank == 0

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def precision(self) -> str:
        """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
        if self.is_cuda:
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            found = torch.cpu.get_capabilities()
            has = found.get("avx512_bf16") or found.get("amx_bf16")
            native = self.device.type == "cpu" and bool(has)
        return "bfloat16" if native else "float32"

    def autocast(self) -> AbstractContextManager[Any]:
        if self.precision == "float32":
            return nullcontext()
        return torch.autocast(self.device.type, torch.bfloat16)

    def place(self, module: nn.Module) -> None:
        """Move it to the device. Convolutions are quickest with the channels last."""
        layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
        for weight in module.to(self.device).parameters():
            if weight.ndim in layouts and self.device.type != "mps":
                weight.data = weight.data.to(memory_format=layouts[weight.ndim])

    def hold(self, features: Tensor) -> Tensor:
        """On the GPU, if they leave it room to train."""
        fits = self.is_cuda and (
            features.nbytes < _FEATURES_SHARE * torch.cuda.mem_get_info(self.device)[0]
        )
        return features.to(self.device) if fits else features

    def copy_to(self, values: Tensor, device: torch.device | None = None) -> Tensor:
        """By default to this process's device. Pinned, the copy does not wait for the last step."""
        device = device or self.device
        pinned = device.type == "cuda" and values.is_cpu
        return (values.pin_memory() if pinned else values).to(device, non_blocking=pinned)

    def wrap(self, module: nn.Module) -> nn.Module:
        """`module`, with its gradients averaged over the processes."""
        return module if self.size == 1 else nn.parallel.DistributedDataParallel(module)

    def mean(self, value: Tensor) -> float:
        if self.size > 1:
            distributed.all_reduce(value := value.clone())
        return float(value) / self.size

    def broadcast(self, value: T) -> T:
        held = [value]
        if self.size > 1:
            distributed.broadcast_object_list(held)
        return held[0]


def single_process(device: str, command: str) -> Distributed:
    if _size() > 1:
        raise UsageError(f"`{command}` runs in one process.", "Start it without torchrun.")
    return _alone(device)


@contextmanager
def process_group(device: str) -> Iterator[Distributed]:
    """The processes that torchrun started, or else this one."""
    if _size() == 1:
        yield _alone(device)
        return
    if device == "mps":
        raise UsageError("Processes cannot share Apple's GPU.", "Start it without torchrun.")
    chosen = _device(device)
    nccl = chosen.type == "cuda" and distributed.is_nccl_available()
    distributed.init_process_group("nccl" if nccl else "gloo")
    try:
        yield Distributed(chosen, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def _alone(name: str) -> Distributed:
    if (device := _device(name)).type != "cpu":
        return Distributed(device)
    notes = _unused_gpu() if name == "auto" else "", fit_threads()
    return Distributed(device, notes=tuple(filter(None, notes)))


def _unused_gpu() -> str:
    if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):  # type: ignore[no-untyped-call]
        return f"The GPU is not used. {' '.join(_NO_CUDA)}"
    return "To try Apple's GPU, give --device mps." if torch.backends.mps.is_available() else ""


def _size() -> int:
    # Clusters set WORLD_SIZE for jobs of their own; LOCAL_RANK comes from the launcher.
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def _device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if name == "mps":
        if not torch.backends.mps.is_available():
            raise DeviceError("PyTorch sees no Apple GPU here.", "Leave out --device.")
        return torch.device("mps")
    if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        raise DeviceError(*_NO_CUDA)
    index = int(os.environ.get("LOCAL_RANK", 0))
    if index >= (found := torch.cuda.device_count()):
        raise DeviceError(
            f"PyTorch sees {found} CUDA devices here, and {index + 1} are needed.",
            "Use --device cpu, or start no more processes than there are GPUs.",
        )
    torch.cuda.set_device(index)
    torch.backends.cudnn.benchmark = True  # Every batch has one shape.
    return torch.device("cuda", index)
