"""Matrix products and tensor contractions at the hardware's speed.

`einsum`, `matmul`, `tensordot` and `transpose` stand in for NumPy's, and `dot_general` for JAX's.
They read NumPy's arrays and DLPack's tensors where they lie, with any strides, and return NumPy's
arrays. `plan` analyses an einsum once, and `explain` says how it would run. `asarray` makes a
`Tensor`, which stays on a GPU from one operation to the next. `blas` has the BLAS, for both.
"""

from . import _einkern, _threadpoolctl, blas
from ._devices import Counters, Device, asarray, counters, devices, empty, synchronize
from ._einkern import get_num_threads, set_num_threads
from ._functions import dot_general, einsum, matmul, tensordot, transpose
from ._plan import Explanation, Plan, Step, explain, plan
from ._tensor import Tensor

__all__ = [
    "Counters",
    "Device",
    "Explanation",
    "Plan",
    "Step",
    "Tensor",
    "asarray",
    "blas",
    "counters",
    "devices",
    "dot_general",
    "einsum",
    "empty",
    "explain",
    "get_num_threads",
    "matmul",
    "plan",
    "set_num_threads",
    "synchronize",
    "tensordot",
    "transpose",
]
__version__: str = _einkern.version

_threadpoolctl.register()
