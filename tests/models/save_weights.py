"""The command line, in which each process saves its own weights as its training ends."""

import os
from pathlib import Path

import torch
from safetensors.torch import save_file

from lipcmd_collect.cli import main
from lipcmd_collect.models.training.loop import Trainer

run = Trainer.run


def run_and_save(self, callbacks):
    epochs = run(self, callbacks)
    weights = dict(self._classifier.learner.named_parameters())
    name = f"rank-{torch.distributed.get_rank()}.safetensors"
    save_file(
        {key: each.contiguous() for key, each in weights.items()},
        Path(os.environ["WEIGHTS_FOLDER"], name),
    )
    return epochs


if __name__ == "__main__":
    Trainer.run = run_and_save
    main()
