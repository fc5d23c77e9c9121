"""The operation of _closed.py as a primitive, with its rules.

JAX finds a gradient by transposing a tangent. The tangent of an einsum is a sum with a term for
each operand, and transposing each term by itself would run the whole network once for each. So that
sum is a second primitive, whose transpose is one reverse pass.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir, xla

from .. import _einkern
from .._closed import Extents, sum_of_environments, with_batch, with_hole, without_hole

TARGET = "einkern_environments"


class UnsupportedError(NotImplementedError):
    """JAX would take the call, but einkern cannot."""


@dataclass(frozen=True)
class Request:
    equation: str
    wanted: tuple[int, ...]
    memory_limit: int
    # Of the hole, if there is one.
    shape: Extents
    dtype: np.dtype[Any]
    weak_type: bool = False


environments_p = Primitive("einkern_environments")
environments_p.multiple_results = True

# Its operands are the inputs of an einsum, and then the tangents of those at `places`.
tangent_p = Primitive("einkern_tangent")


def bind(request: Request, given: Sequence[Any]) -> Sequence[jax.Array]:
    """Within shard_map, an operand that is the same on all devices is first cast to vary as the
    others do. The transpose of that cast sums its gradient over the devices."""
    varying = [jax.typeof(each).manual_axis_type.varying for each in given]
    if every := frozenset().union(*varying):
        given = [
            each if own == every else jax.lax.pcast(each, tuple(every - own), to="varying")
            for each, own in zip(given, varying, strict=True)
        ]
    results: Sequence[jax.Array] = environments_p.bind(*given, request=request)
    return results


def are_weak(types: Sequence[Any]) -> bool:
    return all(each.weak_type for each in types)


def result_types(*given: Any, request: Request) -> list[Any]:
    if any(any(each.sharding.spec) for each in given):
        raise UnsupportedError("einkern takes no explicit sharding: call it within jax.shard_map")
    if len(request.wanted) > 1:
        return [given[k].update(weak_type=are_weak(given)) for k in request.wanted]
    whole = jax.NamedSharding(given[0].sharding.mesh, jax.P())
    hole = {"shape": request.shape, "dtype": request.dtype, "weak_type": request.weak_type}
    return [given[0].update(sharding=whole, **hole)]


def lower(context: Any, *given: Any, request: Request) -> Any:
    return jax.ffi.ffi_lowering(TARGET)(
        context,
        *given,
        equation=request.equation,
        memory_limit=np.int64(request.memory_limit),
        wanted=np.array(request.wanted, np.int64),
    )


def type_of(operand: Any) -> Any:
    return operand.aval if ad.is_undefined_primal(operand) else jax.typeof(operand)


def derive(
    request: Request, given: Sequence[Any], replacements: Any, wanted: Sequence[int]
) -> dict[int, Any]:
    types = with_hole([type_of(each) for each in given], request.wanted, request)

    def others(network: list[Any], places: list[int]) -> Sequence[jax.Array]:
        hole, rest = types[places[0]], without_hole(network, places)
        is_weak = are_weak([jax.typeof(each) for each in rest])
        asked = replace(request, wanted=tuple(places), shape=hole.shape, dtype=hole.dtype)
        return bind(replace(asked, weak_type=is_weak), rest)

    return sum_of_environments(with_hole(given, request.wanted, None), replacements, wanted, others)


def or_none(derivatives: Sequence[Any]) -> list[Any]:
    return [None if type(each) is ad.Zero else each for each in derivatives]


def jvp(given: Sequence[Any], tangents: Sequence[Any], request: Request) -> tuple[Any, Any]:
    results = bind(request, given)
    zeros = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    if not jax.numpy.issubdtype(results[0].dtype, np.inexact):
        return results, zeros
    tangents = with_hole(or_none(tangents), request.wanted, None)
    places = tuple(k for k, tangent in enumerate(tangents) if tangent is not None)
    if request.wanted == (len(given),) and len(places) > 1:
        moving = [tangents[k] for k in places]
        return results, [tangent_p.bind(*given, *moving, request=request, places=places)]
    sums = derive(request, given, enumerate(tangents), request.wanted)
    return results, [sums.get(k, zero) for k, zero in zip(request.wanted, zeros, strict=True)]


def transpose(cotangents: Sequence[Any], *given: Any, request: Request) -> list[Any]:
    """It is linear in the one operand that is not known."""
    places = without_hole(range(len(given) + (len(request.wanted) == 1)), request.wanted)
    unknown = [k for k, each in zip(places, given, strict=True) if ad.is_undefined_primal(each)]
    replacements = zip(request.wanted, or_none(cotangents), strict=True)
    return list(map(derive(request, given, replacements, unknown).get, places))


def batch(given: Sequence[Any], axes: Sequence[int | None], request: Request) -> tuple[Any, Any]:
    """The batch is one more label."""
    size = next(x.shape[axis] for x, axis in zip(given, axes, strict=True) if axis is not None)
    is_batched, equation = with_batch(request.equation, axes, request.wanted)
    batched = [
        batching.bdim_at_front(each, axis, size) if has_it else each
        for each, axis, has_it in zip(given, axes, is_batched, strict=True)
    ]
    results = bind(replace(request, equation=equation, shape=(size, *request.shape)), batched)
    return results, [0] * len(request.wanted)


def sum_tangents(*operands: Any, request: Request, places: tuple[int, ...]) -> Any:
    """What tangent_p computes. All its rules but the transpose are derived from this."""
    inputs, tangents = operands[: -len(places)], operands[-len(places) :]
    return derive(request, inputs, zip(places, tangents, strict=True), request.wanted)[len(inputs)]


def transpose_tangent(
    cotangent: Any, *operands: Any, request: Request, places: tuple[int, ...]
) -> list[Any]:
    inputs, tangents = operands[: -len(places)], operands[-len(places) :]
    unknown = [k for k, x in zip(places, tangents, strict=True) if ad.is_undefined_primal(x)]
    gradients = derive(request, inputs, [(len(inputs), *or_none([cotangent]))], unknown)
    return [None] * len(inputs) + list(map(gradients.get, places))


def jvp_of_tangent(operands: Sequence[Any], tangents: Sequence[Any], **params: Any) -> Any:
    moving = [k for k, tangent in enumerate(or_none(tangents)) if tangent is not None]

    def of_moving(*values: Any) -> Any:
        replaced = dict(enumerate(operands)) | dict(zip(moving, values, strict=True))
        return sum_tangents(*replaced.values(), **params)

    return jax.jvp(of_moving, [operands[k] for k in moving], [tangents[k] for k in moving])


def batch_tangent(operands: Sequence[Any], axes: Sequence[int | None], **params: Any) -> Any:
    return jax.vmap(functools.partial(sum_tangents, **params), tuple(axes))(*operands), 0


for platform, handler in _einkern.xla_handlers().items():
    jax.ffi.register_ffi_target(TARGET, handler, platform=platform)
    mlir.register_lowering(environments_p, lower, platform=platform.lower())
environments_p.def_impl(functools.partial(xla.apply_primitive, environments_p))
environments_p.def_abstract_eval(result_types)
ad.primitive_jvps[environments_p] = jvp
ad.primitive_transposes[environments_p] = transpose
batching.primitive_batchers[environments_p] = batch

tangent_p.def_impl(sum_tangents)
tangent_p.def_abstract_eval(
    lambda *types, request, places: result_types(*types, request=request)[0]
)
mlir.register_lowering(tangent_p, mlir.lower_fun(sum_tangents, multiple_results=False))
ad.primitive_jvps[tangent_p] = jvp_of_tangent
ad.primitive_transposes[tangent_p] = transpose_tangent
batching.primitive_batchers[tangent_p] = batch_tangent
