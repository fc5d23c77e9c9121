"""Plans that version 0.1 pickled. Every later release must open them whole."""

import pickle
from pathlib import Path

import numpy as np


def test_pickled_plans_keep_their_layouts_scalars_and_paths():
    pair, chain = pickle.loads(Path(__file__).with_name("plans_0_1.pickle").read_bytes())
    a, b = np.arange(15, dtype="f4").reshape(3, 5).T, np.arange(6.0).reshape(3, 2)
    result = pair(a, b)
    assert result.flags.f_contiguous
    np.testing.assert_array_equal(result, 2 * (a @ b).T, strict=True)

    x, y, z = (np.arange(float(m * n)).reshape(m, n) for m, n in [(2, 3), (3, 4), (4, 5)])
    np.testing.assert_array_equal(chain(x, y, z), (x @ y @ z).T, strict=True)
    assert chain.explain().path == ["einsum_path", (1, 2), (0, 1)]
