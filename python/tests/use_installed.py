"""Uses an installed package, and the command that the arguments name. It writes files."""

import subprocess
import sys
from importlib import metadata, resources

import einkern
import numpy as np


def command(*arguments: str) -> None:
    subprocess.run([*sys.argv[1:], *arguments], check=True)


a, b = np.random.default_rng(0).random((2, 99, 99))
np.testing.assert_allclose(einkern.einsum("ij,jk,kl", a, b, a), a @ b @ a)
assert metadata.version("einkern") == einkern.__version__
assert all((resources.files(einkern) / name).is_file() for name in ("py.typed", "_einkern.pyi"))

# These formats need libzip with zlib, and cJSON.
np.savez_compressed("inputs.npz", a=a, b=b)
command("matmul", "inputs.npz:a", "inputs.npz:b", "-o", "product.safetensors:c")
command("einsum", "ij->ji", "product.safetensors:c", "-o", "c.npy")
np.testing.assert_allclose(np.load("c.npy"), (a @ b).T)
