"""A program written against version 0.1. Every later release must pass it unedited."""

import inspect
import operator
import pickle
from pathlib import Path

import einkern
import einkern.dask
import numpy as np
import pytest

LINES = Path(__file__).with_name("signatures_0_1.txt").read_text().splitlines()
A = np.array([[1.0, 2.0], [3.0, 4.0]])
SQUARE = [[7, 10], [15, 22]]


@pytest.mark.parametrize("line", [line for line in LINES if "(" in line])
def test_a_function_takes_what_it_took(line):
    name, _, parameters = line.partition("(")
    then = inspect.signature(eval(f"lambda {parameters[:-1]}: None")).parameters
    now = inspect.signature(operator.attrgetter(name)(einkern)).parameters
    for place, old in enumerate(then.values()):
        new = now[old.name] if old.kind >= old.KEYWORD_ONLY else list(now.values())[place]
        assert new.name == old.name or old.kind == old.POSITIONAL_ONLY
        assert new.kind in (old.kind, old.POSITIONAL_OR_KEYWORD)
        assert old.default is old.empty or new.default == old.default
    added = [new for new in now.values() if new.name not in then]
    assert all(new.default is not new.empty or new.kind == new.VAR_KEYWORD for new in added)


@pytest.mark.parametrize("line", [line for line in LINES if "(" not in line])
def test_a_class_has_what_it_had(line):
    name, _, attributes = line.partition(": ")
    kind = getattr(einkern, name)
    if issubclass(kind, tuple):  # which a program may unpack
        assert list(kind._fields) == attributes.split()
    assert set(attributes.split()) <= {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}


def test_products():
    assert einkern.einsum("ij,jk", A, A).tolist() == SQUARE
    assert einkern.einsum(A, [0, 1], A, [1, 2], backend="cpu").tolist() == SQUARE
    assert einkern.matmul(A, A, dtype="f4").dtype == np.float32
    assert einkern.tensordot(A, A) == 30
    assert einkern.dot_general(A, A, (((1,), (0,)), ((), ()))).tolist() == SQUARE
    assert einkern.blas.gemm(A, A, alpha=2, beta=-1, out=A @ A).tolist() == SQUARE
    with pytest.raises(ValueError, match="'j'"):
        einkern.einsum("ij,jk", A, np.ones((3, 3)))


def test_plans_tensors_and_expressions():
    plan = pickle.loads(pickle.dumps(einkern.plan("ij,jk", A, A)))
    assert (plan(A, A).tolist(), plan.explain().flops) == (SQUARE, 16)
    assert (einkern.asarray(A) @ A).numpy().tolist() == SQUARE
    assert (einkern.lazy(A) @ A - 8).relu()[0].eval().tolist() == [0, 2]
    x = einkern.placeholder(("rows", 2), "f8")
    assert einkern.compile(x @ einkern.pack(A), x)(A).tolist() == SQUARE
