"""Which source a function's instructions came from, and which calls are running."""

import collections
import contextlib
import functools
import itertools
import os
import re
import struct
from typing import NamedTuple, TypedDict

import gdb

from . import calls, code, entries, frames, goroutines, inlines, sources

# How many lines away code is looked for.
NEAR = 20


class Scope(TypedDict):
    function: str
    parent: int
    file: str
    line: int


class Row(TypedDict):
    scope: int
    file: str
    line: int
    user: bool


class Listing(TypedDict):
    scopes: list[Scope]
    rows: list[Row]
    row_of: list[int]
    statements: list[int]
    ready: int
    optimised: bool


class Running(TypedDict):
    level: int
    address: int
    slot: int
    goroutine: int
    top: int
    entry: int
    user: bool


class Owner(TypedDict):
    function: str
    library: str
    entry: int
    described: bool
    user: bool


class Line(TypedDict):
    file: str
    line: int
    nearest: int
    addresses: list[int]


class Link(NamedTuple):
    """A function, real or inlined, and the line of it that an address is part of."""

    block: gdb.Block
    symtab: gdb.Symtab | None
    line: int


tidy = functools.cache(os.path.normpath)


def path_of(symtab: gdb.Symtab | None) -> str:
    return str(tidy(symtab.fullname())) if symtab else ""


@functools.cache
def is_user(path: str, library: str) -> bool:
    return frames.is_user_file(path, library)


def links_at(address: int, optimised: bool = False) -> list[Link]:
    """Innermost first. The symbol of an inlined function has the place of its call."""
    place, links = gdb.find_pc_line(address), []
    symtab, line = place.symtab, entries.own_line(place) if optimised else place.line
    for block in inlines.blocks_at(address):
        links.append(Link(block, symtab, line))
        symtab, line = block.function.symtab, block.function.line
    return links


def home_of(function: gdb.Block) -> gdb.Symtab | None:
    """gdb gives a Go function another file of its package."""
    symtab = function.function.symtab
    return links_at(function.start)[-1].symtab if (symtab.producer or "").startswith("Go ") else symtab


class Lister:
    """Inlined library code counts as the line of the user's that called it."""

    def __init__(self, library: str, optimised: bool) -> None:
        self.library = library
        self.scopes: dict[tuple[int, int, str, int], int] = {}
        self.rows: dict[tuple[int, str, int], int] = {}
        self.tables: dict[str, gdb.LineTable] = {}
        self.listing = Listing(scopes=[], rows=[], row_of=[], statements=[], ready=0, optimised=optimised)

    def scope(self, links: list[Link]) -> int:
        if not links:
            return -1
        block, parent = links[0].block, self.scope(links[1:])
        key = (block.start, block.end, block.function.name, parent)
        if key not in self.scopes:
            self.scopes[key] = len(self.scopes)
            call = links[1] if len(links) > 1 else Link(block, home_of(block), block.function.line)
            self.listing["scopes"].append(Scope(function=inlines.name_of(block), parent=parent, file=path_of(call.symtab), line=call.line))
        return self.scopes[key]

    def add(self, address: int) -> None:
        links = links_at(address, self.listing["optimised"])
        links = [link for link in links[:-1] if is_user(path_of(link.symtab), self.library)] + links[-1:]
        key = (self.scope(links), path_of(links[0].symtab), links[0].line) if links else (-1, "", 0)
        if key not in self.rows:
            self.rows[key] = len(self.rows)
            self.listing["rows"].append(Row(scope=key[0], file=key[1], line=key[2], user=is_user(key[1], self.library)))
            if key[1] and links[0].symtab:
                self.tables.setdefault(key[1], links[0].symtab.linetable())
        self.listing["row_of"].append(self.rows[key])

    def mend_strays(self) -> None:
        """At the edge of inlined code, the line table and the scopes can disagree. A line belongs to the function that has most of it."""
        rows, scopes = self.listing["rows"], self.listing["scopes"]
        votes: dict[tuple[str, int], collections.Counter[int]] = collections.defaultdict(collections.Counter)
        for number in self.listing["row_of"]:
            votes[rows[number]["file"], rows[number]["line"]][rows[number]["scope"]] += 1
        for row in rows:
            winner = votes[row["file"], row["line"]].most_common(1)[0][0]
            if min(winner, row["scope"]) >= 0 and scopes[winner]["function"] != scopes[row["scope"]]["function"]:
                row["scope"] = winner
        # Nor is a line above the real function's declaration its own.
        for row in rows:
            inlined = [other for other in rows if other["scope"] > 0 and other["file"] == row["file"]] if row["scope"] == 0 else []
            if inlined and row["file"] == scopes[0]["file"] and 0 < row["line"] < scopes[0]["line"]:
                row["scope"] = min((abs(other["line"] - row["line"]), other["scope"]) for other in inlined)[1]

    def find_statements(self, addresses: list[int]) -> None:
        """A line none of whose instructions starts a statement, as when all of it is inlined library code, starts at each of its runs."""
        starts: dict[tuple[str, int], set[int]] = {}
        placed = [(self.listing["rows"][n]["file"], self.listing["rows"][n]["line"]) for n in self.listing["row_of"]]
        for file, line in set(placed):
            starts[file, line] = {entry.pc for entry in (self.tables[file].line(line) if file and line else None) or ()}
        marked = {place for address, place in zip(addresses, placed, strict=True) if address in starts[place]}
        for address, place, before in zip(addresses, placed, [None, *placed], strict=False):
            if address in starts[place] or (place not in marked and place != before and place[1]):
                self.listing["statements"].append(address)


