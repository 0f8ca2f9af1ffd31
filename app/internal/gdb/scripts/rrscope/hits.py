"""The places that a location names, and which function each is in when several begin at one address."""

import os
import re
from typing import TypedDict

import gdb

from . import code, conditions, frames, inlines, operations, routines, shapes, values

NOT_A_FUNCTION = re.compile(r"^\*|(^|:|-line\s)\s*[+-]?\d+$")
NAME = re.compile(conditions.LITERAL.pattern + r"|'(\\.|[^'\\])*'|\d[\w.]*|(\.|->)\s*\w+|\$\w+|(?P<name>[^\W\d]\w*(::\w+)*)")


class Spot(TypedDict):
    address: int
    function: str
    file: str
    line: int
    depth: int
    covered: bool
    is_entry: bool
    inlined: bool
    optimised: bool
    moved: bool
    unplaced: bool


class Verdict(TypedDict):
    holds: bool
    error: str


def is_optimised(block: gdb.Block) -> bool:
    producer = block.function.symtab.producer or ""
    if producer.startswith("Go "):
        return " -N" not in producer
    if levels := re.findall(r" -O(\S*)", producer):
        return bool(levels[-1] != "0")
    # LLVM does not record its flags, but without optimisation each variable has one home in memory.
    return bool(re.search(r"multi-location|optimized out|a variable in \$", gdb.execute(f"info scope *{block.start}", to_string=True)))


def is_continuation(address: int, links: list[routines.Link], own: int) -> bool:
    """The debug info shows the later part of a split function, and a destructor's deleting form, as the function itself."""
    if own == len(links) - 1:
        with gdb.with_parameter("print asm-demangle", False), gdb.with_parameter("print demangle", False):
            return bool(re.match(r"\S*(\.part\.\d+|\.cold|D0Ev)\b", gdb.execute(f"info symbol {address}", to_string=True)))
    # A part that was inlined back is called from the line of the declaration.
    outer = links[own + 1]
    return outer.block.function.name == links[own].block.function.name and outer.line == links[-1].block.function.line


def lines_of_copy(address: int, depth: int) -> list[int]:
    """Where the lines of an inlined copy begin. Code that was hoisted out of it has no line."""
    copy = routines.links_at(address)[-1 - depth].block
    pc, starts = copy.start, []
    while pc < copy.end:
        row, links = gdb.find_pc_line(pc), routines.links_at(pc)
        if row.line and row.pc == pc and len(links) > depth and is_same_copy(links[-1 - depth].block, copy):
            starts.append(pc)
        pc = (row.last or pc) + 1
    return starts


def is_same_copy(one: gdb.Block, other: gdb.Block) -> bool:
    return (one.start, one.end, one.function.print_name) == (other.start, other.end, other.function.print_name)


def copy_at(address: int, depth: int) -> Spot:
    """An inlined copy that is known to begin at an address."""
    links = routines.links_at(address)
    own = links[-1 - depth]
    spot, _ = spot_of({"addr": hex(address), "func": own.block.function.print_name}, is_entry=True)
    spot["depth"], spot["covered"], spot["unplaced"], spot["moved"] = depth, depth < len(links) - 1, False, True
    spot["file"], spot["line"] = routines.path_of(own.symtab), own.line
    return spot


def spot_of(entry: dict[str, str], is_entry: bool) -> tuple[Spot, bool]:
    """Also whether it continues a call that another spot counts."""
    address, named, line = int(entry["addr"], 16), entry.get("func", ""), int(entry.get("line", 0))
    if not named and (inner := routines.links_at(address)):  # gdb names no function where there is no line
        named = inner[0].block.function.print_name
    links = routines.links_at(address)
    spot = Spot(
        address=address, function=named, file="", line=0, depth=0, is_entry=is_entry,
        covered=False, inlined=False, optimised=False, moved=False, unplaced=False,
    )  # fmt: skip
    if not links:
        spot["function"] = named or re.sub(r"^<|(\+\d+)?>$", "", entry.get("at", ""))
        return spot, False
    same_name = [i for i, link in enumerate(links) if link.block.function.print_name == named]
    same_line = [i for i, link in enumerate(links) if link.line == line and not is_entry]
    own = (same_line or same_name[::-1] or [0])[0]
    spot["file"], spot["line"], spot["optimised"] = routines.path_of(links[own].symtab), links[own].line, is_optimised(links[-1].block)
    spot["depth"], spot["covered"], spot["inlined"] = len(links) - 1 - own, own > 0, own < len(links) - 1
    if not is_entry or own == 0:
        spot["file"], spot["line"] = os.path.normpath(entry.get("fullname", spot["file"])), line
    if is_entry and not same_name:  # an inlined copy whose first statements left no code
        spot["function"], spot["depth"], spot["covered"], spot["inlined"] = re.sub(r"\([^()]*\)( const)?$", "", named), -1, True, True
        return spot, False
    spot["function"] = inlines.name_of(links[own].block)
    spot["unplaced"] = is_entry and spot["inlined"] and not (links[own].block.function.symtab.producer or "").startswith("GNU")
    return spot, is_entry and is_continuation(address, links, own)


