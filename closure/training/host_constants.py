"""Keeps on a device what a step copies there from the host, since a CUDA graph cannot hold such a copy."""

from collections.abc import Hashable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode


class HostConstants(TorchFunctionMode):
    """Inside it, `x.to(u)` copies equal values once. New values are copied anew, which ends a capture."""

    def __init__(self) -> None:
        super().__init__()
        self._copies: dict[Hashable, Tensor] = {}

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function not in (Tensor.to, Tensor.type_as, Tensor.cuda) or not args[0].is_cpu or args[0].requires_grad:
            return function(*args, **kwargs)
        source, like = args[0], function(args[0].new_empty([0] * max(1, args[0].ndim)), *args[1:], **kwargs)
        if like.is_cpu:
            return function(*args, **kwargs)
        key = (source.numpy(force=True).tobytes(), source.shape, source.dtype, like.dtype, like.device)
        if key not in self._copies:
            self._copies[key] = function(*args, **kwargs)
        return self._copies[key].clone()  # the step may write to it
