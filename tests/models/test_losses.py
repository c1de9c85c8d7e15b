import math

import numpy as np
import pytest
import torch

from lipcmd_collect.models.networks import losses
from lipcmd_collect.models.networks.learner import Learner
from lipcmd_collect.models.networks.losses import Outputs

# At T = 3 these logits give (1/2, 1/2) and (3/4, 1/4).
EVEN, THREE_TO_ONE = [0.0, 0.0], [3 * math.log(3), 0.0]
DIVERGENCE = 0.75 * math.log(0.75 / 0.5) + 0.25 * math.log(0.25 / 0.5)


def test_probability_loss_is_the_teachers_divergence_averaged_over_the_batch():
    student, teacher = torch.tensor([EVEN, EVEN]), torch.tensor([THREE_TO_ONE, EVEN])
    assert losses.probability_loss(student, teacher).item() == pytest.approx(DIVERGENCE / 2)


def test_attention_map_sums_the_squares_of_the_channels():
    block = torch.tensor([[[[1.0, -2.0]], [[3.0, 0.5]]]])
    assert losses.attention_map(block).tolist() == [[[[10.0, 4.25]]]]


def test_attention_loss_is_the_mean_square_against_the_enlarged_teacher():
    student, teacher = torch.tensor([[[[1.0, 1.0, 1.0, 1.0]]]]), torch.tensor([[[[0.0, 4.0]]]])
    # Bilinear: 0, 1, 3, 4.
    assert losses.attention_loss(student, teacher).item() == pytest.approx((1 + 0 + 4 + 9) / 4)


def test_total_loss_weighs_its_terms_as_equation_8_does():
    outputs = Outputs(
        logits=torch.tensor([THREE_TO_ONE]),
        students=[torch.tensor([each]) for each in (EVEN, EVEN, THREE_TO_ONE)],
        blocks=[
            torch.full((1, 1, n, n), value)
            for n, value in ((8, 10.0), (4, 20.0), (2, 30.0), (1, 30.0))
        ],
    )
    words, attention = -math.log(1 / 28), (400 - 100) ** 2 + (900 - 400) ** 2 + 0
    assert losses.total_loss(
        outputs, losses.word_loss(outputs.logits, torch.tensor([1]))
    ).item() == pytest.approx(0.9 * words + 0.1 * 2 * DIVERGENCE + 1e-6 * attention)


def reached(learner, loss):
    learner.zero_grad()
    loss.backward(retain_graph=True)
    names = (name for name, each in learner.named_parameters() if each.grad is not None)
    return {name.split(".")[1] for name in names if name.startswith("network")} - {"conv1", "bn1"}


def test_teachers_get_no_gradient_from_distillation():
    learner = Learner("lipreader", (1, 68, 300), 3)
    outputs = learner.outputs(torch.randn(2, 1, 36, 40))
    maps = [losses.attention_map(block) for block in outputs.blocks]
    for at in range(3):
        students = {f"layer{number}" for number in range(1, at + 2)}
        assert (
            reached(learner, losses.probability_loss(outputs.students[at], outputs.logits))
            == students
        )
        assert reached(learner, losses.attention_loss(maps[at], maps[at + 1])) == students


@pytest.mark.parametrize(
    ("name", "students", "blocks"),
    [("lipreader", 3, 4), ("lipreader-no-pd", 0, 4), ("lipreader-no-am", 3, 0)],
)
def test_an_ablation_drops_one_mechanism_from_the_same_resnet(name, students, blocks):
    learner, inputs = Learner(name, (1, 68, 300), 5).eval(), torch.randn(1, 1, 68, 300)
    outputs = learner.outputs(inputs)
    assert (len(outputs.students), len(outputs.blocks)) == (students, blocks)
    np.testing.assert_array_equal(outputs.logits.detach(), learner.network(inputs).detach())


@pytest.mark.parametrize("name", ["alexnet", "vgg16"])
def test_the_standard_networks_take_the_papers_matrix(name):
    with torch.no_grad():
        assert Learner(name, (1, 68, 300), 5).network(torch.randn(2, 1, 68, 300)).shape == (2, 5)
