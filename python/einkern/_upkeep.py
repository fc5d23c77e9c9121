"""What must be done before each evaluation, so that an expression reads its arrays as they are."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, eq=False)
class Upkeep:
    """Actions for leaves, such as a check or a fresh copy, and the upkeep of further operands.

    It has the shape of the expression, so joining two takes the same time however many leaves they
    have. An expression that needs none has None.
    """

    actions: tuple[Callable[[], None], ...] = ()
    parts: tuple["Upkeep", ...] = ()

    def flattened(self) -> "Upkeep":
        """The same with no parts, and with each action once."""
        seen, waiting = {self}, [self]
        while waiting:
            fresh = [part for part in waiting.pop().parts if part not in seen]
            seen.update(fresh)
            waiting += fresh
        return Upkeep(tuple(action for each in seen for action in each.actions))

    def run(self) -> None:
        for action in (self.flattened() if self.parts else self).actions:
            action()


def joined(first: Upkeep | None, second: Upkeep | None) -> Upkeep | None:
    if first is None or second is None or first is second:
        return first or second
    return Upkeep(parts=(first, second))
