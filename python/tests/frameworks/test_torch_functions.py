"""einkern.torch against PyTorch's own functions, under each of its transformations."""

import contextlib
import functools
import itertools
import subprocess
import sys
from unittest import mock

import einkern.torch as et
import pytest
import torch
from einkern import _einkern
from einkern.torch import _operator
from torch import einsum as imported_earlier
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*torch.jit.*:DeprecationWarning", "ignore::FutureWarning"
)

CASES = [
    ("ij,jk->ik", [(3, 5), (5, 2)]),
    ("bqhd,bkhd->bhqk", [(2, 3, 2, 3), (2, 1, 2, 3)]),
    ("...ij,...jk", [(2, 1, 3, 2), (3, 2, 2)]),
    ("iij,jk->k", [(3, 3, 2), (2, 3)]),
    ("ij,ij->i", [(3, 1), (3, 2)]),
    ("...a,b->b", [(2, 3), (2,)]),
    ("abcb->ca", [(2, 3, 2, 3)]),
    ("bi,oij,bj->bo", [(3, 2), (2, 2, 3), (3, 3)]),
    ("ab,bc,cd,da,,b", [(2, 3), (3, 2), (2, 2), (2, 2), (), (3,)]),
    ("ij,jk->ik", [(3, 0), (0, 2)]),
]
SOME = [CASES[k] for k in (1, 3, 6, 7)]


def drawn(shapes, dtype=torch.float64, seed=0, requires_grad=True):
    generator = torch.Generator().manual_seed(seed)
    return [
        torch.randn(shape, dtype=dtype, generator=generator, requires_grad=requires_grad)
        for shape in shapes
    ]


def both(spec):
    return functools.partial(et.einsum, spec), functools.partial(torch.einsum, spec)


def loss(function):
    return lambda *operands: function(*operands).sin().abs().sum()


def with_gradients(function, operands):
    value = function(*operands)
    return value, torch.autograd.grad(value.sin().abs().sum(), operands)


def watching_the_kernel():
    return mock.patch.object(_einkern, "torch_environments", wraps=_einkern.torch_environments)


def calls_of_the_operator(run):
    with watching_the_kernel() as kernel:
        run()
    return kernel.call_count


def test_importing_einkern_imports_neither_framework():
    code = "import einkern, sys; assert not {'torch', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize(("spec", "shapes"), CASES)
