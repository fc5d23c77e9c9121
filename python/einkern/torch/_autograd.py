"""The operator's derivatives in both modes, and its rule for vmap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .._closed import Extents, sum_of_environments, with_batch, with_hole, without_hole
from ._operator import call, library


@dataclass(slots=True)
class Request:
    """The operator's arguments but for its tensors, as one leaf for torch.func."""

    equation: str
    wanted: list[int]
    shape: Extents
    memory_limit: int


def compute(request: Request, given: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(call(request.equation, given, request.wanted, request.shape, request.memory_limit))


def remember(ctx: Any, request: Request, given: Sequence[Tensor]) -> None:
    """A tensor is needed only for the others' gradients. If there are none, it may be freed or
    changed in place, as with PyTorch's own products."""
    ctx.request = request
    ctx.shapes = with_hole([each.shape for each in given], request.wanted, request.shape)
    ctx.set_materialize_grads(False)
    ctx.save_for_forward(*given)
    needs = ctx.needs_input_grad[1:]
    if needs.count(True) == 1:
        ctx.save_for_backward(*[None if n else x for n, x in zip(needs, given, strict=True)])
    else:
        ctx.save_for_backward(*given)


def derive(
    ctx: Any, tensors: Sequence[Any], replacements: Any, wanted: Sequence[int]
) -> dict[int, Tensor]:
    request = ctx.request

    def others(network: list[Any], places: list[int]) -> tuple[Tensor, ...]:
        asked = Request(request.equation, places, ctx.shapes[places[0]], request.memory_limit)
        return apply_to_derivatives(asked, without_hole(network, places))

    return sum_of_environments(
        with_hole(tensors, request.wanted, None), replacements, wanted, others
    )


class Environments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, request: Request, *given: Tensor) -> tuple[Tensor, ...]:
        remember(ctx, request, given)
        return compute(request, given)

    @staticmethod
    def backward(ctx: Any, *cotangents: Tensor | None) -> tuple[Tensor | None, ...]:
        wanted = ctx.request.wanted
        places = without_hole(range(len(ctx.shapes)), wanted)
        needed = [k for k, needs in zip(places, ctx.needs_input_grad[1:], strict=True) if needs]
        tensors = [x.conj() if x is not None and x.is_complex() else x for x in ctx.saved_tensors]
        dense = [x.to_dense() if x is not None and x.is_sparse else x for x in cotangents]
        gradients = derive(ctx, tensors, zip(wanted, dense, strict=True), needed)
        return None, *map(gradients.get, places)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Tensor | None) -> tuple[Tensor, ...]:
        """PyTorch calls this with forward mode off, which would hide it from an outer jvp."""
        wanted = ctx.request.wanted
        with forward_ad._set_fwd_grad_enabled(True):
            tensors = [forward_ad.unpack_dual(x, level=0).primal for x in ctx.saved_tensors]
            sums = derive(ctx, tensors, enumerate(with_hole(tangents, wanted, None)), wanted)
        return tuple(sums[k] if k in sums else tensors[0].new_zeros(ctx.shapes[k]) for k in wanted)


class TransformableEnvironments(Environments):
    """The form that torch.func needs. PyTorch inspects its signature at every call, which costs
    more than a small product."""

    @staticmethod
    def forward(request: Request, *given: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        return compute(request, given)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        remember(ctx, inputs[0], inputs[1:])

    @staticmethod
    def vmap(
        info: Any, axes: tuple[int | None, ...], request: Request, *given: Tensor
    ) -> tuple[tuple[Tensor, ...], tuple[int, ...]]:
        return apply_to_batch(request, given, axes[1:], info.batch_size), (0,) * len(request.wanted)


def apply_to_batch(
    request: Request, given: Sequence[Tensor], axes: Sequence[int | None], size: int
) -> tuple[Tensor, ...]:
    """The batch is one more label, which is the first axis of each result."""
    is_batched, equation = with_batch(request.equation, axes, request.wanted)
    batched = [
        x.movedim(axis, 0) if axis is not None else x.expand(size, *x.shape) if has_it else x
        for x, axis, has_it in zip(given, axes, is_batched, strict=True)
    ]
    return apply(replace(request, equation=equation, shape=(size, *request.shape)), batched)


def apply_to_derivatives(request: Request, given: Sequence[Tensor]) -> tuple[Tensor, ...]:
    """`is_grads_batched` and `jacobian(vectorize=True)` batch cotangents and tangents by PyTorch's
    older vmap, for which no rule can be registered. So its batch is taken off and put back here."""
    axes = [0 if torch._C._functorch.is_legacy_batchedtensor(x) else None for x in given]
    if 0 not in axes:
        return apply(request, given)
    level = torch._C._vmapmode_increment_nesting() - 1
    torch._C._vmapmode_decrement_nesting()
    plain = [
        x if axis is None else torch._remove_batch_dim(x, level, 1, 0)
        for x, axis in zip(given, axes, strict=True)
    ]
    results = apply_to_batch(request, plain, axes, len(plain[axes.index(0)]))
    return tuple(torch._add_batch_dim(result, 0, level) for result in results)


def is_recorded(given: Sequence[Tensor]) -> bool:
    """Whether either mode of differentiation may have a use for the call."""
    return forward_ad._current_level >= 0 or (
        torch.is_grad_enabled() and any(tensor.requires_grad for tensor in given)
    )


def apply(request: Request, given: Sequence[Tensor]) -> tuple[Tensor, ...]:
    results: tuple[Tensor, ...]
    if torch._C._are_functorch_transforms_active():
        results = TransformableEnvironments.apply(request, *given)
    elif is_recorded(given):
        results = Environments.apply(request, *given)
    else:
        results = compute(request, given)
    return results


def autograd_kernel(
    equation: str, given: list[Tensor], wanted: list[int], shape: Sequence[int], memory_limit: int
) -> list[Tensor]:
    """For those who call the operator itself, as an exported program does."""
    return list(apply(Request(equation, wanted, tuple(shape), memory_limit), given))


library.impl("environments", autograd_kernel, "Autograd")
