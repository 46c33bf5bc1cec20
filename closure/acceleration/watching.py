"""Watches one call of a body: its operations, what it reads, and whether it does anything else."""

import gc
import pickle
import random
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode
from torch.utils._python_dispatch import _get_current_dispatch_mode

from closure.acceleration import causes
from closure.acceleration.graph import aten
from closure.acceleration.routes import Declined, Place, author_of
from closure.acceleration.snapshot import Codes, Snapshot
from closure.acceleration.tracing import Tracer
from closure.loops import Body, Tensors


class _Doors(TorchFunctionMode):
    """Sees the calls that take values out of a tensor, most of which are no ATen operation."""

    def __init__(self, tracer: Tracer) -> None:
        super().__init__()
        self._tracer = tracer

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, tracer = kwargs or {}, self._tracer
        if causes.may_be_a_door(function):
            tracer.attempt(causes.require_inside_pytorch, function, args, kwargs, tracer.is_constant)
        return function(*args, **kwargs)


class Watch:
    """For one call. That call gives what it would give unwatched, unless it is a `trial`, which a decline ends.

    Afterwards `declined` says why the call cannot be replaced by `tracer.graph`, and is None if it can.
    """

    def __init__(self, body: Body, codes: Codes, trial: bool = False) -> None:
        self.body, self.trial = body, False
        self.declined: Declined | None = None
        # Whether the call may have done what it did only because it was the first.
        self.may_have_filled_a_cache = False
        self.interrupted = False
        self.snapshot = Snapshot(body)
        self.tracer = Tracer(self.snapshot.guard.add_tensor, self._decline)
        self._doors, self._stop_profiling = _Doors(self.tracer), _do_nothing
        self._modes: list[Any] = []
        self._arguments: list[Tensor] = []
        self._aside: FrameType | None = None
        handlers = (signal.getsignal(number) for number in signal.valid_signals())
        self._handlers = {getattr(handler, "__code__", None) for handler in handlers}
        self.tracer.attempt(self.snapshot.saw, codes)
        self.trial = trial  # until now there was no call for a decline to end

    def __call__(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        carry, inputs = tuple(map(self._argument, carry)), tuple(map(self._argument, inputs))
        streams = _RandomStreams()
        try:
            result, outputs = self._call_watched(carry, inputs)
        finally:
            self._stop()
            if streams.have_moved() and not self.interrupted:
                self.declined = self.declined or causes.random_draw()
                if self.trial:
                    streams.restore()
        self.tracer.attempt(self._conclude, carry, result, outputs)
        return result, outputs

    def interrupt(self) -> None:
        """Lets the rest of the call run unwatched."""
        self.interrupted, self.tracer.listening = True, False
        self.declined = None if self.may_have_filled_a_cache else self.declined
        self._stop()

    def _argument(self, tensor: Tensor) -> Tensor:
        """A fresh object tells it from the same tensor reached in another way, but changes how gradients round."""
        if self.snapshot.reaches(tensor) or any(tensor is other for other in self._arguments):
            tensor = aten.alias.default(tensor)
        self._arguments.append(tensor)
        self.tracer.add_input(tensor)
        return tensor

    def _call_watched(self, carry: Tensors, inputs: Tensors) -> tuple[Tensors, Tensors]:
        self._modes = [self.tracer.__enter__(), self._doors.__enter__()]
        self._stop_profiling = _start_profiling(self._on_event)
        return self.body(carry, inputs)

    def _stop(self) -> None:
        self._stop_profiling()
        self._stop_profiling = _do_nothing
        # A mode that the body has entered above one of these keeps that one in place, idle, until the call ends.
        for mode in (_get_current_function_mode(), _get_current_dispatch_mode()):
            if mode is not None and mode in self._modes:
                self._modes.remove(mode)
                mode.__exit__(None, None, None)

    def _conclude(self, carry: Tensors, result: Tensors, outputs: Tensors) -> None:
        if change := self.snapshot.guard.first_change():
            self.may_have_filled_a_cache = True
            raise causes.changed_attribute(change.name, Place.of(change.owner))
        if any(map(self.snapshot.reaches, self._arguments)):  # a second watch knows this from the start
            self.may_have_filled_a_cache = True
            raise Declined("also reads its state from elsewhere", "use the state that it is given", Place())
        if [(x.shape, x.dtype) for x in carry] != [(x.shape, x.dtype) for x in result]:
            raise Declined("changes the shape or the dtype of the state", "return a state like the one given", Place())
        self.tracer.graph.finish([self.tracer.node_of(x) for x in (*result, *outputs)])

    def _decline(self, declined: Declined) -> None:
        declined.place = declined.place or Place.here()
        self.declined, self.tracer.listening = declined.with_traceback(None), False
        if self.trial:
            raise declined

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        if self.tracer.busy:
            return
        if self._aside:  # an import or a signal's handler, neither of which is part of the step
            self._aside = None if event == "return" and frame is self._aside else self._aside
        elif event == "call":
            if frame.f_code not in self.snapshot.codes or frame.f_code in self.snapshot.notable:
                self._on_python_call(frame)
        elif event == "c_call":
            if argument in (getattr, hasattr, vars, dir):
                name = frame.f_globals.get("__name__")
                if author_of(name) in ("user", "closure") or name in ("copy", "dataclasses"):
                    self.tracer.attempt(self.snapshot.follow_every_name)
            elif self.tracer.listening and (declined := causes.of_builtin_call(argument)):
                self._decline(declined)

    def _on_python_call(self, frame: FrameType) -> None:
        code, snapshot = frame.f_code, self.snapshot
        if author_of(frame.f_globals.get("__name__")) == "accelerator":
            return
        if code.co_name == "_find_and_load" or code in self._handlers:
            self._aside = frame
            return
        if code.co_name == "_infer_parameters" or code in snapshot.notable:  # a lazy layer, or lru_cache
            self.may_have_filled_a_cache = True
        declined = causes.of_python_call(frame)
        if origin := snapshot.generators.get(code):
            self.may_have_filled_a_cache = False
            declined = causes.changed_attribute(origin.name, Place.of(origin.owner))
        if not declined:
            self.tracer.attempt(snapshot.saw, {code: frame.f_globals})
        elif self.tracer.listening:
            self._decline(declined)


def _do_nothing() -> None:
    pass


def _start_profiling(hook: Callable[[FrameType, str, Any], None]) -> Callable[[], None]:
    """Returns the function that stops it. Until then no garbage is collected, as that would run others' code."""
    previous: Any = sys.getprofile()
    collecting = gc.isenabled()

    def stop() -> None:
        previous.enable() if hasattr(previous, "enable") else sys.setprofile(previous)
        if collecting:
            gc.enable()

    gc.disable()
    sys.setprofile(hook)
    return stop


class _RandomStreams:
    """The global ones of torch, NumPy and Python."""

    def __init__(self) -> None:
        self._torch: Tensor = torch.get_rng_state()
        self._numpy, self._python = np.random.get_state(legacy=False), random.getstate()

    def have_moved(self) -> bool:
        now = _RandomStreams()
        same_numpy = pickle.dumps(now._numpy) == pickle.dumps(self._numpy)
        return not (same_numpy and now._python == self._python and torch.equal(now._torch, self._torch))

    def restore(self) -> None:
        torch.set_rng_state(self._torch)
        np.random.set_state(self._numpy)
        random.setstate(self._python)
