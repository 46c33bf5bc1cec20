"""How a model responds to small changes: of its state, of its memory and of its weights."""

import math
from functools import partial

import torch
from torch import Tensor

from closure.data import Trajectories
from closure.errors import SetupError
from closure.models import ContinuousModel, Model
from closure.modules import as_real, trainable
from closure.networks import predicted_eigenvalues
from closure.rollout import advance, rollout, warm_up
from closure.solvers.nonlinear import jacobian
from closure.tensors import State, per_sample
from closure.units import Scaling, Units


def _start(model: Model, data: Trajectories) -> tuple[State, Tensor]:
    """The warmed-up state at the start of each trajectory, and its time."""
    time = data.start_times + (model.warmup - 1) * data.dt
    with torch.no_grad():
        return warm_up(model, data.snapshots[:, : model.warmup], time, data.conditions), time


def _noise(like: Tensor, seed: int = 0) -> Tensor:
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(seed)).to(like)


def _changes(model: Model, units: Units | None) -> Scaling:
    """Changes of the state in deviations of each field, if there are `units`."""
    if units is None:
        return Scaling((), ())
    return Scaling((), [*units.scale, *model.hidden_scales(units)])


def _rms(u: Tensor) -> Tensor:
    return u.square().flatten(1).mean(1).sqrt()


@torch.no_grad()
def spectrum(model: Model, data: Trajectories) -> dict[str, float]:
    """Thesis Table 5.9: spectral radius and abscissa of the weights-only network and of the true Jacobian.

    The actual figures are maxima over every snapshot of `data`.
    """
    if not isinstance(model, ContinuousModel):
        raise SetupError("The spectrum is that of a right-hand side, so it needs model.kind=continuous.")
    predicted, states = predicted_eigenvalues(model), data.windows(1, 1)

    def eigenvalues(samples: Tensor) -> Tensor:
        time, u = states.start_times[samples], states.snapshots[samples, 0]
        with states.conditions.select(samples).at(time, u):
            return torch.linalg.eigvals(jacobian(partial(model.equation, per_sample(time.to(u.dtype), u)), u))

    actual = torch.cat([eigenvalues(samples) for samples in torch.arange(len(states)).split(16)])
    return {
        "predicted_radius": float(predicted.abs().max()),
        "actual_radius": float(actual.abs().max()),
        "predicted_abscissa": float(predicted.real.max()),
        "actual_abscissa": float(actual.real.max()),
    }