def test_values_and_derivatives_of_both_orders_and_modes(spec, shapes, dtype):
    ours, theirs = both(spec)
    operands = drawn(shapes, dtype)
    assert_close(with_gradients(ours, operands), with_gradients(theirs, operands))
    assert gradcheck(ours, operands, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(ours, operands, check_fwd_over_rev=True, fast_mode=True)


def test_any_subset_takes_one_call_each_way():
    spec, shapes = CASES[7]
    for wanted in list(itertools.product([False, True], repeat=3))[1:]:
        operands = [x.requires_grad_(w) for x, w in zip(drawn(shapes), wanted, strict=True)]
        leaves = [x for x in operands if x.requires_grad]
        ours, theirs = (loss(f)(*operands) for f in both(spec))
        expected = torch.autograd.grad(theirs, leaves)
        assert calls_of_the_operator(ours.backward) == 1
        assert_close(tuple(x.grad for x in leaves), expected)


def test_a_tensor_is_saved_only_for_the_gradients_of_others():
    x, w = drawn([(3, 3), (3, 3)])
    changed = x * 1
    result = et.matmul(changed, w.detach())
    changed += 1
    result.sum().backward()
    result = et.matmul(changed, w)
    changed += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_a_result_can_be_changed_in_place():
    operands = drawn([(3, 5), (5, 2)])
    found, expected = (
        with_gradients(lambda *x, f=f: f(*x).relu_(), operands) for f in (et.matmul, torch.matmul)
    )
    assert_close(found, expected)


def test_a_gradient_has_the_layout_of_its_tensor():
    x, w = drawn([(4, 5), (3, 2, 5)])
    found = torch.autograd.grad(et.einsum("bi,ijk", x, w.permute(2, 0, 1)).sum(), w)[0]
    assert found.is_contiguous()


@pytest.mark.parametrize(
    "view", [torch.conj, torch._neg_view, lambda x: x.conj().imag, lambda x: x.mH]
)
def test_conjugated_and_negated_views(view):
    operands = drawn([(4, 4), (4, 4)], torch.complex128)
    found, expected = (
        with_gradients(lambda a, b, f=f: f(view(a), view(b)).conj(), operands)
        for f in both("ij,jk->ki")
    )
    assert_close(found, expected)


@pytest.mark.parametrize(("spec", "shapes"), SOME)
def test_vmap_along_any_axes(spec, shapes):
    for axes in list(itertools.product([None, 0, -1], repeat=len(shapes)))[1:]:
        batched = [
            s if a is None else (4, *s) if a == 0 else (*s, 4)
            for s, a in zip(shapes, axes, strict=True)
        ]
        operands, everything = drawn(batched), tuple(range(len(shapes)))
        found, expected = (
            (
                with_gradients(torch.vmap(f, axes), operands),
                torch.vmap(torch.func.grad(loss(f), everything), axes)(*operands),
            )
            for f in both(spec)
        )
        assert_close(found, expected)


def forward_twice(function, wrt):
    return torch.func.jacfwd(torch.func.jacfwd(function, wrt), wrt)


@pytest.mark.parametrize(("spec", "shapes"), SOME)
@pytest.mark.parametrize(
    "transform", [torch.func.jacrev, torch.func.jacfwd, torch.func.hessian, forward_twice]
)
def test_jacobians_and_hessians(spec, shapes, transform):
    operands, everything = drawn(shapes), tuple(range(len(shapes)))
    assert_close(
        *(transform(lambda *x, f=f: f(*x).sin(), everything)(*operands) for f in both(spec))
    )


def test_the_older_vmap_of_autograd():
    operands = tuple(drawn(CASES[7][1]))
    jacobian = functools.partial(torch.autograd.functional.jacobian, vectorize=True)
    assert_close(*(jacobian(f, operands) for f in both(CASES[7][0])))


def test_a_tangent_is_kept_without_gradients():
    a, b, t = drawn([(3, 3)] * 3, requires_grad=False)
    with torch.no_grad(), forward_ad.dual_level():
        assert_close(
            forward_ad.unpack_dual(et.matmul(forward_ad.make_dual(a, t), b)).tangent, t @ b
        )


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize(
    ("equation", "shapes", "wanted", "shape"),
    [
        ("ij,jk->ik", [(3, 5), (5, 2)], [2], (3, 2)),
        ("iij,jk->k", [(2, 3), (3,)], [0], (4, 4, 2)),
        ("bi,oij,bj->bo", [(3, 2), (2, 2, 3), (3, 3), (3, 2)], [0, 2, 3], ()),
    ],
)
@pytest.mark.filterwarnings("ignore:The .grad attribute")  # which opcheck reads itself
def test_opcheck(equation, shapes, wanted, shape, dtype):
    arguments = (equation, drawn(shapes, dtype), wanted, shape, 0)
    results = torch.library.opcheck(torch.ops.einkern.environments.default, arguments)
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.filterwarnings("ignore:Torchinductor does not support code generation for complex")
def test_compile_makes_one_graph(dynamic, dtype):
    def model(module, x, w, v):
        hidden = module.einsum("bi,oij,bj->bo", x, w.transpose(1, 2), x.conj()) * 0.1
        return module.tensordot(module.matmul(hidden, v.mH), v, dims=([1], [0])) * 0.1

    torch.compiler.reset()
    compiled = torch.compile(functools.partial(model, et), fullgraph=True, dynamic=dynamic)
    for batch in (6, 7):
        operands = drawn([(batch, 3), (4, 3, 3), (5, 4)], dtype)
        expected = with_gradients(functools.partial(model, torch), operands)
        assert_close(with_gradients(compiled, operands), expected, rtol=1e-4, atol=1e-4)
    assert calls_of_the_operator(lambda: with_gradients(compiled, operands)) == 6


def test_compile_of_torch_func_and_of_routed_code():
    spec, shapes = CASES[7]
    operands = drawn([(4, *shape) for shape in shapes], requires_grad=False)
    ours, theirs = (torch.vmap(torch.func.grad(loss(f), 1)) for f in both(spec))
    compile = functools.partial(torch.compile, fullgraph=True, backend="aot_eager")
    assert_close(compile(ours)(*operands), theirs(*operands))
    a, b = drawn([(3, 5), (5, 2)])
    compiled = compile(lambda a, b: torch.einsum("ij,jk", a, b).sin() @ b.T)
    with et.routed():
        found = compiled(a, b)
        assert calls_of_the_operator(lambda: compiled(a, b)) == 2
    assert_close(found, (a @ b).sin() @ b.T)


def test_plain_tensors_pass_the_dispatcher_by_and_a_mode_sees_the_operator():
    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args, kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    seen, operands = [], drawn([(3, 3)] * 2)
    with mock.patch.object(_operator, "environments") as dispatched:
        et.matmul(*operands).sum().backward()
    assert not dispatched.called
    with Watching():
        et.matmul(*operands)
    assert seen == [torch.ops.einkern.environments.default]


def test_an_exported_program_can_be_trained():
    class Model(torch.nn.Module):
        def forward(self, x, w):
            return et.einsum("bi,oij,bj->bo", x, w, x)

    operands = drawn([(5, 3), (4, 3, 3)])
    exported = torch.export.export(Model(), tuple(operands))
    assert "einkern.environments" in str(exported)
    assert_close(with_gradients(exported.module(), operands), with_gradients(Model(), operands))


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except RuntimeError:
        return None


DTYPES = [torch.int32, torch.bfloat16, torch.float32, torch.float64, torch.complex64]


@pytest.mark.parametrize("is_autocast", [False, True])
@pytest.mark.parametrize(
    ("name", "arguments", "shapes"),
    [
        ("einsum", ["ij,jk"], [(2, 3), (3, 2)]),
        ("einsum", ["ij,jk"], [(2, 1), (1, 2)]),
        ("tensordot", [], [(2, 3), (2, 3)]),
        ("einsum", ["ij,ij->ij"], [(2, 3), (2, 3)]),
        ("einsum", ["ij,k->ik"], [(2, 3), (2,)]),
        ("einsum", ["i,"], [(2,), ()]),
        ("einsum", ["ii"], [(3, 3)]),
        ("einsum", ["ij->ji"], [(2, 3)]),
        ("matmul", [], [(2, 3), (3, 2)]),
        ("tensordot", [], [(2, 3, 2), (3, 2, 2)]),
    ],
)
def test_types_are_promoted_or_refused_as_in_pytorch(name, arguments, shapes, is_autocast):
    for dtypes in itertools.product(DTYPES, repeat=len(shapes)):
        operands = [torch.ones(s, dtype=d) for s, d in zip(shapes, dtypes, strict=True)]
        with torch.autocast("cpu", enabled=is_autocast):
            found, expected = (
                outcome(getattr(m, name), *arguments, *operands) for m in (et, torch)
            )
        assert (found is None) == (expected is None), dtypes
        assert_close(found, expected, msg=lambda text, dtypes=dtypes: f"{dtypes}: {text}")


def test_gradients_under_autocast_have_their_own_types():
    operands = drawn([(8, 16), (16, 4)], torch.float32)
    with torch.autocast("cpu"):
        found, expected = (with_gradients(f, operands) for f in both("ij,jk->ik"))
    assert found[0].dtype == torch.bfloat16
    assert_close(found, expected, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("left", [(), (3,), (2, 3), (2, 1), (4, 2, 3), (5, 1, 2, 3)])
@pytest.mark.parametrize("right", [(3,), (3, 5), (4, 3, 5), (2, 3, 1)])
def test_matmul_of_any_ranks(left, right):
    operands = drawn([left, right])
    assert_close(*(outcome(with_gradients, f, operands) for f in (et.matmul, torch.matmul)))


@pytest.mark.parametrize(
    "dims",
    [
        0,
        1,
        2,
        4,
        -1,
        ([1], [0]),
        ([-1, 0], [0, 2]),
        ([0], [0]),
        ([1, 1], [0, 1]),
        torch.tensor([[1], [1]]),
    ],
)
def test_tensordot_of_any_axes(dims):
    operands = drawn([(2, 3, 3), (3, 3, 2)])
    assert_close(*(outcome(f, *operands, dims) for f in (et.tensordot, torch.tensordot)))


def test_the_other_forms_of_a_call():
    a, b = drawn([(2, 3, 4), (4, 5)], requires_grad=False)
    assert_close(et.einsum("... j, j k", [a, b]), a @ b)
    assert_close(et.einsum(a, [..., 30, 1], b, [1, 2]), torch.einsum(a, [..., 30, 1], b, [1, 2]))
    assert_close(et.einsum(a, [0, 1, 51], b, [51, 2], [2, 0]), (a @ b).sum(1).T)
    assert et.einsum("ijk->kji", a).data_ptr() == a.data_ptr()
    out = torch.empty(0, dtype=a.dtype)
    assert et.matmul(a, b, out=out) is out
    assert_close(out, a @ b)
    assert et.matmul(a.to("meta"), b.to("meta")).shape == (2, 3, 5)
    with torch.inference_mode():
        assert_close(et.matmul(a * 1, b), a @ b)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ij,jk", "label 'j' of 'ij,jk->ik' has extent 2 in operand 1"),
        ("ijk,jk", "operand 0 has 2 axes"),
        ("ij", "1 terms, but there are 2 operands"),
        ("ij,ij->ii", "in the output twice"),
        ("ij,ij->k", "in no input"),
        ("i.j,ij", "is not labels"),
    ],
)
def test_a_wrong_equation_is_named(spec, message):
    with pytest.raises(RuntimeError, match=message):
        et.einsum(spec, *drawn([(2, 3), (2, 3)]))


