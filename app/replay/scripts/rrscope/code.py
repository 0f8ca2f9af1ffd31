"""Machine code and symbols."""

import contextlib
import os
import re
from typing import TypedDict

import gdb

from . import frames

READ_AHEAD = 8
MAX_FUNCTION_BYTES = 1 << 16


class Instruction(TypedDict):
    address: int
    length: int
    text: str


def disassemble(start: int, last: int) -> list[Instruction]:
    with gdb.with_parameter("disassembly-flavor", "intel"), gdb.with_parameter("print max-symbolic-offset", 1):
        found = gdb.selected_inferior().architecture().disassemble(start, last)
    return [Instruction(address=i["addr"], length=i["length"], text=i["asm"]) for i in found]


def starting_at(address: int) -> list[Instruction]:
    with contextlib.suppress(gdb.error):  # the code may end sooner
        return disassemble(address, address + READ_AHEAD)
    return disassemble(address, address)


def ending_at(address: int) -> list[Instruction]:
    """Decode from the start of the line if it is known. Otherwise rely on x86 falling into step."""
    line_start = gdb.find_pc_line(address - 1).pc
    for start in ([line_start] if line_start else []) + list(range(address - 96, address)):
        with contextlib.suppress(gdb.error):
            found = disassemble(start, address - 1)
            if found[-1]["address"] + found[-1]["length"] == address and not any("(bad)" in i["text"] for i in found):
                return found
    return []


def function_block(address: int) -> gdb.Block | None:
    """The real function around an address, not one inlined into it."""
    block, found = gdb.block_for_pc(address), None
    while block is not None:
        found = block if block.function else found
        block = block.superblock
    return found


def function_around(address: int) -> list[Instruction]:
    block = function_block(address)
    if block is not None and block.end - block.start > MAX_FUNCTION_BYTES:
        # Split into hot and cold parts, or really that large. Only `disassemble` knows the parts.
        if int(block.function.value().address) == block.start:
            return []
    try:
        with gdb.with_parameter("disassembly-flavor", "intel"):
            listing = gdb.execute(f"disassemble /r {address}", to_string=True)
    except gdb.error:
        return []
    return [
        Instruction(address=int(at, 16), length=len(raw.split()), text=text)
        for at, raw, text in re.findall(r"^(?:=>)?\s*(0x[0-9a-f]+) <.*?>:\t([0-9a-f ]+)\t(.*)$", listing, re.MULTILINE)
    ]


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
