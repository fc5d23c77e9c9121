"""The C library's calls on a stream that PyTorch is capturing, on a real NVIDIA GPU."""

import ctypes
import math
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_uint64, c_void_p
from pathlib import Path

import einkern
import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")

F32, ON_DEVICE = 12, 2


class View(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int32),
        ("rank", c_int32),
        ("shape", POINTER(c_int64)),
        ("strides", c_void_p),
        ("flags", c_uint64),
        ("rest", c_uint64 * 3),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("context", c_void_p),
        ("defaults", c_uint64 * 14),
        ("queue", c_void_p),
        ("reserved", c_uint64 * 16),
    )


class ContextOptions(ctypes.Structure):
    _fields_ = (("backend", c_char_p), ("params", c_char_p), ("rest", c_uint64 * 32))


def view_of(tensor):
    shape = (c_int64 * tensor.ndim)(*tensor.shape)
    return View(tensor.data_ptr(), F32, tensor.ndim, shape, None, ON_DEVICE)


@pytest.mark.parametrize("warm_calls", [0, 5])
@pytest.mark.parametrize(
    ("spec", "shapes", "way"),
    [
        ("ij,jk->ik", [(1024, 1000), (1000, 1024)], "cublas"),
        ("aebf,dfce->abcd", [(50, 48, 52, 44), (50, 44, 52, 48)], "permute-cublas"),
        ("i,i->", [(500_000,), (500_000,)], "split-k"),
        ("ab,bc,cd,de,ef,fg,gh->ah", [(4, 4)] * 7, "batched"),
    ],
)
def test_a_captured_call_follows_its_inputs(spec, shapes, way, warm_calls):
    assert einkern.explain(spec, *shapes, dtype="f4", backend="cuda").steps[0].strategy == way
    library = ctypes.CDLL(Path(einkern.__file__).parents[2] / "libeinkern.so")
    library.ek_last_error.restype = c_char_p
    context, stream, graph = c_void_p(), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    assert library.ek_context_create(byref(ContextOptions(b"cuda")), byref(context)) == 0
    inputs = [torch.zeros(shape, device="cuda") for shape in shapes]
    out = torch.full(torch.einsum(spec, *inputs).shape, math.nan, device="cuda")
    views, output = [view_of(tensor) for tensor in inputs], view_of(out)
    options = Options(context, queue=stream.cuda_stream)

    def call():
        arguments = len(views), (View * len(views))(*views), byref(output), byref(options)
        assert library.ek_einsum(spec.encode(), *arguments) == 0, library.ek_last_error()

    torch.cuda.synchronize()
    for _ in range(warm_calls):
        call()
    with torch.cuda.graph(graph, stream=stream):
        call()
    for _ in range(2):
        for tensor in inputs:
            tensor.random_(-1, 2)
        graph.replay()
        assert torch.equal(out, torch.einsum(spec, *inputs))
    library.ek_context_destroy(context)