def spots(number: int, location: str) -> list[Spot]:
    """Where the breakpoint with a number is, apart from the stubs that lead to a library."""
    point = gdb.execute_mi("-break-info", str(number))["BreakpointTable"][0]
    placed = [entry for entry in point.get("locations", [point]) if entry.get("addr", "").startswith("0x")]
    label = re.search(r"(?<!:):(\w+)$", location)
    found = [
        spot_of(entry, not NOT_A_FUNCTION.search(location) and (not label or label[1] in entry.get("func", "")))
        for entry in placed
        if location.startswith("*") or "@plt" not in entry.get("at", "")
    ]
    return [spot for spot, continues in found if not continues] or [spot for spot, _ in found]


def unknown_code(starts: list[int]) -> list[int]:
    """Those of some mappings that are of no library that gdb has loaded. A mapping may begin with headers."""
    return [start for start in starts if not any(gdb.solib_name(start + offset) for offset in range(0, 4096, 256))]


def attach(number: int, condition: str) -> None:
    """As conditions.attach, but gdb compiles it for each address at which it can, even if that is not all of them."""
    conditions.attach(number, condition, force=False)
    point = next(point for point in gdb.breakpoints() if point.number == number)
    if conditions.without_own_words(condition) == condition and not (conditions.is_in(point, ".go") and re.search(r"\b(true|false)\b", condition)):
        gdb.execute(f"condition -force {number} {condition}", to_string=True)


def qualified(address: int, condition: str) -> str:
    """A condition for the real function at an address in inlined code, where gdb would look names up. It is empty if there is none."""
    inner, real = gdb.block_for_pc(address), code.function_block(address)
    if real is None:
        return ""
    scope = real.function.name
    entry = real.function.value().address
    function = gdb.lookup_symbol(scope, inner)[0]
    sound = function is not None and function.is_function and function.value().address == entry

    def spell(token: re.Match[str]) -> str:
        nonlocal sound
        if not (name := token["name"]):
            return token[0]
        (own, own_member), (other, other_member) = gdb.lookup_symbol(name, real), gdb.lookup_symbol(name, inner)
        if own is not None and own.is_argument:
            return f"'{scope}'::{name}"
        sound = sound and not (own_member or other_member or any(symbol and symbol.needs_frame for symbol in (own, other)))
        return name

    text = NAME.sub(spell, condition)
    return text if sound else ""


def select(depth: int) -> int:
    """Select the frame that is so deep in the newest call. If gdb hides it, as it does where it begins, return how many steps would show it."""
    shown = [gdb.newest_frame()]
    while shown[0].type() == gdb.INLINE_FRAME:
        shown.insert(0, shown[0].older())
    shown[min(depth, len(shown) - 1)].select()
    return max(0, depth + 1 - len(shown))


def holds(condition: str) -> Verdict:
    try:
        return Verdict(holds=operations.holds(values.parse_present(condition)), error="")
    except shapes.Absent:
        return Verdict(holds=False, error="")
    except (gdb.error, RuntimeError, ValueError) as error:
        return Verdict(holds=False, error=str(error))


def caller() -> frames.Frame | None:
    """That of the selected frame."""
    with gdb.with_parameter("backtrace past-main", True):
        older = gdb.selected_frame().older()
        return None if older is None else frames.describe(older)


def namesakes(name: str) -> list[str]:
    """The user's functions whose names end in a name, since gdb wants those of Rust and Go in full."""
    if not re.fullmatch(r"[\w:.]+", name):
        return []
    last = re.split(r"::|\.", name)[-1]
    files = gdb.execute_mi("-symbol-info-functions", "--name", f"[:.]{last}$")["symbols"].get("debug", [])
    found = {symbol["name"] for file in files if frames.is_user_file(file["fullname"], "") for symbol in file["symbols"]}
    return sorted(full for full in found if re.search(rf"[:./]{re.escape(name)}$", re.sub(r"[(*)]", "", full)))
