"""PyTorch's tensors as operands."""

import einkern
import numpy as np
import pytest
import torch
from torch.autograd import forward_ad


def random_tensor(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(sum(shape))
    return (3 * torch.randn(shape, generator=generator, dtype=torch.float64)).to(dtype)


@pytest.mark.parametrize("name", ["float64", "float32", "bfloat16", "complex64", "int64"])
def test_contracts_strided_tensors_as_torch_does(name):
    dtype = getattr(torch, name)
    a, b = random_tensor(7, 6, dtype=dtype)[1:, ::2].T, random_tensor(6, 5, dtype=dtype)
    result = einkern.einsum("ij,jk", a, b)
    assert result.dtype.name == name
    expected = a.to(torch.complex128) @ b.to(torch.complex128)
    np.testing.assert_allclose(result.astype("c16"), expected.numpy(), rtol=2**-8)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_tensor_is_not_copied(dtype):
    tensor = random_tensor(7, 5, dtype=dtype)[2:, ::2]
    assert einkern.transpose(tensor).ctypes.data == tensor.data_ptr()


def test_lazy_conjugation_and_negation_are_honoured():
    z = torch.complex(random_tensor(5), random_tensor(6)[1:])
    np.testing.assert_array_equal(einkern.einsum("i", z.conj()), z.numpy().conj())
    np.testing.assert_array_equal(einkern.einsum("i", z.conj().imag), -z.numpy().imag)
    with pytest.raises(ValueError, match="lazily"):
        einkern.einsum("i", z, out=torch.empty_like(z).conj())


def test_out_may_be_a_tensor():
    a, b, out = random_tensor(3, 5), random_tensor(5, 7), random_tensor(7, 3).T
    assert einkern.matmul(a, b, out=out) is out
    torch.testing.assert_close(out, a @ b)


def test_a_tensor_that_requires_a_gradient_is_refused():
    weights = random_tensor(3, 3).requires_grad_()
    for tensor in (weights, 2 * weights, torch.nn.Parameter(weights)):
        with pytest.raises(RuntimeError, match="detach"):
            einkern.einsum("ii", tensor)
    with pytest.raises(RuntimeError):
        einkern.einsum("ii", list(weights))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.complex64, torch.bool])
def test_managed_tensors_share_memory_with_torch_in_both_directions(dtype):
    theirs = random_tensor(5, 7, dtype=dtype)[1:, ::2]
    ours = einkern.asarray(theirs, backend="cpu")
    back = torch.from_dlpack(ours[1:].T)
    assert back.data_ptr() == theirs[1:].data_ptr()
    assert torch.equal(back, theirs[1:].T)
    assert torch.equal(torch.from_dlpack(einkern.asarray(theirs, backend="opencl")), theirs)


def test_a_parameter_is_taken_where_no_gradient_could_flow():
    weights = torch.nn.Parameter(random_tensor(3, 3))
    expected = weights.detach().numpy()
    np.testing.assert_array_equal(einkern.pack(weights).eval(), expected)
    assert einkern.explain("ij,jk", weights, weights).flops == 54
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            np.testing.assert_allclose(einkern.matmul(weights, weights), expected @ expected)
            np.testing.assert_array_equal(einkern.lazy(weights).eval(), expected)


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")  # PyTorch's own use of it
def test_a_forward_mode_tangent_is_refused():
    x = random_tensor(3)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, x)
        for use in [
            lambda: einkern.einsum("i,i", dual, x),
            lambda: einkern.einsum("i", x, out=dual),
            lambda: einkern.einsum("i,i", x, x, alpha=dual[0]),
            lambda: einkern.lazy(dual),
            lambda: einkern.lazy((1j * dual).conj()),
        ]:
            with pytest.raises(TypeError, match="tangent"):
                use()
        assert einkern.einsum("i,i", x, x) == pytest.approx(float(x @ x))
    for transform in (lambda f: torch.func.jvp(f, (x,), (x,)), lambda f: torch.vmap(f)(x[None])):
        with pytest.raises((TypeError, RuntimeError)):
            transform(lambda t: torch.as_tensor(einkern.einsum("i,i", t, t)))


def test_a_subclass_is_refused_only_if_it_changes_what_operations_mean():
    class Plain(torch.Tensor):
        pass

    class Logarithms(torch.Tensor):
        @classmethod
        def __torch_function__(cls, *arguments, **options):
            return super().__torch_function__(*arguments, **options)

    x = random_tensor(3)
    assert einkern.einsum("i->", x.as_subclass(Plain)) == pytest.approx(float(x.sum()))
    with pytest.raises(TypeError, match="__torch_function__"):
        einkern.einsum("i->", x.as_subclass(Logarithms))
    with pytest.raises(TypeError, match=r"(?i)sparse"):
        einkern.einsum("i->", x.to_sparse())


def test_autograd_notices_that_out_was_overwritten():
    weights, saved = random_tensor(3).requires_grad_(), random_tensor(3)
    loss = weights @ saved
    einkern.einsum("i->i", np.zeros(3), out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize(
    "move",
    [
        lambda t: t.share_memory_(),
        lambda t: t.resize_(1 << 20),
        lambda t: t.resize_(2),
        lambda t: t.untyped_storage().resize_(0),
        lambda t: t.set_(torch.zeros(9, dtype=t.dtype)),
    ],
)
def test_memory_that_a_tensor_has_given_up_is_never_read(move):
    tensor = torch.ones(9, dtype=torch.complex64)
    expr, shared = einkern.lazy(tensor) + 0, einkern.asarray(tensor, backend="cpu")[1:]
    uses = [
        expr.eval,
        (1 + einkern.lazy(np.ones(9)) * expr).sum().eval,
        einkern.compile(expr),
        einkern.lazy(shared).eval,
        shared.numpy,
        lambda: shared.fill(1),
        lambda: shared @ shared,
    ]
    for use in uses:
        use()
    move(tensor)
    for use in uses:
        with pytest.raises(RuntimeError, match="resized or moved"):
            use()


def test_an_expression_sees_later_writes_through_lazy_flags():
    z = torch.zeros(2, dtype=torch.complex64)
    conjugate, negated = einkern.lazy(z.conj()), einkern.lazy(z.conj().imag)
    z[0] = 1 + 2j
    assert (conjugate.eval().tolist(), negated.eval().tolist()) == ([1 - 2j, 0], [-2, 0])
    z.share_memory_()
    with pytest.raises(RuntimeError, match="resized or moved"):
        conjugate.eval()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_view_writes_to_its_tensor_and_pins_it_as_numpy_does(dtype):
    tensor = torch.ones(2, 2, dtype=dtype)
    einkern.einsum("ii->i", tensor)[:] = 0
    assert tensor.tolist() == [[0, 1], [1, 0]]
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.untyped_storage().resize_(1 << 20)
    with pytest.raises(ValueError, match="read-only"):
        einkern.einsum("ii->i", torch.ones(2, 2, dtype=torch.complex64).conj())[:] = 0
