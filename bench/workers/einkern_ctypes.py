"""The least that it takes to call ek_einsum on C-contiguous NumPy arrays."""

import ctypes
from ctypes import c_char, c_char_p, c_int32, c_int64, c_uint64, c_void_p

import numpy as np

from workers.einsum_problem import Array

DTYPES = {"f": 12, "d": 13, "F": 14, "D": 15}  # ek_dtype, by NumPy's character


class View(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", ctypes.POINTER(c_int64)),
        ("unused", c_uint64 * 5),
    )


class Shape(ctypes.Structure):
    _fields_ = (("dtype", c_int32), ("rank", c_int32), ("extents", c_int64 * 64))


class DeviceInfo(ctypes.Structure):
    _fields_ = (("names", c_char * 160), ("isa", c_char * 32), ("unused", c_uint64 * 64))


def view(array: Array) -> View:
    shape = (c_int64 * array.ndim)(*array.shape)
    return View(array.ctypes.data, DTYPES[array.dtype.char], array.ndim, shape)


class Einkern:
    def __init__(self, path: str) -> None:
        self._c = ctypes.CDLL(path)
        self._c.ek_version.restype = self._c.ek_last_error.restype = c_char_p
        device, threads = DeviceInfo(), c_int32()
        self._check(self._c.ek_context_get_device(None, ctypes.byref(device)))
        self._check(self._c.ek_context_get_threads(None, ctypes.byref(threads)))
        self.version: str = self._c.ek_version().decode()
        self.isa: str = device.isa.decode()
        self.threads = threads.value

    def einsum(self, spec: str, *operands: Array) -> Array:
        inputs = (spec.encode(), len(operands), (View * len(operands))(*map(view, operands)))
        shape = Shape()
        self._check(self._c.ek_einsum_shape(*inputs, ctypes.byref(shape)))
        result = np.empty(shape.extents[: shape.rank], operands[0].dtype)
        self._check(self._c.ek_einsum(*inputs, ctypes.byref(view(result)), None))
        return result

    def _check(self, status: int) -> None:
        if status:
            raise RuntimeError(self._c.ek_last_error().decode())
