"""Lists the ATen operations of code as it runs, without changing what they give.

A write in place becomes a new node for the whole piece of memory, from which its views are taken again.
"""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from operator import getitem
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from closure.acceleration import causes
from closure.acceleration.graph import Graph, Kind, Node, aten, instances, substitute
from closure.acceleration.routes import Declined, Place

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
RESHAPES = {"view", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze"}
SPLITS = {"split", "split_with_sizes", "unsafe_split", "unbind"}
VIEWS_IN_PLACE = {"t_": aten.t.default, "transpose_": aten.transpose.int}
VIEWS_IN_PLACE |= dict.fromkeys(("squeeze_", "unsqueeze_", "detach_"), aten.reshape.default)
# These read the shape and dtype of their tensor, and none of its values.
FACTORIES = {"zeros_like", "ones_like", "full_like", "empty_like", "new_zeros", "new_ones", "new_full", "new_empty"}


class _View(NamedTuple):
    function: Any
    args: tuple[Any, ...]
    shape: tuple[int, ...]
    dtype: torch.dtype
    keeps_gradient: bool


@dataclass
class _Memory:
    """`content` is a tensor for as long as that is constant. Memory that is not the step's `own` outlives it."""

    content: Node | Tensor
    own: bool


class _Alias(NamedTuple):
    tensor: weakref.ref[Tensor]
    memory: _Memory
    views: tuple[_View, ...]


class Tracer(TorchDispatchMode):
    """`on_read` is given each tensor from outside the step, and `on_decline` the first thing that no graph can hold."""

    def __init__(self, on_read: Callable[[Tensor], None], on_decline: Callable[[Declined], None]) -> None:
        super().__init__()
        self.graph, self.listening, self.busy = Graph(), True, False
        self._on_read, self._on_decline, self._differentiate = on_read, on_decline, torch.is_grad_enabled()
        self._aliases: dict[int, _Alias] = {}
        self._varying: set[StorageWeakRef] = set()
        self._prune_at = 0

    def add_input(self, tensor: Tensor) -> None:
        self._remember(tensor, _Memory(self.graph.input(tensor.shape, tensor.dtype, self._differentiate), own=False))

    def is_constant(self, tensor: Tensor) -> bool:
        return isinstance(self._alias(tensor).memory.content, Tensor)

    def node_of(self, tensor: Tensor) -> Node:
        return self.graph.constant(tensor) if self.is_constant(tensor) else self._path(self._alias(tensor))[-1]

    def attempt(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Runs the tracer's own code, whose failure must not reach the code that is watched."""
        if not self.listening:
            return None
        busy, self.busy = self.busy, True
        try:
            with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
                return action(*arguments)
        except Exception as error:
            self._on_decline(error if isinstance(error, Declined) else causes.unrecordable(error))
        finally:
            self.busy = busy

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self.listening and _is_composite(function):  # only inference mode leaves these whole
            with self:
                return function._op_dk(COMPOSITE, *args, **kwargs)
        note_result = self.attempt(self._before, function, args, kwargs)
        result = function(*args, **kwargs)
        if note_result:
            self.attempt(note_result, result)
        return result

    def _before(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Callable[[Any], object] | None:
        name, tensors = function.overloadpacket.__name__, instances((args, tuple(kwargs.values())), Tensor)
        if function.namespace == "profiler":
            return None
        if name == "lift_fresh":
            self._remember(args[0], _Memory(args[0].detach(), own=True))
            return None
        constant = name in FACTORIES or all([self.is_constant(x) for x in tensors])  # noqa: C419, since each is read
        causes.require_recordable(function, args, constant, self.is_constant)
        if torch.Tag.inplace_view in function.tags:
            return self._before_change_of_shape(function, *args)
        if function._schema.is_mutable:
            self._before_write(function, args, kwargs, constant)
            return None
        if function.is_view or name in RESHAPES or name in SPLITS:
            return lambda result: self._add_views(function, args, result)
        if constant:
            return lambda result: self._add_constants(result, blank="empty" in name)
        return partial(self._add_results, function, self._operands(args), self._operands(tuple(kwargs.items())))

    def _operands(self, nest: Any) -> Any:
        nodes = substitute(nest, Tensor, self.node_of)
        return nodes if torch.is_grad_enabled() else substitute(nodes, Node, self.graph.detach)

    def _add_constants(self, result: Any, blank: bool) -> None:
        for tensor in instances(result, Tensor):
            # Whatever empty memory holds would make two recordings of one step differ.
            self._remember(tensor, _Memory((tensor.zero_() if blank else tensor).detach(), own=True))

    def _add_results(self, function: Any, args: Any, kwargs: Any, result: Any) -> None:
        if isinstance(result, Tensor):
            copied = function is aten.clone.default
            node = args[0] if copied else self.graph.call(function, args, kwargs, *_form(result), Place.here())
            self._remember(result, _Memory(node, own=True))
        elif isinstance(result, list | tuple):
            node = self.graph.call(function, args, kwargs, (), None, Place.here())
            for index, item in enumerate(result):
                if item is not None:
                    self._remember(item, _Memory(self.graph.call(getitem, (node, index), (), *_form(item)), own=True))
        else:
            raise causes.left_pytorch("as a Python number or a condition")

    def _add_views(self, function: Any, args: Any, result: Any) -> None:
        (_, memory, views), name, rest = self._alias(args[0]), function.overloadpacket.__name__, tuple(args[1:])
        pieces = [(function, rest, result)]
        if name == "unbind":
            pieces = [(aten.select.int, (*(rest or [0]), index), piece) for index, piece in enumerate(result)]
        elif name in SPLITS:
            axis = rest[1] if len(rest) > 1 else 0
            edges = [0, *accumulate(piece.shape[axis] for piece in result)]
            pieces = [(aten.slice.Tensor, (axis, *edges[i : i + 2]), piece) for i, piece in enumerate(result)]
        for function, rest, piece in pieces:
            unchanged = function in (aten.slice.Tensor, aten.alias.default, aten.detach.default)
            if (name in RESHAPES and piece.dtype == args[0].dtype) or (unchanged and piece.shape == args[0].shape):
                function = aten.reshape.default
            keeps_gradient = (name != "detach" and torch.is_grad_enabled()) or isinstance(memory.content, Tensor)
            self._remember(piece, memory, (*views, _View(function, rest, *_form(piece), keeps_gradient)))
            if not isinstance(memory.content, Tensor):
                self._path(self._alias(piece), Place.here())

    def _path(self, alias: _Alias, place: Place | None = None) -> list[Node]:
        """The nodes from the whole memory down to this view of it, as they are now."""
        graph, content = self.graph, alias.memory.content
        path = [graph.constant(content) if isinstance(content, Tensor) else content]
        for function, args, shape, dtype, keeps_gradient in alias.views:
            node = path[-1] if keeps_gradient else graph.detach(path[-1])
            if function is aten.reshape.default:
                path.append(graph.reshape(node, shape, place))
            elif function is aten.expand.default:
                path.append(graph.expand(node, shape, place))
            elif function is aten.as_strided.default:
                raise causes.left_pytorch("as raw memory, by as_strided")
            else:
                path.append(graph.call(function, (node, *args), (), shape, dtype, place))
        return path

    def _before_change_of_shape(self, function: Any, tensor: Tensor, *rest: Any) -> Callable[[Any], object]:
        (_, memory, views), name = self._alias(tensor), function.overloadpacket.__name__
        if not memory.own or name not in VIEWS_IN_PLACE:
            raise causes.odd_write(name)
        view = partial(_View, VIEWS_IN_PLACE[name], rest, keeps_gradient=name != "detach_")
        return lambda _: self._remember(tensor, memory, (*views, view(*_form(tensor))))

    def _before_write(self, function: Any, args: Any, kwargs: dict[str, Any], constant: bool) -> None:
        name = function.overloadpacket.__name__
        target = kwargs["out"] if "out" in kwargs else args[0]
        if not isinstance(target, Tensor) or ("out" in kwargs) == name.endswith("_"):
            raise causes.odd_write(name)
        alias = self._alias(target)
        if not alias.memory.own:
            raise causes.lasting_write()
        if constant:
            return
        if not target.untyped_storage().resizable():
            raise causes.left_pytorch("through memory that NumPy shares")
        value, path, place = self._written(name, args, kwargs, target), self._path(alias), Place.here()
        unseen = not torch.is_grad_enabled() or not all(view.keeps_gradient for view in alias.views)
        if unseen and (path[0].differentiable or value.differentiable):
            raise causes.odd_write(f"{name} where autograd does not see it")
        for view, whole in zip(alias.views[::-1], path[-2::-1], strict=True):
            value = self._put_back(view, whole, value, place)
        alias.memory.content = value
        self._varying.add(StorageWeakRef(target.untyped_storage()))

    def _written(self, name: str, args: Any, kwargs: dict[str, Any], target: Tensor) -> Node:
        """What a write leaves in its target."""
        graph, form, place = self.graph, _form(target), Place.here()
        if name in ("copy_", "fill_", "zero_"):
            source = args[1] if len(args) > 1 else 0
            value = self._operands(source if isinstance(source, Tensor) else target.new_full((), source))
            if value.dtype != target.dtype:
                cast = (("dtype", target.dtype),)
                value = graph.call(aten._to_copy.default, (value,), cast, value.shape, target.dtype, place)
            return graph.expand(value, target.shape, place)
        options = tuple(item for item in kwargs.items() if item[0] != "out")
        if any(x.ndim and x.is_floating_point() and x.dtype != target.dtype for x in instances(args, Tensor)):
            raise causes.odd_write(f"{name} and two dtypes")
        return graph.call(
            getattr(aten, name.removesuffix("_")), self._operands(args), self._operands(options), *form, place
        )

    def _put_back(self, view: _View, whole: Node, part: Node, place: Place) -> Node:
        """`whole` with `part` in place of this view of it."""
        name, call = view.function.overloadpacket.__name__, self.graph.call
        if name == "reshape":
            return self.graph.reshape(part, whole.shape, place)
        if name in ("slice", "select"):
            return call(getattr(aten, f"{name}_scatter"), (whole, part, *view.args), (), whole.shape, part.dtype, place)
        if name in ("t", "transpose"):
            return call(view.function, (part, *view.args), (), whole.shape, part.dtype, place)
        if name == "permute":
            order = [axis % len(part.shape) for axis in view.args[0]]
            inverse = [order.index(axis) for axis in range(len(order))]
            return call(view.function, (part, inverse), (), whole.shape, part.dtype, place)
        raise causes.odd_write(f"a view made by {name}")

    def _alias(self, tensor: Tensor) -> _Alias:
        known = self._aliases.get(id(tensor))
        if known and known.tensor() is tensor:
            return known
        if (
            type(tensor) not in (Tensor, torch.nn.Parameter)
            or StorageWeakRef(tensor.untyped_storage()) in self._varying
        ):
            raise causes.left_pytorch("by wrapping it in another kind of tensor")
        self._on_read(tensor)
        content = self.graph.weight(tensor, self._differentiate) if tensor.requires_grad else tensor
        return self._remember(tensor, _Memory(content, own=False))

    def _remember(self, tensor: Tensor, memory: _Memory, views: Sequence[_View] = ()) -> _Alias:
        if not views and isinstance(memory.content, Node) and (memory.own or memory.content.kind == Kind.PER_SAMPLE):
            self._varying.add(StorageWeakRef(tensor.untyped_storage()))
        # What is kept for a dead tensor would hold on to its memory, or keep the allocator from using that again.
        if len(self._varying) > self._prune_at:
            self._varying = {storage for storage in self._varying if not storage.expired()}
            self._prune_at = 5 * len(self._varying) // 4
        forget = partial(self._aliases.pop, id(tensor))
        alias = self._aliases[id(tensor)] = _Alias(weakref.ref(tensor, forget), memory, tuple(views))
        return alias


def _form(tensor: Tensor) -> tuple[tuple[int, ...], torch.dtype]:
    return tuple(tensor.shape), tensor.dtype


@cache
def _is_composite(function: Any) -> bool:
    has_kernel = function.has_kernel_for_dispatch_key
    in_cpp = function.namespace == "aten" and torch._C._dispatch_has_kernel_for_dispatch_key(function.name(), COMPOSITE)
    return in_cpp and not has_kernel(torch._C.DispatchKey.CPU)
