"""What a PyTorch tensor has beside the memory that DLPack describes. It never imports PyTorch."""

import sys
from collections.abc import Callable
from typing import Any


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, getattr(torch, "Tensor", ()))


def check_plain(tensor: Any) -> None:
    """Raises TypeError for what a single tensor, rather than its type, can carry."""
    if sys.modules["torch"].autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise TypeError(
            "this tensor carries a forward-mode tangent, which would be lost: use einkern.torch, "
            "or pass tensor.detach() if the numbers alone are meant"
        )
    if any(getattr(tensor, "names", None) or ()):
        raise TypeError(
            f"this tensor's axes have the labels {tensor.names}, which would be lost: pass "
            "tensor.rename(None) if the numbers alone are meant"
        )


def without_gradient(tensor: Any, is_constant: bool) -> Any:
    """The tensor to export. One that requires a gradient is refused wherever PyTorch would record
    one, unless the caller has said that it is a constant."""
    if not getattr(tensor, "requires_grad", False):
        return tensor
    if is_tensor(tensor) and (is_constant or not sys.modules["torch"].is_grad_enabled()):
        return tensor.detach()
    raise RuntimeError(
        "this tensor requires a gradient, which would be lost: use einkern.torch, or pass "
        "tensor.detach()"
    )


def is_flagged(value: Any) -> bool:
    """PyTorch conjugates and negates lazily, by flags that DLPack cannot carry."""
    return is_tensor(value) and bool(value.is_conj() or value.is_neg())


def note_write(value: Any) -> None:
    """Lets autograd see that a tensor is overwritten, so that it refuses to use the lost values."""
    if is_tensor(value):
        sys.modules["torch"].autograd.graph.increment_version(value)


def watch_memory(value: Any) -> Callable[[], None] | None:
    """For a tensor, a function that raises once the memory which it has now is no longer its own.

    DLPack keeps a tensor alive, but `resize_()`, `share_memory_()` and others give it new memory
    and free the old all the same.
    """
    if not is_tensor(value):
        return None

    def place() -> tuple[Any, ...]:
        return value.data_ptr(), value.dtype, value.numel()

    first, capacity = place(), value.untyped_storage().nbytes()

    def check() -> None:
        if place() != first or value.untyped_storage().nbytes() < capacity:
            raise RuntimeError(
                "a PyTorch tensor has been resized or moved to other memory since einkern was "
                "given it: make the expression, function or einkern.Tensor again"
            )

    return check


def fix_memory(value: Any) -> None:
    """Makes `resize_()` refuse to move a tensor's memory, as `tensor.numpy()` does. That is for
    NumPy arrays over it, which cannot be watched."""
    if is_tensor(value) and value.is_cpu:
        torch = sys.modules["torch"]
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(value.untyped_storage()).numpy()
