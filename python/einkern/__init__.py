"""Matrix products and tensor contractions at the hardware's speed.

`einsum`, `matmul`, `tensordot` and `transpose` stand in for NumPy's, and `dot_general` for JAX's.
They read NumPy's arrays and DLPack's tensors where they lie, with any strides, and return NumPy's
arrays. `plan` analyses an einsum once, and `explain` says how it would run. `asarray` makes a
`Tensor`, which stays on a GPU from one operation to the next. `blas` has the BLAS, for both.
`lazy` begins an expression, which computes only what is asked of it and fuses the rest, and
`compile` makes a function of one.
"""

from . import _einkern, _threadpoolctl, blas
from ._compiled import Function, compile, pack, placeholder
from ._devices import Counters, Device, asarray, counters, devices, empty, synchronize
from ._einkern import get_num_threads, set_num_threads
from ._expr import Cost, Expr, lazy, where
from ._extents import Extent
from ._functions import dot_general, einsum, matmul, tensordot, transpose
from ._plan import Explanation, Plan, Step, explain, plan
from ._tensor import Tensor

__all__ = [
    "Cost",
    "Counters",
    "Device",
    "Explanation",
    "Expr",
    "Extent",
    "Function",
    "Plan",
    "Step",
    "Tensor",
    "asarray",
    "blas",
    "compile",
    "counters",
    "devices",
    "dot_general",
    "einsum",
    "empty",
    "explain",
    "get_num_threads",
    "lazy",
    "matmul",
    "pack",
    "placeholder",
    "plan",
    "set_num_threads",
    "synchronize",
    "tensordot",
    "transpose",
    "where",
]
__version__: str = _einkern.version

_threadpoolctl.register()
