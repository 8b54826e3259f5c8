import torch

from md2e_core.train.muon import Muon


def trained(optimizer_of):
    torch.manual_seed(0)
    matrices = [torch.randn(shape) / 100 for shape in [(8, 40), (8, 40), (50, 9)]]
    optimizer = optimizer_of([{"params": matrices, "lr": 0.01}])
    for step in range(5):
        for number, matrix in enumerate(matrices):
            matrix.grad = None if number == step else torch.randn_like(matrix)
        optimizer.step()
    return matrices


def test_it_takes_the_steps_of_torchs_muon_but_for_rounding():
    ours = trained(lambda groups: Muon(groups, 2.0))
    theirs = trained(
        lambda groups: torch.optim.Muon(groups, weight_decay=2.0, adjust_lr_fn="match_rms_adamw")
    )
    for own, other in zip(ours, theirs, strict=True):
        assert (own - other).norm() < 0.02 * other.norm()
