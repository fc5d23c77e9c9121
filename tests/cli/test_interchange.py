"""The command reads what NumPy and the safetensors package write, and they read what it writes."""

import io
import json
import os
import pickle
import subprocess
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

COMMAND = os.path.join(os.environ["EINKERN_BUILD"], "einkern")
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8"]
random = np.random.default_rng(1)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def einkern(*words, stdin=b""):
    ran = subprocess.run([COMMAND, *words], input=stdin, capture_output=True, check=False)
    assert (ran.returncode, ran.stderr) == (0, b"")
    return ran.stdout


def refusal(*words):
    ran = subprocess.run([COMMAND, *words], capture_output=True, text=True, check=False)
    assert (ran.returncode, ran.stdout) == (1, "")
    return ran.stderr


def loaded(name, stdin=b""):
    return np.load(io.BytesIO(einkern("einsum", "...", name, "-o", "-", stdin=stdin)))


def drawn(dtype, shape=(3, 5)):
    values = random.uniform(0, 100, shape) + 1j * random.uniform(-1, 1, shape)
    return np.array(values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_member_of_an_npz_is_read(save):
    arrays = {dtype: drawn(dtype) for dtype in [*TYPES, "c16"]}
    arrays |= {"layer/kernel:0": drawn("f8").T, "é": drawn("f4", ()), "none": drawn("f4", (0, 2))}
    save("x.npz", **arrays, swapped=arrays["c8"].astype(">c8"))
    for name, array in arrays.items():
        assert_same(loaded(f"x.npz:{name}"), array)
    assert_same(loaded("x.npz:swapped"), arrays["c8"])
    with open("x.npz", "rb") as file:
        assert_same(loaded("-:f4", stdin=file.read()), arrays["f4"])


def test_a_result_joins_an_npz_that_is_its_input_and_other_files_stay():
    a, b = drawn("i8"), drawn("i8", (5, 2))
    np.savez_compressed("x.npz", a=a, b=b, objects=np.array([{}]))
    with zipfile.ZipFile("x.npz", "a") as archive:
        archive.writestr("README", "hello")
    einkern("matmul", "x.npz:a", "x.npz:b", "-o", "x.npz")
    einkern("einsum", "ij->ji", "x.npz:a", "-o", "x.npz:a")
    with np.load("x.npz") as found:
        assert sorted(found) == ["README", "a", "b", "objects", "result"]
        assert_same(found["result"], a @ b)
        assert_same(found["a"], a.T)
        assert_same(found["b"], b)
        assert found["README"] == b"hello"


def test_an_npz_goes_down_a_pipe():
    np.save("a.npy", a := drawn("c16"))
    with np.load(
        io.BytesIO(einkern("einsum", "ij", "a.npy", "-o", "-:z", "--format=npz"))
    ) as found:
        assert_same(found["z"], a)


def test_pickled_and_structured_arrays_are_listed_and_refused_by_name():
    fields = np.zeros(3, [("a]'", "f4"), ("b", "i2", (2, 2))])
    np.savez("x.npz", objects=np.array([{}, 1]), fields=fields, fine=(fine := drawn("f4")))
    assert "x.npz:objects: holds pickled Python objects" in refusal("einsum", "i", "x.npz:objects")
    assert "x.npz:fields: holds a structured array" in refusal("einsum", "i", "x.npz:fields")
    assert_same(loaded("x.npz:fine"), fine)
    assert json.loads(einkern("info", "x.npz", "--json"))["tensors"] == [
        {"name": "objects", "unreadable": "pickled Python objects ('|O')", "shape": [2]},
        {"name": "fields", "unreadable": "a structured array", "shape": [3]},
        {"name": "fine", "dtype": "f32", "bytes": 60, "shape": [3, 5]},
    ]
    with open("x.pkl", "wb") as file:
        pickle.dump(fine, file)
    assert "x.pkl: is a Python pickle" in refusal("info", "x.pkl")
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.write("x.pkl", "model/data.pkl")
    assert "a pickle, as PyTorch saves" in refusal("info", "model.pt")


def test_a_member_that_claims_more_than_it_has_or_is_there_twice_is_refused():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (2**60,)}
    )
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", header.getvalue() + bytes(1000))
    assert "x.npz:a: truncated" in refusal("einsum", "i", "x.npz")
    with zipfile.ZipFile("x.npz", "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr("a.npy", b"")
    assert "two members named 'a.npy'" in refusal("einsum", "i", "x.npz:a")


def test_arrays_that_numpy_appends_to_one_file_are_all_read():
    arrays = [drawn("u1"), drawn("f8").T, drawn("c8", ())]
    with open("x.npy", "wb") as file:
        for array in arrays:
            np.save(file, array)
    for place, array in enumerate(arrays):
        assert_same(loaded(f"x.npy:{place}"), array)


def test_bfloat16_that_numpy_saves_without_its_type_is_refused_by_name():
    np.save("x.npy", drawn(ml_dtypes.bfloat16))
    np.savez("x.npz", a=drawn(ml_dtypes.bfloat16))
    for name in ["x.npy", "x.npz"]:
        assert "bf16" in refusal("einsum", "ij", name)


def test_every_type_of_safetensors_is_read_and_written():
    arrays = {dtype: drawn(dtype) for dtype in TYPES} | {"bf16": drawn(ml_dtypes.bfloat16)}
    arrays |= {"scalar": drawn("f4", ()), "none": drawn("f4", (0, 2))}
    save_file(arrays, "in.safetensors")
    for name in arrays:
        einkern("einsum", "...", f"in.safetensors:{name}", "-o", f"out.safetensors:{name}")
    found = load_file("out.safetensors")
    assert found.keys() == arrays.keys()
    for name, array in arrays.items():
        assert_same(found[name], array)
    product = einkern("einsum", "ij,kj", "in.safetensors:f2", "in.safetensors:bf16", "-o", "-")
    expected = arrays["f2"].astype("f4") @ arrays["bf16"].astype("f4").T
    np.testing.assert_allclose(np.load(io.BytesIO(product)), expected, rtol=1e-6, strict=True)


def test_a_fortran_order_array_keeps_its_values_through_safetensors():
    np.save("a.npy", a := np.asfortranarray(drawn("f8", (2, 3, 4))))
    einkern("einsum", "ijk", "a.npy", "-o", "a.safetensors:a")
    assert_same(load_file("a.safetensors")["a"], a)
    assert_same(loaded("a.safetensors"), a)


def test_adding_to_safetensors_keeps_the_metadata():
    save_file({"w": (w := drawn("u1"))}, "m.safetensors", metadata={"format": 'p"t\n'})
    einkern("einsum", "ij->j", "m.safetensors:w", "-o", "m.safetensors:sums", "--dtype", "i64")
    with safetensors.safe_open("m.safetensors", "np") as found:
        assert found.metadata() == {"format": 'p"t\n'}
        assert_same(found.get_tensor("w"), w)
        assert_same(found.get_tensor("sums"), w.sum(0, dtype="i8"))


@pytest.mark.parametrize("delimiter", [" ", ",", "\t", ";", ", ", " | "])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_savetxt_is_read_to_the_bit(delimiter, dtype):
    a = drawn(dtype) * 10.0 ** random.integers(-300, 300, (3, 5))
    a[0, 0], a[1, 1], a[2, 2] = np.nan, -np.inf, 5e-324
    np.savetxt("a.txt", a, delimiter=delimiter, header="run 7\n3 by 5", footer="end")
    assert_same(loaded("a.txt"), a)


@pytest.mark.parametrize(("name", "delimiter"), [("a.csv", ","), ("a.TSV", "\t"), ("a.txt", None)])
@pytest.mark.parametrize("dtype", ["f8", "c16", "i8"])
def test_loadtxt_reads_our_text_to_the_bit(name, delimiter, dtype):
    np.save("a.npy", a := drawn(dtype) * 2**55 + 1)
    einkern("einsum", "ij", "a.npy", "-o", name)
    assert_same(np.loadtxt(name, dtype, delimiter=delimiter), a)
    assert_same(loaded(name), a)