@torch.no_grad()
def lyapunov_exponents(
    model: Model, data: Trajectories, steps: int, every: int = 8, units: Units | None = None
) -> Tensor:
    """The largest exponent along each trajectory, from a neighbour that is pulled back `every` steps.

    The first fifth of the time, while the separation turns towards the fastest direction, is not counted.
    """
    state, time = _start(model, data)
    changes = _changes(model, units)
    # Midway between the rounding of the state and its deviation, which a large mean sets apart.
    size = _rms(changes.standard(state))
    distance = math.sqrt(torch.finfo(state.dtype).eps) * (size.sqrt() if units else size)
    separation, growth = _noise(state), []
    for start in range(0, steps, every):
        neighbour = state + changes.physical(separation * per_sample(distance / _rms(separation), state))
        times = (time + start * model.dt).repeat(2)
        pair, _ = advance(model, torch.cat([state, neighbour]), every, times, conditions=data.conditions.repeat(2))
        state, neighbour = pair.chunk(2)
        separation = changes.standard(neighbour - state)
        growth.append((_rms(separation) / distance).log())
    return torch.stack(growth[len(growth) // 5 :]).mean(0) / (every * model.dt)


@torch.enable_grad()
def jacobian_growth(model: Model, data: Trajectories, steps: int, units: Units | None = None) -> Tensor:
    """Thesis Figure 5.3: the operator norm of d state(t) / d state(0) on the first trajectory, per step."""
    state, time = _start(model, data.head(1))
    size, changes = state.numel(), _changes(model, units)
    directions = torch.eye(size, dtype=state.dtype, device=state.device).view(size, *state.shape[1:])
    given = data.head(1).conditions.repeat(size)
    product, norms = directions.flatten(1).double(), []
    for step in range(steps):
        copies = state.expand_as(directions).clone().requires_grad_()
        following, _ = advance(model, copies, 1, (time + step * model.dt).expand(size), conditions=given)
        (rows,) = torch.autograd.grad(changes.standard(following), copies, directions)
        product, state = changes.physical(rows).flatten(1).double() @ product, following[:1].detach()
        norms.append(torch.linalg.matrix_norm(product, 2) if product.isfinite().all() else product.sum())
    return torch.stack(norms)


@torch.enable_grad()
def gradients_over_time(model: Model, data: Trajectories, steps: int) -> dict[str, Tensor]:
    """Thesis Figures 5.4 and 5.5 on the first trajectory, one entry per predicted step.

    `adjoint_state` and `adjoint_parameters` are the norms of y and z, `norm` is that of the gradient of one
    step's error, and `correlation` is its cosine with the whole gradient.
    """
    data = data.head(1, model.warmup + steps)
    past, reference = data.snapshots.split([model.warmup, steps], 1)
    state, time = _start(model, data)
    parameters = trainable(model)
    differentiate = partial(torch.autograd.grad, retain_graph=True, materialize_grads=True)

    def flat(gradients: tuple[Tensor, ...]) -> Tensor:
        return torch.cat([as_real(gradient).flatten() for gradient in gradients])

    errors = (rollout(model, past, steps, time, conditions=data.conditions) - reference).square().flatten(2).mean(2)[0]
    parts = torch.stack([flat(differentiate(error, parameters)) for error in errors])
    intervals = []
    for step in range(steps):
        start = state.detach().requires_grad_()
        state, prediction = advance(model, start, 1, time + step * model.dt, conditions=data.conditions)
        intervals.append((start, state, (prediction[:, 0] - reference[:, step]).square().mean()))
    y, z, norms = torch.zeros_like(state), torch.zeros_like(parts[0]), []
    for start, end, error in reversed(intervals):
        y, *contribution = differentiate((end * y).sum() + error, [start, *parameters])
        z = z + flat(tuple(contribution))
        norms.append(torch.stack([y.norm(), z.norm()]))
    adjoint_state, adjoint_parameters = torch.stack(norms[::-1]).T
    return {
        "adjoint_state": adjoint_state,
        "adjoint_parameters": adjoint_parameters,
        "norm": parts.norm(dim=1),
        "correlation": torch.cosine_similarity(parts, parts.sum(0, keepdim=True), eps=1e-30),
    }


@torch.no_grad()
def input_sensitivity(
    model: Model, data: Trajectories, samples: int = 10_000, units: Units | None = None
) -> dict[str, Tensor]:
    """Thesis Algorithm 7: rms(change of the next snapshot) / rms(a small change of one input), per sample.

    `observed` perturbs the present snapshot, `hidden` all hidden channels at once, and `by_channel` each hidden
    channel alone. For a delay model those are the past snapshots, oldest first.
    """
    # A time series ends with the data, so the last snapshot cannot be advanced.
    trajectories, starts = data.window_starts(model.warmup + data.conditions.has_series, 1)
    chosen = torch.randperm(len(starts), generator=torch.Generator().manual_seed(0))[:samples].to(starts.device)
    data = data.take(trajectories[chosen], starts[chosen], model.warmup)
    state, time = _start(model, data)
    step = partial(advance, model, steps=1, time=time, conditions=data.conditions)
    unperturbed = step(state)[1]
    noise = torch.finfo(state.dtype).eps ** (1 / 3) * _noise(state)
    physical_noise, errors = _changes(model, units).physical(noise), units.of_changes() if units else Scaling((), ())

    def sensitivity(channels: slice) -> Tensor:
        perturbed = state.clone()
        perturbed[:, channels] += physical_noise[:, channels]
        return _rms(errors.standard(step(perturbed)[1] - unperturbed, 2)) / _rms(noise[:, channels])

    result = {"observed": sensitivity(slice(model.observed))}
    if model.hidden:
        result["hidden"] = sensitivity(slice(model.observed, None))
        channels = range(model.observed, state.shape[1])
        result["by_channel"] = torch.stack([sensitivity(slice(c, c + 1)) for c in channels], 1)
    return result


@torch.no_grad()
def latent_spread(model: Model, data: Trajectories, steps: int, samples: int = 100) -> dict[str, Tensor]:
    """Thesis Figure 6.5: the deviation among forecasts whose latent channels start from unit normal noise.

    One entry for each snapshot of the warm-up after its first, then for each of `steps` predicted ones.
    """
    if not (model.hidden and isinstance(model, ContinuousModel)):
        raise SetupError("The latent spread needs latent channels: use model=anode.")
    past = data.snapshots[:, : model.warmup].repeat_interleave(samples, 0)
    time = data.start_times.repeat_interleave(samples)
    state = torch.cat([past[:, 0], _noise(model.initial_state(past[:, 0])[:, model.observed :])], 1)
    given, variances = data.conditions.select(torch.arange(len(data)).repeat_interleave(samples)), []
    for step in range(1, model.warmup + steps):
        state, _ = advance(model, state, 1, time + (step - 1) * model.dt, conditions=given)
        if step < model.warmup:
            state[:, : model.observed] = past[:, step]
        variances.append(state.unflatten(0, (-1, samples)).var(1, correction=0).transpose(0, 1).flatten(1).mean(1))
    observed, hidden = torch.stack(variances).split([model.observed, model.hidden], 1)
    return {"observed": observed.mean(1).sqrt(), "hidden": hidden.mean(1).sqrt()}
