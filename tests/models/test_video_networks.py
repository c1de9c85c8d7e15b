"""The video papers' networks and recipes. The large ones run only on the meta device."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from lipcmd_collect.errors import UsageError
from lipcmd_collect.models.inputs.kinds import INPUT_KINDS
from lipcmd_collect.models.networks import arcface, front_ends
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.registry import NETWORKS
from lipcmd_collect.models.training import augment_video
from lipcmd_collect.models.training.recipe import PATIENCE, TrainOptions
from lipcmd_collect.signals.video.inputs import ClipSize, Mouth, mouth_input, moving_span

MILLIONS = {  # The paper's table 2, for LRW's 500 words.
    "resnet18-mstcn": 36.0,
    "resnet18-vit": 30.1,
    "wideresnet18-mstcn": 36.0,
    "efficientnet-mstcn": 32.3,
    "vit-mstcn": 24.0,
    "vivit": 3.9,
}
PAPERS = [
    name
    for name, spec in NETWORKS.items()
    if spec.network.startswith(("networks.visual", "networks.webcam"))
]
SIZE = ClipSize(12, 16, 16)


@pytest.mark.parametrize("name", PAPERS)
def test_a_network_has_its_papers_size_and_reads_the_smallest_input_too(name):
    (part,) = INPUT_KINDS[NETWORKS[name].features]
    for size in (ClipSize(5, 16, 17), part.size):
        with torch.device("meta"):
            network = Learner(name, size, 500).network
            assert network(torch.empty(2, *size)).shape == (2, 500)
    if name in MILLIONS:
        count = sum(each.numel() for each in network.parameters())
        assert count / 1e6 == pytest.approx(MILLIONS[name], rel=0.1)


def test_the_stem_is_a_three_dimensional_convolution():
    front = front_ends.Convolutions((6, 96, 96), torch.nn.Flatten(), 4 * 44 * 44, 4, torch.nn.ReLU)
    front.stem = front.stem[0][0]
    clips = torch.rand(2, 6, 96, 96)
    cropped = front_ends.standardised(clips[..., 4:92, 4:92])[:, None]
    expected = functional.conv3d(cropped, front.stem.weight[:, None], None, (1, 2, 2), (2, 3, 3))
    torch.testing.assert_close(front(clips), expected.transpose(1, 2).flatten(2), atol=1e-4, rtol=0)


def test_a_random_crop_moves_all_of_a_takes_frames_alike_and_mirrors_half():
    torch.manual_seed(0)
    picture = torch.arange(96 * 96.0).reshape(96, 96)
    changed = augment_video.shift_and_flip(picture.expand(200, 2, 96, 96), None)
    assert torch.equal(changed[:, 0], changed[:, 1])
    crops = changed[:, 0, 4:92, 4:92]
    assert 70 < (crops[:, 0, 0] > crops[:, 0, 1]).sum() < 130
    assert (crops.diff(dim=2).abs() == 1).all()
    corners = crops.amin(dim=(1, 2)).long()
    assert set((corners // 96).tolist()) == set((corners % 96).tolist()) == set(range(9))


def test_randaugment_draws_for_each_take_and_not_for_each_frame():
    torch.manual_seed(0)
    picture = torch.randint(40, 200, (16, 16), dtype=torch.uint8)
    changed = augment_video.rand_augment(picture.expand(12, 3, 16, 16), 2)
    assert torch.equal(changed[:, 0], changed[:, 2])
    assert len(changed.unique(dim=0)) > 6


def test_arcface_adds_its_margin_to_the_angle_of_each_mixed_word_in_turn():
    angles = torch.tensor([[0.3, 1.2, 2.0]])
    each = [
        functional.cross_entropy(
            arcface.SCALE * (angles + arcface.MARGIN * torch.eye(3)[word]).cos(),
            torch.tensor([word]),
        )
        for word in (0, 1)
    ]
    loss = arcface.CosineLinear.loss(arcface.SCALE * angles.cos(), torch.tensor([[0.7, 0.3, 0]]))
    torch.testing.assert_close(loss, 0.7 * each[0] + 0.3 * each[1])


def test_the_rate_halves_on_each_plateau_and_at_no_other_time():
    recipe = TrainOptions().recipe("conv2d-lstm", 100)
    histories = [], [9 - n for n in range(20)], [1] * PATIENCE, [1] * (1 + 2 * PATIENCE)
    assert [recipe.rate_at(150, each) for each in histories] == [1e-3, 1e-3, 1e-3, 2.5e-4]


def filmed_at(times, start=1.2):
    """A bar that grows and shrinks for half a second."""
    height = 20 * np.sin(np.pi * np.clip((times - start) / 0.5, 0, 1)) ** 2
    bar = np.clip(height[:, None] - abs(np.arange(48) - 24), 0, 1)
    return Mouth((200 - 150 * bar[:, :, None] * np.ones(48)).astype(np.uint8), times)


@pytest.mark.parametrize("start", [0.1, 1.2, 2.9])
def test_a_long_take_is_trimmed_round_its_movement(start):
    first, last = moving_span(*filmed_at(np.arange(105) / 30, start))
    assert first <= start < start + 0.5 <= last == pytest.approx(first + 1.16)


def test_the_input_goes_by_capture_times_and_passes_over_a_lost_face():
    times = np.arange(61) / 60
    usual = mouth_input(filmed_at(times, 0.3), SIZE).astype(int)
    uneven = filmed_at(np.concatenate([times[:20:5], times[20:]]), 0.3)
    uneven.crops[15] = 0
    assert abs(mouth_input(uneven, SIZE) - usual).max() < 20
    by_count = uneven._replace(times=np.linspace(0, 1, len(uneven.times)))
    assert abs(mouth_input(by_count, SIZE) - usual).max() > 100


@given(st.lists(st.floats(0, 4), min_size=1, max_size=12), st.sampled_from([1, 256]))
def test_any_frames_give_an_input_of_one_shape(times, levels):
    crops = np.random.default_rng(0).integers(levels, size=(len(times), 20, 30), dtype=np.uint8)
    found = mouth_input(Mouth(crops, np.sort(times)), SIZE)
    assert (found.shape, found.dtype) == (SIZE, np.uint8)


@pytest.mark.parametrize("typed", ["48", "12x48", "1x48x48", "12x8x48", "12x999x48", "axbxc", ""])
def test_a_size_that_no_network_can_read_is_refused(typed):
    assert ClipSize.parse("12X48x32") == (12, 48, 32)
    with pytest.raises(UsageError, match="12x48x48"):
        ClipSize.parse(typed)