def has_prologue(function: gdb.Block, entry: int) -> bool:
    """If not, its first statement starts at its first instruction, beside its heading."""
    first, heading = gdb.find_pc_line(entry), function.function
    if first.symtab is None or path_of(first.symtab) != path_of(heading.symtab) or not 0 <= first.line - heading.line < NEAR:
        return False
    table = first.symtab.linetable()
    return sum(row.pc == entry for line in range(heading.line, first.line + 1) for row in table.line(line) or ()) < 2


def listing(addresses: list[int], body: int) -> Listing:
    function = code.function_block(body)
    producer = (function.function.symtab.producer or "") if function else ""
    # Go says where its arguments are from the start.
    is_go = producer.startswith("Go ")
    waits = function is not None and not is_go and has_prologue(function, body)
    flagged = "-N" not in producer if is_go else re.findall(r" -O(\S*)", producer)[-1:] not in ([], ["0"])
    lister = Lister(frames.library_at(body), flagged or (function is not None and not is_go and not waits))
    for address in addresses:
        lister.add(address)
    lister.mend_strays()
    lister.find_statements(addresses)
    later = (address for address in lister.listing["statements"] if address > body and waits and not flagged)
    lister.listing["ready"] = next(later, body)
    return lister.listing


def owners(addresses: list[int]) -> list[Owner]:
    found = []
    for address in addresses:
        block, library = code.function_block(address), frames.library_at(address)
        if block is None:
            with gdb.with_parameter("print asm-demangle", True):
                found.append(Owner(function=code.symbol_at(address), library=library, entry=0, described=False, user=False))
        else:
            user, entry = is_user(path_of(home_of(block)), library), int(block.function.value().address)
            found.append(Owner(function=inlines.name_of(block), library=library, entry=entry, described=True, user=user))
    return found


def goroutine_of(slot: int) -> tuple[int, int]:
    """The goroutine whose stack holds an address, and the top of that stack."""
    if goroutines.is_go():
        for address, g in goroutines.everyone():
            if int(g["stack"]["lo"]) <= slot < int(g["stack"]["hi"]):
                return address, int(g["stack"]["hi"])
    return 0, 0


def running(first: int, count: int) -> list[Running]:
    """The real calls from a level outwards, as far as the kernel's frame for a signal."""
    found: list[Running] = []
    owner: tuple[int, int] | None = None
    level, user = first, False
    for frame in itertools.islice(frames.walk(), first, None):
        described = frames.describe(frame)
        if described["signal"] or len(found) == count:
            break
        user = user or described["user"]
        if frame.type() == gdb.INLINE_FRAME:
            continue
        if not (base := calls.caller_of(frame)[0]):
            break
        owner = owner or goroutine_of(base - 8)
        # The C library keeps a thread's own data just above its stack.
        top = owner[1] or int(gdb.newest_frame().read_register("fs_base"))
        address = frame.pc() - has_called(frame)
        entry = int(symbol.value().address) if (symbol := frame.function()) else 0
        found.append(Running(level=level, address=address, slot=base - 8, goroutine=owner[0], top=top, entry=entry, user=user))
        level, user = described["level"] + 1, False
    return found


