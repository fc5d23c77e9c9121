"""PyTorch's products: their arguments, and their rules for types."""

import functools
import string
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor

from .._closed import (
    dot_equation,
    equation_of,
    last_with_first,
    matmul_equation,
    pair_axes,
    read_memory_limit,
    result_shape,
    spell_equation,
    terms_of,
)
from ._autograd import Request, apply

Function = TypeVar("Function", bound=Callable[..., Any])

LETTERS = string.ascii_uppercase + string.ascii_lowercase  # for the numbers of a sublist


def entry_point(function: Function) -> Function:
    """Raises RuntimeError for a wrong argument, as PyTorch does. And torch.compile puts the call in
    its graph whole, to trace the operators within it rather than our Python."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if torch._C._is_tracing():
            raise RuntimeError("torch.jit.trace cannot record einkern's operator: use torch.export")
        try:
            return function(*args, **kwargs)
        except ValueError as error:
            raise RuntimeError(f"{function.__name__}(): {error}") from None

    return cast(Function, torch.compiler.allow_in_graph(wrapper))


def check_tensors(operands: Sequence[Any]) -> None:
    for number, operand in enumerate(operands):
        if not isinstance(operand, Tensor):
            raise TypeError(f"operand {number} must be a Tensor, not {type(operand).__name__}")


def autocast(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    device = "cpu" if tensors[0].is_cpu else tensors[0].device.type
    if device == "meta" or not torch.is_autocast_enabled(device):
        return tensors
    dtype = torch.get_autocast_dtype(device)
    return [
        x.to(dtype) if x.is_floating_point() and x.dtype != torch.float64 else x for x in tensors
    ]


def in_memory_order(equation: str, tensors: Sequence[Tensor]) -> tuple[str, list[Tensor]]:
    """Gradients are contiguous. With the axes of a parameter in the order of its strides, so that
    it is too, its gradient comes back in its own layout, and is stored with no copy."""
    terms, permuted = terms_of(equation), list(tensors)
    for number, tensor in enumerate(tensors):
        if tensor.requires_grad and not tensor.is_contiguous():
            strides = tensor.stride()
            order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
            terms[number] = "".join(terms[number][axis] for axis in order)
            permuted[number] = tensor.permute(order)
    return equation_of(terms), permuted


def contract(equation: str, tensors: Sequence[Tensor], memory_limit: int = 0) -> Tensor:
    shape = result_shape(equation, tuple([tensor.shape for tensor in tensors]))
    for tensor in tensors:
        if tensor.requires_grad and not tensor.is_contiguous():
            equation, tensors = in_memory_order(equation, tensors)
            break
    return apply(Request(equation, [len(tensors)], shape, memory_limit), tensors)[0]


class Sums(NamedTuple):
    """What an equation sums, which decides the types that PyTorch gives it."""

    anything: bool
    shared: tuple[tuple[tuple[int, int], ...], ...]  # the operands and axes of each shared label


@functools.lru_cache(1024)
def sums_of(equation: str) -> Sums:
    *inputs, output = terms_of(equation)
    holders: dict[str, list[tuple[int, int]]] = {}
    for number, term in enumerate(inputs):
        for label in set(term) - set(output):
            holders.setdefault(label, []).append((number, term.index(label)))
    return Sums(bool(holders), tuple(tuple(each) for each in holders.values() if len(each) > 1))


def has_matrix_product(sums: Sums, operands: Sequence[Tensor]) -> bool:
    """PyTorch calls bmm for a label that it sums over two operands, unless its extent is 1."""
    return any(
        len([k for k, axis in places if operands[k].shape[axis] != 1]) > 1 for places in sums.shared
    )


def read_sublists(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    def term(labels: Sequence[Any]) -> str:
        if any(x is not ... and x not in range(len(LETTERS)) for x in labels):
            raise ValueError(f"the labels {labels} are not all numbers from 0 to 51, or ...")
        return "".join("..." if label is ... else LETTERS[label] for label in labels)

    end = len(arguments) // 2 * 2
    output = "".join("->" + term(labels) for labels in arguments[end:])
    return ",".join(map(term, arguments[1:end:2])) + output, arguments[0:end:2]


def split_einsum(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    if len(arguments) < 2:
        raise ValueError("it needs an equation and an operand, or an operand and its labels")
    if not isinstance(arguments[0], str):
        return read_sublists(arguments)
    is_listed = len(arguments) == 2 and isinstance(arguments[1], list | tuple)
    return arguments[0], arguments[1] if is_listed else arguments[1:]


def promote(tensors: Sequence[Tensor], sums: bool) -> list[Tensor]:
    """The rules of `*` and `sum`, which sums whole numbers in int64."""
    dtype = functools.reduce(torch.promote_types, [tensor.dtype for tensor in tensors])
    if sums and not (dtype.is_floating_point or dtype.is_complex):
        dtype = torch.int64
    return [tensor if tensor.dtype == dtype else tensor.to(dtype) for tensor in tensors]


@entry_point
def einsum(*args: Any, memory_limit: float | None = None) -> Tensor:
    """torch.einsum, with an equation or with sublists.

    einkern orders the steps of three or more operands itself, and keeps none of their intermediates
    for the backward pass. `memory_limit` bounds those in bytes, in both passes.
    """
    spec, operands = split_einsum(args)
    check_tensors(operands)
    equation = spell_equation(spec, tuple([operand.ndim for operand in operands]))
    sums, first = sums_of(equation), operands[0]
    if len(operands) == 1 and not sums.anything:
        return torch.einsum(spec, first)  # a view, with nothing to compute
    multiplies = has_matrix_product(sums, operands)
    if multiplies or first.is_cuda:
        operands = autocast(operands)
    if not multiplies or len(operands) > 2:  # PyTorch refuses a matrix product of two types
        operands = promote(operands, sums.anything and not sums.shared)
    return contract(equation, operands, read_memory_limit(memory_limit))


def deliver(result: Tensor, out: Tensor | None) -> Tensor:
    if out is None:
        return result
    if result.requires_grad:
        raise ValueError("out= does not support gradients, but an operand requires one")
    if (out.dtype, out.device) != (result.dtype, result.device):
        raise ValueError(
            f"out is {out.dtype} on {out.device}, not {result.dtype} on {result.device}"
        )
    return out.resize_(result.shape).copy_(result)


@entry_point
def matmul(input: Tensor, other: Tensor, *, out: Tensor | None = None) -> Tensor:
    """torch.matmul."""
    check_tensors((input, other))
    equation = matmul_equation(tuple(input.shape), tuple(other.shape))
    return deliver(
        contract(equation, autocast((input, other)) if out is None else (input, other)), out
    )


@entry_point
def tensordot(a: Tensor, b: Tensor, dims: Any = 2, out: Tensor | None = None) -> Tensor:
    """torch.tensordot."""
    check_tensors((a, b))
    if isinstance(dims, Tensor):
        dims = dims.tolist() if dims.numel() > 1 else dims.item()
    summed = pair_axes(*dims) if isinstance(dims, list | tuple) else last_with_first(int(dims))
    equation = dot_equation((a.ndim, b.ndim), summed, ())
    operands: Sequence[Tensor] = (a, b)
    if out is None and a.is_cuda and torch.is_autocast_enabled("cuda"):
        operands = promote(operands, False)  # there it is on autocast's list for the widest type
    elif out is None and a.dtype == b.dtype and not equation.endswith(">"):  # which is no mm
        operands = autocast(operands)
    return deliver(contract(equation, operands), out)
