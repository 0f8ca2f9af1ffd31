"""Deep recursion, measured from the stack's memory. gdb takes minutes to unwind a stack that has overflowed."""

import itertools
from typing import TypedDict

import gdb

from . import code, frames

SAMPLE = 64  # frames in which to look for a cycle
TURNS = 4  # of it that must be seen there
PAGE = 4096


class Recursion(TypedDict):
    first: int
    period: int
    turns: int
    outside: frames.Frame | None


def find() -> Recursion | None:
    """The cycle of calls that the selected thread's stack repeats near its top, if there is one."""
    sample = [(frame.pc(), int(frame.read_register("sp"))) for frame in itertools.islice(frames.walk(), SAMPLE)]
    if len(sample) < SAMPLE:
        return None
    for period, first in itertools.product(range(1, SAMPLE // (TURNS + 1) + 1), range(1, SAMPLE // 2)):
        stride = sample[first + period][1] - sample[first][1]
        pairs = list(zip(sample[first:], sample[first + period :], strict=False))
        repeats = all(outer == (pc, sp + stride) for (pc, sp), outer in pairs)
        if repeats and stride > 0 and len(pairs) >= (TURNS - 1) * period:
            turns, return_to = count(sample[first : first + period], stride)
            outside = code.place_of(return_to - 1) if return_to else None
            return Recursion(first=first, period=period, turns=turns, outside=outside) if turns >= TURNS else None
    return None


def count(cycle: list[tuple[int, int]], stride: int) -> tuple[int, int]:
    """How many turns have their return addresses in place, and the first other address."""
    base = cycle[0][1] - 8
    stack = read_to_end(base)
    for turn in itertools.count():
        for pc, sp in cycle:
            at = sp - 8 - base + turn * stride
            if (found := int.from_bytes(stack[at : at + 8], "little")) != pc:
                return turn, found
    raise AssertionError


def read_to_end(address: int) -> bytes:
    """Up to the first page that is not mapped, in ever larger pieces."""
    stack, size = bytearray(), PAGE - address % PAGE
    while size >= 1 and len(stack) < 1 << 26:
        try:
            stack += gdb.selected_inferior().read_memory(address + len(stack), size)
            size = min(max(2 * size // PAGE, 1) * PAGE, 1 << 20)
        except gdb.MemoryError:
            size = size // (2 * PAGE) * PAGE
    return bytes(stack)
