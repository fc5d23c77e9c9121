"""einkern.jax against JAX's own functions, under each of its transformations."""

import functools
import itertools
import os
import subprocess
import sys
import threading
from pathlib import Path

import einkern.jax as ej
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

CASES = [
    ("ij,jk->ik", [(3, 5), (5, 2)]),
    ("...ij,...jk", [(2, 1, 3, 2), (3, 2, 2)]),
    ("iij,jk->k", [(3, 3, 2), (2, 3)]),
    ("ij,ij->i", [(3, 1), (3, 2)]),
    ("abcb->ca", [(2, 3, 2, 3)]),
    ("bi,oij,bj->bo", [(3, 2), (2, 2, 3), (3, 3)]),
    ("ab,bc,ca,,b", [(2, 3), (3, 2), (2, 2), (), (3,)]),
    ("ij,jk->ik", [(3, 0), (0, 2)]),
]
SOME = [CASES[k] for k in (2, 4, 5)]


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def drawn(shapes, dtype="f8"):
    rng = np.random.default_rng(0)
    parts = [rng.uniform(-1, 1, (2, *shape)) for shape in shapes]
    return [jnp.asarray(x + 1j * y if np.dtype(dtype).kind == "c" else x, dtype) for x, y in parts]


def both(spec):
    return functools.partial(ej.einsum, spec), functools.partial(jnp.einsum, spec)


def gradients(function, count):
    return jax.value_and_grad(lambda *x: abs(jnp.sin(function(*x))).sum(), tuple(range(count)))


def assert_close(found, expected, tolerance=1e-10):
    for one, other in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert jax.typeof(one) == jax.typeof(other)
        np.testing.assert_allclose(one.astype("c16"), other.astype("c16"), tolerance, tolerance)


def calls_in(function, *operands):
    text = jax.jit(function).lower(*operands).compile().as_text()
    assert "callback" not in text
    return text.count('custom_call_target="einkern_environments"')


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize(("spec", "shapes"), CASES)
def test_values_and_gradients(spec, shapes, dtype):
    operands = drawn(shapes, dtype)
    assert_close(*(f(*operands) for f in both(spec)))
    assert_close(*(jax.jit(gradients(f, len(shapes)))(*operands) for f in both(spec)))


@pytest.mark.parametrize(("spec", "shapes"), SOME)
def test_derivatives_of_second_order_in_both_modes(spec, shapes):
    check_grads(both(spec)[0], drawn(shapes, "c16"), order=2, modes=["fwd", "rev"])
    everything = tuple(range(len(shapes)))
    for outer, inner in itertools.product([jax.jacfwd, jax.jacrev], repeat=2):
        hessians = (
            outer(inner(lambda *x, f=f: jnp.sin(f(*x)), everything), everything) for f in both(spec)
        )
        assert_close(*(jax.jit(hessian)(*drawn(shapes)) for hessian in hessians))


def test_the_gradients_of_many_operands_are_one_call():
    spec, operands = "ab,bc,cd,de,ef,fa", drawn([(3, 3)] * 6)
    assert calls_in(gradients(both(spec)[0], 6), *operands) == 2
    assert calls_in(gradients(jax.vmap(both(spec)[0]), 6), *drawn([(2, 3, 3)] * 6)) == 2


@pytest.mark.parametrize(("spec", "shapes"), SOME)
def test_vmap_along_any_axes(spec, shapes):
    for axes in list(itertools.product([None, -1], repeat=len(shapes)))[1:]:
        operands = drawn([s if a is None else (*s, 4) for s, a in zip(shapes, axes, strict=True)])

        def either_way(f, *x, axes=axes):
            count = len(x)
            return gradients(jax.vmap(f, axes), count)(*x), jax.vmap(gradients(f, count), axes)(*x)

        assert_close(*(jax.jit(functools.partial(either_way, f))(*operands) for f in both(spec)))


def test_scan_checkpoint_and_linear_transpose():
    def recurrent(einsum, x, weights):
        step = jax.checkpoint(lambda h, w: (jnp.tanh(einsum("bi,oij,bj->bo", h, w, x)), None))
        return jax.lax.scan(step, x, weights)[0]

    x, weights = operands = drawn([(5, 3), (4, 3, 3, 3)])
    runs = [functools.partial(recurrent, module.einsum) for module in (ej, jnp)]
    assert_close(*(gradients(run, 2)(*operands) for run in runs))
    assert_close(*(jax.jvp(run, operands, operands) for run in runs))
    maps = [functools.partial(module.matmul, b=weights[0, 0]) for module in (ej, jnp)]
    assert_close(*(jax.linear_transpose(f, x)(x) for f in maps))
    with jax.disable_jit():
        assert_close(*(f(x) for f in maps))