def test_what_cannot_be_read_is_refused_and_left_to_pytorch_when_routed():
    dense = torch.eye(3)
    with pytest.raises((RuntimeError, NotImplementedError)):
        et.matmul(dense.to_sparse(), dense)
    with pytest.raises(TypeError, match="must be a Tensor"):
        et.matmul(dense, dense.numpy())
    with et.routed():
        assert calls_of_the_operator(lambda: dense.to_sparse() @ dense) == 0


def test_routed_code_comes_here_only_within_the_context():
    a, b = drawn([(3, 3), (3, 3)])

    def library():
        x = imported_earlier("ij,jk", a, b) @ b
        x = torch.tensordot(torch.matmul(x, a).matmul(b), a, 1)
        return torch.einsum(x, [0, 1], b, [1, 2])

    with et.routed():
        found = library()
        assert calls_of_the_operator(library) == 6
    assert calls_of_the_operator(library) == 0
    assert_close(found, library())
    assert calls_of_the_operator(found.sum().backward) == 6


def test_the_memory_limit_holds_in_both_passes():
    spec, operands = "bi,ij,bj,jk->bk", drawn([(999, 7), (7, 7), (999, 7), (7, 3)])
    limited = functools.partial(et.einsum, spec, memory_limit=4096)
    with watching_the_kernel() as kernel:
        assert_close(with_gradients(limited, operands), with_gradients(both(spec)[1], operands))
    assert [call.args[5] for call in kernel.call_args_list] == [4096, 4096]
    with pytest.raises(MemoryError, match="memory limit of 4 bytes"):
        et.einsum(spec, *operands, memory_limit=4)


