"""`torch.ops.einkern.environments`, the operation of _closed.py, and its kernels.

The results are new and contiguous. `shape` is that of the hole, if there is one.
"""

import ctypes
import functools
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _einkern

# As ek_dtype numbers them.
DTYPES = {
    getattr(torch, name): number
    for number, name in enumerate(
        "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 "  # noqa: SIM905
        "float16 bfloat16 float32 float64 complex64 complex128".split(),
        start=1,
    )
}


def find_parallel_region() -> int:
    """The address of GOMP_parallel in the OpenMP runtime that PyTorch is linked to, or 0."""
    region = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return (region and ctypes.cast(region, ctypes.c_void_p).value) or 0


PARALLEL_REGION = find_parallel_region()

library = torch.library.Library("einkern", "DEF")
library.define(
    "environments(str equation, Tensor[] given, int[] wanted, SymInt[] shape, int memory_limit)"
    " -> Tensor[]",
    tags=[torch.Tag.pt2_compliant_tag],
)
environments = torch.ops.einkern.environments.default


def allocate(
    equation: str, given: list[Tensor], wanted: list[int], shape: Sequence[int], memory_limit: int
) -> list[Tensor]:
    first = given[0]
    for tensor in given:
        if tensor.dtype != first.dtype or tensor.device != first.device:
            raise RuntimeError(
                f"expected tensors of one type on one device, but found {first.dtype} on "
                f"{first.device} and {tensor.dtype} on {tensor.device}"
            )
    if first.dtype not in DTYPES:
        raise RuntimeError(f"einkern has no type {first.dtype}")
    shapes = [shape] if len(wanted) == 1 else [given[k].shape for k in wanted]
    # PyTorch reads separate extents several times as fast as a sequence of them.
    return [first.new_empty(*each) if each else first.new_empty(()) for each in shapes]


def describe(tensors: list[Tensor]) -> list[tuple[int, tuple[int, ...], tuple[int, ...], bool]]:
    return [(each.data_ptr(), each.shape, each.stride(), each.is_conj()) for each in tensors]


def compute(
    equation: str, given: list[Tensor], wanted: list[int], shape: Sequence[int], memory_limit: int
) -> list[Tensor]:
    results = allocate(equation, given, wanted, shape, memory_limit)
    first = given[0]
    device, handle = first.get_device(), PARALLEL_REGION
    if device >= 0:
        handle = torch.cuda.current_stream(device).cuda_stream
    _einkern.torch_environments(
        equation,
        DTYPES[first.dtype],
        describe(given),
        wanted,
        describe(results),
        memory_limit,
        device,
        torch.get_num_threads(),
        handle,
    )
    return results


library.impl("environments", compute, "CPU")
library.impl("environments", compute, "CUDA")
library.impl("environments", torch.library.fallthrough_kernel, "Conjugate")  # views read in place
torch.library.register_fake(environments, allocate, lib=library)


def key_set(*keys: Any) -> int:
    bits: int = functools.reduce(operator.or_, map(torch._C.DispatchKeySet, keys)).raw_repr()
    return bits


# Those of a dense tensor on the CPU, and those of a thread that nothing is tracing or transforming.
Key = torch._C.DispatchKey
PLAIN_KEYS = key_set(Key.CPU, Key.ADInplaceOrView, Key.AutogradCPU, Key.AutocastCPU)
IDLE_KEYS = key_set(Key.BackendSelect, Key.ADInplaceOrView)


def call(
    equation: str, given: Any, wanted: list[int], shape: Sequence[int], memory_limit: int
) -> list[Tensor]:
    """The operator, below autograd. The way through the dispatcher and back takes longer than a
    small product, so it is left out where it could only end in our kernel."""
    results: list[Tensor]
    if torch._C._dispatch_tls_local_include_set().raw_repr() == IDLE_KEYS and all(
        torch._C._dispatch_keys(tensor).raw_repr() == PLAIN_KEYS for tensor in given
    ):
        return compute(equation, given, wanted, shape, memory_limit)
    with torch._C._AutoDispatchBelowAutograd():
        results = environments(equation, given, wanted, shape, memory_limit)
    return results
