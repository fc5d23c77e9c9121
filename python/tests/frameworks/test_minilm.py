"""The encoder of examples/minilm.py, against the model as the transformers package runs it."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "minilm.py"))
SENTENCES = [
    "Yes.",
    "The quick brown fox jumps over the lazy dog, which pays it no attention at all.",
    "Tensor contractions generalise the matrix product. " * 9,
]


@pytest.fixture(scope="module")
def expected():
    tokens = AutoTokenizer.from_pretrained(EXAMPLE["MODEL"])(
        SENTENCES, padding=True, return_tensors="pt"
    )
    with torch.inference_mode():
        states = AutoModel.from_pretrained(EXAMPLE["MODEL"])(**tokens).last_hidden_state
    mask = tokens["attention_mask"][..., None]
    return torch.nn.functional.normalize((states * mask).sum(1) / mask.sum(1)).numpy()


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_the_embeddings_match_those_of_transformers(backend, expected):
    error = np.abs(EXAMPLE["embed"](SENTENCES, backend) - expected).max()
    print(f"the greatest error on {backend} is {error:.1e}")
    assert error < 1e-4
