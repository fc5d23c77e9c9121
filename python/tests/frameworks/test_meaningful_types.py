"""The arrays of libraries that give numbers a meaning."""

import einkern
import numpy as np
import pandas as pd
import pint
import pytest
import scipy.sparse
import xarray as xr

SQUARE = np.array([[1.0, 2.0], [3.0, 4.0]])
UNITS = pint.UnitRegistry()


@pytest.mark.parametrize(
    ("operand", "cause", "remedy"),
    [
        (SQUARE * UNITS.km, "units", "x.magnitude"),
        (pd.DataFrame(SQUARE), "labels", "x.to_numpy()"),
        (xr.DataArray(SQUARE, dims=("y", "x")), "labels", "x.to_numpy()"),
        (scipy.sparse.csr_matrix(SQUARE), "sparse", "x.toarray()"),
        (scipy.sparse.coo_array(SQUARE), "sparse", "x.toarray()"),
    ],
)
def test_it_is_refused_with_a_remedy_that_works(operand, cause, remedy):
    for use in (lambda x: einkern.matmul(x, SQUARE), lambda x: (einkern.lazy(x) @ SQUARE).eval()):
        with pytest.raises(TypeError, match=cause) as raised:
            use(operand)
        assert f"pass {remedy} " in str(raised.value)
        np.testing.assert_array_equal(use(eval(remedy, {"x": operand})), SQUARE @ SQUARE)
    with pytest.raises(TypeError, match=cause):
        einkern.matmul(SQUARE, SQUARE, out=operand)


def test_units_and_labels_do_not_slip_in_beside_an_expression():
    for operand in (1 * UNITS.m, pd.Series([1.0, 2.0], index=["b", "a"])):
        with pytest.raises(TypeError, match="bare numbers"):
            einkern.lazy(SQUARE) + operand
