"""What a step can do that no recording holds: how each is recognised, and what the user is told."""

from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch import Tensor

from closure.acceleration.graph import instances
from closure.acceleration.routes import Declined, Place, first_line

# Methods and attributes that hand a tensor's values to other code.
_EXPORTS = frozenset({
    "numpy", "__array__", "tolist", "item", "__bool__", "__float__", "__int__", "__index__", "__complex__",
    "__contains__", "__dlpack__", "data_ptr", "const_data_ptr", "untyped_storage", "storage", "_typed_storage",
    "__reduce_ex__", "__deepcopy__", "__repr__", "__format__", "apply_", "map_", "map2_", "_version", "_base",
})  # fmt: skip
# These read the numbers in a list without an operation that the tracer would see.
_CONSTRUCTORS = frozenset({"tensor", "as_tensor", "asarray", "new_tensor", "new"})
_AUTOGRAD = frozenset({
    "register_hook", "register_post_accumulate_grad_hook", "retain_grad", "backward", "grad", "grad_fn",
    "requires_grad_", "detach_",
})  # fmt: skip
_ACCESSORS = frozenset({"__get__", "__set__", "__delete__"})
_DOORS = _EXPORTS | _CONSTRUCTORS | _AUTOGRAD | _ACCESSORS
# Compiled modules whose functions read or change something outside the program.
_OUTSIDE = frozenset({"time", "posix", "nt", "io", "_io", "_socket", "_queue", "datetime"})


def left_pytorch(how: str) -> Declined:
    cause = f"takes a tensor that depends on the state, the time or the weights out of PyTorch ({how})"
    return Declined(cause, "compute it with torch functions, and choose with torch.where")


def random_draw() -> Declined:
    return Declined("draws random numbers", "draw them outside the step, as the noise of a rollout is")


def lasting_write() -> Declined:
    cause = "writes to a buffer, a parameter or its own input, as BatchNorm does in training"
    return Declined(cause, "return new tensors and leave the old ones as they are")


def changed_attribute(name: str, place: Place) -> Declined:
    return Declined(f"changes {name} as it runs", "keep what must be remembered in the state", place)


def odd_write(how: str) -> Declined:
    return Declined(f"writes in place with {how}", "compute a new tensor instead")


def own_gradient(how: str) -> Declined:
    return Declined(f"takes or changes gradients itself ({how})", "leave gradients to autograd, outside the step")


def unrecordable(error: Exception) -> Declined:
    return Declined(f"could not be recorded ({first_line(error)})", "use dense tensors and ordinary torch functions")


def across_samples(how: str, place: Place | None) -> Declined:
    return Declined(f"does not treat each sample alone and alike ({how})", "leave the batch axis, 0, untouched", place)


def require_recordable(function: Any, args: Any, constant: bool, is_constant: Callable[[Tensor], bool]) -> None:
    """For an ATen operation, which is `constant` if all its tensors are."""
    name = function.overloadpacket.__name__
    if function.namespace not in ("aten", "prims"):
        raise Declined(f"calls the custom operator {function}", "write it with torch functions")
    if torch.Tag.nondeterministic_seeded in function.tags:
        raise random_draw()
    if name == "native_batch_norm" and args[3] is not None and args[5]:  # its schema hides that it writes
        raise lasting_write()
    if name == "index":
        masks = [x for x in instances(args[1], Tensor) if x.dtype in (torch.bool, torch.uint8)]
        constant = all(map(is_constant, masks))
    if torch.Tag.dynamic_output_shape in function.tags and not constant:
        raise Declined(f"makes a tensor whose shape depends on values ({name})", "keep the shape with torch.where")


def may_be_a_door(function: Any) -> bool:
    return getattr(function, "__name__", "") in _DOORS


def require_inside_pytorch(function: Any, args: Any, kwargs: Any, is_constant: Callable[[Tensor], bool]) -> None:
    """For a function, method or attribute of torch's Python interface that `may_be_a_door`."""
    name = function.__name__
    if name in _ACCESSORS:
        attribute = getattr(function.__self__, "__name__", "")
        if name != "__get__":
            raise own_gradient(attribute) if "grad" in attribute else lasting_write()
        name = attribute
    if name in _AUTOGRAD:
        raise own_gradient(name)
    if name in _CONSTRUCTORS:
        args = [x for x in (*args, *kwargs.values()) if isinstance(x, list | tuple)]
    elif name not in _EXPORTS:
        return
    if not all([is_constant(x) for x in instances(args, Tensor)]):  # noqa: C419, since each is read
        raise left_pytorch(f"by {name.strip('_')}")


def _custom_backward(kind: str) -> Declined:
    return own_gradient("a backward hook" if kind == "BackwardHookFunction" else f"the autograd.Function {kind}")


def of_python_call(frame: FrameType) -> Declined | None:
    module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
    if module in ("torch._functorch.eager_transforms", "torch._functorch.vmap") or name == "enter_dual_level":
        return own_gradient("torch.func or forward mode")
    if module in ("torch.autograd.graph", "torch.utils.checkpoint") and name in ("checkpoint", "__enter__"):
        return own_gradient("checkpoint or hooks on saved tensors")
    if module == "threading" and name in ("start", "wait"):
        return Declined("hands work to another thread", "do the work in the calling thread")
    return random_draw() if module == "random" else None


def of_builtin_call(function: Any) -> Declined | None:
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    module = getattr(function, "__module__", None) or (owner if isinstance(owner, type) else type(owner)).__module__
    if name == "apply" and isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        return _custom_backward(owner.__name__)
    if name == "_to_dlpack":
        return left_pytorch("by DLPack")
    if module in ("random", "_random") or name == "urandom":
        return random_draw()
    if module in _OUTSIDE or (module == "builtins" and name in ("print", "input")):
        return Declined(f"prints, or uses a file or the clock ({name})", "do that outside the step")
    return None