def has_called(frame: gdb.Frame) -> bool:
    """Whether a frame's pc is that after a call."""
    newer = frame.newer()
    while newer is not None and newer.type() == gdb.INLINE_FRAME:
        newer = newer.newer()
    return newer is not None and newer.type() != gdb.SIGTRAMP_FRAME


def line_of(location: str) -> Line:
    """The statements of a line, or the entries of a function, whose line is then 0."""
    location = sources.spelled(location)
    numbered = re.fullmatch(r"((?:.*[^:]:)?)\s*(\d+)", location)
    try:
        rest, places = gdb.decode_line(location)
    except gdb.error as error:
        if not numbered or not str(error).startswith(("No compiled code", "No line", "Line ")):
            raise
        return Line(file=numbered[1].removesuffix(":"), line=int(numbered[2]), nearest=nearest_code(numbered[1], int(numbered[2])), addresses=[])
    if rest or not places:
        raise ValueError(f"{location} is not one location.")
    if not numbered:
        blocks = [(place.pc, links_at(place.pc)) for place in places if place.pc]
        exact = location.startswith("*")
        starts = {pc if exact or len(links) != 1 else code.extent(pc)[0][0] for pc, links in blocks}
        return Line(file=path_of(places[0].symtab), line=0, nearest=0, addresses=sorted(starts))
    line = int(numbered[2])
    tables = [place.symtab.linetable() for place in places if place.symtab]
    addresses = {entry.pc for table in tables for entry in table.line(line) or () if code.function_block(entry.pc)}
    others = [] if addresses else [number for table in tables for number in table.source_lines()]
    nearest = min(others, key=lambda number: (abs(number - line), -number), default=0)
    return Line(file=path_of(places[0].symtab), line=line, nearest=nearest, addresses=sorted(addresses))


def statements_of(file: str, first: int, last: int) -> dict[int, list[int]]:
    """Those of each line that has any, in every unit that includes the file."""
    found = {}
    for line in range(first, last + 1):
        with contextlib.suppress(gdb.error):
            places = gdb.decode_line(f"'{os.path.basename(file)}':{line}")[1] or ()
            tables = [place.symtab.linetable() for place in places if path_of(place.symtab) == file]
            if addresses := {row.pc for table in tables for row in table.line(line) or () if code.function_block(row.pc)}:
                found[line] = sorted(addresses)
    return found


def nearest_code(prefix: str, line: int) -> int:
    for number in sorted(range(max(1, line - NEAR), line + NEAR), key=lambda number: abs(number - line)):
        with contextlib.suppress(gdb.error):
            if places := gdb.decode_line(f"{prefix}{number}")[1]:
                return places[0].line
    return 0


def references(entry: int) -> list[int]:
    """Addresses within the instructions of the user's code that may call a function, or take its address."""
    name, found = code.symbol_at(entry), []
    sections = re.findall(r"(0x[0-9a-f]+) - (0x[0-9a-f]+) is (\.text|\.got)(?: in (.*))?$", gdb.execute("info files", to_string=True), re.M)
    contents = [
        (int(start, 16), kind, bytes(gdb.selected_inferior().read_memory(int(start, 16), int(end, 16) - int(start, 16))))
        for start, end, kind, file in sections
        if "system-supplied" not in file and not frames.RUNTIME_LIBRARY.match(frames.library_at(int(start, 16)))
    ]
    targets = {entry, *code.functions([f"{name}@plt"] if name and "'" not in name else []).values()}
    for start, kind, raw in contents:
        if kind == ".got":
            targets |= {start + slot.start() for slot in re.finditer(re.escape(struct.pack("<Q", entry)), raw)}
    for start, kind, raw in contents:
        # A call, a jump, a branch, or an operand that counts from rip.
        for use in re.finditer(rb"(?s)[\xe8\xe9\x05\x0d\x15\x1d\x25\x2d\x35\x3d\x80-\x8f](?=...[\x00-\x0f\xf0-\xff])", raw if kind == ".text" else b""):
            if start + use.end() + 4 + struct.unpack_from("<i", raw, use.end())[0] in targets:
                found.append(start + use.start())
    return [address for address in found if any(is_user(path_of(link.symtab), frames.library_at(address)) for link in links_at(address))]
