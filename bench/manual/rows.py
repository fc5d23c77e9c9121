"""The manual's tables: what each row is called, and which results it sums up."""

from typing import NamedTuple


class Row(NamedTuple):
    work: str
    against: str
    sets: str  # a pattern for whole names
    cases: str = ""  # a pattern to find in "NAME, TYPE"
    peer: str | None = None  # by default the fastest for each case


EINSUM, BLAS = "NumPy, PyTorch, JAX, TBLIS", "MKL, OpenBLAS, BLIS"
EVERYDAY = Row("everyday contractions, from Python", EINSUM, "everyday")
TCCG = Row("TCCG's contractions in f64", EINSUM, "tccg_f64")
LARGE = Row("large matrix products, from 1024", BLAS, "large")
SMALL = Row("small matrix products, up to 64", BLAS, "small")
NETWORKS = Row("a repeated call of a network", "NumPy, PyTorch, TBLIS", "networks-repeated")
TORCH = Row("an einsum with its gradients", "PyTorch", "gradients-torch")
JAX = Row("an einsum with its gradients", "jitted JAX", "gradients-jax")
DMRG = Row("DMRG's block-sparse two-site product", "symmray, TeNPy", "blocks-hamiltonian")
GENERATING = Row("SmolLM2-135M generating", "llama.cpp", "models-decoder", "generate")
ENCODER = Row("the MiniLM encoder", "ONNX Runtime, PyTorch", "encoder")

TABLES = {
    "headline": [EVERYDAY, TCCG, NETWORKS, TORCH, JAX, DMRG, GENERATING, ENCODER, SMALL, LARGE],
    "contractions": [
        EVERYDAY,
        TCCG,
        Row("TCCG's contractions in f32", EINSUM, "tccg_f32"),
        Row("TCCG in both types", "TBLIS", "tccg_f..", peer="pytblis"),
        Row("the products of transformers, in f32", EINSUM, "transformers"),
        Row("drawn pairs in f64, from a few FLOPs to 10¹⁰", EINSUM, "drawn-pairs"),
    ],
    "blas": [
        LARGE,
        Row("medium matrix products", BLAS, "medium"),
        SMALL,
        Row("small products that are planned", "libxsmm", "prepared"),
        Row("skinny matrix products", BLAS, "skinny"),
        Row("levels 1 and 2", BLAS, "vector"),
        Row("`syrk` and `trsm`", BLAS, "triangular"),
        Row("LAPACK's `dgetrf` and `dpotrf`", "the same on OpenBLAS", "lapack"),
    ],
    "cliffs": [
        Row("every routine and option of the BLAS", BLAS, "cliffs-blas"),
        Row("expressions in every layout", "NumPy, PyTorch", "cliffs-expressions"),
    ],
    "options": [
        Row("`3m=1`, from 256 cubed", "einkern's default", "3m"),
        Row("`strassen=1`, from 4000 cubed", "einkern's default", "strassen"),
    ],
    "inference": [
        Row("GELU(x W + b)", "PyTorch", "gelu", peer="torch"),
        Row("1 to 32 rows against packed weights", "MKL", "packed"),
        Row("one row against f16, bf16 and int8 weights", "einkern's f32", "narrow"),
        Row("uint8 by int8, with scales", "oneDNN", "int8", peer="onednn"),
    ],
    "models": [
        GENERATING,
        Row("SmolLM2-135M reading a prompt of 512", "llama.cpp", "models-decoder", "prompt"),
        Row("one row against large Q8_0 and Q4_0 weights", "einkern's f32", "models-weights"),
        Row("causal attention, 512 to 8192 tokens", "PyTorch", "models-attention"),
        ENCODER,
        Row("softmax", "jitted JAX", "models-rows", "softmax"),
        Row("layer norm and RMS norm", "jitted JAX", "models-rows", "norm"),
        Row("single operations and reductions", "NumPy", "models-elementwise"),
    ],
    "networks": [
        NETWORKS,
        Row("the first call, with its search", "opt_einsum, cotengra", "networks-first"),
        Row("the multiply-adds of the order", "omeco, cotengra", "networks-order"),
        Row("the multiply-adds when sliced to 1/64", "cotengra", "networks-sliced"),
        Row("slices that add no arithmetic", "einkern, unsliced", "networks-batch"),
    ],
    "gradients": [TORCH, JAX],
    "blocks": [
        DMRG,
        Row("that with U(1)", "symmray", "blocks-hamiltonian", "heisenberg", "symmray"),
        Row("that with U(1)xU(1)", "symmray", "blocks-hamiltonian", "hubbard", "symmray"),
        Row("coupled-cluster terms in D2h", "symmray, TeNPy", "blocks-cluster"),
        Row("groups of small products", "MKL's batch, OpenBLAS", "blocks-group"),
        Row("tensors that are one block", "einkern's dense einsum", "blocks-single"),
    ],
}
# What bench/run is asked for, one after another.
PARTS = [
    "large",
    "medium",
    "small",
    "prepared",
    "skinny",
    "vector",
    "triangular",
    "lapack",
    "everyday",
    "tccg_f64",
    "tccg_f32",
    "transformers",
    "drawn-pairs",
    "cliffs",
    "3m",
    "strassen",
    "gelu",
    "packed",
    "narrow",
    "int8",
    "models-decoder",
    "models-weights",
    "models-attention",
    "encoder",
    "models-rows",
    "models-elementwise",
    "networks",
    "gradients",
    "blocks",
]