DTYPES = ["bool", "int8", "uint32", "bfloat16", "float16", "float32", "complex64"]


@pytest.mark.parametrize("preferred", [None, "float32", "int32", "bfloat16"])
def test_types_are_promoted_as_in_jax(preferred):
    for dtypes in itertools.product(DTYPES, repeat=2):
        if preferred and {jnp.dtype(d).kind in "biu" for d in (*dtypes, preferred)} == {
            True,
            False,
        }:
            continue
        if preferred and ("complex64" in dtypes or "bool" in dtypes):
            continue
        a, b = (jnp.arange(6).reshape(2, 3).astype(dtype) for dtype in dtypes)
        call = {"preferred_element_type": preferred}
        assert_close(*(m.einsum("ij,kj", a, b, **call) for m in (ej, jnp)))


@pytest.mark.parametrize("dtypes", [("f4", "c8"), ("f4", "f8"), ("bfloat16", "f4"), ("i4", "f4")])
def test_gradients_of_mixed_types(dtypes):
    a, b = (
        (3 * x).astype(d) if d != "c8" else x.astype(d) * (1 + 2j)
        for x, d in zip(drawn([(2, 3), (3, 2)]), dtypes, strict=True)
    )
    wrt = (1,) if dtypes[0] == "i4" else (0, 1)
    losses = [lambda a, b, m=m: abs(m.matmul(a, b) + 1).sum() for m in (ej, jnp)]
    assert_close(*(jax.grad(loss, wrt)(a, b) for loss in losses), 1e-2)


def test_scalars_are_weak():
    x = jnp.ones(3, "f4")
    for operands in [(2.0, x), (2, jnp.asarray(np.arange(3))), (2.0, jnp.full(3, 1.5))]:
        assert_close(*(f(*operands) for f in both(",i")))
        assert_close(
            *(jax.grad(lambda s, y, f=f: f(s, y).sum())(2.0, operands[1]) for f in both(",i"))
        )


def test_the_other_functions_and_forms():
    a, b, v = drawn([(4, 2, 3), (4, 3, 2), (3,)])
    for call in [
        lambda m: m.matmul(a, b),
        lambda m: m.matmul(a, v),
        lambda m: m.matmul(v, b[:1], precision="highest"),
        lambda m: m.tensordot(a, b, 0),
        lambda m: m.tensordot(a, b[0], 1),
        lambda m: m.tensordot(a, b, (2, 1)),
        lambda m: m.tensordot(np.asarray(a), b, [[-1, 0], [1, 0]]),
        lambda m: m.einsum(a, [..., 7, 1], v, [1]),
        lambda m: m.einsum(a, [9, 7, 1], b, [9, 1, 0], [0, 7], optimize="optimal"),
        lambda m: m.einsum("...j,j->", a, v),
    ]:
        assert_close(call(ej), call(jnp))
    numbers = (((2,), (1,)), ((1, 0), (2, 0)))
    assert_close(ej.dot_general(a, b, numbers), jax.lax.dot_general(a, b, numbers))


def test_wrong_calls_are_named():
    a = jnp.ones((2, 3))
    with pytest.raises(ValueError, match="label 'j'"):
        ej.einsum("ij,jk", a, a)
    with pytest.raises(TypeError, match="does not fit"):
        ej.matmul(a, a)
    with pytest.raises(TypeError, match="does not fit"):
        ej.dot_general(a, a[:1], (((0,), (0,)), ((), ())))
    with pytest.raises(TypeError, match="plain array"):
        ej.matmul(a, np.ma.ones(3))
    with pytest.raises(NotImplementedError, match="float8"):
        ej.matmul(a.astype(jnp.float8_e5m2), a.T.astype(jnp.float8_e5m2))
    with pytest.raises(NotImplementedError, match="algorithm"):
        ej.matmul(a, a.T, precision="BF16_BF16_F32")
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"RESOURCE_EXHAUSTED.*limit of 4 bytes"):
        ej.einsum("ij,kj,kl", a, a, a, memory_limit=4).block_until_ready()


