"""The seven networks of Arakane and Saitoh (2023), each a front end and a temporal head."""

from collections import OrderedDict

from torch import nn

from lipcmd_collect.models.networks import front_ends
from lipcmd_collect.models.networks.front_ends import Convolutions, Patches, Shape
from lipcmd_collect.models.networks.heads import MultiScaleTcn, Summary


def resnet18_mstcn(shape: Shape, words: int) -> nn.Module:
    return _with_tcn(front_ends.resnet18(shape), words)


def resnet18_vit(shape: Shape, words: int) -> nn.Module:
    return _joined(front_ends.resnet18(shape), Summary(shape[0], 512, layers=6, heads=8), words)


def wideresnet18_mstcn(shape: Shape, words: int) -> nn.Module:
    return _with_tcn(front_ends.wideresnet18(shape), words)


def wideresnet18_transformer(shape: Shape, words: int) -> nn.Module:
    front = front_ends.wideresnet18(shape, 768)
    return _joined(front, Summary(shape[0], front.width, layers=1, heads=1), words)


def efficientnet_mstcn(shape: Shape, words: int) -> nn.Module:
    return _with_tcn(front_ends.efficientnet_b0(shape), words)


def vit_mstcn(shape: Shape, words: int) -> nn.Module:
    return _with_tcn(Patches(shape, grid=6, patch=15, depth=1, width=100, layers=6, heads=4), words)


def vivit(shape: Shape, words: int) -> nn.Module:
    front = Patches(shape, grid=3, patch=29, depth=2, width=192, layers=4, heads=3)
    return _joined(front, Summary(front.frames, front.width, layers=4, heads=3), words)


def _with_tcn(front: Convolutions | Patches, words: int) -> nn.Module:
    return _joined(front, MultiScaleTcn(front.width), words)


def _joined(front: nn.Module, head: MultiScaleTcn | Summary, words: int) -> nn.Module:
    return nn.Sequential(OrderedDict(front=front, head=head, last=nn.Linear(head.width, words)))
