"""Walks over graphs whose nodes are names."""

from collections.abc import Callable, Iterable


def closure(keys: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """The keys and all that can be reached from them."""
    found = set(keys)
    stack = list(found)
    while stack:
        new = set(neighbours(stack.pop())) - found
        found |= new
        stack.extend(new)
    return found
