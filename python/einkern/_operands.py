"""From whatever the caller passes to arrays that the library can read and write."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _einkern
from ._tensor import DLPACK_CUDA, LEGACY_STREAM, Tensor
from ._types import Array, DType, Shape, supported

Operand: TypeAlias = Array | Tensor

DLPACK_VERSION = (1, 0)
DLPACK_CUDA_MANAGED = 13


class Layout(NamedTuple):
    """An array without its data."""

    dtype: DType
    shape: Shape
    strides: tuple[int, ...]

    @classmethod
    def dense(cls, dtype: DType, shape: Shape, fortran_order: bool = False) -> "Layout":
        strides = [0] * len(shape)
        step = dtype.itemsize
        for axis in range(len(shape)) if fortran_order else reversed(range(len(shape))):
            strides[axis] = step
            step *= shape[axis]
        return cls(dtype, shape, tuple(strides))


def from_dlpack(tensor: Any) -> Operand:
    if getattr(tensor, "requires_grad", False):
        raise RuntimeError(
            "einkern computes no gradients, and this tensor requires one: pass tensor.detach()"
        )
    kind, index = tensor.__dlpack_device__() if hasattr(tensor, "__dlpack_device__") else (0, 0)
    backend = f"cuda:device={index}" if kind in (DLPACK_CUDA, DLPACK_CUDA_MANAGED) else None
    stream = {"stream": LEGACY_STREAM} if backend else {}  # ours, which the exporter makes wait
    try:
        capsule = tensor.__dlpack__(max_version=DLPACK_VERSION, **stream)
    except TypeError:  # an exporter from before DLPack 1
        capsule = tensor.__dlpack__(**stream)
    imported = _einkern.from_dlpack(capsule, backend)
    return Tensor(imported[0], backend, imported[1]) if isinstance(imported, tuple) else imported


def resolved(tensor: Any) -> Any:
    """PyTorch conjugates and negates lazily, by flags that DLPack cannot carry."""
    return tensor.resolve_conj().resolve_neg() if hasattr(tensor, "resolve_neg") else tensor


def as_array(operand: Any) -> Operand:
    """An input as an array or a tensor of a supported type, over the same memory if it has any."""
    if isinstance(operand, Tensor):
        return operand
    is_foreign = hasattr(operand, "__dlpack__") and not isinstance(operand, np.ndarray)
    array = from_dlpack(resolved(operand)) if is_foreign else np.asarray(operand)
    supported(array.dtype)
    return array


def as_output(out: Any) -> Operand:
    """The caller's `out` as an array or a tensor over the same memory."""
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if resolved(out) is not out:
        raise ValueError("out is a lazily conjugated or negated view")
    array = as_array(out)
    if not (array._writeable if isinstance(array, Tensor) else array.flags.writeable):
        raise ValueError("out is read-only")
    return array


def scalar_or_array(result: Operand) -> Any:
    """A new result as NumPy returns one: a scalar in place of an array of rank 0."""
    return result[()] if isinstance(result, np.ndarray) and result.ndim == 0 else result


def is_addressable(array: Operand) -> bool:
    return isinstance(array, Tensor) or _einkern.is_addressable(array)


def addressable(array: Operand) -> Operand:
    """The array itself, unless it is byte-swapped, misaligned or strided by part of an element."""
    return array if is_addressable(array) else array.astype(supported(array.dtype))


def backend_of(operands: Iterable[Any], asked: str | None) -> str | None:
    """The back end that was asked for, else that of the first tensor."""
    tensors = (operand for operand in operands if isinstance(operand, Tensor))
    return asked if asked is not None else next((tensor.backend for tensor in tensors), None)
