"""A user's own network, from `FILE.py:NAME`. What goes wrong in it is told by file and line."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from lipcmd_collect.errors import LipcmdError, UsageError
from lipcmd_collect.models.inputs.kinds import ModelInput
from lipcmd_collect.models.registry import NETWORKS, NetworkSpec
from lipcmd_collect.names import random_id, suggest

_TRIAL_BATCH = 3
_USUAL_DECAY = 0.05


def load_network(typed: str, like: str, reads: ModelInput, words: int) -> NetworkSpec:
    """It is trained as the built-in network `like` is, and tried once before any long work."""
    file, _, name = typed.rpartition(":")
    make = _callable(typed, Path(file).expanduser(), name)

    def build(shape: Any, words: int) -> nn.Module:
        with user_errors(typed, f"when called as {name}({shape}, {words})"):
            module = make(shape, words)
        if not isinstance(module, nn.Module):
            raise UsageError(
                f"{typed} returned {type(module).__name__}, not a torch.nn.Module.",
                "It must take (shape, words) and return a module that gives logits.",
            )
        network = UserNetwork(typed, module, words)
        with torch.no_grad():  # Lazy layers take their sizes from this.
            network.eval()(*(torch.rand(_TRIAL_BATCH, *each) for each in reads.shapes))
        if not any(weight.requires_grad for weight in module.parameters()):
            raise UsageError(
                f"{typed} has no weights to train.",
                "Keep its layers in attributes or an nn.ModuleList, not in a plain list.",
            )
        network.has_own_layout = False
        return network.train()

    build(reads.shape, words)
    spec = NETWORKS[like]._replace(title=typed, network=build, distils=())
    if spec.method.muon:  # It and its strong decay need batch normalisation after every layer.
        return spec._replace(method=replace(spec.method, muon=False, weight_decay=_USUAL_DECAY))
    return spec


class UserNetwork(nn.Module):
    def __init__(self, typed: str, module: nn.Module, words: int) -> None:
        super().__init__()
        self.module, self._typed, self._words = module, typed, words
        self.has_own_layout = True

    def forward(self, *parts: Tensor) -> Tensor:
        if not self.has_own_layout:  # Training puts the channels last, which breaks `view`.
            for weight in self.parameters():
                weight.data = weight.data.clone(memory_format=torch.contiguous_format)
            self.has_own_layout = True
        shapes = " and ".join(str(tuple(each.shape)) for each in parts)
        with user_errors(self._typed, f"on a batch of shape {shapes}"):
            logits = self.module(*(each.contiguous() for each in parts))
        wanted = (len(parts[0]), self._words)
        if isinstance(logits, Tensor) and logits.shape == wanted:
            return logits
        found = f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else None
        raise UsageError(
            f"{self._typed} gave {found or type(logits).__name__} for a batch of shape {shapes}.",
            f"It must give one tensor of shape {wanted}: for each take, a logit for each word.",
        )


@contextmanager
def user_errors(typed: str, when: str) -> Iterator[None]:
    """What their code prints goes to standard error, so that `--json` stays JSON."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (LipcmdError, torch.OutOfMemoryError):
        raise
    except (Exception, SystemExit) as error:
        file = Path(typed.rpartition(":")[0]).expanduser().resolve()
        frames = [f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename) == file]
        place = f"\n  Line {frames[-1].lineno}: {frames[-1].line}" if frames else ""
        raise UsageError(
            f"{typed} failed {when}.{place}\n  {type(error).__name__}: {error}", _remedy(error)
        ) from error


def _remedy(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return 'Put what the file does as a script under `if __name__ == "__main__":`.'
    if isinstance(error, ModuleNotFoundError):
        return f"Install it for {sys.executable}, or put it beside the model's file."
    if isinstance(error, SyntaxError):
        return "Correct that line."
    return (
        "Correct the model. It is made from (shape, words), where the shape is one take's, "
        "and then called with a batch. --input chooses what it reads."
    )


def _callable(typed: str, path: Path, name: str) -> Callable[..., Any]:
    if not path.is_file():
        raise UsageError(f"There is no file {path.absolute()}.", "Check the path in --models.")
    path = path.resolve()
    module = ModuleType(f"user_model_{random_id()}")  # Its own name may be a library's.
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.append(str(path.parent))  # For the files beside it.
    with user_errors(typed, "to import"):
        loader = SourceFileLoader(module.__name__, str(path))
        exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    make = getattr(module, name, None)
    if isinstance(make, nn.Module):
        raise UsageError(
            f"{typed} is a model that is already built, and each fold needs a new one.",
            "Name its class, or a function that takes (shape, words) and returns one.",
        )
    if not callable(make):
        own = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise UsageError(
            f'{path} has no class or function "{name}".',
            suggest(name, own) or "Define one that takes (shape, words).",
        )
    found: Callable[..., Any] = make
    return found