def test_the_memory_limit_holds_in_both_passes():
    spec, operands = "bi,ij,bj,jk->bk", drawn([(999, 7), (7, 7), (999, 7), (7, 3)])
    limited = functools.partial(ej.einsum, spec, memory_limit=4096)
    assert_close(gradients(limited, 4)(*operands), gradients(both(spec)[1], 4)(*operands))


def test_routed_code_comes_here_only_within_the_context_and_its_thread():
    @jax.jit
    def library(a, b):
        x = jnp.matmul(jnp.einsum("ij,jk", a, b), b)
        return jax.lax.dot_general(jnp.tensordot(x, a, 1), b, (((1,), (0,)), ((), ())))

    operands, original, elsewhere = drawn([(3, 3)] * 2), jnp.einsum, []
    expected = library(*operands)
    with ej.routed(), ej.routed():
        assert calls_in(library, *operands) == 4
        assert_close(library(*operands), expected)
        narrow = [x.astype(jnp.float8_e5m2) for x in operands]
        assert calls_in(library, *narrow) == 0
        assert_close(jnp.einsum("_j,jk->_k", *operands), operands[0] @ operands[1])
        single = [x.astype("f4") for x in operands]
        thread = threading.Thread(target=lambda: elsewhere.append(calls_in(library, *single)))
        thread.start()
        thread.join()
    assert elsewhere == [0] and jnp.einsum is original
    assert calls_in(library, *operands) == 0


SHARDED = """
import einkern.jax as ej, jax, jax.numpy as jnp, numpy as np
mesh = jax.make_mesh((2,), ("d",), axis_types=(jax.sharding.AxisType.Auto,))
x, w = np.random.rand(6, 3).astype("f4"), np.random.rand(4, 3, 3).astype("f4")
x = jax.device_put(x, jax.NamedSharding(mesh, jax.P("d")))
def results(module):
    f = lambda x, w: module.einsum("bi,oij,bj->bo", x, w, x)
    mapped = jax.shard_map(f, mesh=mesh, in_specs=(jax.P("d"), jax.P()), out_specs=jax.P("d"))
    return [jax.jit(jax.grad(lambda *a: jnp.sin(g(*a)).sum(), (0, 1)))(x, w) for g in (f, mapped)]
for found, expected in zip(*(jax.tree.leaves(results(m)) for m in (ej, jnp))):
    np.testing.assert_allclose(found, expected, atol=1e-5)
"""


def test_sharded_arrays_and_shard_map():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", SHARDED], env=environment, check=True)


def test_it_lowers_for_cuda():
    lowered = jax.jit(ej.matmul).trace(*drawn([(3, 3)] * 2)).lower(lowering_platforms=("cuda",))
    assert "custom_call @einkern_environments" in lowered.as_text()


def test_our_declarations_of_the_ffi_are_those_of_its_header():
    here = Path(__file__).parent
    folders = [jax.ffi.include_dir(), here.parents[1] / "extension"]
    command = [
        "c++",
        "-std=c++17",
        "-fsyntax-only",
        "-fpermissive",
        "-w",
        *(f"-I{folder}" for folder in folders),
    ]
    subprocess.run([*command, here / "xla_layout.cpp"], check=True)


def test_a_result_of_a_lower_kind_is_converted_after_the_sum():
    a, b = jnp.full((1, 4), 0.9, "f4"), jnp.full((4, 1), 1.5, "f4")
    assert_close(*(m.matmul(a, b, preferred_element_type="int32") for m in (ej, jnp)))


@pytest.mark.parametrize("dtypes", [("bfloat16", "f2"), ("u1", "i1"), ("i4", "f4"), ("f4", "c8")])
def test_dot_general_has_its_own_rules_for_two_types(dtypes):
    a, b = (jnp.arange(3).astype(dtype) for dtype in dtypes)
    assert_close(*(m.dot_general(a, b, (((0,), (0,)), ((), ()))) for m in (ej, jax.lax)))


def test_debug_nans_finds_the_product():
    with jax.debug_nans(True), pytest.raises(FloatingPointError, match="einkern"):
        ej.matmul(jnp.zeros((2, 2)), jnp.full((2, 2), jnp.inf))
