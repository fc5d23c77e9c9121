"""PyTorch's tensors as operands."""

import einkern
import numpy as np
import pytest
import torch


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
