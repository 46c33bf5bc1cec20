"""Decides how one body is run, and keeps each decision for as long as nothing that it rests on changes."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from closure.acceleration import causes
from closure.acceleration.checking import Checker
from closure.acceleration.decomposing import decomposed
from closure.acceleration.graph import Graph
from closure.acceleration.guard import Guard
from closure.acceleration.routes import KERNELS, Declined, Route, TooCostly, Unsupported, first_line
from closure.acceleration.samples import one_sample
from closure.acceleration.snapshot import Codes
from closure.acceleration.stepping import PythonLoop
from closure.acceleration.watching import Watch
from closure.loops import Body, Tensors, plain_scan, scanning_with

PLANS_KEPT = 16
SAMPLES_CHECKED = 3
# Preparation is paid from an allowance, counted in plain steps, to which every step that is asked for adds a little.
# So a model that is changed before every scan runs plainly, and is not recorded again each time.
ALLOWANCE, COST_OF_WATCHING, COST_OF_BUILDING, EARNED_BY_STEP = 8192.0, 16, 256, 0.125
DECIDES = Route(
    "plain",
    "The solver or the gradient method decides as it goes. To run in the fast kernels, use an explicit, exponential "
    "or linearly implicit scheme such as solver=tsit5, etdrk4 or kencarp47, with gradient=backprop.",
)


@dataclass(eq=False)
class Plan:
    """With no `checker`, the loop stays in Python. Its `route` is then left out if it is a `mere_loop` round others."""

    route: Route
    guard: Guard
    batch: int = 0
    checker: Checker | None = None
    mere_loop: bool = False
    always_open: bool = False
    calls: int = 0
    reported: bool = False

    @property
    def fast(self) -> Any:
        """A `Program` or a `CompiledStep`."""
        return self.checker and self.checker.fast


class Planner:
    """For one body, with arguments of one shape besides the batch, and one mode of autograd."""

    def __init__(self, may_compile: bool, input_cotangents: bool) -> None:
        self._may_compile, self._input_cotangents = may_compile, input_cotangents
        self.plans: list[Plan] = []
        self._built: dict[Hashable, Checker | Declined] = {}
        self._codes, self._layers, self._allowance = Codes(), list[nn.Module](), ALLOWANCE
        self._fallback: Plan | None = None

    def current(self, batch: int, steps: int) -> Plan | None:
        """None if a new plan should be made."""
        self._allowance += EARNED_BY_STEP * steps
        if self._fallback:
            return self._fallback
        for plan in self.plans:
            if plan.batch == batch and plan.guard.holds():
                return plan
        return None if self._allowance > 0 else self._restless()

    def make(self, loop: PythonLoop) -> tuple[Plan, bool]:
        """Takes the first real step or two of `loop`. Also says whether those may be dropped and taken again."""
        body, carry, inputs = loop.body, loop.carry, loop.inputs
        first_inputs = loop.pending[0]
        watch, repeatable = self._watch(loop), True
        if (watch.declined or watch.may_have_filled_a_cache) and not watch.interrupted:
            first_results = (*loop.carry, *loop.outputs[0])
            watch = self._watch(loop) if loop.pending else self._try_again(watch, carry, first_inputs)
            if not watch.declined and not watch.interrupted:
                repeatable = _gives(body, carry, first_inputs, first_results)
        guard, self._layers = watch.snapshot.guard, watch.snapshot.layers
        if watch.declined or watch.interrupted:
            guard.drop_changes()
            plan = self._plain(watch.declined, guard) if watch.declined else Plan(DECIDES, guard, mere_loop=True)
            repeatable = False
        else:
            plan = self._plan_for(watch.tracer.graph, guard, body, carry, inputs)
        plan.batch = len(inputs[0])
        self.plans = [plan, *self.plans[: PLANS_KEPT - 1]]
        return plan, repeatable

    def spot_check(self, plan: Plan, body: Body, first: Tensors, last: Tensors, inputs: Tensors) -> Plan:
        """On states from both ends of a scan. Returns `plan`, or else the plain one that replaces it for good."""
        assert plan.checker
        rows = _rows(len(inputs[0]), plan.route, plan.calls)
        at_end = (torch.arange(len(rows)) + plan.calls.bit_length()) % 2 == 1
        pairs = zip(first, last, strict=True)
        carry = tuple(torch.where(at_end.view(-1, *[1] * (a.ndim - 1)), b[rows], a[rows]) for a, b in pairs)
        step_inputs = tuple(x[rows, -at_end.long()].unsqueeze(1) for x in inputs)
        try:
            _check(plan.checker, plan.guard, body, carry, step_inputs, shake=False)
        except Declined as declined:
            plan = self._fallback = self._plain(declined, Guard())
        return plan

    def _watch(self, loop: PythonLoop) -> Watch:
        self._allowance -= COST_OF_WATCHING
        watch = Watch(loop.body, self._codes)
        loop.take_step(watch, watch.interrupt)
        self._codes |= watch.snapshot.codes
        return watch

    def _try_again(self, first: Watch, carry: Tensors, inputs: Tensors) -> Watch:
        """A scan of one step has no second step to show that a cache was merely filled. A trial can be undone."""
        watch = Watch(first.body, self._codes, trial=True)
        if watch.declined or not first.may_have_filled_a_cache or not watch.snapshot.guard.can_restore:
            return first
        with suppress(Exception), scanning_with(plain_scan, recording=True):
            watch(carry, inputs)
        if watch.tracer.graph.results:
            return watch
        watch.snapshot.guard.restore()
        first.declined = first.declined or watch.declined
        first.interrupted = not first.declined
        return first

    def _plan_for(self, graph: Graph, guard: Guard, body: Body, carry: Tensors, inputs: Tensors) -> Plan:
        batch, dtype = len(inputs[0]), graph.inputs[0].dtype
        try:
            single = one_sample(decomposed(graph), batch)
            if dtype not in (torch.float32, torch.float64):
                raise Unsupported(f"a state in {dtype}")
            from closure.acceleration.cost import require_affordable

            require_affordable(single, batch, dtype.itemsize)
            plan = Plan(KERNELS, guard, checker=self._build(single, KERNELS, guard, body, carry, inputs))
            plan.fast.forget_vector()
            return plan
        except Unsupported as unsupported:
            declined: Declined = unsupported
        except Exception as error:
            declined = error if isinstance(error, Declined) else causes.unrecordable(error)
        # With several axes of space, compiled steps are slower than plain ones.
        if self._may_compile and isinstance(declined, Unsupported) and all(x.ndim <= 3 for x in carry):
            route = Route("torch.compile", declined.explain(self._layers))
            try:
                return Plan(route, guard, checker=self._build(graph, route, guard, body, carry, inputs))
            except Declined as failure:
                cause = f"{declined.cause}, and stays uncompiled, as under torch.compile it {failure.cause}"
                declined = Declined(cause, declined.remedy, declined.place)
        plan = self._plain(declined, guard)
        plan.always_open, plan.mere_loop = True, isinstance(declined, TooCostly)
        return plan

    def _build(self, graph: Graph, route: Route, guard: Guard, body: Body, carry: Tensors, inputs: Tensors) -> Checker:
        """What was built for an equal graph serves again."""
        key = (route.tier, graph.signature())
        if key not in self._built:
            self._allowance -= COST_OF_BUILDING
            if len(self._built) >= PLANS_KEPT:
                del self._built[next(iter(self._built))]
            rows = _rows(len(inputs[0]), route, 0)
            try:
                checker = Checker(self._fast(graph, route, len(carry)), graph.weights(), self._input_cotangents)
                _check(checker, guard, body, tuple(x[rows] for x in carry), tuple(x[rows, -1:] for x in inputs), True)
                self._built[key] = checker
            except Unsupported as unsupported:
                self._built[key] = unsupported
            except Declined as declined:
                sample = tuple(x[rows] for x in carry), tuple(x[rows, 0] for x in inputs)
                self._built[key] = (route is KERNELS and self._use_of_batch_size(graph, body, *sample)) or declined
        if isinstance(built := self._built[key], Declined):
            raise built.with_traceback(None)
        return built

    def _use_of_batch_size(self, graph: Graph, body: Body, carry: Tensors, inputs: Tensors) -> Declined | None:
        """Explains a failed check, if the body does something else for this other number of samples."""
        watch = Watch(body, self._codes, trial=True)
        with suppress(Exception), scanning_with(plain_scan, recording=True):
            try:
                watch(carry, inputs)
            finally:
                watch.snapshot.guard.restore()
            if node := graph.first_difference(one_sample(decomposed(watch.tracer.graph), len(inputs[0]))):
                cause = "uses the size of the batch as a number or in a branch"
                return Declined(cause, "treat each sample alike, however many there are", node.place)
        return None

    def _fast(self, graph: Graph, route: Route, carried: int) -> Any:
        # These import numba and torch's compiler, which take seconds.
        if route.tier == "torch.compile":
            from closure.acceleration.compiling import CompiledStep

            return CompiledStep(graph, carried)
        from closure.acceleration.program import Program

        return Program(graph, carried, torch.is_grad_enabled(), self._input_cotangents)

    def _plain(self, declined: Declined, guard: Guard) -> Plan:
        return Plan(Route("plain", declined.explain(self._layers)), guard)

    def _restless(self) -> Plan:
        latest = self.plans[0]
        if not latest.checker:
            return latest
        change = latest.guard.first_change()
        cause = f"reads {change.name if change else 'a batch size'}, which keeps changing between rollouts"
        return self._plain(Declined(cause, "change it less often, or make it a parameter that is trained"), Guard())


def _rows(batch: int, route: Route, start: int) -> torch.Tensor:
    """The samples to check on. The kernels get another number of them than was recorded, which must not matter."""
    count = batch if route.tier != "kernels" or batch == 1 else SAMPLES_CHECKED - (batch == SAMPLES_CHECKED)
    return (start + torch.arange(count) * max(1, batch // count)) % batch


def _check(checker: Checker, guard: Guard, body: Body, carry: Tensors, inputs: Tensors, shake: bool) -> None:
    remedy = "let it depend on its arguments, attributes and parameters alone, and not on the size of the batch"
    try:
        found = checker.disagreement(body, carry, inputs, shake)
    except Exception as error:  # torch.compile has a class of its own for each way to fail
        raise Declined(f"failed in a trial on other states ({first_line(error)})", remedy) from error
    finally:
        guard.restore()  # a cache may have been filled for the trial's number of samples
    if found:
        raise Declined(f"differs from its own recording in {found}", remedy)


def _gives(body: Body, carry: Tensors, inputs: Tensors, expected: Tensors) -> bool:
    """Whether a body that was found pure gives what its very first call gave."""
    with scanning_with(plain_scan):
        result, outputs = body(carry, inputs)
    pairs = zip((*result, *outputs), expected, strict=True)
    return all(torch.allclose(a, b, rtol=0, atol=0, equal_nan=True) for a, b in pairs)
