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


def is_plain(argument: Any) -> bool:
    if isinstance(argument, list | tuple):
        return all(map(is_plain, argument))
    return not isinstance(argument, Tensor) or (
        type(argument) in (Tensor, torch.nn.Parameter)
        and argument.dtype in DTYPES
        and argument.device.type in ("cpu", "cuda")
        and argument.layout == torch.strided
        and not argument.is_nested
    )


class routed(TorchFunctionMode):
    """A context in which this thread's `torch.einsum`, `torch.matmul`, `@` and `torch.tensordot`
    are einkern's, however they were imported. Their gradients are too, whenever those are computed.

    PyTorch keeps the calls on tensors that einkern cannot read: sparse, nested or quantised ones,
    subclasses, and those of other types or devices.
    """

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if function in ROUTES and is_plain((*args, *kwargs.values())):
            function = ROUTES[function]
        return function(*args, **kwargs)
