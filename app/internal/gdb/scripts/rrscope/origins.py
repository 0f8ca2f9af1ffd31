"""What following a value needs to know of code and memory."""

import contextlib
import re
from typing import TypedDict

import gdb

from . import frames, inlines, names, routines, values

# How much code on each side of an address is described with it. A value is followed backwards.
BEFORE, AFTER = 192, 32
CONSTANT_SECTIONS = (".rodata", ".text", ".data.rel.ro", ".got", ".gopclntab", ".typelink", ".itablink")
SECTION = re.compile(r"(0x[0-9a-f]+) - (0x[0-9a-f]+) is (\S+)")


class Run(TypedDict):
    start: int
    end: int
    function: str
    file: str
    line: int


class Section(TypedDict):
    start: int
    end: int
    constant: bool
    code: bool
    runtime: bool


class Name(TypedDict):
    name: str
    exact: bool
    sort: str
    value: str


def statements(address: int) -> list[Run]:
    """The rows of the line table around an address. Only those of the user's code have a file."""
    library, runs, at = frames.library_at(address), [], address - BEFORE
    while at < address + AFTER:
        place = gdb.find_pc_line(at)
        end = place.last + 1 if place.symtab and place.last else at + 1
        run = Run(start=at, end=end, function="", file="", line=0)
        for link in routines.links_at(at) if place.symtab else ():
            if link.line and routines.is_user(path := routines.path_of(link.symtab), library):
                run.update({"function": inlines.name_of(link.block), "file": path, "line": link.line})
                break
        runs.append(run)
        at = end
    return runs


def sections() -> list[Section]:
    found = []
    for first, last, name in SECTION.findall(gdb.execute("info files", to_string=True)):
        start = int(first, 16)
        runtime = bool(frames.RUNTIME_LIBRARY.match(frames.library_at(start)))
        found.append(Section(start=start, end=int(last, 16), constant=name in CONSTANT_SECTIONS, code=name == ".text", runtime=runtime))
    return found


def sort_of(kind: gdb.Type) -> str:
    kind = kind.strip_typedefs()
    if kind.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR):
        return "character" if kind.name == "char" else "signed" if kind.is_signed else "unsigned"
    return {gdb.TYPE_CODE_FLT: "float", gdb.TYPE_CODE_PTR: "pointer", gdb.TYPE_CODE_ENUM: "signed"}.get(kind.code, "")


def name(address: int, size: int, level: int, mentions: list[str]) -> Name:
    """Some bytes as the frame at a level would name them, if it can. `exact` says that the name evaluates to just them there."""
    frames.select(gdb.selected_thread().ptid[1], level)
    known = names.name_of(address, size)
    for expression in filter(None, (known, *mentions)):
        with contextlib.suppress(gdb.error, RuntimeError, ValueError):
            value = values.dereferenced(values.parse(expression))
            if value.address is not None and int(value.address) == address and value.type.sizeof == size:
                return Name(name=expression, exact=True, sort=sort_of(value.type), value=values.text(value, values.BRIEF))
    return Name(name=known, exact=False, sort="", value="")
