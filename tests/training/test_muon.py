import pytest
import torch

from uqseg.training.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 27), (27, 8)])
def test_singular_values_move_to_about_one_and_their_directions_stay(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), False)
    values = left.T @ orthogonalised([left * torch.logspace(0, -2, 8) @ right])[0] @ right.T
    torch.testing.assert_close(values, values.diag().diag(), atol=1e-3, rtol=0)
    assert values.diag().min() > 0.65 and values.diag().max() < 1.25


def test_biases_move_as_with_adam():
    ours, adams = (torch.tensor([1.0, -2.0, 3.0], requires_grad=True) for _ in range(2))
    optimizers = [Muon([ours], lr=0.1, weight_decay=0.5), torch.optim.Adam([adams], lr=0.1, betas=(0.8, 0.999))]
    for _ in range(5):
        for optimizer, bias in zip(optimizers, (ours, adams), strict=True):
            bias.grad = bias.detach() ** 3
            optimizer.step()
    torch.testing.assert_close(ours, adams)
