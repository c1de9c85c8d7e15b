import pytest
import torch

from lipcmd_collect.models.training.muon import RATE_RATIO, MuonAdamW, orthogonal


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("shape", [(16, 9), (32, 144), (96, 64)])
def test_it_moves_weights_as_pytorchs_own_optimisers_do(shape):
    start = [torch.randn(shape), torch.randn(shape[0])]
    ours, theirs = ([each.clone().requires_grad_() for each in start] for _ in range(2))
    optimisers = [
        MuonAdamW(ours, ours[:1], lr=0.01, weight_decay=0.5),
        torch.optim.Muon(theirs[:1], lr=0.01 * RATE_RATIO, weight_decay=0.5),
        torch.optim.AdamW(theirs[1:], lr=0.01, weight_decay=0.5),
    ]
    for _ in range(4):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = torch.randn_like(one)
            other.grad = one.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(ours[0], theirs[0], atol=2e-3, rtol=0)  # Theirs is in bfloat16.
    torch.testing.assert_close(ours[1], theirs[1])
    assert (ours[0] - start[0] * (1 - 0.005 * RATE_RATIO) ** 4).abs().max() > 2e-2


def test_a_gradient_of_zeros_moves_nothing():
    assert not orthogonal(torch.zeros(4, 9)).any()
