import pytest
import torch
from ignite.engine import Engine, Events

from bundles.costa_effens.scripts import CommonStart, VesselEnsemble, common_epochs


def test_sub_models_are_one_network_at_first_and_then_part():
    torch.manual_seed(0)
    network = VesselEnsemble(widths=[2, 4])
    optimizer, image = torch.optim.SGD(network.parameters(), lr=0.1), torch.rand(1, 1, 8, 8, 8)

    def step(*_):
        optimizer.zero_grad()
        network(image).square().mean().backward()
        optimizer.step()

    def members_agree():
        outputs = []
        for submodel in range(3):
            with network.selector.member([submodel] * network.selector.layers):
                outputs.append(network(image))
        agreed.append(torch.equal(outputs[0], outputs[1]) and torch.equal(outputs[0], outputs[2]))

    trainer, agreed = Engine(step), []
    CommonStart(network.selector, epochs=2).attach(trainer)
    trainer.add_event_handler(Events.EPOCH_COMPLETED, members_agree)
    trainer.run(range(3), max_epochs=4)
    assert agreed == [True, True, False, False]


@pytest.mark.parametrize(
    ("share", "epochs", "stage_two_epoch", "common"),
    [(0.5, 21, 15, 10), (0.9, 21, 15, 13), (0.5, 2, 2, 0), (0, 9, 7, 0)],
)
def test_the_members_differ_before_stage_two_needs_their_variance(share, epochs, stage_two_epoch, common):
    assert common_epochs(share, epochs, 3, stage_two_epoch) == common
