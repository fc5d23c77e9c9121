"""The BLAS on arrays and tensors, on any back end.

All the operands of a call have one type: float32, float64, complex64 or complex128. They may have
any strides. A routine that updates an operand does so in place, and returns it. The others take an
`out`, and by default make a `Tensor` if an operand is one, and otherwise an array or a scalar.

`alpha` and `beta` are numbers, or tensors of one element, such as `dot` of tensors gives. So an
iterative solver can queue its steps on a device without waiting for any of them.
"""

import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _einkern
from ._contract import new_result
from ._operands import (
    Operand,
    addressable,
    as_array,
    as_output,
    backend_of,
    is_addressable,
    scalar_or_array,
)
from ._options import read_scalar
from ._tensor import Tensor, native
from ._types import DType, Shape

__all__ = [
    "asum",
    "axpy",
    "copy",
    "dot",
    "dotc",
    "gbmv",
    "gemm",
    "gemv",
    "ger",
    "herk",
    "iamax",
    "nrm2",
    "pack_band",
    "scal",
    "swap",
    "syrk",
    "trsm",
]

Trans: TypeAlias = Literal["N", "T", "C"]
"""Whether a matrix is taken as it is, transposed, or transposed and conjugated."""

Factor: TypeAlias = complex | Tensor


def _choice(name: str, given: str, choices: Sequence[str]) -> int:
    if given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {given!r}")
    return choices.index(given)


def _op(trans: Trans) -> int:
    return _choice("trans", trans, ("N", "T", "C"))


def _input(operand: Any, name: str, *ranks: int) -> Operand:
    array = addressable(as_array(operand))
    if array.ndim not in ranks:
        wanted = " or ".join(map(str, ranks))
        raise ValueError(f"{name} must have rank {wanted}, but has the shape {array.shape}")
    return array


def _updated(operand: Any) -> Operand:
    array = as_output(operand)
    if not is_addressable(array):
        raise ValueError("an operand that is written cannot be byte-swapped or misaligned")
    return array


def _run(
    name: str,
    inputs: Sequence[Operand],
    out: Any,
    backend: str | None,
    *,
    new: tuple[Shape, DType] | None = None,
    choices: Sequence[int] = (),
    alpha: Factor = 1,
    beta: Factor = 0,
    conjugate_second: bool = False,
) -> Any:
    """Writes to `out`, or if that is None to a result of the `new` shape and type."""
    operands, factors = list(inputs), []
    for label, factor in (("alpha", alpha), ("beta", beta)):
        if isinstance(factor, Tensor):
            factors.append((1 + 0j, len(operands)))
            operands.append(factor)
        else:
            factors.append((read_scalar(label, factor, np.dtype(complex)), -1))
    if out is None and new is not None:
        if isinstance(beta, Tensor) or beta != 0:
            raise ValueError("beta scales what is in `out`, so it needs one")
        backend = backend_of(operands, backend)
        result = new_result(operands, *new, backend, False)
    else:
        result = _updated(out)
        backend = backend_of([*operands, result], backend)
    padded = (*choices, 0, 0, 0, 0)[:4]
    natives = tuple(map(native, operands))
    _einkern.blas(
        name, padded, factors[0], factors[1], natives, native(result), conjugate_second, backend
    )
    return scalar_or_array(result) if out is None else out


def _reduce(name: str, x: Any, out: Any, backend: str | None) -> Any:
    x = _input(x, "x", 1)
    dtype = np.dtype(np.int64) if name == "iamax" else np.empty(0, x.dtype).real.dtype
    return _run(name, [x], out, backend, new=((), dtype))


def asum(x: Any, *, out: Any = None, backend: str | None = None) -> Any:
    """The sum of |re| + |im| over a vector."""
    return _reduce("asum", x, out, backend)


def nrm2(x: Any, *, out: Any = None, backend: str | None = None) -> Any:
    """A vector's 2-norm, which neither overflows nor underflows on the way."""
    return _reduce("nrm2", x, out, backend)


def iamax(x: Any, *, out: Any = None, backend: str | None = None) -> Any:
    """The first index of the largest |re| + |im|. A NaN is the largest only in first place."""
    return _reduce("iamax", x, out, backend)


def dot(x: Any, y: Any, *, out: Any = None, backend: str | None = None) -> Any:
    """The sum of x * y."""
    x = _input(x, "x", 1)
    return _run("dot", [x, _input(y, "y", 1)], out, backend, new=((), x.dtype))


def dotc(x: Any, y: Any, *, out: Any = None, backend: str | None = None) -> Any:
    """The sum of conj(x) * y."""
    x = _input(x, "x", 1)
    return _run("dotc", [x, _input(y, "y", 1)], out, backend, new=((), x.dtype))


def axpy(alpha: Factor, x: Any, y: Any, *, backend: str | None = None) -> Any:
    """y += alpha * x"""
    return _run("axpy", [_input(x, "x", 1)], y, backend, alpha=alpha)


