"""Sending PyTorch's own products to einkern."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ._functions import einsum, matmul, tensordot
from ._operator import DTYPES

ROUTES: dict[Callable[..., Any], Callable[..., Any]] = {
    torch.einsum: einsum,
    torch.tensordot: tensordot,
    torch.matmul: matmul,
    torch.linalg.matmul: matmul,
    Tensor.matmul: matmul,
    Tensor.__matmul__: matmul,
}
KEYWORDS = {"input", "other", "a", "b", "dims", "out"}


def is_readable(argument: Any) -> bool:
    if isinstance(argument, list | tuple):
        return all(map(is_readable, argument))
    if not hasattr(argument, "__torch_function__"):
        return True  # an equation, a label or an axis
    return (
        type(argument) in (Tensor, torch.nn.Parameter)
        and argument.dtype in DTYPES
        and argument.device.type in ("cpu", "cuda")
        and argument.layout == torch.strided
        and not argument.is_nested
    )


def present_checkpoint() -> object:
    """What saves the tensors of the innermost torch.utils.checkpoint, or None."""
    if torch.compiler.is_compiling():
        return None
    hooks = torch._C._autograd._top_saved_tensors_default_hooks(True)
    is_checkpoint = hooks and getattr(hooks[0], "__module__", "") == "torch.utils.checkpoint"
    return hooks[0] if is_checkpoint else None


class routed(TorchFunctionMode):
    """A context in which this thread's `torch.einsum`, `torch.matmul`, `@` and `torch.tensordot`
    are einkern's, however they were imported. So are their gradients, even after it has ended.

    PyTorch keeps the calls on tensors that einkern cannot read: sparse, nested or quantised ones,
    subclasses, and those of other types or devices. It also keeps those within `torch.jit.trace`,
    and within a checkpoint that begins inside this context.
    """

    def __enter__(self) -> Any:
        self.checkpoint = present_checkpoint()
        return super().__enter__()

    def may_route(self) -> bool:
        """A checkpoint runs its function again in the backward pass, outside this context, and
        needs the same tensors to be saved both times."""
        return present_checkpoint() in (None, self.checkpoint) and not torch.jit.is_tracing()

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if (
            function in ROUTES
            and all(name in KEYWORDS for name in kwargs)
            and is_readable((*args, *kwargs.values()))
            and self.may_route()
        ):
            function = ROUTES[function]
        return function(*args, **kwargs)
