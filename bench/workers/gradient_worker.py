"""The gradient race's worker: an einsum's value and all its gradients, within a framework."""

import os
import sys
from functools import partial
from typing import Any

from workers.gradient_problem import Problem, Results
from workers.protocol import Call, Library, serve


def open_in_torch(is_ours: bool) -> Library[Problem]:
    import torch

    if is_ours:
        import einkern.torch
    elif not torch.backends.opt_einsum.is_available():
        raise ImportError("PyTorch does not find opt_einsum")
    einsum = einkern.torch.einsum if is_ours else torch.einsum

    def prepare(problem: Problem) -> list[Call]:
        *inputs, cotangent = map(torch.from_numpy, problem.tensors)
        inputs = [tensor.requires_grad_() for tensor in inputs]

        def call() -> Results:
            value = einsum(problem.spec, *inputs)
            return Results([*torch.autograd.grad(value, inputs, cotangent), value.detach()])

        return [call]

    what = "einkern.torch in" if is_ours else "with opt_einsum,"
    return Library(torch.get_num_threads(), f"{what} PyTorch {torch.__version__}", prepare)


def open_in_jax(is_ours: bool) -> Library[Problem]:
    import jax

    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # a hand-over only adds latency here
    if is_ours:
        import einkern.jax
    einsum = einkern.jax.einsum if is_ours else jax.numpy.einsum

    def prepare(problem: Problem) -> list[Call]:
        arrays = [jax.device_put(tensor, may_alias=True) for tensor in problem.tensors]

        def both_ways(*tensors: Any) -> list[Any]:
            value, pull_back = jax.vjp(partial(einsum, problem.spec), *tensors[:-1])
            return [*pull_back(tensors[-1]), value]

        jitted = jax.jit(both_ways)
        jitted.lower(*arrays).compile()  # fills the cache that the first call looks in

        def call() -> Results:
            return Results([result.block_until_ready() for result in jitted(*arrays)])

        return [call]

    what = "einkern.jax in jitted" if is_ours else "gradients in jitted"
    return Library(len(os.sched_getaffinity(0)), f"{what} JAX {jax.__version__}", prepare)


def open_library(name: str) -> Library[Problem]:
    return {"torch": open_in_torch, "jax": open_in_jax}[sys.argv[2]](name == "einkern")


if __name__ == "__main__":
    serve(open_library, Problem)