def copy(x: Any, y: Any, *, backend: str | None = None) -> Any:
    """y[:] = x"""
    return _run("copy", [_input(x, "x", 1)], y, backend)


def scal(alpha: Factor, x: Any, *, backend: str | None = None) -> Any:
    """x *= alpha"""
    return _run("scal", [], x, backend, alpha=alpha)


def swap(x: Any, y: Any, *, backend: str | None = None) -> None:
    """Exchanges the elements of two vectors, which must not overlap."""
    _run("swap", [_updated(x)], y, backend)


def gemv(
    a: Any,
    x: Any,
    *,
    trans: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """alpha * op(a) @ x + beta * out"""
    a, op = _input(a, "a", 2), _op(trans)
    new = (a.shape[bool(op)],), a.dtype
    inputs = [a, _input(x, "x", 1)]
    return _run("gemv", inputs, out, backend, new=new, choices=[op], alpha=alpha, beta=beta)


def ger(
    alpha: Factor, x: Any, y: Any, a: Any, *, conjugate: bool = False, backend: str | None = None
) -> Any:
    """a += alpha * outer(x, y), where `conjugate` conjugates y."""
    inputs = [_input(x, "x", 1), _input(y, "y", 1)]
    return _run("ger", inputs, a, backend, alpha=alpha, conjugate_second=conjugate)


def pack_band(
    a: Any, below: int, above: int, *, out: Any = None, backend: str | None = None
) -> Any:
    """A matrix's main diagonal, `below` under it and `above` over it, as `gbmv` takes them.

    That is LAPACK's and SciPy's storage: band[above + i - j, j] is a[i, j].
    """
    a, counts = _input(a, "a", 2), [operator.index(below), operator.index(above)]
    new = (max(sum(counts) + 1, 0), a.shape[1]), a.dtype
    return _run("pack_band", [a], out, backend, new=new, choices=counts)


def gbmv(
    band: Any,
    below: int,
    above: int,
    x: Any,
    *,
    trans: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """`gemv` for a matrix as `pack_band` stores it.

    A band does not tell its matrix's rows. Untransposed and with no `out`, it is taken as square.
    """
    band = _input(band, "band", 2)
    inputs, new = [band, _input(x, "x", 1)], (band.shape[1:], band.dtype)
    choices = [_op(trans), below, above]
    return _run("gbmv", inputs, out, backend, new=new, choices=choices, alpha=alpha, beta=beta)


def gemm(
    a: Any,
    b: Any,
    *,
    trans_a: Trans = "N",
    trans_b: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """alpha * op(a) @ op(b) + beta * out, for two matrices or two stacks of them."""
    a, ops = _input(a, "a", 2, 3), [_op(trans_a), _op(trans_b)]
    b = _input(b, "b", a.ndim)
    stack = b.shape[:-2] if a.shape[:-2] == (1,) else a.shape[:-2]
    new = (*stack, a.shape[-1 if ops[0] else -2], b.shape[-2 if ops[1] else -1]), a.dtype
    name = "gemm" if a.ndim == 2 else "gemm_batched"
    return _run(name, [a, b], out, backend, new=new, choices=ops, alpha=alpha, beta=beta)


def _update_rank(
    name: str, a: Any, lower: bool, trans: Trans, out: Any, backend: str | None, **factors: Any
) -> Any:
    a, op = _input(a, "a", 2), _op(trans)
    if out is None and not isinstance(factors["beta"], Tensor) and factors["beta"] == 0:
        backend = backend_of([a, factors["alpha"]], backend)
        shape = (a.shape[bool(op)],) * 2
        out = new_result([a, factors["alpha"]], shape, a.dtype, backend, False)
        out.fill(0)
    return _run(name, [a], out, backend, new=((), a.dtype), choices=[not lower, op], **factors)


def syrk(
    a: Any,
    *,
    lower: bool = True,
    trans: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """One triangle of alpha * op(a) @ op(a).T + beta * out. The other stays, or if new is 0."""
    return _update_rank("syrk", a, lower, trans, out, backend, alpha=alpha, beta=beta)


def herk(
    a: Any,
    *,
    lower: bool = True,
    trans: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    out: Any = None,
    backend: str | None = None,
) -> Any:
    """`syrk` with the conjugate transpose, and with alpha and beta real."""
    return _update_rank("herk", a, lower, trans, out, backend, alpha=alpha, beta=beta)


def trsm(
    a: Any,
    b: Any,
    *,
    side: Literal["left", "right"] = "left",
    lower: bool = True,
    trans: Trans = "N",
    unit_diagonal: bool = False,
    alpha: Factor = 1,
    backend: str | None = None,
) -> Any:
    """Overwrites b with the x for which op(a) @ x, or from the right x @ op(a), is alpha * b.

    Only one triangle of `a` counts.
    """
    choices = [_choice("side", side, ("left", "right")), not lower, _op(trans), bool(unit_diagonal)]
    return _run("trsm", [_input(a, "a", 2)], b, backend, choices=choices, alpha=alpha)
