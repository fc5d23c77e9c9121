"""`einsum`, `matmul`, `tensordot` and `dot_general` for JAX, with its arguments and its types.

They are one primitive, which XLA calls through its FFI, and work under `jit`, `grad`, `jvp`, `vmap`
and `scan`. Within `routed()`, JAX's functions of those names come here.
"""

from ._functions import dot_general, einsum, matmul, tensordot
from ._routing import routed

__all__ = ["dot_general", "einsum", "matmul", "routed", "tensordot"]
