"""A contraction of chunked arrays on two worker processes, which could be two machines."""

import dask.array as da
import einkern.dask
import numpy as np
from comparison import check, timed
from distributed import Client, LocalCluster, wait

SPEC = "ikac,kbcj->ijab"
OCCUPIED, VIRTUAL, CHUNK = 16, 96, 48


def main() -> None:
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster):
        o, v, rng = OCCUPIED, VIRTUAL, da.random.default_rng(1)
        a = rng.standard_normal((o, o, v, v), chunks=CHUNK).persist()
        b = rng.standard_normal((o, v, v, o), chunks=CHUNK).persist()
        wait([a, b])

        print(f"'{SPEC}' on two workers, with {a.npartitions} chunks to an operand")
        expected = timed("without einkern", lambda: da.einsum(SPEC, a, b, optimize=True).compute())
        result = timed("with einkern", lambda: einkern.dask.einsum(SPEC, a, b).compute())
    check("the relative error", np.max(abs(result - expected)) / np.max(abs(expected)), 1e-12)


if __name__ == "__main__":
    main()