THREADS = """
import os, time, torch, einkern.torch as et
def busy():
    tasks = os.listdir("/proc/self/task")
    return {t: int(open(f"/proc/self/task/{t}/schedstat").read().split()[0]) for t in tasks}
a = torch.rand(1200, 1200)
torch.set_num_threads(3)
a.sin()
for threads in (3, 1):
    torch.set_num_threads(threads)
    time.sleep(0.3)
    before = busy()
    assert torch.allclose(et.matmul(a, a)[0], a[0] @ a)
    after = busy()
    assert after.keys() <= before.keys(), "einkern started threads of its own"
    print(sum(after[t] > before[t] for t in after))
"""


def test_it_runs_on_as_many_of_pytorchs_own_threads_as_that_has():
    done = subprocess.run(
        [sys.executable, "-c", THREADS], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["3", "1"]


def test_its_threads_flush_to_zero_as_the_caller_does():
    a = torch.full((700, 700), 2.0**-70)
    assert et.matmul(a, a).count_nonzero() == a.numel()
    torch.set_flush_denormal(True)
    try:
        flushed = et.matmul(a, a)
    finally:
        torch.set_flush_denormal(False)
    assert flushed.count_nonzero() == 0


@pytest.mark.parametrize("use_reentrant", [False, True])
@pytest.mark.parametrize("is_routed_within", [False, True])
def test_a_checkpoint_computes_the_same_again(use_reentrant, is_routed_within):
    def block(x, w):
        with et.routed() if is_routed_within else contextlib.nullcontext():
            return (x @ w).sin() @ w

    operands = drawn([(4, 4)] * 2)
    expected = torch.autograd.grad(block(*operands).sum(), operands)
    with et.routed():
        total = checkpoint(block, *operands, use_reentrant=use_reentrant).sum()
    assert (calls_of_the_operator(total.backward) > 0) == is_routed_within
    assert_close(tuple(x.grad for x in operands), expected)


def test_tracers_that_cannot_hold_the_operator_get_pytorchs_own_when_routed():
    def square(x):
        return torch.matmul(x, x)

    (x,) = drawn([(3, 3)])
    with et.routed():
        traced = [torch.jit.trace(square, x), torch.fx.symbolic_trace(square)]
        assert_close(torch.matmul(x1=x, x2=x), square(x))
    assert_close([each(x) for each in traced], [x @ x] * 2)
    with pytest.raises(RuntimeError, match=r"use torch\.export"):
        torch.jit.trace(lambda x: et.matmul(x, x), x)


def test_a_sparse_cotangent():
    operands, rows = drawn([(3, 3)] * 2), torch.tensor([[0, 2, 1]])
    picked = [torch.gather(m.matmul(*operands), 0, rows, sparse_grad=True) for m in (et, torch)]
    assert_close(*(torch.autograd.grad(each.sum(), operands) for each in picked))
