"""The sets in which an einsum and its gradients are raced within PyTorch and within JAX."""

import random
from dataclasses import replace

from cases import Case, CaseSet, Kind, einsum_case, find_sets
from drawn import between, contraction

FRAMEWORKS: dict[Kind, str] = {"torch": "torch-with-us", "jax": "jax"}  # and their recipes
GRADIENT_NAMES = ("gradients", *(f"gradients-{framework}" for framework in FRAMEWORKS))
LEAST_FLOPS = 10**6
DRAWN_PAIRS, DRAWN_NETWORKS = 14, 6
SAMPLE = ("attn-scores", "shared-weights", "bilinear")


def network(draw: random.Random) -> Case:
    """Three to five operands in a tree with one more bond, of which some have open labels."""
    while True:
        letters = iter("abcdefghijklmnop")
        terms: list[list[str]] = [[] for _ in range(draw.randint(3, 5))]
        bonds = [(k, draw.randrange(k)) for k in range(1, len(terms))]
        for ends in [*bonds, draw.sample(range(len(terms)), 2)]:
            label = next(letters)
            for end in ends:
                terms[end].append(label)
        output = [next(letters) for _ in range(draw.randint(1, 3))]
        for label in output:
            for term in draw.sample(terms, draw.choice((1, 1, 2))):
                term.append(label)
        spec = ",".join("".join(draw.sample(t, len(t))) for t in terms) + "->" + "".join(output)
        sizes = ",".join(f"{x}={between(draw, 4, 200)}" for x in sorted(set(spec) - set(",->")))
        case = einsum_case({"name": f"{spec}:{sizes}", "spec": spec, "sizes": sizes}, "f32")
        if case.elements < 2**23 and LEAST_FLOPS <= case.flops < 2e9:
            return case


def with_gradients(case: Case) -> Case:
    """The value and all the gradients take three times the value's arithmetic."""
    return replace(case, flops=3 * case.flops, elements=2 * case.elements, weighs_memory=False)


def everyday() -> list[Case]:
    return [case for case in find_sets("everyday", ())[0].cases if case.dtype == "f32"]


def gradient_sets(name: str, seed: int) -> list[CaseSet]:
    draw = random.Random(f"gradients {seed}")
    cases = [case for case in everyday() if case.flops >= LEAST_FLOPS]
    cases += [contraction(draw, ["f32"], LEAST_FLOPS) for _ in range(DRAWN_PAIRS)]
    cases += [network(draw) for _ in range(DRAWN_NETWORKS)]
    tiny = [case for case in everyday() if case.name == "tiny-mm"]
    return [
        CaseSet(f"gradients-{framework}{suffix}", framework, list(map(with_gradients, part)))
        for framework in FRAMEWORKS
        if name in ("gradients", f"gradients-{framework}")
        for suffix, part in (("", cases), ("-tiny", tiny))
    ]


def gradient_samples() -> list[CaseSet]:
    cases = [with_gradients(case) for case in everyday() if case.name in SAMPLE]
    return [CaseSet(f"gradients-{framework}-sample", framework, cases) for framework in FRAMEWORKS]
