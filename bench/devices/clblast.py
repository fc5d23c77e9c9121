"""CLBlast's GEMM through ctypes, on a device of a given name."""

import ctypes
from collections.abc import Callable, Iterator
from ctypes import (
    POINTER,
    Structure,
    byref,
    c_double,
    c_float,
    c_size_t,
    c_uint,
    c_uint64,
    c_void_p,
)
from typing import Any

import numpy as np
from workers.einsum_problem import Array

ALL_DEVICES, DEVICE_NAME, COPY_HOST_PTR = 0xFFFFFFFF, 0x102B, 1 << 5
ROW_MAJOR, NO_TRANSPOSE, TRANSPOSE = 101, 111, 112
LETTERS = {"float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}


def check(code: int, what: str) -> None:
    if code:
        raise RuntimeError(f"{what} failed with {code}")


def scalar(value: float, dtype: np.dtype[Any]) -> Any:
    part: Any = c_float if np.finfo(dtype).bits == 32 else c_double
    pair = type("Pair", (Structure,), {"_fields_": [("real", part), ("imaginary", part)]})
    return pair(value, 0) if dtype.kind == "c" else part(value)


class Clblast:
    def __init__(self, device_name: str) -> None:
        self.cl, self.library = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        device = next(each for name, each in self._devices() if name.startswith(device_name))
        self.context = self._create("clCreateContext", None, 1, byref(device), None, None)
        self.queue = self._create("clCreateCommandQueue", self.context, device, c_uint64(0))
        self.buffers: list[c_void_p] = []

    def _create(self, name: str, *arguments: Any) -> c_void_p:
        function, code = getattr(self.cl, name), ctypes.c_int()
        function.restype = c_void_p
        made = c_void_p(function(*arguments, byref(code)))
        check(code.value, name)
        return made

    def _devices(self) -> Iterator[tuple[str, c_void_p]]:
        platforms, devices, count = (c_void_p * 16)(), (c_void_p * 64)(), c_uint()
        check(self.cl.clGetPlatformIDs(16, platforms, byref(count)), "clGetPlatformIDs")
        for platform in map(c_void_p, platforms[: count.value]):
            if self.cl.clGetDeviceIDs(platform, c_uint64(ALL_DEVICES), 64, devices, byref(count)):
                continue
            for device in map(c_void_p, devices[: count.value]):
                name = ctypes.create_string_buffer(1024)
                self.cl.clGetDeviceInfo(device, DEVICE_NAME, c_size_t(1024), name, None)
                yield name.value.decode(), device

    def wait(self) -> None:
        check(self.cl.clFinish(self.queue), "clFinish")

    def prepare(
        self, spec: str, a: Array, b: Array
    ) -> tuple[Callable[[], object], Callable[[], Array]]:
        """For "mk" or "km" with "kn" or "nk": what queues the product, and what reads it."""
        a_turned, b_turned = spec.startswith("km"), ",nk" in spec
        (m, k), n = a.T.shape if a_turned else a.shape, b.shape[0 if b_turned else 1]
        c = np.zeros((m, n), a.dtype)
        while self.buffers:
            self.cl.clReleaseMemObject(self.buffers.pop())
        matrices = []
        for x in (a, b, c):
            contents = c_size_t(x.nbytes), x.ctypes.data_as(POINTER(c_float))
            self.buffers.append(
                self._create("clCreateBuffer", self.context, c_uint64(COPY_HOST_PTR), *contents)
            )
            matrices.append((self.buffers[-1], c_size_t(0), c_size_t(x.shape[1])))
        operations = (TRANSPOSE if turned else NO_TRANSPOSE for turned in (a_turned, b_turned))
        arguments = (
            ROW_MAJOR,
            *operations,
            *map(c_size_t, (m, n, k)),
            scalar(1, a.dtype),
            *matrices[0],
            *matrices[1],
            scalar(0, a.dtype),
            *matrices[2],
            byref(self.queue),
            None,
        )
        gemm = getattr(self.library, f"CLBlast{LETTERS[a.dtype.name]}gemm")

        def read() -> Array:
            target = c_size_t(0), c_size_t(c.nbytes), c.ctypes.data_as(c_void_p)
            code = self.cl.clEnqueueReadBuffer(
                self.queue, self.buffers[2], 1, *target, 0, None, None
            )
            check(code, "clEnqueueReadBuffer")
            return c

        return lambda: check(gemm(*arguments), "CLBlast's gemm"), read
