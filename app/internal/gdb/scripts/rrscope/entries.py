"""Where functions really begin, and which function and line an instruction belongs to."""

import contextlib
from typing import TypedDict

import gdb

from . import code, frames, values

_last_lines: dict[tuple[str, int], dict[int, int]] = {}


class Definition(TypedDict):
    address: int
    is_chooser: bool
    in_library: bool


def own_place(address: int) -> frames.Frame:
    """Of the lines that start at one address, gdb gives the last statement. Only the very last row has any code."""
    place = code.place_of(address)
    place["line"] = own_line(gdb.find_pc_line(address))
    return place


def own_line(row: gdb.Symtab_and_line) -> int:
    if row.symtab is None:
        return row.line
    key = row.symtab.fullname(), row.symtab.static_block().start
    if key not in _last_lines:
        _last_lines[key] = {entry.pc: entry.line for entry in row.symtab.linetable()}
    return _last_lines[key].get(row.pc) or row.line


def is_indirect(name: str) -> bool:
    """Whether the loader chooses a function for the processor. Its symbol is then that of the chooser."""
    with gdb.with_parameter("language", "c"), contextlib.suppress(gdb.error):
        return "gnu-indirect-function" in str(gdb.parse_and_eval(f"'{name}'", global_context=True).type)
    return False


def chosen_by(chooser: int) -> int:
    """The chooser runs in a throwaway copy of the process, whose loader must have finished."""
    with gdb.with_parameter("language", "c"), values.calls_allowed():
        return int(gdb.parse_and_eval(f"((unsigned long (*)(void)) {chooser:#x})()"))


def implementations(names: list[str]) -> dict[str, int]:
    return {name: chosen_by(entry) if is_indirect(name) else entry for name, entry in code.functions(names).items()}


def definition(name: str) -> Definition:
    """The address is 0 if there is none, or only a stub that leads to a library."""
    address = code.functions([name]).get(name, 0)
    if not address or code.symbol_at(address).endswith("@plt"):
        return Definition(address=0, is_chooser=False, in_library=False)
    return Definition(address=address, is_chooser=is_indirect(name), in_library=bool(gdb.solib_name(address)))
