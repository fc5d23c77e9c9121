"""From whatever the caller passes to arrays that the library can read and write."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _einkern

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

DLPACK_VERSION = (1, 0)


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


def supported(dtype: DType) -> DType:
    """The type in the machine's byte order, or TypeError if the library does not have it."""
    if not _einkern.is_supported(dtype):
        raise TypeError(
            f"einkern cannot contract the type {dtype}: it takes bools, integers, floats of up to "
            "64 bits, and complex64 and complex128"
        )
    return dtype if dtype.isnative else dtype.newbyteorder()


def from_dlpack(tensor: Any) -> Array:
    if getattr(tensor, "requires_grad", False):
        raise RuntimeError(
            "einkern computes no gradients, and this tensor requires one: pass tensor.detach()"
        )
    try:
        capsule = tensor.__dlpack__(max_version=DLPACK_VERSION)
    except TypeError:  # an exporter from before DLPack 1
        capsule = tensor.__dlpack__()
    return _einkern.from_dlpack(capsule)


def resolved(tensor: Any) -> Any:
    """PyTorch conjugates and negates lazily, by flags that DLPack cannot carry."""
    return tensor.resolve_conj().resolve_neg() if hasattr(tensor, "resolve_neg") else tensor


def as_array(operand: Any) -> Array:
    """An input as an array of a supported type, over the same memory if it has any."""
    if isinstance(operand, np.ndarray) or not hasattr(operand, "__dlpack__"):
        array = np.asarray(operand)
    else:
        array = from_dlpack(resolved(operand))
    supported(array.dtype)
    return array


def as_output(out: Any) -> Array:
    """The caller's `out` as an array over the same memory."""
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if resolved(out) is not out:
        raise ValueError("out is a lazily conjugated or negated view")
    array = as_array(out)
    if not array.flags.writeable:
        raise ValueError("out is read-only")
    return array


def addressable(array: Array) -> Array:
    """The array itself, unless it is byte-swapped, misaligned or strided by part of an element."""
    return array if _einkern.is_addressable(array) else array.astype(supported(array.dtype))
