"""The user's lines and functions in code that ran, and where those functions take their values."""

import functools
import os
from collections.abc import Iterator
from typing import TypedDict

import gdb

from . import code, frames, routines

# How far to skip in code that has no line table, in search of some that has.
STRIDE = 16

# gdb's numbers for the registers that carry arguments, in order.
SYSTEM_V = (5, 4, 3, 2, 8, 9)
GO = (0, 1, 2, 5, 4, 8, 9, 10, 11)
XMM0 = 40

POINTERS = (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF)
NUMBERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM)


class Function(TypedDict):
    name: str
    entry: int
    file: str
    line: int


class Survey(TypedDict):
    texts: list[str]
    functions: list[Function]
    pieces: list[tuple[int, int, int, int, int, int]]  # start, end, file, line, the name of what has that line, function


class Slot(TypedDict):
    """A value in a register. A string has its length in another."""

    name: str
    kind: str
    size: int
    register: int
    length: int


class Signature(TypedDict):
    arguments: list[Slot]
    results: list[Slot]


@functools.cache
def user_file(path: str, library: str) -> str:
    path = os.path.normpath(path)
    return path if frames.is_user_file(path, library) else ""


def rows(start: int, end: int) -> Iterator[tuple[int, int]]:
    pc, skipped = start, False
    while pc < end:
        row = gdb.find_pc_line(pc)
        if row.symtab is None:
            pc, skipped = max(pc + 1, min(pc + STRIDE, end - 1)), True
        elif skipped:
            block = code.function_block(pc)
            pc, skipped = max(start, pc - STRIDE + 1, block.start if block else pc), False
            while gdb.find_pc_line(pc).symtab is None:
                pc += 1
        else:
            after = min(end, max(pc, row.last or pc) + 1)
            yield pc, after
            pc = after


def own_line(address: int, library: str) -> routines.Link | None:
    """Inlined library code counts as the line of the user's that called it."""
    links = routines.links_at(address)
    return next((link for link in links if link.line and link.symtab and user_file(link.symtab.fullname(), library)), None)


def survey(ranges: list[tuple[int, int]]) -> Survey:
    """Cut ranges of code at the rows of the line table, and keep the pieces that are the user's."""
    texts: dict[str, int] = {}
    functions: dict[int, int] = {}
    found = Survey(texts=[], functions=[], pieces=[])
    for start, end in ranges:
        library = frames.library_at(start)
        for first, after in () if frames.RUNTIME_LIBRARY.match(library) else rows(start, end):
            link = own_line(first, library)
            block = code.function_block(first) if link else None
            if link is None or link.symtab is None or block is None:
                continue
            if block.start not in functions:
                functions[block.start] = len(functions)
                found["functions"].append(describe(block))
            file = texts.setdefault(user_file(link.symtab.fullname(), library), len(texts))
            name = texts.setdefault(link.block.function.print_name, len(texts))
            found["pieces"].append((first, after, file, link.line, name, functions[block.start]))
    found["texts"] = list(texts)
    return found


def describe(block: gdb.Block) -> Function:
    entry = int(block.function.value().address)
    row = gdb.find_pc_line(entry)
    file = os.path.normpath(row.symtab.fullname()) if row.symtab else ""
    return Function(name=block.function.print_name, entry=entry, file=file, line=row.line)


def scalar(kind: gdb.Type) -> str:
    if kind.code in POINTERS:
        target = kind.target()
        # Any other pointer to characters may lead to a buffer that has yet to be filled.
        return "text" if kind.code == gdb.TYPE_CODE_PTR and str(target) == "const char" else "pointer"
    if kind.sizeof > 8:
        return ""
    if kind.code in NUMBERS:
        return "signed" if kind.is_signed else "unsigned"
    return {gdb.TYPE_CODE_BOOL: "bool", gdb.TYPE_CODE_FLT: "float"}.get(kind.code, "")


class Registers:
    """Deals registers to values, by a language's calling convention."""

    def __init__(self, language: str, general: tuple[int, ...]) -> None:
        self.language = language
        self.general = list(general)
        self.vectors = list(range(XMM0, XMM0 + 8))

    def deal(self, name: str, kind: gdb.Type) -> list[Slot] | None:
        """None if it is not certain where the value goes, and so where any later one does."""
        is_string = str(kind) in ("string", "struct string", "&str") and self.language in ("go", "rust")
        kind = kind.strip_typedefs()
        if is_string and len(self.general) >= 2:
            return [Slot(name=name, kind="string", size=8, register=self.general.pop(0), length=self.general.pop(0))]
        if what := scalar(kind):
            free = self.vectors if what == "float" else self.general
            return [Slot(name=name, kind=what, size=kind.sizeof, register=free.pop(0), length=0)] if free else None
        if self.language == "c" and kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION) and kind.sizeof > 16:
            return []  # it is on the stack
        if self.language != "go" or kind.code != gdb.TYPE_CODE_STRUCT:
            return None
        slots: list[Slot] = []
        for field in kind.fields():
            dealt = self.deal(name, field.type)
            if dealt is None:
                return None
            slots += dealt if field.name != "cap" else []
        return slots


def deal_all(registers: Registers, values: list[tuple[str, gdb.Type]]) -> list[Slot]:
    slots: list[Slot] = []
    for name, kind in values:
        dealt = registers.deal(name, kind)
        if dealt is None:
            break
        slots += dealt
    return slots


def signature(entry: int) -> Signature:
    found = Signature(arguments=[], results=[])
    block = code.function_block(entry)
    if block is None:
        return found
    language = {"c": "c", "rs": "rust", "go": "go"}.get(block.function.symtab.filename.rpartition(".")[2], "c++")
    named = [(symbol.name, symbol.type) for symbol in block if symbol.is_argument]
    if language == "go":  # it lists results among the arguments, and generic code has a hidden one
        if "[" not in block.function.name and not any(name.startswith("&") for name, _ in named):
            found["arguments"] = go_arguments(block, named)
            found["results"] = deal_all(Registers("go", GO), [("result", kind) for name, kind in named if name.startswith("~r")])
        return found
    if any(mark in code.symbol_at(entry) for mark in (".isra", ".constprop", ".part")):
        return found  # the compiler has changed what it takes
    result = block.function.type.target().strip_typedefs()
    void = result.code == gdb.TYPE_CODE_VOID or result.sizeof == 0
    if scalar(result):
        found["results"] = deal_all(Registers(language, (0,)), [("result", result)])
    if void or scalar(result) or language == "c":
        in_memory = not void and result.sizeof > 16  # then the first register says where to put it
        found["arguments"] = deal_all(Registers(language, SYSTEM_V[in_memory:]), named)
    return found


def go_arguments(block: gdb.Block, named: list[tuple[str, gdb.Type]]) -> list[Slot]:
    """A named result looks like an argument. Only its having no value at the entry tells them apart."""
    scope = gdb.execute(f"info scope *{block.start}", to_string=True)
    at_entry = f"Range {block.start:#x}-"
    given = []
    for name, kind in named:
        place = scope.partition(f"Symbol {name} is ")[2].partition("\nSymbol ")[0]
        if name.startswith("~r") or at_entry not in place or "variable in $" not in place.partition(at_entry)[2].partition("\n")[0]:
            break
        given.append((name, kind))
    return deal_all(Registers("go", GO), given)


def signatures(entries: list[int]) -> list[Signature]:
    return [signature(entry) for entry in entries]
