"""SOAP comes from another package, whose steps have changed between releases. Seeded runs depend on them."""

import pytest
import torch

import closure
from closure.training.optimisers import make_optimiser

RATE, BETA1, BETA2 = 0.01, 0.95, 0.99


def soap_by_formula(gradients, decay, refresh_every, first_diagonal):
    """The weights after each update of a matrix: Adam in the eigenbases of the running means of G G' and G' G."""
    first, *later = gradients
    factors = []
    for g in (first, first.T):
        start = first_diagonal * (1 - decay) * g.square().sum() * torch.linspace(1, 2, len(g)).double().diag()
        factors.append(decay * start + (1 - decay) * g @ g.T)
    bases = [torch.linalg.eigh(factor).eigenvectors.flip(1) for factor in factors]
    mean = square = torch.zeros_like(first)
    weights = [torch.zeros_like(first)]  # the first gradient only chooses the bases, and is no step of Adam's
    for step, gradient in enumerate(later, 1):
        left, right = bases
        mean = BETA1 * mean + (1 - BETA1) * gradient
        square = BETA2 * square + (1 - BETA2) * (left.T @ gradient @ right).square()
        direction = (left.T @ mean @ right) / (1 - BETA1**step) / (square / (1 - BETA2**step)).sqrt()
        weights.append(weights[-1] - RATE * left @ direction @ right.T)
        for axis, g in enumerate((gradient, gradient.T)):
            factors[axis] = decay * factors[axis] + (1 - decay) * g @ g.T
            if step % refresh_every == 0:  # one power iteration, with the largest eigenvalue first
                order = (bases[axis].T @ factors[axis] @ bases[axis]).diag().argsort(descending=True)
                square = square.index_select(axis, order)
                bases[axis] = torch.linalg.qr(factors[axis] @ bases[axis][:, order]).Q
    return torch.stack(weights)


# Each first gradient has one eigenbasis: a vector of more than 2 entries needs the diagonal that comes with units.
@pytest.mark.parametrize(
    ("name", "shape", "has_units", "decay", "refresh_every"),
    [
        ("soap", (3, 3), False, BETA2, 10),
        ("soap", (4, 2), True, BETA2, 10),
        ("soap", (5,), True, BETA2, 10),
        ("full_soap", (2,), False, 0.998, 20),
        ("full_soap", (5,), True, 0.998, 20),
    ],
)
def test_soap_takes_the_steps_of_its_formula(name, shape, has_units, decay, refresh_every):
    # So small that the usual epsilon of 1e-8 would show.
    gradients = 1e-6 * torch.randn(25, *shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    weight = torch.zeros(shape, dtype=torch.float64)
    stage = closure.Stage(updates=1, optimiser=name, units=closure.Units([0.0], [1.0], [1.0]) if has_units else None)
    optimiser, found = make_optimiser(stage, weight, [weight]), []
    optimiser.param_groups[0]["lr"] = RATE
    for gradient in gradients:
        weight.grad = gradient.clone()
        optimiser.step()
        found.append(weight.clone())
    expected = soap_by_formula(gradients.view(25, shape[0], -1), decay, refresh_every, 1e-2 * has_units)
    # The package refreshes its bases in single precision.
    torch.testing.assert_close(torch.stack(found), expected.view_as(gradients), rtol=0, atol=1e-5 * RATE)
