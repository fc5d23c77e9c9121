"""PySCF on einkern: `einkern.pyscf.enable()`, before or after importing its methods.

It takes over `lib.einsum`, `lib.contract`, and the matrix products under `lib.dot`, `lib.ddot` and
`lib.zdot`. Each replacement gets PySCF's own function as `original`, and leaves it whatever is not
a plain contraction in float64 or complex128, wrong arguments included.
"""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import numpy as np
from pyscf import lib
from pyscf.lib import numpy_helper

from . import _functions
from ._einkern import get_num_threads, set_num_threads
from ._takeover import Takeover, replaced

__all__ = ["calls", "disable", "enable"]

REAL, COMPLEX = np.dtype(np.float64), np.dtype(np.complex128)
PLAIN_ARRAYS = (np.ndarray, numpy_helper.NPArrayWithTag)
SCALING = frozenset(("alpha", "beta", "out"))
# m * n * k of the smallest matrix product to take. Our call costs some 30 µs more than PySCF's,
# which a product of about 80 x 80 x 80 repays (on one x86-64 core, against its wheel's OpenBLAS).
MIN_GEMM_VOLUME = 80**3


def is_plain(array: Any) -> bool:
    return type(array) in PLAIN_ARRAYS and array.dtype in (REAL, COMPLEX)


def attempt(
    spec: str, operands: Sequence[Any], alpha: Any = 1, beta: Any = 0, out: Any = None
) -> Any:
    """alpha * einsum + beta * out; or None, with nothing written, if it is left to PySCF."""
    if not all(map(is_plain, operands)):
        return None
    try:
        if out is None and alpha == 1:  # PySCF ignores beta if there is no `out`
            result = _functions.einsum(spec, *operands)
        elif out is None:
            result = _functions.einsum(spec, *operands, alpha=alpha)
        elif is_plain(out) and out.dtype == np.result_type(*operands):
            result = _functions.einsum(spec, *operands, alpha=alpha, beta=beta, out=out)
        else:
            return None
    except (TypeError, ValueError):
        # PySCF takes more, such as a complex alpha for real operands or an `out` to broadcast to.
        return None
    takeover.calls += 1
    return result


def einsum(original: Callable[..., Any], scripts: str, *tensors: Any, **keywords: Any) -> Any:
    """Given a path, PySCF follows it and calls `contract` for each pair."""
    scaling = dict(keywords)
    has_path = not isinstance(scaling.pop("optimize", True), bool | str)
    # PySCF scales only a contraction of one or two operands.
    is_ours = not has_path and (not scaling or (len(tensors) <= 2 and scaling.keys() <= SCALING))
    result = attempt(scripts, tensors, **scaling) if is_ours else None
    return original(scripts, *tensors, **keywords) if result is None else result


def contract(
    original: Callable[..., Any],
    subscripts: str,
    A: Any,
    B: Any,
    alpha: Any = 1,
    beta: Any = 0,
    out: Any = None,
    **keywords: Any,
) -> Any:
    operands = np.asarray(A), np.asarray(B)  # either may be a dataset in an HDF5 file
    is_ours = keywords.keys() <= {"optimize"}
    result = attempt(subscripts, operands, alpha, beta, out) if is_ours else None
    if result is None:
        return original(subscripts, *operands, alpha, beta, out, **keywords)
    return result


def window(matrix: Any, offset: int, rows: int, columns: int, transposition: str = "N") -> Any:
    """What the BLAS sees of a row-major matrix: rows x columns, from `offset` elements in."""
    if transposition == "T":
        return window(matrix, offset, columns, rows).T
    size = matrix.itemsize
    strides = matrix.shape[1] * size, size
    return np.ndarray((rows, columns), matrix.dtype, matrix, int(offset) * size, strides)


def gemm(
    original: Callable[..., Any],
    trans_a: str,
    trans_b: str,
    m: int,
    n: int,
    k: int,
    a: Any,
    b: Any,
    c: Any,
    alpha: Any = 1,
    beta: Any = 0,
    offseta: int = 0,
    offsetb: int = 0,
    offsetc: int = 0,
) -> Any:
    """For `_dgemm` and `_zgemm`, which `lib.dot` ends in and which CCSD calls itself."""
    dtype = REAL if original.__name__ == "_dgemm" else COMPLEX
    is_ours = (
        int(m) * int(n) * int(k) >= MIN_GEMM_VOLUME
        and {trans_a, trans_b} <= {"N", "T"}
        and alpha != 0  # or else the BLAS reads neither operand, which may hold NaN
        and all(is_plain(x) and x.dtype == dtype and x.flags.c_contiguous for x in (a, b, c))
    )
    if is_ours:
        operands = window(a, offseta, m, k, trans_a), window(b, offsetb, k, n, trans_b)
        if attempt("ij,jk->ik", operands, alpha, beta, window(c, offsetc, m, n)) is not None:
            return c
    return original(trans_a, trans_b, m, n, k, a, b, c, alpha, beta, offseta, offsetb, offsetc)


def follow_threads(undo: ExitStack) -> None:
    """Makes `lib.num_threads(n)` set our threads too."""
    undo.callback(set_num_threads, get_num_threads())
    theirs_at_first = lib.num_threads()
    ours_at_first = min(get_num_threads(), theirs_at_first)
    set_num_threads(ours_at_first)

    def num_threads(original: Callable[..., Any], n: int | None = None) -> Any:
        threads = original(n)
        # OpenMP has a count for each calling thread and we have one, so the main thread's decides.
        if n is not None and n > 0 and threading.current_thread() is threading.main_thread():
            # PySCF often lowers its count and puts it back, which must not raise ours.
            set_num_threads(ours_at_first if n == theirs_at_first else int(n))
        return threads

    undo.enter_context(replaced(lib.num_threads, num_threads))


def install(undo: ExitStack) -> None:
    undo.enter_context(replaced(numpy_helper.einsum, einsum))
    undo.enter_context(replaced(numpy_helper.contract, contract))
    undo.enter_context(replaced(numpy_helper._dgemm, gemm))
    undo.enter_context(replaced(numpy_helper._zgemm, gemm))
    if not os.environ.get("EINKERN_NUM_THREADS"):
        follow_threads(undo)


takeover = Takeover(install)


def enable() -> AbstractContextManager[Any]:
    """Sends PySCF's contractions to einkern, in every thread, until `disable()`.

    As `with enable():`, it lasts to the end of the block, unless it was enabled already.
    """
    return takeover.enable()


def disable() -> None:
    """Gives PySCF its own functions back."""
    takeover.disable()


def calls() -> int:
    """How many contractions einkern has done for PySCF in this process."""
    return takeover.calls
