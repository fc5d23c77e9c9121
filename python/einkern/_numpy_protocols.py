"""What NumPy's ufuncs and functions do when they are given an expression."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._casting import check_cast
from ._expr import Expr, Op, elementwise, lazy, where
from ._functions import einsum, matmul, tensordot

UFUNCS: dict[str, Callable[..., Expr]] = {
    "matmul": matmul,
    "positive": lazy,
    "square": lambda x: x * x,
    "invert": lambda x: ~x,
    "bitwise_and": lambda x, y: lazy(x) & y,
    "bitwise_or": lambda x, y: lazy(x) | y,
    "bitwise_xor": lambda x, y: lazy(x) ^ y,
}

FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    np.einsum: einsum,
    np.tensordot: tensordot,
    np.where: where,
    np.clip: lambda a, a_min, a_max: clip(lazy(a), a_min, a_max),
    np.sum: Expr.sum,
    np.prod: Expr.prod,
    np.min: Expr.min,
    np.max: Expr.max,
    np.mean: Expr.mean,
    np.real: lambda x: x.real,
    np.imag: lambda x: x.imag,
    np.astype: Expr.astype,
    np.transpose: lambda a, axes=None: a.transpose(axes),
    np.swapaxes: Expr.swapaxes,
    np.reshape: lambda a, shape: a.reshape(shape),
    np.broadcast_to: Expr.broadcast_to,
    np.diagonal: Expr.diagonal,
    np.squeeze: Expr.squeeze,
    np.expand_dims: Expr.unsqueeze,
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
}


def clip(x: Expr, low: Any, high: Any) -> Expr:
    raised = x if low is None else elementwise(Op.maximum, x, low)
    return raised if high is None else elementwise(Op.minimum, raised, high)


def call_ufunc(name: str, inputs: Sequence[Any], keywords: dict[str, Any]) -> Any:
    """With `out`, as in `array += expression`, the result is evaluated into it."""
    (out,) = keywords.pop("out", (None,))
    if keywords or isinstance(out, Expr) or (name not in UFUNCS and name not in Op.__members__):
        return NotImplemented
    result = UFUNCS[name](*inputs) if name in UFUNCS else elementwise(Op[name], *inputs)
    if out is None:
        return result
    check_cast("the result", result.dtype, out.dtype, "same_kind")
    return result.astype(out.dtype).broadcast_to(out.shape).eval(out)
