"""Inlined functions. At the first instruction of one, gdb may show its frame or only its caller's."""

import itertools
import re

import gdb

STANDS_ALONE: dict[tuple[int, int, int], bool] = {}


def name_of(block: gdb.Block) -> str:
    return re.sub(r"(?<!operator)\([^()]*\)( const)?$", "", block.function.print_name)


def blocks_at(address: int) -> list[gdb.Block]:
    """Of the functions that an address is part of, innermost first. The last is the real one."""
    block, found = gdb.block_for_pc(address), []
    while block is not None:
        if block.function is not None:
            found.append(block)
        block = block.superblock
    real = next((i for i in range(len(found) - 1) if stands_alone(found[i], found[i + 1 :])), len(found))
    return found[: real + 1]


def stands_alone(block: gdb.Block, outer: list[gdb.Block]) -> bool:
    """gdb nests a lambda, or a method of a local class, in the function that declares it, as if it were inlined there."""
    key = (block.start, block.end, len(outer))
    if key not in STANDS_ALONE:
        entry, *others = (int(each.function.value().address) for each in (block, *outer))
        STANDS_ALONE[key] = entry not in others and not re.search(r"([+-]\d+|\.cold(\.\d+)?\]?)>$", gdb.format_address(entry))
    return STANDS_ALONE[key]


def hidden() -> int:
    """How many inlined frames gdb leaves off the top of the selected thread's stack."""
    frame, shown = gdb.newest_frame(), 0
    count = len(blocks_at(frame.pc())) - 1
    while shown < count and frame.type() == gdb.INLINE_FRAME:
        frame, shown = frame.older(), shown + 1
    return max(0, count - shown)


def hidden_at(address: int, function: str) -> int:
    """How many must be left off for a function's to be the newest. gdb can leave off only those that begin at the address."""
    blocks = blocks_at(address)
    inside = next((i for i, block in enumerate(blocks) if function in (block.function.print_name, name_of(block))), 0)
    before = [(block.start, block.end, block.function.name) for block in blocks_at(address - 1)] if inside else []
    return len(list(itertools.takewhile(lambda block: (block.start, block.end, block.function.name) not in before, blocks[:inside])))
