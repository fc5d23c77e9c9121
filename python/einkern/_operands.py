"""From whatever the caller passes to arrays that the library can read and write."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _einkern, _pytorch
from ._meaning import check_plain
from ._tensor import DLPACK_CUDA, LEGACY_STREAM, Tensor
from ._types import Array, DType, Shape, supported
from ._upkeep import Upkeep

Operand: TypeAlias = Array | Tensor

DLPACK_VERSION = (1, 0)
DLPACK_CUDA_MANAGED = 13
NUMPY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")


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

    @classmethod
    def of_shape(cls, dtype: DType, shape: Shape) -> "Layout":
        """One whose strides do not matter, and so may have more elements than any memory."""
        return cls(supported(dtype), shape, (0,) * len(shape))


def export(tensor: Any) -> tuple[object, str | None]:
    """A DLPack capsule, and the back end that has its memory unless that is the host."""
    kind, index = tensor.__dlpack_device__() if hasattr(tensor, "__dlpack_device__") else (0, 0)
    backend = f"cuda:device={index}" if kind in (DLPACK_CUDA, DLPACK_CUDA_MANAGED) else None
    stream = {"stream": LEGACY_STREAM} if backend else {}  # ours, which the exporter makes wait
    try:
        return tensor.__dlpack__(max_version=DLPACK_VERSION, **stream), backend
    except TypeError:  # an exporter from before DLPack 1
        return tensor.__dlpack__(**stream), backend


def from_numpy_protocols(operand: Any) -> Array:
    array = np.asanyarray(operand)
    check_plain(array)  # a file's variable, say, may answer with a masked array
    return np.asarray(array)


def from_dlpack(tensor: Any) -> Operand:
    """If the exporter refuses, as JAX does for a sharded array, NumPy's protocols are tried. What
    they give may be a copy, so it is read-only."""
    try:
        capsule, backend = export(tensor)
    except (BufferError, RuntimeError, TypeError, ValueError):
        if not any(hasattr(tensor, name) for name in NUMPY_PROTOCOLS):
            raise
        return read_only(from_numpy_protocols(tensor))
    imported = _einkern.from_dlpack(capsule, backend)
    if isinstance(imported, tuple):
        return Tensor(imported[0], backend, imported[1], _pytorch.watch_memory(tensor))
    return imported


def read_only(array: Operand) -> Operand:
    if isinstance(array, Tensor):
        return Tensor(array._handle, array.backend, False, array._check_memory)
    return np.broadcast_to(array, array.shape)


def as_array(operand: Any, is_constant: bool = False) -> Operand:
    """An input as an array or a tensor of a supported type, over the same memory if it has any.

    `is_constant` says that no gradient could flow through it, so it may require one.
    """
    array: Operand
    if isinstance(operand, Tensor) or type(operand) is np.ndarray:
        array = operand
    else:
        check_plain(operand)
        operand = _pytorch.without_gradient(operand, is_constant)
        if _pytorch.is_flagged(operand):
            array = read_only(from_dlpack(operand.resolve_conj().resolve_neg()))
        elif hasattr(operand, "__dlpack__") and not isinstance(operand, np.ndarray):
            array = from_dlpack(operand)
        else:
            array = from_numpy_protocols(operand)
    supported(array.dtype)
    return array


def as_output(out: Any) -> Operand:
    """The caller's `out` as an array or a tensor over the same memory."""
    check_plain(out)
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"out must be an array, not {type(out).__name__}")
    if _pytorch.is_flagged(out):
        raise ValueError("out is a lazily conjugated or negated view")
    array = as_array(out)
    if not (array._writeable if isinstance(array, Tensor) else array.flags.writeable):
        raise ValueError("out is read-only")
    _pytorch.note_write(out)
    return array


def as_kept(operand: Any) -> tuple[Operand, Upkeep | None]:
    """An addressable input that is to be read later, and what must be done before each reading."""
    if type(operand) is np.ndarray and _einkern.is_addressable(operand):
        return operand, None
    array = as_array(operand)
    check = array._check_memory if isinstance(array, Tensor) else _pytorch.watch_memory(operand)
    watched = None if check is None else Upkeep((check,))
    if isinstance(array, Tensor) or is_addressable(array):
        return array, watched
    copy = array.astype(supported(array.dtype))

    def copy_again() -> None:
        if check is not None:
            check()
        np.copyto(copy, array)

    return copy, Upkeep((copy_again,))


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
