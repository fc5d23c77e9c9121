"""einkern beside PyTorch on a real NVIDIA GPU: shared memory, and the order of their streams."""

import einkern
import einkern.torch
import pytest
import torch

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
DTYPES = [*FLOATS, torch.complex64, torch.complex128]
BUSY_CYCLES = 200_000_000  # a tenth of a second


def whole(*shape, dtype=torch.float32):
    """Small whole numbers, whose sums are exact in any order."""
    parts = torch.randint(-2, 3, (*shape, 2), device="cuda").double()
    return (torch.view_as_complex(parts) if dtype.is_complex else parts[..., 0]).to(dtype)


def exactly(spec, *operands):
    widest = torch.complex128 if operands[0].is_complex() else torch.float64
    return torch.einsum(spec, *(each.to(widest) for each in operands)).to(operands[0].dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("spec", "shapes"),
    [
        ("ij,jk->ik", [(257, 131), (131, 199)]),
        ("aebf,dfce->abcd", [(13, 17, 19, 11), (23, 11, 7, 17)]),
        ("bij,jk,bkl->bil", [(5, 9, 7), (7, 3), (5, 3, 11)]),
    ],
)
def test_products_of_its_tensors_are_its_own(dtype, spec, shapes):
    operands = [whole(*shape, dtype=dtype) for shape in shapes]
    found = torch.from_dlpack(einkern.einsum(spec, *operands))
    assert found.is_cuda and torch.equal(found, exactly(spec, *operands))


def test_a_repeated_network_follows_its_inputs_and_their_addresses():
    spec = "ab,bc,cd,de,ef,fg,gh,hi->ai"
    sets = [[whole(5, 5) for _ in range(8)] for _ in range(2)]
    ours = [[einkern.asarray(operand) for operand in each] for each in sets]
    plan = einkern.plan(spec, *ours[0])
    for turn in range(20):
        which = turn // 7 % 2
        sets[which][turn % 8].copy_(whole(5, 5))
        assert torch.equal(torch.from_dlpack(plan(*ours[which])), exactly(spec, *sets[which]))


def test_its_memory_is_shared_with_no_transfer():
    a, out = whole(300, 300), torch.zeros(300, 600, device="cuda")
    before = einkern.counters("cuda")
    einkern.matmul(a, a.T, out=out[:, ::2])
    after = einkern.counters("cuda")
    assert torch.equal(out[:, ::2], exactly("ij,kj->ik", a, a)) and not out[:, 1::2].any()
    assert (after.uploads, after.downloads) == (before.uploads, before.downloads)


def test_we_wait_for_an_input_that_a_side_stream_has_yet_to_write():
    a, values = torch.zeros(200, 200, device="cuda"), whole(200, 200)
    einkern.matmul(a, a)  # compiling would hide a missing wait
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        a.copy_(values)
        found = einkern.matmul(a, a).numpy()
    assert (found == exactly("ij,jk->ik", values, values).cpu().numpy()).all()


def test_a_side_stream_waits_for_our_result():
    values = whole(200, 200)
    ours = einkern.asarray(values)
    einkern.matmul(ours, ours.T)
    torch.cuda.synchronize()
    torch.cuda._sleep(BUSY_CYCLES)  # on the default stream, which is ours too
    product = ours @ ours
    with torch.cuda.stream(torch.cuda.Stream()):
        found = torch.from_dlpack(product).clone()
    torch.cuda.synchronize()
    assert torch.equal(found, exactly("ij,jk->ik", values, values))


def test_a_result_that_it_drops_is_not_reused_under_its_queued_work():
    values = whole(200, 200)
    ours = einkern.asarray(values)
    with torch.cuda.stream(torch.cuda.Stream()):
        product = torch.from_dlpack(ours @ ours)
        torch.cuda._sleep(BUSY_CYCLES)
        found = product.clone()
        del product
    einkern.matmul(ours.T, ours)
    torch.cuda.synchronize()
    assert torch.equal(found, exactly("ij,jk->ik", values, values))


@pytest.mark.parametrize("dtype", DTYPES)
def test_gradients_are_its_own(dtype):
    spec, shapes = "bi,oij,bj->bo", [(5, 3), (2, 3, 3), (5, 3)]
    operands = [whole(*shape, dtype=dtype).requires_grad_() for shape in shapes]
    cotangent = whole(5, 2, dtype=dtype)
    found, expected = einkern.torch.einsum(spec, *operands), exactly(spec, *operands)
    assert found.is_cuda and torch.equal(found, expected)
    gradients = [torch.autograd.grad(each, operands, cotangent) for each in (found, expected)]
    assert all(map(torch.equal, *gradients))


def test_its_functions_queue_on_the_current_stream_and_do_not_wait():
    a, values = torch.zeros(200, 200, device="cuda"), whole(200, 200)
    einkern.torch.matmul(a, a)  # compiling would take longer than the sleep
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(BUSY_CYCLES)
        a.copy_(values)
        found = einkern.torch.matmul(a, a)
        assert not stream.query()
    stream.synchronize()
    assert torch.equal(found, exactly("ij,jk->ik", values, values))
