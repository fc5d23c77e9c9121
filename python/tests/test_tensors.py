"""einkern.Tensor on every back end. CUDA's driver is the test double, whose kernels do compute."""

import gc
import pickle
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import einkern
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

DEVICES = ["opencl", "cuda"]


def whole(*shape, dtype="f4"):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


class Foreign:
    """Another library's tensor, as far as DLPack can tell."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, **options):
        self.streams.append(options.get("stream"))
        return self.tensor.__dlpack__(**options)


def test_arrays_go_to_a_back_end_and_come_back(backend):
    a, b = whole(5, 14)[:, ::2], whole(7, 3)
    result = einkern.einsum("ij,jk", a, b, backend=backend)
    assert type(result) is np.ndarray
    assert_array_equal(result, a @ b)
    assert einkern.explain("ij,jk", a, b, backend=backend).backend == backend


@pytest.mark.parametrize("backend", DEVICES)
def test_every_product_takes_a_back_end(backend):
    a = np.arange(12.0).reshape(3, 4)
    held = einkern.asarray(a, backend=backend)  # which keeps the device and its counters
    for product, arguments in [
        (einkern.matmul, ()),
        (einkern.tensordot, (1,)),
        (einkern.dot_general, ((((1,), (0,)), ((), ())),)),
    ]:
        before = einkern.counters(backend).launches
        np.testing.assert_array_equal(product(a, a.T, *arguments, backend=backend), a @ a.T)
        assert einkern.counters(held.backend).launches > before


@pytest.mark.parametrize("backend", DEVICES)
def test_a_chain_transfers_each_input_once_and_its_result(backend):
    a, b = whole(5, 5), whole(5, 3)
    before = einkern.counters(backend)
    x, y = (einkern.asarray(each, backend=backend) for each in (a, b))
    z = einkern.einsum("ij,jk,kl", x, x.T, einkern.tensordot(x, y, 1))
    z = einkern.dot_general(x @ z, y, (((0,), (0,)), ((), ())))
    einkern.synchronize(backend)
    assert z.backend == backend and einkern.counters(backend).downloads == before.downloads
    assert_array_equal(z, (a @ a @ a.T @ a @ b).T @ b)
    after = einkern.counters(backend)
    assert (after.uploads - before.uploads, after.downloads - before.downloads) == (2, 1)


@pytest.mark.parametrize(
    "take",
    [
        lambda x: x[1],
        lambda x: x[::-1, 1:, None, ::-2],
        lambda x: x[..., 2][-1, -1],
        lambda x: x[2:2],
        lambda x: x.transpose(1, 2, 0).reshape(-1, 3),
        lambda x: x.T.reshape(2, 30),
    ],
)
def test_views_are_numpys(take):
    a = np.arange(60.0).reshape(3, 4, 5)
    view = take(einkern.asarray(a, backend="opencl"))
    assert view.shape == take(a).shape
    assert_array_equal(view, take(a))


def test_writes_through_views_reach_the_storage(backend):
    expected = np.zeros((4, 4), "f4")
    tensor = einkern.empty((4, 4), "f4", backend=backend)
    with pytest.raises(ValueError, match="never been written"):
        tensor.numpy()
    for target in (expected, tensor):
        target[0] = 2.5
        target[1:, ::-1][1] = [1, 2, 3, 4]
        target[3] = target[2]
        einkern.einsum("ij,jk->ik", target[2:, :2], whole(2, 2), out=target[:2, 2:], beta=1)
    assert_array_equal(tensor, expected)
    with pytest.raises(IndexError, match="slices"):
        tensor[[0, 1]]
    old = tensor[0]
    tensor.resize(17)
    assert_array_equal(tensor, [*expected.flat, 0])
    assert_array_equal(old, expected[0])


def test_the_functions_keep_their_options(backend):
    a, b = whole(2, 3, 4), whole(4, 5)
    x = einkern.asarray(a, backend=backend)
    fortran = einkern.matmul(x, b, order="F")
    assert fortran.strides == (4, 8, 24)
    assert_array_equal(fortran, a @ b)
    assert_array_equal(b.T @ x[0].T, b.T @ a[0].T)
    stacked = einkern.empty((3, 2, 3, 5), "f4", backend=backend)
    assert einkern.matmul(x, b, out=stacked) is stacked
    assert_array_equal(stacked, np.broadcast_to(a @ b, stacked.shape))
    integers = einkern.empty((2, 3, 5), "i1", backend=backend)
    einkern.matmul(x, b, out=integers, casting="unsafe")
    assert_array_equal(integers, a @ b)
    assert_array_equal(einkern.plan("abi,ij", x, b)(x, b), a @ b)
    assert float(einkern.einsum("ijk,ijk", x, x)) == np.sum(a * a)
    again = pickle.loads(pickle.dumps(x))
    assert again.backend == backend
    assert_array_equal(again, a)


def test_beta_adds_to_what_another_back_end_wrote():
    a = whole(3, 3)
    total = einkern.asarray(np.zeros_like(a), backend="opencl")
    for backend in ("opencl", "cuda", "cpu", "opencl"):
        einkern.einsum("ij,jk", a, a, out=total, beta=1, backend=backend)
    assert_array_equal(total, 4 * a @ a)


def add_by_einsum(part, backend):
    einkern.einsum("ij->ij", np.ones(part.shape, "f4"), out=part, beta=1, backend=backend)


def add_by_expression(part, backend):
    (einkern.lazy(part) + 1).eval(part, backend=backend)


@pytest.mark.parametrize("add", [add_by_einsum, add_by_expression])
@pytest.mark.parametrize("home", ["cpu", "opencl"])  # it is shared with the array on the first
@pytest.mark.parametrize("backends", [("opencl", "opencl"), ("opencl", "cpu")])
def test_threads_that_write_their_own_columns_lose_nothing(backends, home, add):
    tensor = einkern.asarray(np.zeros((5, 6), "f4"), backend=home)

    def work(part, backend):
        for _ in range(200):
            add(part, backend)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, [tensor[:, :3], tensor[::-1, 3:]], backends))
    assert_array_equal(tensor, np.full((5, 6), 200))


def test_a_device_leaves_the_rest_of_a_shared_array_to_its_owner():
    array = np.zeros((5, 6), "f4")
    part, own_additions = einkern.asarray(array, backend="cpu")[:, ::2], 0
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(lambda: [add_by_einsum(part, "opencl") for _ in range(200)])
        while not done.done():
            array[:, 1::2] += 1
            own_additions += 1
            time.sleep(0)
    assert_array_equal(array, np.tile([200, own_additions], (5, 3)))


@pytest.mark.parametrize("backend", ["cpu", "opencl", "cuda:device=2"])
@pytest.mark.parametrize("index", [np.s_[1:3], np.s_[:, 1], np.s_[::-2, 1:4], np.s_[3, 2:3]])
def test_a_write_from_elsewhere_sends_only_its_own_elements_to_a_shared_device(index, backend):
    expected = whole(4, 5)
    tensor = einkern.asarray(expected, backend="cuda")
    exported = tensor.__dlpack__()
    before, part = einkern.counters("cuda").uploaded_bytes, tensor[index]
    einkern.einsum("...->...", expected[index], out=part, beta=2, backend=backend)
    assert einkern.counters("cuda").uploaded_bytes - before == expected[index].nbytes
    expected[index] *= 3
    assert_array_equal(tensor, expected)
    del exported


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("index", [np.s_[:5, :5], np.s_[9::-2, 1:6], np.s_[:3:-1, 9::-2]])
def test_a_triangle_comes_back_to_its_own_places_with_any_strides(index, lower):
    a, inside = whole(5, 3), (np.tril if lower else np.triu)(np.ones((5, 5), bool))
    for wrap in (np.asarray, lambda array: einkern.asarray(array, backend="cpu")):
        actual, expected = whole(9, 10), whole(9, 10)
        einkern.blas.syrk(a, lower=lower, beta=1, out=wrap(actual)[index], backend="cuda")
        expected[index] += inside * (a @ a.T)
        assert_array_equal(actual, expected)


def test_swap_refuses_an_overlap_wherever_it_runs(backend):
    array = whole(5)
    for vector in (array, einkern.asarray(array, backend="cpu")):
        with pytest.raises(ValueError, match="overlap"):
            einkern.blas.swap(vector[:3], vector[2:], backend=backend)
    assert_array_equal(array, whole(5))


def test_an_einsum_that_sums_nothing_is_a_view_of_a_tensor(backend):
    tensor = einkern.asarray(np.ones((4, 4), "f4"), backend=backend)
    einkern.einsum("ii->i", tensor[1:, :0:-1])[:] = 0
    assert_array_equal(tensor, [[1, 1, 1, 1], [1, 1, 1, 0], [1, 1, 0, 1], [1, 0, 1, 1]])
    assert einkern.einsum("ij->ji", tensor).strides == (4, 16)


def test_asarray_shares_host_memory_on_the_cpu_alone():
    a = whole(3)
    shared, copied = einkern.asarray(a, backend="cpu"), einkern.asarray(a, backend="opencl")
    a[0] = 9
    assert shared[0].item() == 9 and copied[0].item() != 9
    gone = weakref.ref(a)
    view = shared[1:]
    del a, shared
    assert gone() is not None
    del view
    assert gone() is None
    assert einkern.asarray([1, 2], ml_dtypes.bfloat16).dtype == ml_dtypes.bfloat16


def test_dlpack_shares_a_cpu_tensor_in_both_directions():
    tensor = einkern.empty((2, 3), "f4", backend="cpu")
    tensor.fill(1)
    array = np.from_dlpack(tensor[:, 1:])
    array[0, 0] = 5
    tensor[1] = 7
    assert_array_equal(tensor, [[1, 5, 1], [7, 7, 7]])
    np.from_dlpack(tensor, copy=True)[...] = 0
    del tensor
    gc.collect()
    assert_array_equal(array, [[5, 1], [7, 7]])


def test_dlpack_gives_the_host_a_copy_of_a_devices_tensor():
    a = whole(2, 3)
    assert_array_equal(np.from_dlpack(einkern.asarray(a, backend="opencl")), a)
    on_cuda = einkern.asarray(a, backend="cuda")
    assert_array_equal(np.from_dlpack(on_cuda, device="cpu"), a)
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(on_cuda, device="cpu", copy=False)


def test_dlpack_shares_cuda_memory_with_no_transfer():
    a = whole(4, 4)
    theirs = einkern.asarray(a, backend="cuda:device=2")
    foreign = Foreign(theirs[1:, ::-1])
    assert foreign.__dlpack_device__() == (2, 2)
    ours = einkern.asarray(foreign)
    before = einkern.counters(ours.backend)
    einkern.einsum("ij,jk", ours, Foreign(theirs), out=foreign)
    after = einkern.counters(ours.backend)
    assert (after.uploads, after.downloads) == (before.uploads, before.downloads)
    assert after.launches > before.launches
    assert ours.backend == "cuda:device=2" and foreign.streams == [1, 1]
    assert_array_equal(theirs[1:, ::-1], a[1:, ::-1] @ a)
    assert_array_equal(ours, a[1:, ::-1] @ a)

    theirs.__dlpack__(stream=2)  # the consumer's own default stream
    with pytest.raises(ValueError, match="stream=0"):
        theirs.__dlpack__(stream=0)


def test_cuda_memory_from_an_old_exporter_is_read_only():
    class Old(Foreign):
        def __dlpack__(self, stream=None):
            return self.tensor.__dlpack__(stream=stream)

    ours = einkern.asarray(Old(einkern.asarray(whole(2, 2), backend="cuda")))
    with pytest.raises(ValueError, match="read-only"):
        ours[0].fill(1)
    with pytest.raises(ValueError, match="read-only"):
        einkern.matmul(ours, ours, out=ours)
    with pytest.raises(BufferError, match="read-only"):
        ours.__dlpack__()
    assert not einkern.asarray(Foreign(ours))._writeable


def test_devices_are_listed_under_names_that_select_them():
    found = einkern.devices()
    assert {device.backend for device in found} == {"cpu", *DEVICES}
    for device in found:
        assert "f32" in device.dtypes
        assert (
            einkern.explain("i", (3,), dtype="f4", backend=device.selector).backend
            == device.backend
        )
    with pytest.raises(RuntimeError, match="cpu cuda opencl"):
        einkern.asarray([1], backend="metal")
