import pytest
import torch
from ignite.engine import Engine

from uqseg.training.schedule import ReduceOnPlateau, warm_cosine


@pytest.fixture
def optimizer():
    return torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)


def test_warm_cosine(optimizer):
    schedule, rates = warm_cosine(optimizer, epochs=4, steps_per_epoch=25), []
    for _ in range(100):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    assert [rates[0], rates[4], rates[50], rates[99]] == pytest.approx([0.2, 1, 0.5, 0], abs=0.005)


@pytest.mark.parametrize(("losses", "restart", "rate"), [([1, 2, 2], 0, 0.2), ([1, 2], 0, 1), ([1, 3, 2, 2], 2, 1)])
def test_plateau(optimizer, losses, restart, rate):
    engine = Engine(lambda engine, _: engine.state.metrics.update(loss=losses[engine.state.epoch - 1]))
    ReduceOnPlateau(optimizer, factor=0.2, patience=2, restart_epoch=restart).attach(engine)
    engine.run([0], max_epochs=len(losses))
    assert optimizer.param_groups[0]["lr"] == pytest.approx(rate)
