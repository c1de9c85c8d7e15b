"""Training `resnet18-mstcn`, beside a plain PyTorch loop that decodes in a DataLoader."""

import argparse
import resource
import time

import av
import numpy as np
import torch
from torch import nn
from torchvision import tv_tensors
from torchvision.transforms import v2

from lipcmd_collect import open_dataset
from lipcmd_collect.models.inputs.cache import FeatureCache
from lipcmd_collect.models.networks.visual import resnet18_mstcn
from lipcmd_collect.models.training.distributed import single_process
from lipcmd_collect.models.training.loop import Callbacks, Classifier, Trainer
from lipcmd_collect.models.training.recipe import TrainOptions
from lipcmd_collect.progress import no_progress
from lipcmd_collect.signals.video.inputs import ClipSize

MODEL = "resnet18-mstcn"


class Clips(torch.utils.data.Dataset):
    """Each take is decoded whenever it is wanted. No face is looked for, which favours it."""

    def __init__(self, dataset, rows, size):
        self.root, self.rows, self.frames = dataset.root, rows, size.frames
        crop = [round(side * 88 / 96) for side in size[1:]]
        self.change = v2.Compose(
            [v2.Resize(size[1:]), v2.RandomCrop(crop), v2.RandomHorizontalFlip()]
        )

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, at):
        with av.open(self.root / self.rows[at].video_path) as file:
            frames = np.stack([each.to_ndarray(format="gray") for each in file.decode(video=0)])
        chosen = frames[np.linspace(0, len(frames) - 1, self.frames).round().astype(int)]
        return self.change(torch.from_numpy(chosen) / 255)[None], self.rows[at].label


class PlainNetwork(nn.Module):
    """The same layers, with the first as everyone writes it."""

    def __init__(self, size, words):
        super().__init__()
        ours = resnet18_mstcn(size, words)
        self.trunk, self.rest = ours.front.trunk, nn.Sequential(ours.head, ours.last)
        self.stem = nn.Sequential(
            nn.Conv3d(1, 64, (5, 7, 7), (1, 2, 2), (2, 3, 3), bias=False),
            nn.BatchNorm3d(64),
            nn.ReLU(),
            nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1)),
        )

    def forward(self, clips):
        maps = self.stem(clips).transpose(1, 2)
        return self.rest(self.trunk(maps.flatten(0, 1)).unflatten(0, maps.shape[:2]))


def now():
    """On the clock, and of CPU with that of the DataLoader's workers."""
    workers = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return np.array([time.perf_counter(), time.process_time() + workers])


def plain(dataset, rows, options, device, workers):
    words = len(dataset.words)
    network = PlainNetwork(options.input_size, words).to(device)
    optimiser = torch.optim.AdamW(network.parameters(), 3e-4)
    mix, ends = v2.MixUp(alpha=0.4, num_classes=words), []
    clips = Clips(dataset, rows, options.input_size)
    for _ in range(options.epochs):
        for inputs, labels in torch.utils.data.DataLoader(
            clips, options.batch_size, True, num_workers=workers
        ):
            inputs, shares = (each.to(device) for each in mix(tv_tensors.Video(inputs), labels))
            optimiser.zero_grad()
            (loss := nn.functional.cross_entropy(network(inputs), shares)).backward()
            optimiser.step()
        loss.item()
        ends.append(now())
    return ends


def ours(dataset, rows, options, group):
    cache = FeatureCache(dataset, rows, "mouth", no_progress, options.input_size)
    classifier, ends = Classifier(MODEL, dataset.words, cache, group, options), []
    callbacks = Callbacks(epoch_ended=lambda *_: ends.append(now()))
    Trainer(classifier, options.recipe(MODEL, len(rows)), rows).run(callbacks)
    return ends


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", help="with video")
    parser.add_argument("--protocol")
    parser.add_argument("--takes", type=int, default=32, help="a multiple of the batch")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--epochs", type=int, default=2, help="the first is not timed")
    parser.add_argument("--input-size", type=ClipSize.parse, default="29x96x96")
    parser.add_argument("--workers", type=int, default=0, help="of the DataLoader")
    given = parser.parse_args()
    dataset, group = open_dataset(given.study, given.protocol), single_process("auto", "bench")
    rows = dataset.rows[: given.takes]
    options = TrainOptions(0, given.epochs, given.batch_size, input_size=given.input_size)
    runs = {
        "`train`": ours(dataset, rows, options, group),
        "The plain loop": plain(dataset, rows, options, group.device, given.workers),
    }
    print(f"{given.input_size} on {group.device} in {group.precision}.\n")
    print("| Loop | Takes a second | Takes a CPU second |\n| --- | --- | --- |")
    for name, ends in runs.items():
        clock, cpu = len(rows) * (len(ends) - 1) / (ends[-1] - ends[0])
        print(f"| {name} | {clock:.2f} | {cpu:.2f} |")


if __name__ == "__main__":
    main()
