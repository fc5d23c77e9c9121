"""quimb on einkern: `einkern.quimb.enable()`. It serves other users of cotengra too.

quimb contracts in four ways, and each has a replacement here:

    cotengra.array_contract              a network, whose order is usually left open
    cotengra's Contractor                the steps of an order that is settled, for one slice
    cotengra.array_contract_expression   with constants: the product of a TNLinearOperator
    autoray's tensordot for NumPy        one pair of tensors

cotengra's own hook, `set_default_implementation`, sees only one pair at a time, stays in its caches
after it is unset, and is bypassed by linear operators. So the first three are taken over whole.
Each gets cotengra's function as `original`, and leaves it all but NumPy's floating-point arrays.
"""

import bisect
import collections
import functools
import itertools
import math
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple, TypeAlias

import autoray
import cotengra
import numpy as np
from cotengra.contract import Contractor, get_default_implementation
from quimb import qarray

from . import _functions
from ._einkern import get_num_threads
from ._orders import einsum_path
from ._plan import Plan, plan
from ._specs import unused_labels
from ._takeover import Takeover, replaced

__all__ = ["calls", "disable", "enable"]

Term: TypeAlias = Sequence[Hashable]  # the labels of a tensor's axes
# An order of contraction. Of n inputs, number i is input i, and n + i is the result of pair i.
Pairs: TypeAlias = Sequence[tuple[int, int]]

PLAIN_TYPES = frozenset((np.ndarray, qarray, np.float32, np.float64, np.complex64, np.complex128))
PLAIN_DTYPES = frozenset(map(np.dtype, "fdFD"))
# The defaults of quimb and of cotengra, which ask for a decent order and no particular one.
DEFAULT_METHODS = ("greedy", "auto")
MOST_PLANS = 4  # for one network, as the types or the threads change


def is_ours(arrays: Iterable[Any], backend: Any = None, implementation: Any = "auto") -> bool:
    return (
        backend in (None, "numpy")
        and implementation == "auto"
        and all(type(x) in PLAIN_TYPES and x.dtype in PLAIN_DTYPES for x in arrays)
    )


def is_default(optimize: Any) -> bool:
    return isinstance(optimize, str) and optimize in DEFAULT_METHODS


def spec_of(inputs: Sequence[Term], output: Term) -> str:
    labels = dict.fromkeys(itertools.chain(*inputs, output))
    symbol_of = dict(zip(labels, unused_labels(""), strict=False)).__getitem__
    terms = ["".join(map(symbol_of, term)) for term in inputs]
    return f"{','.join(terms)}->{''.join(map(symbol_of, output))}"


def path_of(pairs: Pairs) -> list[tuple[int, int]]:
    """The same order in NumPy's form: positions in a list that the operands leave."""
    count = len(pairs) + 1
    waiting, path = list(range(count)), []
    for result, pair in enumerate(pairs, count):
        first, second = sorted(bisect.bisect_left(waiting, operand) for operand in pair)
        del waiting[second], waiting[first]
        waiting.append(result)
        path.append((first, second))
    return path


def pairs_of(path: Sequence[Sequence[int]]) -> Pairs:
    count = len(path) + 1
    waiting, pairs = list(range(count)), []
    for result, positions in enumerate(path, count):
        first, second = sorted(positions)
        pairs.append((waiting.pop(second), waiting.pop(first)))
        waiting.append(result)
    return pairs


class Network:
    """An einsum with a settled order, which keeps its plans."""

    def __init__(self, inputs: Sequence[Term], output: Term, pairs: Pairs) -> None:
        self.spec = spec_of(inputs, output)
        self.path = path_of(pairs)
        self.plans: dict[Hashable, Plan] = {}

    def __call__(self, arrays: Sequence[Any], strip_exponent: bool = False) -> Any:
        arrays = [np.asarray(array) for array in arrays]
        takeover.calls += 1
        if len(arrays) <= 2 and not strip_exponent:
            return _functions.einsum(self.spec, *arrays)
        key = get_num_threads(), strip_exponent, *[(x.dtype, x.shape) for x in arrays]
        planned = self.plans.get(key)
        if planned is None:
            planned = plan(self.spec, *arrays, optimize=self.path, strip_exponent=strip_exponent)
            if len(self.plans) >= MOST_PLANS:
                self.plans.clear()
            self.plans[key] = planned
        return planned(*arrays)


# A network whose order is left open


