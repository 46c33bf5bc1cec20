"""The FNO, the U-Net and the residual network."""

import pytest
import torch
from torch.testing import assert_close

import closure
from closure.modules import in_precision
from closure.rollout import rollout

KINDS = [closure.FNO, closure.UNet, closure.ResNet]


def made(kind, grid, **options):
    torch.manual_seed(0)
    return in_precision(kind(grid, **options), torch.float64)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(16,), (8, 12), (4, 4, 8)])
def test_shifts_commute_and_differences_conserve(kind, shape):
    grid = closure.Grid(shape, 1.0)
    network, u = made(kind, grid, inputs=3, outputs=2, difference=True), torch.randn(2, 3, *shape).double()
    found, shifts = network(u), [4] * len(shape)
    assert found.shape == (2, 2, *shape) and found.std() > 1e-3
    assert_close(found.sum(grid.axes), torch.zeros(2, 2).double())
    assert_close(network(u.roll(shifts, grid.axes)), found.roll(shifts, grid.axes))


@pytest.mark.parametrize(
    ("shape", "modes"), [((32,), 8), ((15,), 7), ((8,), 20), ((12, 10), 6), ((8, 9), 5), ((4, 6), 8)]
)
def test_the_fno_agrees_with_neuraloperator(shape, modes):
    models = pytest.importorskip("neuralop.models")
    ours = made(closure.FNO, closure.Grid(shape, 1.0), inputs=3, outputs=2, hidden=[6, 6, 6], modes=modes).float()
    theirs = models.FNO((modes,) * len(shape), 3, 2, 6, n_layers=3, positional_embedding=None)
    blocks, pairs = theirs.fno_blocks, []
    pairs += zip([*ours.lifting, *ours.layers], [*theirs.lifting.fcs, *theirs.projection.fcs], strict=True)
    with torch.no_grad():
        for index, (local, *others) in enumerate(ours.pointwise):
            waves, gate = blocks.convs[index], blocks.channel_mlp_skips[index].weight.uniform_()
            weight = torch.view_as_real(waves.weight.to_tensor())  # (input, output, *modes, part)
            ours.spectral[index].weight.copy_(weight.movedim((0, -1, 1), (-3, -2, -1)))
            ours.gates[index] = gate[0]
            local.weight.copy_(blocks.fno_skips[index].conv.weight.view_as(local.weight))
            local.bias.copy_(waves.bias.flatten())
            pairs += zip(others, blocks.channel_mlp[index].fcs, strict=True)
        for layer, other in pairs:
            layer.weight.copy_(other.weight.view_as(layer.weight))
            layer.bias.copy_(other.bias)
    u = torch.randn(4, 3, *shape)
    assert_close(ours(u), theirs(u), rtol=0, atol=1e-6)


def test_the_fno_is_one_operator_on_every_grid():
    outputs = []
    for cells in (64, 128):
        x = 2 * torch.pi * torch.arange(cells).double() / cells
        outputs.append(made(closure.FNO, closure.Grid(cells, 1.0), modes=8)((x.sin() + (2 * x).cos()).view(1, 1, -1)))
    assert_close(outputs[0], outputs[1][..., ::2])


@pytest.mark.parametrize("kind", KINDS)
def test_no_flux_is_added_through_neumann_walls(kind):
    network = made(kind, closure.WalledGrid(16, 1.0, boundary="neumann"), difference=True)
    found = network(torch.randn(3, 1, 16).double())
    assert found.std() > 1e-3 and found.sum(-1).abs().max() < 1e-12


@pytest.mark.parametrize("kind", KINDS)
def test_the_kernels_give_plain_values_and_gradients(kind):
    grid = closure.Grid(16, 22.0)
    equation = closure.ClosedEquation(closure.KuramotoSivashinsky(grid), made(kind, grid, square=True, difference=True))
    model = closure.ContinuousModel(equation, closure.FixedSolver(closure.ETDRK(1)), 0.1)
    past, results = torch.randn(5, 1, 1, 16).double(), []
    for accelerator in (closure.Accelerator(False), closure.Accelerator(True)):
        with accelerator.active():
            future = rollout(model, past, 3)
            results.append((future, torch.autograd.grad(future.square().sum(), list(model.parameters()))))
    assert accelerator.tiers() == {"kernels"}, accelerator.routes()
    assert_close(*results)


def test_a_unet_refuses_a_grid_that_it_cannot_halve():
    with pytest.raises(closure.SetupError, match="multiple of 4 cells"):
        closure.UNet(closure.Grid(18, 1.0))
