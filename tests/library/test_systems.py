"""Systems with no axis of space, and the reduced models that are such systems."""

import pytest
import torch

import closure
from closure.equations.probes import reads_time
from closure.evaluation.full_grid import FullGridEvaluation, projected
from closure.evaluation.statistics import long_run
from closure.gradients import GRADIENTS
from closure.rollout import rollout
from closure.solvers.by_name import SCHEMES, solver_by_name

NO_SPACE = closure.Grid((), ())
MATRIX = torch.tensor([[-2.0, 1.0], [-1.0, -0.5]], dtype=torch.float64)


class Spiral(closure.ODE):
    """du/dt = MATRIX u, with the diagonal as its linear part."""

    channels = 2

    def __init__(self):
        super().__init__([-2.0, -0.5])

    def explicit(self, t, u):
        return torch.stack([u[:, 1], -u[:, 0]], 1)


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def solver(name, step=0.01):
    return solver_by_name(name, step, False, 1e-9, 1e-11, 1000)


@pytest.mark.parametrize("name", [*SCHEMES, "dopri5"])
def test_every_solver_gives_the_matrix_exponential(name):
    u = normal(3, 2)
    end = solver(name).bind(Spiral(), 0.02)(u.new_zeros(3, 1), u)
    tolerance = 1e-3 if name in ("euler", "etdrk1") else 1e-5
    torch.testing.assert_close(end, u @ torch.matrix_exp(0.02 * MATRIX).T, rtol=0, atol=tolerance)


def gradient(method, name):
    torch.manual_seed(0)
    equation = closure.ClosedEquation(Spiral(), closure.MLP(NO_SPACE, 3, 3, [4]).double(), hidden=1, decay=1.0)
    model = closure.ContinuousModel(equation, GRADIENTS[method](solver(name, 0.05)), 0.1)
    rollout(model, normal(2, 1, 2), 2).square().sum().backward()
    return torch.cat([weight.grad.flatten() for weight in model.parameters()])


@pytest.mark.parametrize("method", sorted(set(GRADIENTS) - {"backprop"}))
def test_every_gradient_method_agrees_with_backpropagation(method):
    found = gradient(method, "dopri5" if "backsolve" in method else "tsit5")
    torch.testing.assert_close(found, gradient("backprop", "etdrk4"), rtol=0, atol=1e-4)


def test_an_mlp_on_a_grid_reads_every_cell():
    torch.manual_seed(0)
    network = closure.MLP(closure.Grid((3, 2), 1.0), 2, 1, [4]).double()
    jacobian = torch.autograd.functional.jacobian(network, normal(1, 2, 3, 2))
    assert jacobian.shape == (1, 1, 3, 2, 1, 2, 3, 2) and jacobian.all()


def test_the_spectrum_of_a_long_run_is_the_energy_of_each_variable():
    model = closure.ContinuousModel(Spiral(), solver("rk4"), 0.01)
    data = closure.Trajectories(normal(2, 5, 2), 0.01, torch.zeros(2))
    found = long_run(model, data, 2)
    torch.testing.assert_close(found["spectrum"]["reference"], data.snapshots.square().mean((0, 1)) / 4)
    assert "momentum_drift" not in found


def test_the_basis_leaves_the_least_error_whatever_the_units():
    snapshots = normal(5, 8, 2, 6)
    basis, units = closure.fit_basis(snapshots, 4), torch.tensor([[1e4], [1e-3]], dtype=torch.float64)
    standard = (snapshots - snapshots.mean((0, 1))) / snapshots.std((0, 1, 3), correction=0)[:, None]
    error = (basis.reconstruct(basis.project(snapshots)) - snapshots) / basis.scale[:, None]
    # Eckart and Young: what is lost is the sum of the remaining squared singular values.
    lost = torch.linalg.svdvals(standard.reshape(40, 12))[4:].square().sum()
    torch.testing.assert_close(error.square().sum(), lost)
    rescaled = units * snapshots + 7
    torch.testing.assert_close(closure.fit_basis(rescaled, 4).project(rescaled.numpy()), basis.project(snapshots))
    with pytest.raises(closure.SetupError, match="only 2 directions"):
        closure.fit_basis(snapshots[:1, :3], 3)


def burgers_run():
    """Each trajectory has a viscosity of its own."""
    full = closure.CustomEquation(closure.Grid(12, 6.0), [0, 0, "nu"], convection=1.0)
    model = closure.ContinuousModel(full, solver("rk4", 0.05), 0.05)
    conditions = {"nu": closure.Uniform(0.1, 0.2)}
    return full, closure.Simulation(model, closure.WhiteNoise(), lambda u: u, conditions=conditions).run([0], 8, 4)


def test_with_all_modes_the_galerkin_model_is_the_full_one():
    full, data = burgers_run()
    reduced = closure.Galerkin(full, basis := closure.fit_basis(data.snapshots, 12))
    coefficients, time = projected(data, basis), data.start_times[:, None]
    model, given = closure.ContinuousModel(reduced, solver("rk4", 0.05), 0.05), coefficients.conditions
    forecast = rollout(model, coefficients.snapshots[:, :1], 3, conditions=given)
    torch.testing.assert_close(basis.reconstruct(forecast), data.snapshots[:, 1:])
    with given.at(data.start_times, coefficients.snapshots[:, 0]):
        torch.testing.assert_close(reduced(time, coefficients.snapshots[:, 0]), coefficients.derivatives[:, 0])
        assert not reads_time(reduced, data.start_times, coefficients.snapshots[:, 0])


def test_the_error_on_the_full_grid_is_that_of_the_projection_and_of_the_coefficients():
    full, data = burgers_run()
    basis, evaluation = closure.fit_basis(data.snapshots, 5), closure.Evaluation(2, context=2)
    model = closure.ContinuousModel(closure.Galerkin(full, basis), solver("rk4", 0.05), 0.05)
    ways = FullGridEvaluation.like(evaluation, basis).compared({"model": model})
    total, projection = (way(model, data).rmse for _, way, model in ways)
    in_coefficients = evaluation(model, projected(data, basis)).rmse
    assert in_coefficients > 0 and total**2 == pytest.approx(projection**2 + 5 * in_coefficients**2)