def array_contract(
    original: Callable[..., Any],
    arrays: Sequence[Any],
    inputs: Sequence[Term],
    output: Term | None = None,
    optimize: Any = "auto",
    *options: Any,
    **keywords: Any,
) -> Any:
    """With any option, cotengra finds the order, and we get its steps in `run_steps`."""
    backend = keywords.get("backend")
    has_options = options or any(keywords[name] for name in keywords if name != "backend")
    if (
        output is None
        or has_options
        or len(inputs) < 2
        or not is_default(optimize)
        or not is_ours(arrays, backend, get_default_implementation())
    ):
        return original(arrays, inputs, output, optimize, *options, **keywords)
    takeover.calls += 1
    return np.asarray(_functions.einsum(spec_of(inputs, output), *map(np.asarray, arrays)))


# The steps of a settled order


def network_of(steps: Iterable[Any], ranks: Sequence[int]) -> Network:
    """The one einsum that a Contractor's tensordots and einsums amount to.

    Every axis of every input starts with a label of its own. Each step says which of its operands'
    axes are the same, and a union-find merges their labels.
    """
    fresh = itertools.count()
    inputs = [[next(fresh) for _ in range(rank)] for rank in ranks]
    parents = list(range(sum(ranks)))

    def root(label: int) -> int:
        while parents[label] != label:
            parents[label] = parents[parents[label]]
            label = parents[label]
        return label

    def through_einsum(equation: str, *operands: list[int]) -> list[int]:
        terms, result = equation.split("->")
        label_of: dict[str, int] = {}
        for letter, label in zip(terms.replace(",", ""), itertools.chain(*operands), strict=True):
            parents[root(label)] = root(label_of.setdefault(letter, label))
        return [label_of[letter] for letter in result]

    def through_tensordot(axes: Any, left: list[int], right: list[int]) -> list[int]:
        for i, j in zip(*axes, strict=True):
            parents[root(left[i])] = root(right[j])
        sides = zip((left, right), axes, strict=True)
        return [x for term, summed in sides for i, x in enumerate(term) if i not in summed]

    terms, pairs = dict(enumerate(inputs)), []
    for result, left, right, is_tensordot, argument, permutation in steps:
        if right is None:  # a sum or a diagonal of one input, which keeps its number
            terms[result] = through_einsum(argument, terms[result])
            continue
        through = through_tensordot if is_tensordot else through_einsum
        term = through(argument, terms.pop(left), terms.pop(right))
        terms[result] = [term[axis] for axis in permutation] if permutation else term
        pairs.append((left, right))
    (output,) = terms.values()
    return Network([list(map(root, term)) for term in inputs], list(map(root, output)), pairs)


networks: weakref.WeakKeyDictionary[Any, Network] = weakref.WeakKeyDictionary()  # by Contractor
CONTRACTOR_OPTIONS = ("backend", "implementation", "progbar", "strip_exponent", "check_zero")


def run_steps(original: Callable[..., Any], contractor: Any, *arrays: Any, **keywords: Any) -> Any:
    options = {name: getattr(contractor, name) for name in CONTRACTOR_OPTIONS} | keywords
    if (
        len(arrays) < 2
        or len(options) > len(CONTRACTOR_OPTIONS)
        or options["progbar"]
        or not is_ours(arrays, options["backend"], options["implementation"])
    ):
        return original(contractor, *arrays, **keywords)
    network = networks.get(contractor)
    if network is None:
        network = network_of(contractor.contractions, [array.ndim for array in arrays])
        networks[contractor] = network
    if options["strip_exponent"] is False:
        return np.asarray(network(arrays))
    mantissa, exponent = network(arrays, strip_exponent=True)
    largest = np.max(np.abs(mantissa), initial=0)  # which is 1 in cotengra's mantissas
    if not 0 < largest < math.inf:  # what it then returns depends on check_zero
        return original(contractor, *arrays, **keywords)
    return mantissa / largest, exponent + math.log10(largest)


# A network of which some tensors are constant


class Order(NamedTuple):
    """Pairs, and for each input and each pair's result its labels and whether it is constant."""

    pairs: Pairs
    terms: list[Term]
    is_constant: list[bool]

    def flops_per_call(self, extents: Mapping[Hashable, int]) -> int:
        return sum(
            math.prod(int(extents[label]) for label in {*self.terms[left], *self.terms[right]})
            for left, right in self.pairs
            if not (self.is_constant[left] and self.is_constant[right])
        )


def order_of(inputs: Sequence[Term], output: Term, constants: Iterable[int], path: Any) -> Order:
    fixed = set(constants)
    order = Order(pairs_of(path), list(inputs), [i in fixed for i in range(len(inputs))])
    uses = collections.Counter(itertools.chain(*inputs, output))
    for left, right in order.pairs:
        labels = [*order.terms[left], *order.terms[right]]
        uses.subtract(labels)
        kept = [label for label in dict.fromkeys(labels) if uses[label]]
        uses.update(kept)
        order.terms.append(kept)
        order.is_constant.append(order.is_constant[left] and order.is_constant[right])
    return order


