"""Machine code and symbols."""

import contextlib
import os
import re

import gdb

from . import frames, inlines


def function_block(address: int) -> gdb.Block | None:
    """The real function around an address, not one inlined into it."""
    return next(reversed(inlines.blocks_at(address)), None)


def extent(address: int) -> list[tuple[int, int]]:
    """The ranges of the function around an address, that of its entry first. A compiler may split off its cold parts."""
    block = function_block(address)
    if block is not None and is_whole(block):
        return [(block.start, block.end)]
    try:  # only `disassemble` knows the parts, and the sizes of symbols
        listing = gdb.execute(f"disassemble /r {address}", to_string=True)
    except gdb.error:
        return []
    ranges: list[tuple[int, int]] = []
    for at, raw in re.findall(r"^(?:=>)?\s*(0x[0-9a-f]+) <.*?>:\t([0-9a-f ]+)\t", listing, re.MULTILINE):
        start = int(at, 16)
        end = start + len(raw.split())
        if ranges and ranges[-1][1] == start:
            start = ranges.pop()[0]
        ranges.append((start, end))
    return ranges


def is_whole(block: gdb.Block) -> bool:
    """A split function's block starts and ends in different symbols, and spans other functions."""
    first, last = (gdb.execute(f"info symbol {pc}", to_string=True) for pc in (block.start, block.end - 1))
    return first == last.replace(f" + {block.end - 1 - block.start} in section", " in section")


def line_start(address: int) -> int:
    return gdb.find_pc_line(address).pc


def symbol_at(address: int) -> str:
    """The symbol that starts at an address, such as memcpy@plt."""
    found = re.match(r"0x[0-9a-f]+ <(.*)>$", gdb.format_address(address))
    return found[1] if found and not re.search(r"\+\d+$", found[1]) else ""


def functions(names: list[str]) -> dict[str, int]:
    found = {}
    with gdb.with_parameter("language", "c"):
        for name in names:
            with contextlib.suppress(gdb.error):
                found[name] = int(gdb.parse_and_eval(f"(unsigned long) &'{name}'", global_context=True))
    return found


def main_name() -> str:
    return "main.main" if gdb.lookup_global_symbol("main.main") else gdb.execute("info main", to_string=True).strip()


def place_of(address: int) -> frames.Frame:
    place = gdb.find_pc_line(address)
    block = gdb.block_for_pc(address)
    while block is not None and block.function is None:
        block = block.superblock
    file = os.path.normpath(place.symtab.fullname()) if place.symtab else ""
    library = frames.library_at(address)
    return frames.Frame(
        level=0,
        address=address,
        function=re.sub(r"(?<!operator)\([^()]*\)( const)?$", "", block.function.print_name) if block else "",
        file=file,
        line=place.line,
        library=library,
        user=frames.is_user_file(file, library),
    )
