"""`einsum`, `matmul` and `tensordot` for PyTorch, with its arguments, its types and its gradients.

They work under `torch.func`, `torch.compile` and autocast, on the CPU with PyTorch's own threads
and on CUDA on its current stream. Within `routed()`, PyTorch's functions of those names come here.
"""

from ._functions import einsum, matmul, tensordot
from ._routing import routed

__all__ = ["einsum", "matmul", "routed", "tensordot"]