class FoldedExpression:
    """A function of the tensors that vary. Steps on constants alone are done once, in advance."""

    def __init__(
        self,
        order: Order,
        output: Term,
        constants: Mapping[int, Any],
        make_theirs: Callable[[], Callable[..., Any]],
    ) -> None:
        count = len(order.pairs) + 1
        folded = {number: np.asarray(array) for number, array in constants.items()}
        remaining = {}
        for result, (left, right) in enumerate(order.pairs, count):
            if order.is_constant[result]:
                spec = spec_of([order.terms[left], order.terms[right]], order.terms[result])
                folded[result] = _functions.einsum(spec, folded.pop(left), folded.pop(right))
            else:
                remaining[result] = left, right
        operands = [*folded, *(number for number in range(count) if number not in constants)]
        renumbered = {old: new for new, old in enumerate([*operands, *remaining])}
        pairs = [(renumbered[left], renumbered[right]) for left, right in remaining.values()]
        self.network = Network([order.terms[number] for number in operands], output, pairs)
        self.folded = list(folded.values())
        self.make_theirs = make_theirs

    @functools.cached_property
    def theirs(self) -> Callable[..., Any]:
        return self.make_theirs()

    def __call__(self, *arrays: Any, backend: Any = None, **keywords: Any) -> Any:
        if keywords or not takeover.is_enabled or not is_ours(arrays, backend):
            return self.theirs(*arrays, backend=backend, **keywords)
        return np.asarray(self.network([*self.folded, *arrays]))

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled as cotengra's own expression, since the reader may not want einkern."""
        return functools.partial, (self.theirs,)


def array_contract_expression(
    original: Callable[..., Any],
    inputs: Sequence[Term],
    output: Term | None = None,
    size_dict: Mapping[Hashable, int] | None = None,
    shapes: Sequence[Sequence[int]] | None = None,
    optimize: Any = "auto",
    constants: Mapping[int, Any] | None = None,
    *options: Any,
    **keywords: Any,
) -> Any:
    """Without constants, cotengra's expression is a Contractor, so it comes to `run_steps`."""
    problem = inputs, output, size_dict, shapes
    if (
        output is None
        or not constants
        or len(constants) == len(inputs)
        or options
        or keywords.keys() - {"cache"}
        or not is_ours(constants.values(), None, get_default_implementation())
    ):
        return original(*problem, optimize, constants, *options, **keywords)
    tree = cotengra.array_contract_tree(*problem, optimize)
    make_theirs = functools.partial(original, *problem, tree, constants, **keywords)
    if tree.sliced_inds:  # it is traced into pairs, which come to `tensordot`
        return make_theirs()
    if size_dict is None:
        size_dict = cotengra.utils.shapes_inputs_to_size_dict(shapes, inputs)
    paths = [tree.get_path()]
    if is_default(optimize):
        # Neither search knows that steps on constants are free, so either order may be the better.
        examples = [tuple(size_dict[label] for label in term) for term in inputs]
        paths.insert(0, einsum_path(spec_of(inputs, output), *examples)[0][1:])
    orders = [order_of(inputs, output, constants, path) for path in paths]
    best = min(orders, key=lambda order: order.flops_per_call(size_dict))
    return FoldedExpression(best, output, constants, make_theirs)


# One pair


def tensordot(original: Callable[..., Any], a: Any, b: Any, axes: Any = 2) -> Any:
    """autoray's namespaces keep the functions that they have found, so this may outlive us."""
    if not takeover.is_enabled or not is_ours((a, b)):
        return original(a, b, axes)
    takeover.calls += 1
    return np.asarray(_functions.tensordot(np.asarray(a), np.asarray(b), axes))


def install(undo: ExitStack) -> None:
    undo.enter_context(replaced(cotengra.array_contract, array_contract))
    undo.enter_context(replaced(Contractor.__call__, run_steps))
    undo.enter_context(replaced(cotengra.array_contract_expression, array_contract_expression))
    theirs = autoray.get_lib_fn("numpy", "tensordot")
    ours = functools.update_wrapper(functools.partial(tensordot, theirs), theirs)
    autoray.register_function("numpy", "tensordot", ours)
    undo.callback(autoray.register_function, "numpy", "tensordot", theirs)


takeover = Takeover(install)


def enable() -> AbstractContextManager[Any]:
    """Sends quimb's contractions to einkern, in every thread, until `disable()`.

    As `with enable():`, it lasts to the end of the block, unless it was enabled already.
    """
    return takeover.enable()


def disable() -> None:
    """Gives cotengra and autoray their own functions back."""
    takeover.disable()


def calls() -> int:
    """How many contractions einkern has done for quimb in this process."""
    return takeover.calls
