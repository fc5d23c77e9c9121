"""The C extension, in python/extension."""

from collections.abc import Callable
from typing import Any, Literal, Self, TypeAlias

from ._operands import Array, DType, Layout, Shape
from ._options import Options

_Integers: TypeAlias = tuple[int, ...]
_AxisPairs: TypeAlias = tuple[_Integers, _Integers]

# An einsum's spec is text, or a term for each input and perhaps the output, with -1 for "...".
# A dot_general's is its contracting axes and its batch axes.
Operation: TypeAlias = (
    tuple[Literal["einsum"], str | tuple[_Integers, ...]]
    | tuple[Literal["dot_general"], tuple[_AxisPairs, _AxisPairs]]
    | tuple[Literal["matmul"], None]
)

version: str

class Shortcut:
    def __new__(cls, name: str, function: Callable[..., Any]) -> Self: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Plan:
    def __new__(
        cls, operation: Operation, inputs: tuple[Layout, ...], output: Layout, options: Options, /
    ) -> Self: ...
    def __call__(self, *operands: Any, out: Any = None) -> Any: ...
    def _summary(self) -> dict[str, Any]: ...
    def _steps(self) -> list[dict[str, Any]]: ...

def result_shape(operation: Operation, inputs: tuple[Array | Layout, ...], /) -> Shape: ...
def run(
    operation: Operation, inputs: tuple[Array, ...], output: Array, options: Options, /
) -> None: ...
def empty(shape: Shape, dtype: DType, fortran_order: bool, /) -> Array: ...
def from_dlpack(capsule: object, /) -> Array: ...
def is_supported(dtype: DType, /) -> bool: ...
def is_addressable(array: Array, /) -> bool: ...
def format_count(count: int, /) -> str: ...
def format_bytes(count: int, /) -> str: ...
def get_num_threads() -> int:
    """The most threads that one call uses."""

def set_num_threads(threads: int, /) -> None:
    """Sets the most threads for later calls and plans. 0 restores the default."""
